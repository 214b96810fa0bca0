"""Which mask stands once other people have judged an answer."""

from ..model.items import NO_OBJECT, Item, MaskVersion, Task
from .versions import Versions, amend

MOST_OPINIONS = 3
_TRUSTED_VOTES = 3  # enough to settle it


def judged(item: Item, about: int, versions: Versions) -> MaskVersion:
    """The answer stands unless it is outvoted. A tie leaves it in doubt, for one more person."""
    version, opinions = item.versions[about], item.opinions_on(about)
    for_it, against_it = item.sides(about)
    lead = _votes(for_it, versions) - _votes(against_it, versions)
    backing, opposing = ([task for task in side if task.opinion] for side in (for_it, against_it))
    is_claim = version.origin == NO_OBJECT
    if opposing and lead < 0:
        result = _preferred(item, version, opposing, versions)
    elif backing and lead > 0:
        result = _preferred(item, version, backing, versions)
    elif any(task.vote == "neither" for task in opinions):
        result = versions.refused(item.before(version) if is_claim else version)
    else:
        # Nothing is erased on one person's word against another's.
        if any(not task.opinion and task.number not in version.answers for task in against_it):
            standing = item.before(version)
        else:
            is_contested = is_claim and opposing
            standing = _preferred(item, version, opposing, versions) if is_contested else version
        result = amend(
            standing,
            evidence="particular",
            quality=min(standing.quality, versions.options.drawing_quality * 0.6),
            low=0,
            doubtful=len(opinions) < MOST_OPINIONS,
            confirmed_by=[],
        )
    return amend(result, first_task=version.first_task, answers=version.answers, judged=about)


def _votes(side: list[Task], versions: Versions) -> int:
    trusted = versions.options.trusted_workers
    return sum(_TRUSTED_VOTES if task.opinion and task.worker in trusted else 1 for task in side)


def _preferred(
    item: Item, version: MaskVersion, side: list[Task], versions: Versions
) -> MaskVersion:
    """The mask that one side chose."""
    task, workers = side[-1], sorted({each.worker for each in side} - {""})
    assert task.answer
    if task.answer.choice is None:
        chosen = versions.empty(item, task)
    elif task.vote == "for":
        key = version.mask if version.source == "draw" else task.candidates[task.answer.choice]
        chosen = versions.approved(version, key, task.worker)
    else:
        before = amend(item.before(version), candidates=version.candidates)
        chosen = versions.approved(before, task.candidates[task.answer.choice], task.worker)
    if task.vote == "for":
        return amend(chosen, workers=version.workers, confirmed_by=workers)
    return amend(chosen, workers=workers[:1], confirmed_by=workers[1:])
