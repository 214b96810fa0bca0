"""An image that may hold any number of objects: its views, and who has looked them over."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ...common.choices import DEFAULT_CATEGORY
from ...common.masks.geometry import Box, Shape, centre, holds
from ...common.values import Value
from .budgets import PAID_CLICKS, Prices
from .items import Answer, Item, Task
from .tally import Tally

_SURPRISING_IDLENESS = 2.5  # errors that were expected in a view that came back unchanged
_SURPRISING_CHANGES = (4, 8)  # removals and additions, beyond twice those expected


class Addition(Value):
    category: str
    mask: str
    clicks: int = 0
    by_box: bool = False
    replaces: int | None = None  # an item's index

    @property
    def is_drawn(self) -> bool:
        return not (self.clicks or self.by_box)

    def price_ms(self, prices: Prices) -> int:
        if self.is_drawn:
            return prices.ms("draw")
        return min(self.clicks, PAID_CLICKS) * prices.click_ms + self.by_box * prices.ms("box")


class FindAnswer(Answer):
    """Items go by their indices."""

    remove: list[int] = []
    relabel: dict[int, str] = {}
    add: list[Addition] = []
    unfinished: bool = False

    @property
    def actions(self) -> int:
        return len(self.remove) + len(self.relabel) + len(self.add)

    def charge_ms(self, prices: Prices, shown: int, reserved_ms: int) -> int:
        """For what was done, up to what was reserved."""
        changes = (len(self.remove) + len(self.relabel)) * prices.click_ms
        additions = sum(each.price_ms(prices) for each in self.add)
        return min(prices.looking_ms(shown) + changes + additions, reserved_ms)


class Shown(NamedTuple):
    item: int
    category: str
    mask: str


class Errors(NamedTuple):
    """Of a view's masks: expected by the computer, or met by a person."""

    false: float = 0
    missed: float = 0


class Audited(NamedTuple):
    """A view's masks against fresh labels, and what had been expected of them."""

    weight: float
    found: int
    true: int
    matches: int
    expected: Tally
    outlines: list[tuple[float, float]]  # of the computer's masks that match: predicted, observed


class FindTask(Task):
    answer: FindAnswer | None = None
    view: Box
    shown: list[Shown] = []
    hidden: list[Shown] = []  # from a worker who is being tested
    allowance_ms: int = 0  # for actions. The price includes it until the answer comes
    finder: int = 0  # the revision whose objects it showed
    expected: Errors = Errors()
    met: Errors = Errors()
    added: list[int] = []  # the items that its additions made or mended
    weight: float = 1
    audited: Audited | None = None

    @property
    def categories(self) -> dict[int, str]:
        """Those that its answer gave to items, by relabelling, adding or mending them."""
        if not self.answer:
            return {}
        added = zip(self.added, self.answer.add, strict=False)  # none, if it was never applied
        return self.answer.relabel | {index: each.category for index, each in added}

    @property
    def is_applied(self) -> bool:
        return self.counts and self.purpose != "gold"

    @property
    def is_finished(self) -> bool:
        """Whether someone has said that every object in its view is now marked."""
        is_whole = self.answer is not None and not self.answer.unfinished
        return is_whole and self.counts and self.purpose in ("work", "redundancy")

    @property
    def is_surprising(self) -> bool:
        """That is a reason to ask someone else, and no evidence against the worker."""
        if not self.answer or self.requested:
            return False
        if not self.finder:  # nothing was expected, and the first finder will rest on it
            return True
        if not self.answer.actions:
            return sum(self.expected) >= _SURPRISING_IDLENESS
        changes = len(self.answer.remove), len(self.answer.add)
        limits = zip(changes, self.expected, _SURPRISING_CHANGES, strict=True)
        return any(count >= 2 * expected + more for count, expected, more in limits)


class View(Value):
    """A part of an image that one person can look over. An object is where its centre is."""

    box: Box
    missed: float = 0  # objects that the computer has probably not found


class Survey(BaseModel):
    """At any moment it waits for at most one thing: a task or a job."""

    number: int  # that of its image's first entry
    image: str
    name: str = ""
    shape: Shape
    is_example: bool = False  # its annotations are complete and right

    views: list[View] = []  # they tile the image
    tasks: list[FindTask] = []
    made: list[int] = []  # the indices of the items that a finder or a person has added
    look: list[float] = []  # see `common.looks`
    finder: int = 0  # the latest revision to have searched it
    unfamiliarity: float = 0
    own: dict[int, tuple[float, float]] = {}  # by revision: the two terms of its predicted PQ
    error: str | None = None
    barred: list[str] = []

    revision: int = 0  # grows with every change
    job_number: int = 0
    searching: bool = False
    unstaffed_at: int | None = None  # the batch's arrivals when no different worker came

    @property
    def open_task(self) -> FindTask | None:
        return next((task for task in self.tasks[::-1] if task.state == "open"), None)

    @property
    def busy(self) -> bool:
        return self.searching or self.open_task is not None or not self.job_number

    @property
    def is_looked_over(self) -> bool:
        return self.is_example or bool(self.views and all(map(self.finds_of, self.views)))

    @property
    def status(self) -> Literal["pending", "ok", "failed"]:
        """Only when it is ok do its items say what the image holds."""
        if self.finder or self.is_looked_over:
            return "ok"
        return "failed" if self.error else "pending"

    def finds_of(self, view: View) -> list[FindTask]:
        """Those in which someone looked over all of it."""
        return [t for t in self.tasks if t.is_finished and holds(t.view, centre(view.box))]

    @property
    def tally(self) -> Tally:
        """What it adds to that of its items."""
        if self.is_example:
            return Tally()
        finds = [self.finds_of(view) for view in self.views]
        met = {each[-1].number: each[-1].met for each in finds if each}.values()
        return Tally(
            missed=sum(v.missed for v, each in zip(self.views, finds, strict=True) if not each),
            mended_false=sum(each.false for each in met),
            mended_missed=sum(each.missed for each in met),
        )


@dataclass
class SurveyedImage:
    """A survey with all of its image's items. Events edit both in place."""

    survey: Survey
    items: dict[int, Item] = field(default_factory=dict)  # by index
    next_index: int = 0  # the batch's
    category: str = DEFAULT_CATEGORY  # of an item that names none

    def new_item(self, category: str) -> Item:
        survey, index = self.survey, self.next_index
        self.next_index += 1
        survey.made.append(index)
        self.items[index] = Item(
            index=index,
            entry=survey.number,
            survey=survey.number,
            image=survey.image,
            name=survey.name,
            shape=survey.shape,
            category=category,
            job_number=1,
        )
        return self.items[index]

    @property
    def present(self) -> list[Item]:
        return [item for item in self.items.values() if item.is_present]

    def within(self, view: Box) -> list[Item]:
        return [item for item in self.present if holds(view, centre(box_of(item)))]

    def shown(self, item: Item) -> Shown:
        return Shown(item.index, item.category or self.category, item.versions[-1].mask)


def side_missed_by_detector(view: Box) -> float:
    """A detector misses small objects, so clicks should not expect the size of those it found."""
    return max(view[2:]) / 32


def box_of(item: Item) -> Box:
    """Where the item was when it came. Mending moves it little."""
    if item.hint and item.hint.point:
        return *item.hint.point, 1, 1
    return (item.hint and item.hint.box) or (0, 0, *item.shape[::-1])
