"""Checks, picks and finds that are done by yes and no, through to the batch's masks."""

import pytest

from maskwright.common.masks import rle
from maskwright.common.masks.geometry import holds
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.windows import WindowCandidates
from maskwright.segmenter import tasks as segmenter
from tests.support.fields import Fields, discs_in, nearest
from tests.support.players import Player, never_wait


@pytest.fixture
def rig(backend, client, monkeypatch):
    def propose(picture, request):
        masks = [MaskPatch.of(disc.mask) for disc in discs_in(picture.pixels)]
        return WindowCandidates.of(request, masks, [0.9] * len(masks))

    never_wait(monkeypatch)
    monkeypatch.setattr(segmenter, "propose_candidates", propose)
    return Fields(backend, client, monkeypatch)


class SwitchUser:
    """Reads each question as a person would. `slips` are the answers that come out wrong."""

    def __init__(self, rig, task, slips=(), **options):
        self.rig, self.slips, self.wanted, self.count = rig, slips, None, 0
        terms = {"task": task["id"], "lease": task["lease"], "lexicon": "objects"}
        self.player = Player(rig.client, rig.backend, **terms | options)

    def play(self, most=200):
        session = self.player.work("refine")
        while session["state"] == "asking" and self.count < most:
            self.player.move("answers", answer=self.means(session) != (self.count in self.slips))
            session, self.count = self.player.work("refine"), self.count + 1
        self.rig.settle()
        return self.player.work()

    def means(self, session):
        question, discs = session["question"], self.rig.truth[session["image"]["id"]]
        text, region = question["text"], rle.decode(question["region"])
        disc, overlap = nearest(region, discs)
        if question["kind"] == "region":
            return bool(self.wanted and (region & self.wanted.mask).any())
        if question["kind"] == "confirm":
            return bool(self.wanted) and nearest(region, [self.wanted])[1] > 0.7
        if "not highlighted" in text:
            inside = (d for d in discs if holds(question["view"], d.middle))
            self.wanted = next((d for d in inside if not (d.mask & region).any()), None)
            return self.wanted is not None
        if text.startswith("To send"):
            return text.endswith("yes.")
        if "missing altogether" in text:
            return self.wanted is None
        least = 0.2 if "at all" in text else 0.8
        return overlap > least and ("your object" in text or disc.category in text)


def masks_of(rig, batch, image):
    rows = rig.client.get(f"{batch.path}/items", query_string={"limit": 100}).json["items"]
    return [row for row in rows if row["image"] == image and not row["removed"]]


def sent(rig, batch, kind, row):
    reply = rig.client.post(f"{batch.path}/items/{row['id']}/send", json={"kind": kind})
    assert reply.status_code < 300, reply.json
    rig.client.post(f"{batch.path}/budget", json={"seconds": 54 if kind == "draw" else 3})
    rig.settle()
    return rig.ask("ana", kinds=[kind]).json


def ghost_of(rig, batch):
    rows = rig.client.get(f"{batch.path}/items", query_string={"order": "doubtful"}).json["items"]
    return rows[0]


@pytest.mark.parametrize("slips", [(), (3, 6)])
def test_a_find_removes_what_is_wrong_and_adds_what_is_missing(rig, slips):
    batch = rig.batch(2, 300, examples=1, kinds=["find"])
    task = rig.ask("ana", by_switch=True).json
    task_image = task["image"]["id"]
    session = SwitchUser(rig, task, slips).play()
    assert session["task"]["status"] == "accepted"
    found = [
        (row, *nearest(rle.decode(row["mask"]), rig.truth[task_image]))
        for row in masks_of(rig, batch, task_image)
    ]
    assert len({disc.middle for _, disc, _ in found}) == len(found) >= 5
    assert all(overlap > 0.7 and row["category"] == disc.category for row, disc, overlap in found)
    assert sum(row["source"] == "find" for row, _, _ in found) >= 1


def test_a_check_goes_from_image_to_image(rig):
    batch = rig.batch(3, 20, examples=1, kinds=["check"])
    task = rig.ask("ana", by_switch=True).json
    assert len({each["image"]["id"] for each in task["objects"]}) == 2
    verdicts = rig.right_answer(task)["verdicts"]
    user = SwitchUser(rig, task, error_rate=0)
    assert user.play()["task"]["status"] == "accepted"
    assert user.count <= 3 * len(verdicts) + 1
    removed = rig.client.get(f"{batch.path}/items?removed=true").json["items"]
    assert (
        {row["id"] for row in removed}
        == {id for id in verdicts if verdicts[id] == "wrong"}
        != set()
    )


@pytest.mark.parametrize("kind", ["pick", "draw"])
def test_no_object_can_be_said_by_yes_and_no(rig, kind):
    batch = rig.batch(2, 0, examples=1)
    ghost = ghost_of(rig, batch)
    user = SwitchUser(rig, sent(rig, batch, kind, ghost))
    assert user.play()["task"]["status"] == "accepted"
    assert user.count <= 10
    assert [
        row["id"] for row in rig.client.get(f"{batch.path}/items?removed=true").json["items"]
    ] == [ghost["id"]]


def test_a_pick_takes_the_first_mask_that_fits_and_a_stuck_device_sends_nothing(rig):
    batch = rig.batch(2, 0, examples=1)
    rows = masks_of(rig, batch, ghost_of(rig, batch)["image"])
    sound = max(rows, key=lambda row: row["quality"])
    user = SwitchUser(rig, sent(rig, batch, "pick", sound))
    for _ in range(12):
        session = user.player.move("answers", answer=True)
    assert session["state"] == "asking"
    assert user.play()["task"]["status"] == "accepted"
    [after] = [row for row in masks_of(rig, batch, sound["image"]) if row["id"] == sound["id"]]
    assert (after["source"], after["mask"]) == ("pick", sound["mask"])


def test_undoing_and_starting_over_go_back_in_a_check(rig):
    rig.batch(3, 20, examples=1, kinds=["check"])
    player = SwitchUser(rig, rig.ask("ana").json, error_rate=0).player
    first = player.session["image"]["id"]
    for back in ("undo", "start-over"):
        assert player.move("answers", answer=True)["image"]["id"] != first
        assert player.move(back)["image"]["id"] == first
    assert player.post("accept").status_code == 409


def test_switch_users_get_what_they_are_quick_at(rig):
    batch = rig.batch(4, 0, examples=1)
    assert rig.ask("ana", by_switch=True).status_code == 204
    rig.client.post(f"{batch.path}/budget", json={"seconds": 3000})
    kinds = []
    for _ in range(40):
        rig.settle()
        if (reply := rig.ask("ana", by_switch=True)).status_code == 200:
            kinds.append(reply.json["kind"])
            rig.answer(reply.json)
    assert "draw" in kinds
    assert not {"box", "outline", "click"}.intersection(kinds)
