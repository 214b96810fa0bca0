import json
import zipfile

import numpy as np
import pytest

from maskwright import Session
from maskwright.common.errors import InvalidInput
from maskwright.common.masks import rle
from maskwright.evaluation.simulation.session_users import WantedObject
from tests.support.talks import SHAPE, blob, bracket, candidates_of, user_of

BLANK = np.zeros(SHAPE, np.uint8)


def proposer(picture, request):
    return candidates_of([blob(), bracket()]).model_copy(update={"request": request})


def select(session, mask):
    while session.question:
        session.answer(user_of(mask).answer(session.question))


@pytest.fixture
def session():
    session = Session(BLANK, error_rate=0, proposer=proposer)
    select(session, blob())
    session.next_object("cup")
    return session


def test_the_next_object_starts_from_what_is_left(session):
    assert (session.done, session.mask[blob()].mean() < 0.1) == (False, True)
    assert WantedObject(bracket()).f1(session.mask) > 0.8
    session.undo()
    assert (session.ending, [each.category for each in session.objects]) == (
        "confirmed",
        ["object"],
    )


def test_objects_are_exported_by_category_and_replayed(session, tmp_path):
    session.give_up()
    session.next_object("nothing")
    select(session, bracket())
    session.next_object("hook")
    session.export(tmp_path / "coco.json")
    coco = json.loads((tmp_path / "coco.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    exported = {names[a["category_id"]]: rle.decode(a["segmentation"]) for a in coco["annotations"]}
    assert list(exported) == ["cup", "hook"]
    assert (
        min(WantedObject(m).f1(exported[n]) for n, m in [("cup", blob()), ("hook", bracket())])
        > 0.8
    )

    again = Session.replay(BLANK, session.log, proposer=proposer)
    for selected in again.objects:
        np.testing.assert_array_equal(selected.mask, exported.pop(selected.category))
    assert not exported
    again.export(tmp_path / "yolo.zip", "yolo")
    with zipfile.ZipFile(tmp_path / "yolo.zip") as archive:
        assert len(archive.read("yolo/labels/train/image.txt").splitlines()) == 2


def test_a_bad_category_or_format_changes_nothing(session, tmp_path):
    with pytest.raises(InvalidInput, match="category"):
        session.next_object("")
    with pytest.raises(InvalidInput, match="yolo"):
        session.export(tmp_path / "out", "voc")
    assert (session.done, list(tmp_path.iterdir())) == (False, [])
