"""The trial log, from Python and from a server, through its files to a replay."""

import csv
import io
import json

import numpy as np
import pytest

from maskwright import Session
from maskwright.common.errors import InvalidInput
from maskwright.common.jobs.worker import presence_key
from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.windows import WindowCandidates
from maskwright.segmenter import tasks as segmenter_tasks
from tests.support.pictures import encoded
from tests.support.players import OBJECT, PIXELS, Player, never_wait
from tests.support.talks import user_of


def propose_by_turn(picture, request):
    """Each reply differs, so a replay that joined the wrong ones would end elsewhere."""
    masks = [MaskPatch.of(np.roll(OBJECT, request.turn - 4, axis=1))]
    return WindowCandidates.of(request, masks, [0.9])


def play(session, answers, user):
    for _ in range(answers):
        if session.question:
            session.answer(user.answer(session.question))


@pytest.mark.parametrize("suffix", [".csv", ".json"])
@pytest.mark.parametrize("lexicon", ["objects", "ellipse-low"])
@pytest.mark.parametrize("ending", [None, "accepted", "confirmed"])
def test_a_saved_log_replays_to_the_same_mask(tmp_path, suffix, lexicon, ending):
    session, user = Session(PIXELS, lexicon, seed=5, proposer=propose_by_turn), user_of(OBJECT)
    session.practised(4, 0, 4, 0)
    play(session, 2, user)
    session.start_over()
    session.answer(p_yes=0.5)
    session.answer(p_yes=0.3)
    session.undo()
    play(session, 200 if ending == "confirmed" else 6, user)
    if ending == "accepted":
        session.accept()
    session.save_log(tmp_path / f"log{suffix}")

    again = Session.replay(PIXELS, tmp_path / f"log{suffix}", proposer=propose_by_turn)
    assert again.ending == session.ending == ending
    np.testing.assert_array_equal(again.mask, session.mask)
    assert again.log == session.log


def test_rows_say_what_was_asked_and_answered_and_a_replay_goes_by_them():
    session = Session(PIXELS, "geometry", seed=7)
    assert session.question
    confidence = session.confidence
    session.answer(p_yes=0.9)
    session.answer(False)
    session.undo()
    session.accept()
    rows = session.log
    first = rows[0]
    assert [(row["action"], row["counts"]) for row in rows] == [
        ("answer", True),
        ("answer", False),
        ("undo", False),
        ("accept", False),
    ]
    assert (first["kind"], first["p_yes"], first["seed"]) == ("region", 0.9, 7)
    assert first["confidence"] == confidence
    assert first["asked_at"] <= first["answered_at"] <= rows[1]["answered_at"]
    np.testing.assert_array_equal(rle.decode(rows[-1]["mask"]), session.mask)

    first["p_yes"] = 0.02
    assert not np.array_equal(Session.replay(PIXELS, rows).mask, session.mask)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[1:], "every turn"),
        (lambda rows: [], "no moves"),
        (lambda rows: [rows[0] | {"answer": None}], "Row 1"),
        (lambda rows: [rows[0] | {"area": None}], "Row 1"),
        (lambda rows: {"rows": rows}, "list of rows"),
    ],
)
def test_a_damaged_log_is_refused_with_its_cause(tmp_path, spoil, cause):
    session = Session(PIXELS, "geometry")
    play(session, 2, user_of(OBJECT))
    (tmp_path / "log.json").write_text(json.dumps(spoil(session.log)))
    with pytest.raises(InvalidInput, match=cause):
        Session.replay(PIXELS, tmp_path / "log.json")
    with pytest.raises(InvalidInput, match="this image"):
        Session.replay(PIXELS[1:], session.log)


def test_a_log_that_a_spreadsheet_saved_again_still_replays(tmp_path):
    session = Session(PIXELS, "geometry")
    play(session, 3, user_of(OBJECT))
    session.save_log(path := tmp_path / "log.CSV")
    rows = list(csv.reader(path.read_text().splitlines()))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([*rows, [""] * len(rows[0])])
    np.testing.assert_array_equal(Session.replay(PIXELS, path).mask, session.mask)


@pytest.mark.parametrize("tool", [None, "grabcut"])
def test_a_served_log_replays_though_masks_came_late(client, backend, monkeypatch, tmp_path, tool):
    never_wait(monkeypatch)
    monkeypatch.setattr(segmenter_tasks, "propose_candidates", propose_by_turn)
    backend.redis.set(presence_key("refine"), 1)
    upload = {"file": (io.BytesIO(encoded(PIXELS)), "scene.png")}
    image = client.post("/v1/images", data=upload).json["id"]
    player = Player(client, backend, image=image, lexicon="objects", auto_finish=False)
    player.move("practice", trials=2)
    for _ in range(3):
        player.play(4)
        player.work("refine")
    player.play(1)
    player.move("accept", tool=tool)
    finished = player.work("refine", "predict")

    rows = client.get(f"{player.path}/log").json
    assert [row["kind"] for row in rows[:4]] == [None, "practice", "practice", "region"]
    assert all(row["answer"] == row["expected"] for row in rows[1:3])
    times = [row[moment] for row in rows for moment in ("asked_at", "answered_at")]
    assert times == sorted(times)
    (tmp_path / "log.csv").write_bytes(client.get(f"{player.path}/log?format=csv").data)
    again = Session.replay(PIXELS, tmp_path / "log.csv", proposer=propose_by_turn)
    assert rle.encode(again.mask) == finished["estimate"]["mask"]
    assert again.log == rows
