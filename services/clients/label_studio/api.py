"""The few calls that the bridge makes to Label Studio. None is repeated after a failure."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

import httpx

from ...common.errors import InvalidInput, MaskwrightError, NotFound, Unauthorized, Unavailable
from ..http import LOOPBACK, PASSING_TROUBLE, parse_address, parse_token

Json = dict[str, Any]

OPEN = "open"  # a task's `data.status` until the bridge has dealt with it
OLDEST_RELEASE = (1, 22)
PAGE_SIZE = 100
_MOST_QUOTED = 300


class Declined(MaskwrightError):
    """Label Studio turned down one call. Others may still work."""

    code = "declined"


class LabelStudio:
    """Takes a personal access token or a legacy one."""

    def __init__(
        self, url: str, token: str, *, transport: httpx.BaseTransport | None = None
    ) -> None:
        address = parse_address(url)
        self.url = str(address).rstrip("/")
        self._token = parse_token(token)
        self._is_personal = self._token.count(".") == 2  # a JWT
        self._authorization = None if self._is_personal else f"Token {self._token}"
        self._http = httpx.Client(
            base_url=self.url,
            timeout=httpx.Timeout(120, connect=10),
            transport=transport,
            trust_env=address.host not in LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        def send() -> httpx.Response:
            self._authorization = self._authorization or self._exchange_token()
            headers = {"Authorization": self._authorization}
            return self._send(method, path, json=body, params=query, headers=headers)

        reply = send()
        if reply.status_code == 401 and self._is_personal:  # access lasts five minutes
            self._authorization = None
            reply = send()
        return self._read(reply)

    def check_release(self) -> None:
        release = str(self.call("GET", "/api/version/").get("release", ""))
        numbers = tuple(map(int, re.findall(r"\d+", release)[:2]))
        if numbers < OLDEST_RELEASE:
            raise InvalidInput(
                f"{self.url} runs Label Studio {release[:32] or 'of an unknown version'}, and the "
                f"bridge needs {'.'.join(map(str, OLDEST_RELEASE))} or later. Upgrade it."
            )

    def projects(self) -> Iterator[Json]:
        """Every use of a server starts here, so an old one is refused before anything is made."""
        self.check_release()
        for number in count(1):
            wanted = {"page": number, "page_size": PAGE_SIZE, "include": "id,description"}
            page = self.call("GET", "/api/projects/", **wanted)
            yield from page["results"]
            if not page["next"]:
                return

    def _exchange_token(self) -> str:
        reply = self._send("POST", "/api/token/refresh/", json={"refresh": self._token})
        return f"Bearer {self._read(reply)['access']}"

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise Unavailable(f"No answer from Label Studio at {self.url} ({error}).") from None

    def _read(self, reply: httpx.Response) -> Any:
        status = reply.status_code
        call = f"{reply.request.method} {reply.request.url.path}"
        if status == 401:
            raise Unauthorized(
                "Label Studio did not accept the token. Make a personal access token under "
                "Account & Settings: legacy tokens work only where they have been turned on."
            )
        if status == 404:
            raise NotFound(f"Label Studio at {self.url} has nothing for {call}.")
        if status in PASSING_TROUBLE:
            raise Unavailable(f"Label Studio answered {status} to {call}.")
        try:
            body = reply.json()
        except ValueError:
            raise Declined(f"{self.url} answered {status} to {call}, and not in JSON.") from None
        if not reply.is_success:
            cause = isinstance(body, dict) and (body.get("validation_errors") or body.get("detail"))
            quoted = str(cause or "").replace(self._token, "...")[:_MOST_QUOTED]
            raise Declined(f"Label Studio answered {status} to {call}: {quoted}")
        return body


class Project:
    def __init__(self, studio: LabelStudio, id: int) -> None:
        self._studio = studio
        self.id = id
        self.url = f"{studio.url}/projects/{id}"

    def add(self, tasks: list[Json]) -> None:
        self._studio.call("POST", f"/api/projects/{self.id}/import", tasks)

    def survey(self, known: Collection[int], after: int) -> list[Json]:
        """In brief, the tasks with `known` ids, and the open ones with an id past `after`.

        Both are found by primary key, so finished tasks cost nothing. Pages follow ids and not
        numbers, because a deletion would shift numbered pages and hide a task.
        """
        tasks: list[Json] = []
        while True:
            is_open = _filter("data.status", "equal", OPEN)
            is_new = _filter("id", "greater", after) | {"child_filter": is_open}
            filters = [is_new, _filter("id", "in_list", sorted(known))]
            page = self._list(filters, include="id,meta,total_annotations,cancelled_annotations")
            tasks += page["tasks"]
            if len(page["tasks"]) >= page["total"] or not page["tasks"]:
                return tasks
            last = tasks[-1]["id"]
            known, after = [id for id in known if id > last], max(after, last)

    def read(self, task: int) -> Json:
        """A task's data and annotations."""
        wanted = {"include": "id,data,annotations", "resolve_uri": "false"}
        found: Json = self._studio.call("GET", f"/api/tasks/{task}/", **wanted)
        return found

    def change(self, task: int, **fields: Json) -> None:
        self._studio.call("PATCH", f"/api/tasks/{task}/", fields)

    def skip(self, task: int) -> None:
        """Take a task out of the queue. Unlike deleting it, this can destroy nobody's work."""
        body = {"result": [], "was_cancelled": True}
        self._studio.call("POST", f"/api/tasks/{task}/annotations/", body)

    def _list(self, filters: list[Json], include: str) -> Any:
        query = {"filters": {"conjunction": "or", "items": filters}, "ordering": ["tasks:id"]}
        return self._studio.call(
            "GET",
            "/api/tasks/",
            project=self.id,
            page_size=PAGE_SIZE,
            include=include,
            query=json.dumps(query, separators=(",", ":")),
        )


def _filter(column: str, operator: str, value: object) -> Json:
    kind = "String" if isinstance(value, str) else "Number"
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}
