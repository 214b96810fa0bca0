import json

import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.formats.labelled import draw_per_set, load_samples
from maskwright.common.masks import rle
from tests.support.pictures import blob, grey_scene, save


def make_set(folder, ids="abc"):
    levels = blob() * np.uint8(255)
    levels[:5] = 128
    for id in ids:
        save(folder / "images" / f"{id}.jpg", grey_scene(), "JPEG")
        save(folder / "masks" / f"{id}.png", levels)
    return folder


def test_sets_are_found_and_unknown_pixels_do_not_count(tmp_path):
    make_set(tmp_path / "cells")
    make_set(tmp_path / "photos", "d")
    samples = load_samples(tmp_path)
    assert [sample.group for sample in samples] == ["cells/a", "cells/b", "cells/c", "photos/d"]
    assert samples[0].picture().shape == blob().shape
    guess = blob()
    guess[:5] = True
    assert samples[0].reference().jaccard(guess) == 1
    guess[5] = True
    assert samples[0].reference().jaccard(guess) == blob().sum() / (blob().sum() + 90)
    few, more = (list(draw_per_set(samples, count)) for count in (1, 2))
    assert (len(few), len(more)) == (2, 3)
    assert set(few) < set(more)


def test_an_index_from_a_spreadsheet_chooses_and_groups_the_images(tmp_path):
    folder = make_set(tmp_path / "cells")
    (folder / "index.csv").write_bytes(
        b"\xef\xbb\xbfID; Group\r\n\r\na; dish\r\nc.jpg;dish\r\n;\r\n"
    )
    assert [(s.image_path.name, s.group) for s in load_samples(folder)] == [
        ("a.jpg", "cells/dish"),
        ("c.jpg", "cells/dish"),
    ]


@pytest.mark.parametrize(
    ("index", "cause"), [("Cells\nid,group\na,1", "first line"), ("id,group\nz,1", "lists 'z'")]
)
def test_a_bad_index_is_refused(tmp_path, index, cause):
    (make_set(tmp_path) / "index.csv").write_text(index)
    with pytest.raises(InvalidInput, match=cause):
        load_samples(tmp_path)


def test_a_coco_file_gives_a_sample_for_each_object_grouped_by_image(tmp_path):
    make_set(tmp_path, "a")
    annotations = [
        {"id": id, "image_id": 1, "segmentation": rle.encode(mask), "iscrowd": id}
        for id, mask in enumerate([blob(), ~blob()])
    ]
    document = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": annotations}
    (tmp_path / "objects.json").write_text(json.dumps(document))
    first, second = load_samples(tmp_path / "objects.json")
    assert first.group == second.group
    assert (first.id, first.primary, first.is_crowd, second.is_crowd) == ("0", False, False, True)
    assert np.array_equal(second.reference().mask, ~blob())
