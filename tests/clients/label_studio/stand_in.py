"""Stands in for Label Studio in the ordinary tests, with replies recorded from version 1.23.2.

`make test-integrations` runs the same tests on the real server, which keeps this one honest.
"""

import json
import re
from itertools import count
from pathlib import Path

import httpx

from tests.support.studio import LEGACY_TOKEN, Studio

RECORDING = Path(__file__).with_name("replies.json")
PERSONAL_TOKEN = "header.refresh.signature"


def recorded(name):
    return json.loads(RECORDING.read_text())[name]


class StandIn(Studio):
    personal_token = PERSONAL_TOKEN
    release = "1.23.2"

    def __init__(self):
        super().__init__("http://127.0.0.1:8080", httpx.MockTransport(self._handle))
        self._projects, self._tasks, self._ids = {}, {}, count(1)
        self._annotation = recorded("annotations")["skip"] | {"was_cancelled": False}

    def _handle(self, request):
        body = json.loads(request.read() or "null")
        if request.url.path == "/api/token/refresh/" and body["refresh"] == PERSONAL_TOKEN:
            return httpx.Response(200, json={"access": "access"})
        if request.headers.get("Authorization") not in (f"Token {LEGACY_TOKEN}", "Bearer access"):
            return httpx.Response(401, json=recorded("unauthorized"))
        path = re.fullmatch(r"/api/(\w+)/(?:(\d+)/(\w*)/?)?", request.url.path)
        route = request.method, path[1], path[3]
        try:
            reply = self._reply(route, int(path[2] or 0), request.url.params, body)
        except KeyError:
            return httpx.Response(404, json=recorded("not_found"))
        return httpx.Response(200, json=reply)

    def _reply(self, route, id, query, body):
        match route:
            case "GET", "version", None:
                return {"release": self.release}
            case "GET", "projects", None:
                return {"next": None, "results": list(self._projects.values())}
            case "POST", "projects", None:
                id = next(self._ids)
                return self._projects.setdefault(id, body | {"id": id})
            case "POST", "projects", "import":
                for task_id, task in enumerate(body, max(self._tasks, default=0) + 1):
                    self._tasks[task_id] = task | {"id": task_id, "project": id, "annotations": []}
                return {"task_count": len(body)}
            case "GET", "tasks", None:
                return self._list(query)
            case "GET", "tasks", "":
                return _shown(self._tasks[id], query)
            case "PATCH", "tasks", "":
                self._tasks[id] |= body
                return self._tasks[id]
            case "DELETE", "tasks", "":
                return self._tasks.pop(id)
            case "POST", "tasks", "annotations":
                annotation = self._annotation | {"id": next(self._ids), "lead_time": None} | body
                self._tasks[id]["annotations"].append(annotation)
                return annotation
        raise NotImplementedError(route)

    def _list(self, query):
        project = self._projects[int(query["project"])]["id"]
        tasks = [task for task in self._tasks.values() if task["project"] == project]
        if "query" in query:
            filters = json.loads(query["query"])["filters"]["items"]
            tasks = [task for task in tasks if any(_passes(task, each) for each in filters)]
        page = tasks[: int(query["page_size"])]
        return {"total": len(tasks), "tasks": [_shown(task, query) for task in page]}


def _passes(task, rule):
    value = task["id"] if rule["filter"] == "filter:tasks:id" else task["data"].get("status")
    holds = {
        "equal": lambda: value == rule["value"],
        "greater": lambda: value > rule["value"],
        "in_list": lambda: value in rule["value"],
    }[rule["operator"]]()
    return holds and ("child_filter" not in rule or _passes(task, rule["child_filter"]))


def _shown(task, query):
    skips = [annotation["was_cancelled"] for annotation in task["annotations"]]
    counts = {"total_annotations": skips.count(False), "cancelled_annotations": skips.count(True)}
    whole = {"meta": {}} | task | counts
    return {name: whole[name] for name in query.get("include", ",".join(whole)).split(",")}
