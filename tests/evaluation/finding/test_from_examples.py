import json
from types import SimpleNamespace

import numpy as np

from maskwright.common.messages.objects import Found, FoundObject
from maskwright.common.messages.segmentation import Candidate
from maskwright.evaluation.finding import from_examples
from maskwright.evaluation.finding.sets import load_set
from tests.support import discs


def test_no_image_is_scored_by_a_finder_that_saw_its_group(tmp_path, monkeypatch):
    folder = tmp_path / "many" / "discs"
    truth = discs.write_photos(folder / "images", "abcdefghijklmnop")
    document = discs.write_examples(folder / "instances.json", truth)
    for number, image in enumerate(document["images"]):
        image["group"] = f"pair {number // 2}"
    (folder / "instances.json").write_text(json.dumps(document))
    labelled, scored = load_set(tmp_path, "discs"), []
    by_pixels = {image.picture().pixels.tobytes(): image for image in labelled.images}

    def learn(wanted, examples, picture_of):
        def find(picture):
            scored.append(image := by_pixels[picture.pixels.tobytes()])
            assert image.group not in {labelled.by_name[each.image].group for each in examples}
            first = image.objects[0]
            best = Candidate(mask=first.mask, origin="", quality=0.9, low=0.8, high=1)
            return Found(objects=[FoundObject(category=first.category, real=0.7, ranked=[best])])

        return SimpleNamespace(find=find)

    monkeypatch.setattr(from_examples, "SETS", ["discs"])
    monkeypatch.setattr(from_examples, "learn", learn)
    monkeypatch.setattr(from_examples, "look_of", lambda picture: picture.pixels[48, :, 0])
    from_examples.report(tmp_path, tmp_path / "out", seed=0)
    results = json.loads((tmp_path / "out" / "examples.json").read_text())["discs, covering"]
    assert sorted(each.name for each in scored) == sorted(
        2 * [image.name for image in labelled.part("reported").images]
    )
    assert np.allclose([results["pq"][0], results["calibration error"]], [0.4, 0.3])
