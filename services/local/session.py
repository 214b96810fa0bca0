"""A session in one process: the workers' engine and candidates, called in turn."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from ..common.choices import DEFAULT_CATEGORY, LexiconName, Tool
from ..common.errors import Conflict, InvalidInput
from ..common.files import replacing
from ..common.formats.datasets.model import Dataset, Image
from ..common.formats.exports import FORMATS
from ..common.imaging.loading import Source, load_picture
from ..common.imaging.picture import Picture
from ..common.masks.geometry import Box, Mask, Point, Shape
from ..common.masks.hints import check_hint
from ..common.masks.patch import MaskPatch
from ..common.messages.segmentation import MaskRequest, Ranking
from ..common.messages.windows import WindowCandidates, WindowRequest, suggestions_from
from ..common.values import checked
from ..lexicon.dialogue.engine import Dialogue, finding, refinement
from ..lexicon.dialogue.exports import items_of
from ..lexicon.model import questions
from ..lexicon.model.ellipses import Letters
from ..lexicon.model.log import (
    Answer,
    Command,
    Ending,
    Entry,
    NextObject,
    Practice,
    earlier_objects,
    standing,
    standing_answers,
    undoing,
)
from ..lexicon.model.moves import Played
from ..lexicon.model.options import Options
from ..lexicon.model.questions import QuestionKind
from ..lexicon.trials.files import LogSource, Row, format_of, read_log, rows_of, write_log
from ..lexicon.trials.rows import Start, Trial, trials_of

Proposer = Callable[[Picture, WindowRequest], WindowCandidates]


@dataclass(frozen=True)
class Question:
    number: int
    kind: QuestionKind
    text: str
    view: Box  # the box to zoom to
    letters: Letters | None
    geometry: questions.Geometry
    image_shape: Shape

    @classmethod
    def of(cls, asked: questions.Question, image_shape: Shape) -> Self:
        shown = asked.number, asked.kind, asked.text, asked.view, asked.letters, asked.geometry
        return cls(*shown, image_shape)

    @cached_property
    def region(self) -> Mask:
        """The highlighted area."""
        return self.geometry.render(self.image_shape)


@dataclass(frozen=True)
class Selected:
    category: str
    patch: MaskPatch = field(repr=False)

    @cached_property
    def mask(self) -> Mask:
        return self.patch.render()


class Session:
    """Selects an object in an image by yes/no answers, some of which may be wrong.

    Args:
        image: A path, or a grey or RGB array.
        lexicon: `objects`; `geometry`, which asks the same questions with no neural model; or
            `ellipse-low` or `ellipse-high`.
        error_rate: How often an answer is wrong: a number, a pair (meant yes, meant no), or None
            to estimate it from the answers.
        seed: The same seed and answers give the same session.
        auto_finish: Whether to offer the estimate for confirmation once it has settled.
        box, point: A hint that says which object is meant. With `objects`, the session opens by
            offering the computer's mask of it.
        alphabet: Five alphabet sizes to replace those of an ellipse lexicon.
        proposer: Stands in for the segmenter, for example to cache its masks.
    """

    _asked_at: float | None = None  # when the question was first looked at

    def __init__(
        self,
        image: Source | Picture,
        lexicon: LexiconName = "objects",
        error_rate: float | tuple[float, float] | None = None,
        seed: int = 0,
        auto_finish: bool = True,
        *,
        box: Box | None = None,
        point: Point | None = None,
        alphabet: tuple[int, ...] | None = None,
        proposer: Proposer | None = None,
    ) -> None:
        options = checked(
            Options,
            lexicon=lexicon,
            error_rate=error_rate,
            seed=seed,
            auto_finish=auto_finish,
            alphabet=alphabet,
            hint=None if box is None and point is None else {"box": box, "point": point},
        )
        picture = image if isinstance(image, Picture) else load_picture(image)
        if options.hint:
            check_hint(options.hint.box, options.hint.point, picture.shape)
        request = finding(options)
        suggestions = suggestions_from(_rank(picture, request)) if request else None
        self._open(
            image, picture, Dialogue(picture.shape, options, suggestions=suggestions), proposer
        )

    @classmethod
    def replay(
        cls, image: Source | Picture, log: LogSource, *, proposer: Proposer | None = None
    ) -> Self:
        """The session that a trial log came from, worked out again from its answers.

        `log` is a CSV or JSON file or a list of rows, from Python or from a server.
        """
        picture = image if isinstance(image, Picture) else load_picture(image)
        trials = read_log(log)
        start = trials[0].details.start
        if start is None or start.shape != picture.shape:
            raise InvalidInput("The log's first row is not that of a session on this image.")
        if trials[0].kind == "judge":
            raise InvalidInput("The log is of a check, a pick or a find, which cannot be replayed.")
        candidates = [(proposer or _propose)(picture, request) for request in start.searches]
        session = cls.__new__(cls)

        def after(moves: Sequence[Played], trial: Trial | None = None) -> Dialogue:
            entries = [move.entry for move in moves]
            joined, shown = (trial.details.joined, trial.question) if trial else (None, None)
            parts = entries, candidates[:joined], shown, b"", start.suggestions
            return Dialogue(start.shape, start.options, *parts)

        session._open(image, picture, after([]), proposer)
        for trial in trials:
            seen = None
            if trial.tool or trial.action in ("accept", "next_object"):
                before = after(session._moves, trial)
                seen = None if before.ending == "given_up" else session._mask_in(before)
            move = trial.played(seen if trial.action == "next_object" else None)
            if trial.tool or trial.action == "accept":
                seen = seen or session._mask_in(before)
                session._results[id(move.entry)] = session._fitted(seen, trial.tool)
            session._moves.append(move)
        session._dialogue = after(session._moves)
        session._looked_after.add(session._latest_answer())
        return session

    @property
    def question(self) -> Question | None:
        """What to ask now, or None once the session is done."""
        self._asked_at = self._asked_at or time.time()
        asked = self._dialogue.question
        return Question.of(asked, self._picture.shape) if asked else None

    @property
    def mask(self) -> Mask:
        """The best estimate so far."""
        return self._mask_in(self._informed()).render()

    @property
    def confidence(self) -> float:
        """The estimate's expected F1 score or, with an ellipse lexicon, its probability."""
        return self._informed().estimate.confidence

    @property
    def letters(self) -> Letters | None:
        """The estimate's letters, with an ellipse lexicon."""
        return self._informed().estimate.letters

    @property
    def progress(self) -> float:
        return self._informed().progress

    @property
    def error_rates(self) -> tuple[float, float]:
        """The present estimate of the error rates when yes and when no is meant."""
        return self._informed().error_rates

    @property
    def ending(self) -> Ending | None:
        return self._dialogue.ending

    @property
    def done(self) -> bool:
        return self.ending is not None

    @property
    def objects(self) -> list[Selected]:
        """Those that `next_object` has kept, and then the present one if it has a result."""
        return [Selected(each.category, each.mask) for each in self._kept() if each.mask]

    @property
    def log(self) -> list[Row]:
        """The trial log: a dictionary for each move."""
        dialogue = self._informed() if self._moves else self._dialogue
        start = Start(
            shape=dialogue.shape,
            options=dialogue.options,
            suggestions=dialogue.suggestions,
            searches=[batch.request for batch in dialogue.candidates],
        )
        return rows_of(trials_of(start, self._moves, self._result()))

    def save_log(self, path: str | Path) -> None:
        """Write the trial log as CSV or JSON, by the path's suffix."""
        content = write_log(self.log, format_of(Path(path)))
        with replacing(Path(path)) as file:
            file.write(content)

    def export(self, path: str | Path, format: str = "coco") -> None:
        """Write `objects` as a data set of one image. A format of many files makes a zip."""
        if format not in FORMATS:
            raise InvalidInput(f"The format must be one of {', '.join(FORMATS)}.")
        name = self._path.name if self._path else "image.png"
        dataset = Dataset(
            [Image(name, self._picture.shape, items_of(self._kept()), path=self._path)]
        )
        if self._path is None:
            dataset.read_file = lambda _: _as_png(self._picture)
        with replacing(Path(path)) as file:
            file.writelines(FORMATS[format].write(dataset))

    def answer(self, answer: bool | None = None, *, p_yes: float | None = None) -> None:
        """Give a decision, or a classifier's probability of yes, where 0.5 is no decision."""
        if not self._dialogue.question:
            raise Conflict("This session is done. Undo or start over to go on.")
        yes = answer.item() if isinstance(answer, np.generic) else answer
        self._play(checked(Answer, question=self._dialogue.question, yes=yes, p_yes=p_yes))

    def undo(self) -> None:
        """Take back the last answer or command, if there is one, or a whole confirmation."""
        if standing(self._dialogue.log):
            self._play(undoing(self.ending), look=False)

    def start_over(self) -> None:
        self._play(Command(type="start_over"), look=False)

    def accept(self) -> None:
        """Finish with the present estimate."""
        entry, seen = Command(type="accept"), self._mask_in(self._informed())
        self._play(entry)
        self._results[id(entry)] = seen

    def give_up(self) -> None:
        self._play(Command(type="give_up"), look=False)

    def next_object(self, category: str = DEFAULT_CATEGORY) -> None:
        """Keep the present object as a `category`, and start on another among what is left.

        One that is unfinished is accepted as it is, and one that was given up is not kept.
        """
        kept = checked(NextObject, category=category)
        if not self.done:
            self.accept()
        self._play(kept.model_copy(update={"mask": self._result()}))

    def practised(self, yes_trials: int, yes_errors: int, no_trials: int, no_errors: int) -> None:
        """Report a practice round: how often each signal was asked for, and came out wrong."""
        yes = {"yes_trials": yes_trials, "yes_errors": yes_errors}
        self._play(checked(Practice, **yes, no_trials=no_trials, no_errors=no_errors))

    def refined(self, tool: Tool = "sam") -> Mask:
        """The estimate, fitted to the image by `sam`, `grabcut` or another refinement tool."""
        return self._fitted(self._mask_in(self._informed()), tool).render()

    def _open(
        self,
        image: Source | Picture,
        picture: Picture,
        dialogue: Dialogue,
        proposer: Proposer | None,
    ) -> None:
        self._path = Path(image) if isinstance(image, str | Path) else None
        self._picture, self._dialogue = picture, dialogue
        self._proposer = proposer or _propose
        self._looked_after: set[int] = set()
        self._moves: list[Played] = []
        self._results: dict[int, MaskPatch] = {}  # by the identity of the entry that ended on each

    def _play(self, entry: Entry, look: bool = True) -> None:
        now = time.time()
        dialogue = self._informed() if look else self._dialogue
        shown = dialogue.question
        move = Played(
            entry=entry,
            asked_at=self._asked_at,
            moved_at=now,
            confidence=dialogue.estimate.confidence,
            joined=len(dialogue.candidates),
            offer=shown if entry.type == "accept" and shown and shown.is_offer else None,
        )
        dialogue.record(entry)
        self._moves.append(move)
        self._asked_at = None

    def _mask_in(self, dialogue: Dialogue) -> MaskPatch:
        last = standing(dialogue.log)[-1:]
        return (self._results.get(id(last[0])) if last else None) or dialogue.estimate.mask

    def _kept(self) -> list[NextObject]:
        return [*earlier_objects(self._dialogue.log), NextObject(mask=self._result())]

    def _result(self) -> MaskPatch | None:
        return None if self.ending in (None, "given_up") else self._mask_in(self._dialogue)

    def _fitted(self, mask: MaskPatch, tool: Tool | None) -> MaskPatch:
        if tool is None:
            return mask
        return _rank(self._picture, checked(refinement, mask=mask, tool=tool)).best.mask

    def _latest_answer(self) -> int:
        answers = standing_answers(self._dialogue.log)
        return answers[-1].question.number if answers else -len(earlier_objects(self._dialogue.log))

    def _informed(self) -> Dialogue:
        """The dialogue, with the masks that a server would find while the person thinks.

        The segmenter looks once after each answer, so an undo brings back just what was there.
        """
        if (latest := self._latest_answer()) not in self._looked_after:
            if request := self._dialogue.wanted(spare_time=True):
                self._dialogue.join(self._proposer(self._picture, request))
            self._looked_after.add(latest)
        return self._dialogue


def _as_png(picture: Picture) -> bytes:
    return bytes(cv2.imencode(".png", cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2BGR))[1])


def _rank(picture: Picture, request: MaskRequest) -> Ranking:
    from .pipeline import run_request

    return run_request(picture, request)


def _propose(picture: Picture, request: WindowRequest) -> WindowCandidates:
    from ..segmenter.proposals.propose import propose  # the other lexicons never load the network

    return propose(picture, request)
