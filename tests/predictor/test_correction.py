import numpy as np

from maskwright.predictor.correction import Corrections
from maskwright.predictor.training.correction import Example, fit_corrections


def test_each_kind_of_request_gets_its_own_correction(tmp_path):
    rows = np.random.default_rng(0).random((300, 3), np.float32)
    columns = {"find": 0, "score": 1}
    examples = [
        Example(kind, f"photo {number % 20}", row, row[column])
        for kind, column in columns.items()
        for number, row in enumerate(rows[50:])
    ]
    fit_corrections(examples).save(tmp_path / "model.json")
    model = Corrections.model_validate_json((tmp_path / "model.json").read_bytes())
    for kind, column in columns.items():
        correction = model.by_kind[kind]
        assert np.abs(correction.panel.predict(rows[:50]) - rows[:50, column]).mean() < 0.08
        low, high = correction.intervals.around(0.5)
        assert 0.25 < low < 0.5 < high < 0.75
