import json

import pytest
from typer.testing import CliRunner

from maskwright import Session
from maskwright.cli.main import build
from maskwright.evaluation.trial_rates import Rates, measure
from maskwright.lexicon.trials.files import read_log
from tests.support.pictures import encoded
from tests.support.players import OBJECT, PIXELS
from tests.support.talks import user_of


def test_bits_follow_wolpaws_formula_when_errors_are_equal():
    rates = Rates(yes_trials=10, yes_errors=1, no_trials=10, no_errors=1, seconds=80)
    assert rates.bits_an_answer == pytest.approx(0.531, abs=1e-3)
    assert rates.bits_a_minute == pytest.approx(0.531 * 15, abs=0.01)
    assert Rates(yes_trials=5, no_trials=5, no_errors=5).bits_an_answer == 0


def timed_log(lexicon, slips=()):
    """Twenty answers, four seconds apart, and how often yes and no were meant and went wrong."""
    session, user = Session(PIXELS, lexicon, auto_finish=False), user_of(OBJECT)
    counts = Rates(seconds=80)
    for number in range(20):
        meant, is_slip = user.answer(session.question), number in slips
        session.answer(meant != is_slip)
        for name, step in (("trials", 1), ("errors", is_slip)):
            field = f"{'yes' if meant else 'no'}_{name}"
            setattr(counts, field, getattr(counts, field) + step)
    times = [{"asked_at": 4 * n + bool(n), "answered_at": 4 * n + 4} for n in range(20)]
    return [row | moments for row, moments in zip(session.log, times, strict=True)], counts


@pytest.mark.parametrize("lexicon", ["geometry", "ellipse-low"])
def test_slips_are_counted_against_a_reference(lexicon):
    rows, counts = timed_log(lexicon, slips={2, 7, 8})
    assert measure(read_log(rows), OBJECT)["selecting"] == counts


def test_one_command_gives_bits_a_minute(tmp_path):
    log, reference = tmp_path / "log.json", tmp_path / "meant.png"
    log.write_text(json.dumps(timed_log("geometry")[0]))
    reference.write_bytes(encoded(OBJECT))
    run = CliRunner().invoke
    assert "Give --reference" in run(build(), ["trials", str(log)]).output
    printed = run(build(), ["trials", str(log), "--reference", str(reference)]).output
    assert printed.split()[-3:] == ["80.00", "1.00", "15.00"]


def test_one_reference_is_refused_for_a_log_of_two_objects(tmp_path):
    log, reference = tmp_path / "log.json", tmp_path / "meant.png"
    rows = timed_log("geometry")[0]
    log.write_text(json.dumps([row | {"object": 1 + n // 10} for n, row in enumerate(rows)]))
    reference.write_bytes(encoded(OBJECT))
    result = CliRunner().invoke(build(), ["trials", str(log), "--reference", str(reference)])
    assert "is of 2 objects" in str(result.exception)
