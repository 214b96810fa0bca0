"""Every limit in the OpenAPI document, on every route, at its value and just past it."""

import json

import pytest

from maskwright.common.limits import MAX_REQUEST_IMAGES
from tests.support.capped import Capped
from tests.support.clicks import clicks_served
from tests.support.edges import Edges
from tests.support.fields import CATEGORIES
from tests.support.players import Player
from tests.support.receiver import SECRET

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]

BOX, POINT, RINGS = [8, 8, 30, 30], [20, 20], [[[8, 8], [40, 8], [20, 40]]]
WEBHOOK = {"url": "https://hooks.test/in", "secret": SECRET}
BUDGET = {"budget": {"seconds": 99}}
GROUPS = ["/v1/batches$", "/v1/batches/", "/v1/tasks", "/v1/sessions", ""]


class Stage:
    """Real records for each route to act on, and bodies that it accepts."""

    def __init__(self, rig: Capped):
        self.rig = rig
        self.batch = rig.batch(3, examples=1, hourly_rate=10)
        self.planned = rig.batch(1, examples=1, start=False)
        self.image, [self.spare] = self.batch.images[1], rig.images(1)
        items = [each["id"] for each in self.batch.items() if each["image"] == self.batch.images[2]]
        self.tasks = {"find": rig.lease(kinds=["find"])}
        for kind, item in zip(("check", "pick", "box", "click", "draw"), items, strict=False):
            self.batch.post(f"/items/{item}/send", kind=kind)
            rig.settle()
            self.tasks[kind] = rig.lease(kind, kinds=[kind])
        self.item = next(each["id"] for each in self.batch.items() if each["image"] == self.image)
        self.mask = rig.truth[self.spare][0].marked["mask"]
        self.link = self.batch.post("/links").json
        self.player, self.finished = (
            Player(rig.client, rig.backend, image=self.spare) for _ in range(2)
        )
        self.finished.move("accept")
        rig.remember()

    def path(self, route, task):
        session = self.finished if route.endswith(("next-object", ".png")) else self.player
        return route.format(
            batch_id=(self.planned if route.endswith("start") else self.batch).id,
            image_id=self.image,
            item=self.item,
            task_id=self.tasks[task]["id"],
            session_id=session.id,
        )

    def bodies(self, route):
        """By the kind of task that each is for, where that matters."""
        if route == "/v1/tasks/{task_id}/answer":
            return [(kind, self._leased(kind) | body) for kind, body in self._answers()]
        return [("click", body) for body in self._bodies(route)]

    def _leased(self, kind):
        return {"lease": self.tasks[kind]["lease"]}

    def _changes(self, name):
        added = {"category": "red", "mask": self.mask, "clicks": [[*POINT, 1]], "box": BOX}
        return {"remove": [name], "relabel": {name: "green"}, "add": [added]}

    def _answers(self):
        runs = {"size": self.mask["size"], "counts": [500, 20, 96 * 160 - 520]}
        yield "find", self._changes(self.tasks["find"]["objects"][0]["id"])
        yield "check", self.rig.right_answer(self.tasks["check"])
        yield "pick", {"choice": 0}
        yield "box", {"box": BOX}
        yield "click", {"mask": runs, "clicks": [[*POINT, 1]]}
        yield "draw", {"polygons": RINGS}

    def _additions(self):
        on, record = {"image": self.spare, "category": "red"}, {"record": {"id": 1}}
        missing = {"name": "a", "error": "b", "annotations": [{"box": BOX}]} | record
        yield {"annotations": [on | {"box": BOX, "score": 0.5}], "categories": CATEGORIES}
        yield {"annotations": [on | {"polygons": RINGS}], "examples": [self.spare]}
        yield {"annotations": [on | {"point": POINT}], "image_details": {self.spare: record}}
        yield {"annotations": [on | {"mask": self.mask}], "missing_images": [missing]}

    def _bodies(self, route):
        images, turn = {"images": [self.spare]}, {"question": 1}
        clicks = {"clicks": [[*POINT, 1]], "box": BOX, "mask": self.mask}
        match route.split("/")[2:]:
            case ["batches"]:
                terms = {"prices": {}, "control": {}, "kinds": ["draw"], "trusted_workers": ["a"]}
                one = {"hints": {self.spare: {"box": BOX}}, "gold": {self.spare: self.mask}}
                many = {"objects": "all", "prices": {}, "control": {}, "webhook": WEBHOOK}
                others = [many, terms | one, {"finder": {"batch": self.batch.id}}]
                return [images | BUDGET | each for each in (*others, *self._additions())]
            case ["batches", _, "images"]:
                return [images | each for each in self._additions()]
            case [*_, "start" | "budget"]:
                return [BUDGET]
            case [*_, "mend"]:
                return [self._changes(self.item)]
            case [*_, "workers", _] | ["link", "finish"] | ["tasks", "worker"]:
                return [{"worker": "ann"}]
            case [*_, "items", _, "restore"]:
                return [{"version": 1}]
            case [*_, "items", _, _] | [*_, "links"]:
                return [{}]
            case ["tasks", "lease"]:
                return [{"worker": "ann", "kinds": ["draw"]}]
            case ["tasks", "lease-many"]:
                return [{"count": 1, "kinds": ["find"]}]
            case ["tasks", _, action]:
                return [self._leased("click") | (clicks if action == "assist" else {})]
            case ["images", _, "assist"]:
                return [clicks]
            case ["sessions"]:
                body = {"image": self.spare, "lexicon": "geometry", "categories": ["a"]}
                ellipse = {"lexicon": "ellipse-low", "alphabet": [4] * 5, "error_rate": [0, 0]}
                return [body | {"hint": {"box": BOX}}, body | ellipse | {"webhook": WEBHOOK}]
            case ["sessions", _, "answers"]:
                return [turn | {"p_yes": 0.5}]
            case ["sessions", _, action]:
                return [{"question": 2} if action == "next-object" else turn]
            case ["tokens"]:
                return [{"name": "a", "role": "crowd"}]
        raise AssertionError(f"Give {route} a body here.")

    def reads_after(self, route):
        if route.startswith("/v1/sessions"):
            return ["/v1/sessions", f"{self.player.path}/log"]
        batch = "/v1/batches/{id}" if route == "/v1/batches" else self.batch.path
        return [batch + part for part in ("", "/plan", "/workers", "/items", "/export")]


def attempts(stage, edges, route, operation):
    """A name, a request and whether it is past a limit. A limit on a field is tried once."""
    query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
    bodies = stage.bodies(route) if content else [("click", None)]
    for parameter in query:
        for edge in edges.of(parameter["schema"]):
            request = {"query_string": {parameter["name"]: edge.value}, "json": bodies[0][1]}
            name = f"?{parameter['name']} {edge.name}"
            yield name, stage.path(route, "click"), request, edge.is_past
    tried = set()
    for task, body in bodies if content else ():
        path = stage.path(route, task)
        yield "as it should be", path, {"json": body, "statuses": (200, 201, 202, 204, 409)}, False
        for edge in edges.of(content["schema"], body):
            is_its_own = route.endswith("answer") and edge.name.partition(".")[0] in body
            if (key := (edge.name, is_its_own and task)) not in tried:
                tried.add(key)
                yield edge.name, path, {"data": json.dumps(edge.value)}, edge.is_past


def group_of(route):
    return next(group for group in GROUPS if f"{route}$".startswith(group))


@pytest.mark.parametrize("group", GROUPS)
def test_past_a_limit_is_a_quick_refusal_and_at_it_nothing_breaks(capped, app, group):
    stage, edges = Stage(capped), Edges(app.spec)
    operations = [
        (route, method.upper(), operation)
        for route, methods in app.spec["paths"].items()
        for method, operation in methods.items()
        if group_of(route) == group and method != "delete"
    ]
    with clicks_served(capped.backend):
        for route, method, operation in operations:
            is_a_links = route.split("/")[2:3] == ["link"]
            token = {"headers": {"Authorization": f"Bearer {stage.link['token']}"}}
            for name, path, request, is_past in attempts(stage, edges, route, operation):
                request |= {"statuses": (413, 422)} if is_past else {}
                request |= token if is_a_links else {}
                request["work"] = not name.endswith(f"size {MAX_REQUEST_IMAGES}")  # minutes
                then = stage.reads_after(route)
                capped.attempt(f"{method} {route} {name}", method, path, then=then, **request)
    print(f"{capped.attempts} requests")
    assert capped.attempts > 50
    assert capped.faults == []
