import json

import numpy as np
import pytest

from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch
from maskwright.evaluation.finding import baseline
from maskwright.evaluation.finding.sets import load_set
from maskwright.segmenter.networks.cache import feature_cache
from tests.support.clicks import discs
from tests.support.pictures import save


def write_set(folder, centres):
    pixels, masks = discs((160, 160), centres)
    save(folder / "discs/images/a.png", pixels)
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 160, "height": 160}],
        "categories": [{"id": 1, "name": "disc"}],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": 1, "segmentation": rle.encode(mask)}
            for number, mask in enumerate(masks)
        ],
    }
    (folder / "discs/instances.json").write_text(json.dumps(document))
    return masks


def test_a_sample_stands_for_its_image_and_is_clicked_once(tmp_path, monkeypatch):
    masks = write_set(tmp_path, [(x, y) for x in range(20, 160, 40) for y in range(20, 160, 40)])
    [image] = load_set(tmp_path, "discs").images

    def right_at_the_second_click(clicks):
        x, y, _ = clicks[0]
        shown = next((mask for mask in masks if mask[int(y), int(x)]), masks[0])
        return MaskPatch.of(shown if len(clicks) > 1 else np.zeros_like(shown))

    monkeypatch.setattr(feature_cache(), "folder", tmp_path / "cache")
    monkeypatch.setattr(baseline, "StockClicks", lambda _: right_at_the_second_click)
    result = baseline.stock_clicking(image, "expert")
    assert (result.sampled, result.seconds) == (5, 5 + 16 * 2 * 3)
    assert baseline.summarise([result]).pq.value == pytest.approx(1)
    monkeypatch.setattr(baseline, "StockClicks", None)
    assert baseline.stock_clicking(image, "expert") == result


@pytest.mark.slow
def test_the_report_has_stock_sam_and_our_clicks(tmp_path, monkeypatch):
    write_set(tmp_path, [(30, 30), (120, 40), (40, 120), (110, 110), (75, 75)])
    monkeypatch.setattr(baseline, "SETS", ["discs"])
    baseline.report(tmp_path, tmp_path, seed=0)
    rows = json.loads((tmp_path / "finding-baseline.json").read_text())["discs"]
    assert len(rows) == 6
    assert all(row["pq"][0] > 0.8 and row["clicks"][0] < 2 for row in rows.values())
