"""One matter of fact, settled from unreliable answers by asking until the odds are convincing."""

import math
from collections.abc import Sequence

from ..model.channels import likelihoods
from ..model.log import Answer

CONVINCING = math.log(19)
MAX_REPEATS = 9


def settled(answers: Sequence[Answer], chance: float = 0.5) -> bool | None:
    """What the answers to one question come to, if they are enough. `chance` is that of yes."""
    support = math.log(chance / (1 - chance))
    for answer in answers:
        assert answer.question.error_rates
        if_yes, if_no = likelihoods(answer.signal, answer.question.error_rates)
        support += math.log(if_yes / if_no)
    is_enough = abs(support) >= CONVINCING or len(answers) >= MAX_REPEATS
    return support > 0 if answers and is_enough else None
