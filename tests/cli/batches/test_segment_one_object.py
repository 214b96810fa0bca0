"""`segment` and `learn` with examples of one object an image."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import maskwright
from maskwright.cli.main import main
from maskwright.common.errors import InvalidInput
from maskwright.common.formats.mask_files import load_mask
from maskwright.common.masks import rle
from maskwright.local import one_object, pipeline
from tests.support.pairs import SIDE, pair, remembering, scatter, shows
from tests.support.pictures import save

ONE = "--examples", "drawn", "--objects", "one"


@pytest.fixture
def segment(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(one_object, "find_candidates", remembering)
    monkeypatch.setitem(pipeline.run_request.__kwdefaults__, "segment", remembering)
    for seed in range(8):
        save(Path("photos", f"{seed}.png"), pair(seed)[0])
    for seed in range(6):
        save(Path("drawn", f"{seed}.png"), pair(seed)[1] * np.uint8(255))

    def segment(*options, out="out"):
        arguments = ["maskwright", "segment", "photos", "--out", out, "--jobs", "1", *options]
        monkeypatch.setattr(sys, "argv", arguments)
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, " ".join("".join(capsys.readouterr()).split())

    return segment


def rows(out="out"):
    with Path(out, "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def mask(seed, out="out"):
    return load_mask(Path(out, "masks", f"{seed}.png"), (SIDE, SIDE))


def test_examples_stay_as_they_are_and_teach_the_rest(segment):
    assert segment()[0] == 0
    assert not shows(mask(7), pair(7)[1])
    code, said = segment(*ONE)
    assert code == 0, said
    assert "Learned from 6 examples" in said
    assert all(np.array_equal(mask(seed), pair(seed)[1]) for seed in range(6))
    assert all(shows(mask(seed), pair(seed)[1]) for seed in (6, 7))
    assert [row["quality_basis"] for row in rows()] == ["example"] * 6 + ["predicted"] * 2
    assert "2 masks (2 kept from an earlier run)" in segment(*ONE)[1]

    for seed in range(7):
        Path("photos", f"{seed}.png").unlink()
    assert segment("--finder", "out/finder.maskwright", out="next")[0] == 0
    assert np.array_equal(mask(7, "next"), mask(7))
    assert segment("--finder", "out/finder.maskwright", "--objects", "one", out="next")[0] == 0
    assert "Leave out" in segment("--finder", "out/finder.maskwright", "--objects", "all")[1]
    with pytest.raises(InvalidInput, match="no finder of one object"):
        maskwright.Client("http://127.0.0.1:9", "t").submit(
            "photos", finder="out/finder.maskwright"
        )


def test_the_python_call_gives_one_object_and_can_be_saved(segment):
    maskwright.learn("photos", "drawn", objects="one").save("saved")
    [found] = maskwright.load_finder("saved").find(pair(7)[0])
    assert shows(found.mask, pair(7)[1])
    Path("saved").write_bytes(Path("saved").read_bytes()[:-99])
    with pytest.raises(InvalidInput, match="damaged"):
        maskwright.load_finder("saved")


def test_an_example_with_two_objects_is_refused_before_any_work(segment):
    marks = [
        {"id": n, "image_id": 1, "category_id": 1, "segmentation": rle.encode(pair(0)[n])}
        for n in (1, 2)
    ]
    images = [{"id": 1, "file_name": "0.png", "width": SIDE, "height": SIDE}]
    file = {"images": images, "categories": [{"id": 1, "name": "a"}], "annotations": marks}
    Path("two.json").write_text(json.dumps(file))
    code, said = segment("--examples", "two.json", "--objects", "one")
    assert code
    assert "0.png marks 2 objects" in said
    assert not Path("out").exists()


def test_a_picture_of_many_objects_is_pointed_out(segment):
    save(Path("photos", "dots.png"), scatter())
    code, said = segment()
    assert code == 0
    assert [row["problem"] for row in rows()] == [""] * 8 + ["many objects"]
    assert "--objects all" in said
