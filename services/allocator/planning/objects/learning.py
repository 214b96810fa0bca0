"""Which images the finder first learns from, when it is refitted, and where it then searches."""

from collections import defaultdict

import numpy as np

from ....common.arrays import Floats
from ....common.looks import covering
from ....common.messages.objects import UNLIKE
from ...model.options import BatchOptions
from ...model.plan import Progress, Refit, Situation
from ...model.summaries import Rows
from .views import Views

FIRST_EXAMPLES = 5  # images
_GROWTH = 2  # of the examples, from one refit to the next
_NEW_LOOK_GROWTH = 1.3  # or a varied batch would be refitted after every find
_LEAST_NEWS = 8  # objects
_SEARCHES_AT_ONCE = 512
_TEACHING = {False: 0.15, True: 0.02}  # the share of errors that doubled examples prevent, by name?


class Learning:
    def __init__(
        self, options: BatchOptions, situation: Situation, views: Views, rows: Rows
    ) -> None:
        self._options, self._situation, self._views = options, situation, views
        self._taught = int((rows["has_mask"] & (rows["is_sure"] | (rows["chance"] == 1))).sum())
        self._usable = [p for p, each in enumerate(views.surveys) if each.look]
        self._examples = np.unique(views.survey[views.seen]).tolist()
        is_given = any(each.is_example for each in views.surveys) or options.detector
        is_saved = situation.finder and not self._examples and not is_given
        self._chooses = options.learns and not (is_given or is_saved)

    @property
    def lacks_examples(self) -> bool:
        """Whether the next finds should cover the batch's looks, whatever they would mend."""
        is_short = self._chooses and len(self._examples) < min(FIRST_EXAMPLES, len(self._usable))
        return self._options.learns and (is_short or not self._situation.finder)

    def next_examples(self, workers: int) -> list[int]:
        """Views. A few at a time, since each is quicker once the finder has had the last."""
        views = self._views
        begun = [
            place
            for place, each in enumerate(views.surveys)
            if place not in self._examples
            and any(find.is_open or find.counts for find in each.finds.values())
        ]
        chosen = [place for place in begun if not self._is_abandoned(place)]
        left = max(FIRST_EXAMPLES - len(self._examples), 1)
        size = min(max(len(self._examples) + 1, min(workers, 3)), left)
        chosen += self.choose(max(size - len(chosen), 0), [*self._examples, *begun])
        return [view for place in chosen if (view := self._fullest(place)) is not None]

    def choose(self, count: int, covered: list[int]) -> list[int]:
        """The places of the surveys that best cover the looks which `covered` do not."""
        if not (count and self._usable):
            return []
        looks = [self._views.surveys[place].look for place in self._usable]
        taken = np.flatnonzero(np.isin(self._usable, covered)).tolist()
        return [self._usable[at] for at in covering(np.array(looks), count, taken)]

    def refit(self, distrusted: list[str]) -> Refit | None:
        last, views = self._situation.refit, self._views
        is_needless = views.seen.all() and last is not None  # the first is for later images too
        if not self._options.learns or self._situation.is_refitting or is_needless:
            return None
        order = Refit(taught=self._taught, distrusted=distrusted)
        if last is None:
            has_objects = (views.seen & (views.shown > 0)).any()
            return order if has_objects or self._options.detector else None
        news = self._taught - last.taught
        is_due = news >= max((_GROWTH - 1) * last.taught, _LEAST_NEWS) or (
            news > (_NEW_LOOK_GROWTH - 1) * last.taught and self._has_new_look()
        )
        workers = set().union(*(views.surveys[place].workers for place in self._examples))
        is_misled = bool(workers & (set(distrusted) ^ set(last.distrusted)))
        return order if is_due or is_misled else None

    def stale(self) -> list[int]:
        """The places of the surveys to search next: first those that no finder has."""
        surveys, finder = self._views.surveys, self._situation.finder
        places = [
            place
            for place, each in enumerate(surveys)
            if self._options.learns and each.finder < finder and each.is_unseen and not each.failed
        ]
        return sorted(places, key=lambda place: surveys[place].finder)

    def room_to_search(self) -> int:
        searching = sum(each.busy and not each.open_find for each in self._views.surveys)
        return max(_SEARCHES_AT_ONCE - searching, 0)

    def worth(self, gains: Floats) -> Floats:
        """What each view would gain elsewhere, as an example. `gains` are the views' own."""
        views = self._views
        if not self._options.learns:
            return np.zeros(len(gains))
        size = (views.shown + views.missed) * ~views.seen
        is_unlike = np.array([each.unfamiliarity for each in views.surveys])[views.survey] >= UNLIKE
        teaching = _TEACHING[bool(self._options.detector)]
        worth = teaching * gains[~views.seen].sum() * size / (self._taught + size + 1)
        # The first example of a new look mends much of what is wrong in the others like it.
        shared = gains[is_unlike & ~views.seen].sum() / FIRST_EXAMPLES
        return np.asarray(worth + teaching * shared * (is_unlike & ~views.seen))

    def progress(self) -> list[Progress]:
        """On the images that the latest finder has searched, so that the revisions compare."""
        surveys, terms = self._views.surveys, defaultdict(list)
        latest = max((each.finder for each in surveys), default=0)
        for survey in surveys:
            for revision, own in survey.own.items() if survey.finder == latest else ():
                terms[revision].append(own)
        sums = {revision: np.sum(own, axis=0) for revision, own in sorted(terms.items())}
        return [Progress(revision=n, quality=s[0] / max(s[1], 1e-6)) for n, s in sums.items()]

    def _has_new_look(self) -> bool:
        """Whether someone has finished an example that the finder had nothing like."""
        views, finder = self._views, self._situation.finder
        is_seeding = self._chooses and len(self._examples) <= FIRST_EXAMPLES
        has_unlike = any(each.unfamiliarity >= UNLIKE and each.is_unseen for each in views.surveys)
        for view in np.flatnonzero(views.seen).tolist():
            is_new = any(each.finder == finder for each in views.finds_of(view)[:1])
            is_unlike = has_unlike and views.survey_of(view).unfamiliarity >= UNLIKE
            if is_new and (is_seeding or is_unlike):
                return True
        return False

    def _is_abandoned(self, place: int) -> bool:
        finds = self._views.surveys[place].finds.values()
        return sum(each.unfinished and not each.actions for each in finds) > 1

    def _fullest(self, place: int) -> int | None:
        """Its unseen view in which most has been done, or else most found."""
        views = self._views
        own = np.flatnonzero((views.survey == place) & ~views.seen).tolist()
        return max(own, key=lambda view: (views.confirmed[view], views.shown[view]), default=None)
