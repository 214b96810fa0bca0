"""Crowd links in Redis: each lets people from a platform work on one batch, within limits."""

import time
from typing import Annotated, Literal, NamedTuple, cast

from pydantic import Field, Json

from ...common.backend import Backend
from ...common.values import Choice, Value
from .scripts import Scripts, batch_key, refusal

_DAY = 86_400


Code = Annotated[str | None, Field(max_length=200)]
Url = Annotated[str | None, Field(pattern=r"^https?://[!-~]+$", max_length=2000)]
Ending = Literal["finished", "nothing_left", "stopped"]


class CrowdLinkTerms(Choice):
    worker_parameter: str = Field(
        "worker", pattern=r"^[A-Za-z0-9_.-]{1,64}$", description="Such as PROLIFIC_PID"
    )
    tasks_per_worker: int | None = Field(None, ge=1, le=10**6)
    max_tasks: int = Field(
        1000, ge=1, le=10**7, description="Over all workers, since a worker's id can be made up"
    )
    expires_in_seconds: float = Field(7 * _DAY, ge=1, le=366 * _DAY)
    completion_code: Code = None
    redirect_url: Url = None
    nothing_left_code: Code = Field(None, description="For one who ran out of tasks")
    nothing_left_url: Url = None
    stopped_code: Code = Field(None, description="For one who was barred")
    stopped_url: Url = None

    @property
    def gives_codes(self) -> bool:
        return any(value for name, value in self if name.endswith(("_code", "_url")))


class CrowdLink(Value):
    id: str
    batch: str
    terms: Json[CrowdLinkTerms]
    created_at: float
    revoked: bool
    answered: int

    @property
    def expires_at(self) -> float:
        return self.created_at + self.terms.expires_in_seconds

    def code(self, ending: Ending) -> str | None:
        """Nobody may leave a platform's study with no code, so one is made up if need be."""
        if ending == "finished":
            return self.terms.completion_code
        given = self.terms.stopped_code if ending == "stopped" else self.terms.nothing_left_code
        made_up = f"{'STOPPED' if ending == 'stopped' else 'NOTASKS'}-{self.id[:6].upper()}"
        return given or (made_up if self.terms.gives_codes else None)

    def reward(self, progress: "Progress") -> tuple[str | None, str | None]:
        """The code, and the address to go to. One who did all that there was has earned theirs."""
        terms, ending = self.terms, progress.ending
        has_own = terms.nothing_left_code or terms.nothing_left_url
        if ending == "nothing_left" and progress.answered and not has_own:
            ending = "finished"
        urls = {
            "finished": terms.redirect_url,
            "nothing_left": terms.nothing_left_url,
            "stopped": terms.stopped_url,
        }
        return (self.code(ending), urls[ending]) if ending else (None, None)


class Progress(NamedTuple):
    answered: int
    ending: Ending | None = None


class CrowdLinkRecords:
    def __init__(self, backend: Backend) -> None:
        self._redis = backend.redis
        self._scripts = Scripts(backend)

    def create(self, link_id: str, batch_id: str, terms: CrowdLinkTerms) -> CrowdLink:
        limits = terms.model_dump(include={"max_tasks", "tasks_per_worker"}, exclude_none=True)
        fields = {"id": link_id, "terms": terms.model_dump_json(), "revoked": 0, "answered": 0}
        self._scripts.run("add_link", batch=batch_id, link=link_id, fields=fields | limits)
        return self.get(link_id)

    def get(self, link_id: str) -> CrowdLink:
        names = list(CrowdLink.model_fields)
        values = cast(list[str | None], self._redis.hmget(f"link:{link_id}", names))
        if not all(values):
            raise refusal("link_revoked")  # deleting a batch takes its links with it
        return CrowdLink.model_validate(dict(zip(names, values, strict=True)))

    def of_batch(self, batch_id: str) -> list[CrowdLink]:
        ids = cast(list[str], self._redis.lrange(batch_key(batch_id, "links"), 0, -1))
        return [self.get(link_id) for link_id in ids]

    def revoke(self, batch_id: str, link_id: str) -> None:
        self._scripts.run("revoke_link", batch=batch_id, link=link_id)

    def progress(self, link: CrowdLink, worker: str, *, stops_waiting: bool = False) -> Progress:
        """On a link with codes, an ending is kept once it has been given."""
        reply = self._scripts.run(
            "link_progress",
            link=link.id,
            worker=worker,
            has_expired=time.time() > link.expires_at,
            stops_waiting=stops_waiting,
            keeps_endings=link.terms.gives_codes,
        )
        return Progress(**reply)
