"""How often a trial log's answers were wrong, and how many bits a minute they carried."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..common.masks import rle
from ..common.masks.geometry import Mask
from ..lexicon.model.channels import capacity
from ..lexicon.model.questions import Word
from ..lexicon.trials.rows import Trial
from .simulation.session_users import WantedObject

_NEVER = 1e-12  # stands for an error rate of 0, whose logarithm is infinite


@dataclass
class Rates:
    yes_trials: int = 0
    yes_errors: int = 0
    no_trials: int = 0
    no_errors: int = 0
    undecided: int = 0
    seconds: float = 0.0  # NaN if the log has no times

    def count(self, trial: Trial, meant: bool, seconds: float) -> None:
        self.seconds += seconds
        heard = trial.answer if trial.p_yes is None else trial.p_yes > 0.5
        if trial.p_yes == 0.5:
            self.undecided += 1
        elif meant:
            self.yes_trials, self.yes_errors = self.yes_trials + 1, self.yes_errors + (not heard)
        else:
            self.no_trials, self.no_errors = self.no_trials + 1, self.no_errors + bool(heard)

    @property
    def decisions(self) -> int:
        return self.yes_trials + self.no_trials

    @property
    def bits_an_answer(self) -> float:
        """The mutual information of what was meant and heard, with yes and no equally likely."""
        if not (self.yes_trials and self.no_trials):
            return np.nan
        rates = self.yes_errors / self.yes_trials, self.no_errors / self.no_trials
        meant_yes, meant_no = np.clip(rates, _NEVER, 1 - _NEVER)
        return max(capacity((meant_yes, meant_no)), 0) if sum(rates) < 1 else 0.0

    @property
    def bits_a_minute(self) -> float:
        return 60 * self.bits_an_answer * self.decisions / (self.seconds or np.nan)


def measure(trials: Sequence[Trial], reference: Mask | None = None) -> dict[str, Rates]:
    """The rates in practice and in selecting. Answers that were taken back count like any other.

    An object's answers are judged by `reference`, or else by its result. Those to an offer are a
    matter of taste, and are left out.
    """
    rates = {"practice": Rates(), "selecting": Rates()}
    results = {trial.object: trial.mask for trial in trials if trial.mask}
    wanted = {
        number: WantedObject(rle.decode(results[number]) if reference is None else reference)
        for number in {trial.object for trial in trials}
        if number in results or reference is not None
    }
    # An answer takes from the move before it, so that the wait for its question counts too.
    times = [trials[0].asked_at, *(trial.answered_at for trial in trials)]
    for trial, (began, ended) in zip(trials, pairwise(np.array(times, float)), strict=True):
        if trial.action != "answer":
            continue
        if trial.kind == "practice":
            rates["practice"].count(trial, bool(trial.expected), ended - began)
        elif (meant := _meant(trial, wanted.get(trial.object))) is not None:
            rates["selecting"].count(trial, meant, ended - began)
    return rates


def _meant(trial: Trial, wanted: WantedObject | None) -> bool | None:
    if trial.kind == "control":
        return False
    if trial.kind == "confirm" or trial.area is None or wanted is None or not wanted.mask.any():
        return None
    if isinstance(trial.area, Word):
        return wanted.ellipse(trial.area.alphabet) >= trial.area.letters
    return wanted.touches(trial.area.render((wanted.mask.shape[0], wanted.mask.shape[1])))
