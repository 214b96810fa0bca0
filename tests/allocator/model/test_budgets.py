import pytest
from pydantic import ValidationError

from maskwright.allocator.model.budgets import Budget, parse_budget
from maskwright.allocator.model.options import BatchOptions
from maskwright.common.errors import InvalidInput


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10 min", 600), ("10m", 600), ("1.5h", 5400), (" 1H 30M ", 5400), ("0", 0)],
)
def test_times(text, seconds):
    assert parse_budget(text) == Budget(seconds=seconds)


@pytest.mark.parametrize("text", ["20%", "20 %", "20\N{NO-BREAK SPACE}%"])
def test_shares(text):
    assert parse_budget(text) == Budget(share=0.2)


@pytest.mark.parametrize("text", ["$30", "30 €", "30 USD"])
def test_money_needs_an_hourly_rate(text):
    assert parse_budget(text, hourly_rate=15) == Budget(seconds=7200)
    with pytest.raises(InvalidInput, match="hourly rate"):
        parse_budget(text)


@pytest.mark.parametrize(
    "text", ["90", "0.2", "", "-5s", "1,5h", "nan s", "5ms", "1h 30", "1e9h", "99999999h", "5000%"]
)
def test_anything_doubtful_gets_examples(text):
    with pytest.raises(InvalidInput, match="90s, 10 min"):
        parse_budget(text)


@pytest.mark.parametrize(
    ("strategy", "seconds"), [("coarse", 2 * 20), ("fine", 2 * 54), ("adaptive", 2.8 * 54)]
)
def test_a_share_depends_on_the_strategy(strategy, seconds):
    assert BatchOptions(strategy=strategy).budget_ms(Budget(share=0.2), 14) == round(seconds * 1000)


def test_a_share_is_not_lost_to_rounding():
    assert BatchOptions(strategy="fine").budget_ms(Budget(share=0.29), 100) == 29 * 54_000


@pytest.mark.parametrize("fields", [{}, {"seconds": 1, "share": 0.1}, {"minutes": 3}])
def test_a_budget_has_exactly_one_unit(fields):
    with pytest.raises(ValidationError):
        Budget(**fields)
