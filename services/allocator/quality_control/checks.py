"""Holds each answer against whatever else is known about its image."""

from ...common.masks.overlap import best_fit, mask_overlap
from ...common.masks.patch import extent
from ..model.items import Answer, Check, Item, MaskStore, Observation, Task

SAME_BOX = 0.76  # careful boxes nearly always overlap the true one this much, careless ones rarely
SAME_SHAPE = 0.6
SAME_MASK = 0.85
PLAUSIBLE_PICK = 0.12  # how far below the favourite a chosen mask may have been rated


def examine(item: Item, task: Task, answer: Answer, masks: MaskStore) -> None:
    """Note on `task` what its answer says about its worker and about the workforce."""
    before = item.versions[task.about]
    if task.purpose == "gold":
        task.checks.append(Check(answer.worker, "gold", _fits(answer, before.mask, masks)))
        return

    if task.purpose == "redundancy" and task.first_task == task.number:
        _second_opinion(item, task, answer, masks)
    elif answer.no_object:
        task.checks.append(Check(answer.worker, "shape", before.quality < SAME_SHAPE))
    elif answer.box:
        fits = best_fit(answer.box, item.extents) >= SAME_BOX
        task.checks.append(Check(answer.worker, "box", fits))
    elif answer.choice is not None and before.candidates:
        favourite = max(candidate.quality for candidate in before.candidates)
        plausible = before.candidates[answer.choice].quality >= favourite - PLAUSIBLE_PICK
        task.checks.append(Check(answer.worker, "pick", plausible))
    elif task.kind == "pick":
        task.checks.append(Check(answer.worker, "pick", True))
    else:
        fits = any(
            _fits(answer, candidate.mask, masks) for candidate in before.candidates or [before]
        )
        task.checks.append(Check(answer.worker, "shape", fits))

    for peer in item.answers_to(task.first_task):
        if peer is answer:
            continue
        agreement = _agreement(answer, peer, masks)
        agreed = agreement >= (SAME_BOX if answer.box else SAME_SHAPE)
        task.checks += [Check(worker, "peer", agreed) for worker in (answer.worker, peer.worker)]
        if task.kind == "draw" and answer.mask and peer.mask:
            task.observations.append(Observation(answer.worker, "drawings", 1, agreement))


def _second_opinion(item: Item, task: Task, answer: Answer, masks: MaskStore) -> None:
    """Its answer counts for or against those who made the mask."""
    judged = item.versions[task.about]
    if answer.choice is None:
        upheld = judged.origin == "no-object"
    else:
        chosen = masks.get(task.candidates[answer.choice])
        upheld = mask_overlap(chosen, masks.get(judged.mask)) >= SAME_MASK
    task.checks += [Check(worker, "peer", upheld) for worker in judged.workers]
    if upheld:
        task.checks.append(Check(answer.worker, "peer", True))
    elif judged.first_task is not None:
        item.tasks[judged.first_task].observations = []


def _fits(answer: Answer, key: str, masks: MaskStore) -> bool:
    known = masks.get(key)
    if answer.box:
        return best_fit(answer.box, [extent(known)]) >= SAME_BOX
    if answer.mask:
        return mask_overlap(masks.get(answer.mask), known) >= SAME_SHAPE
    return not extent(known)[2]


def _agreement(first: Answer, second: Answer, masks: MaskStore) -> float:
    if first.box and second.box:
        return best_fit(first.box, [second.box])
    if first.mask and second.mask:
        return mask_overlap(masks.get(first.mask), masks.get(second.mask))
    return float((first.no_object, first.choice) == (second.no_object, second.choice))
