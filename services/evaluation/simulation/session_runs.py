"""Plays sessions with simulated users, one image at a time so that the network's work is shared."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

import numpy as np

from ...common.choices import LexiconName
from ...common.errors import InvalidInput
from ...common.formats.labelled import Sample
from ...common.imaging.picture import Picture
from ...common.messages.windows import WindowCandidates, WindowRequest
from ...common.progress import progress
from ...local.session import Proposer, Session
from ..papers.n_questions import NQuestions
from .session_users import Device, User, WantedObject

SessionMethod = LexiconName | Literal["n-questions"]

CHECKPOINTS = (3, 5, 8, 10, 13, 15, 18, 20, 25, 30, 45, 60, 80, 100)


@dataclass(frozen=True)
class Condition:
    """One way of playing. Its first `objects` objects get `answers` answers each."""

    method: SessionMethod
    device: Device
    objects: int
    answers: int = 30
    rate_given: bool = True
    auto_finish: bool = False
    boxed: bool = False  # the session is given the object's exact box, as a task may be

    def covers(self, other: "Condition") -> bool:
        """Whether a session of ours begins just as the other's does, and goes on as long."""
        alike = replace(other, objects=self.objects, answers=self.answers) == self
        return alike and self.answers >= other.answers

    @property
    def label(self) -> str:
        yes, no = self.device.meant_yes, self.device.meant_no
        errors = f"{yes:.0%} errors" if yes == no else f"{yes:.0%}/{no:.0%} errors"
        notes = (
            ["box hint"] * self.boxed
            + ["imprecise"] * self.device.imprecise
            + ["rate not given"] * (not self.rate_given)
        )
        return ", ".join([self.method, "stuck on yes" if no == 1 else errors, *notes])


@dataclass
class Run:
    """One session."""

    rank: int  # the object's place in the draw
    category: str
    area: float  # as a share of the image
    f1: dict[int, float] = field(default_factory=dict)  # by the number of answers
    confirmed_after: int | None = None


def draw_objects(samples: Sequence[Sample], split: str, count: int) -> list[Sample]:
    """A uniform draw from a split, or from all if the data has none. Small objects count too."""
    objects = [s for s in samples if s.split in (split, "") and not s.is_crowd]
    shuffled = (objects[index] for index in np.random.default_rng(0).permutation(len(objects)))
    drawn: list[Sample] = []
    for sample in shuffled:
        if len(drawn) < count and sample.reference().mask.any():
            drawn.append(sample)
    if not drawn:
        raise InvalidInput(f"The data has no objects in the split {split}.")
    return drawn


def play_all(
    samples: Sequence[Sample], conditions: Sequence[Condition]
) -> dict[Condition, list[Run]]:
    """Where one condition only goes on longer than another, one session serves both."""
    runs: dict[Condition, list[Run]] = {condition: [] for condition in conditions}
    longest_first = sorted(runs, key=lambda condition: -condition.answers)
    ranked = sorted(enumerate(samples), key=lambda pair: pair[1].image_path)
    images = [list(pairs) for _, pairs in groupby(ranked, lambda pair: pair[1].image_path)]
    for pairs in progress(images, "Playing sessions"):
        picture, proposer = pairs[0][1].picture(), _remembering_proposer()
        for rank, sample in pairs:
            target = WantedObject(sample.reference().mask)
            played: dict[Condition, Run] = {}
            for condition in (each for each in longest_first if rank < each.objects):
                run = next((played[longer] for longer in played if longer.covers(condition)), None)
                if not run:
                    run = played[condition] = Run(rank, sample.category, float(target.mask.mean()))
                    play(picture, target, condition, run, proposer)
                runs[condition].append(run)
    return runs


def play(
    picture: Picture,
    target: WantedObject,
    condition: Condition,
    run: Run,
    proposer: Proposer | None,
) -> None:
    """Fill in `run`. A session that ends early keeps its last score."""
    device = condition.device
    user = User(target, device, seed=run.rank)
    if condition.method == "n-questions":
        rival = NQuestions(picture.pixels, seed=0)
        for count in range(1, condition.answers + 1):
            rival.answer(user.transmit(bool(target.mask[rival.question])))
            if count in CHECKPOINTS:
                run.f1[count] = target.f1(rival.mask)
        return

    rates = (device.meant_yes, device.meant_no) if condition.rate_given else None
    session = Session(
        picture,
        condition.method,
        rates,
        auto_finish=condition.auto_finish,
        box=target.box if condition.boxed else None,
        proposer=proposer,
    )
    for count in range(1, condition.answers + 1):
        if question := session.question:
            session.answer(user.answer(question))
            run.confirmed_after = count if session.done else None
        if count in CHECKPOINTS:
            run.f1[count] = target.f1(session.mask)


def _remembering_proposer() -> Proposer:
    """The segmenter for one image. The same request always gives the same masks."""
    replies: dict[str, WindowCandidates] = {}

    def proposer(picture: Picture, request: WindowRequest) -> WindowCandidates:
        from ...segmenter.proposals.propose import propose

        key = request.model_dump_json(exclude={"turn"})
        if key not in replies:
            replies[key] = propose(picture, request)
        return replies[key].model_copy(update={"request": request})

    return proposer
