"""Crowd links in Redis: each lets people from a platform work on one batch, within limits."""

from typing import NamedTuple, cast

from pydantic import Field, Json

from ...common.backend import Backend
from ...common.values import Choice, Value
from .scripts import Scripts, batch_key, refusal

_DAY = 86_400


class CrowdLinkTerms(Choice):
    worker_parameter: str = Field(
        "worker", pattern=r"^[A-Za-z0-9_.-]{1,64}$", description="Such as PROLIFIC_PID"
    )
    tasks_per_worker: int | None = Field(None, ge=1, le=10**6)
    max_tasks: int = Field(
        1000, ge=1, le=10**7, description="Over all workers, since a worker's id can be made up"
    )
    expires_in_seconds: float = Field(7 * _DAY, ge=1, le=366 * _DAY)
    completion_code: str | None = Field(None, max_length=200)
    redirect_url: str | None = Field(None, pattern=r"^https?://[!-~]+$", max_length=2000)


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


class Progress(NamedTuple):
    answered: int
    finished: bool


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

    def progress(self, link_id: str, worker: str) -> Progress:
        return Progress(**self._scripts.run("link_progress", link=link_id, worker=worker))
