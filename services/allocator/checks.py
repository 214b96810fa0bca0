"""Holds each answer against whatever else is known about its image."""

from .items import Answer, Check, Item, Lesson, MaskStore, Task
from .overlap import best_fit, extent, mask_overlap

SAME_BOX = 0.72  # careful boxes nearly always overlap the true one this much, careless ones rarely
SAME_SHAPE = 0.6
PLAUSIBLE_PICK = 0.2  # how far below the favourite a chosen mask may have been rated


def examine(item: Item, task: Task, answer: Answer, masks: MaskStore) -> None:
    """Note on `task` what its answer says about its worker and about the workforce."""
    before = item.versions[task.about]
    if task.purpose == "gold":
        task.checks.append(Check(answer.worker, "gold", _fits(answer, before.mask, masks)))
        return

    if answer.no_object:
        task.checks.append(Check(answer.worker, "shape", before.quality < SAME_SHAPE))
    elif answer.box:
        fits = best_fit(answer.box, item.extents) >= SAME_BOX
        task.checks.append(Check(answer.worker, "box", fits))
    elif answer.choice is not None and before.offers:
        favourite = max(offer.quality for offer in before.offers)
        plausible = before.offers[answer.choice].quality >= favourite - PLAUSIBLE_PICK
        task.checks.append(Check(answer.worker, "pick", plausible))
    elif task.kind == "pick":
        task.checks.append(Check(answer.worker, "pick", True))
    elif before.quality >= SAME_SHAPE:
        task.checks.append(Check(answer.worker, "shape", _fits(answer, before.mask, masks)))

    for peer in item.answers_to(task.question):
        if peer is answer:
            continue
        agreement = _agreement(answer, peer, masks)
        agreed = agreement >= (SAME_BOX if answer.box else SAME_SHAPE)
        task.checks += [Check(worker, "peer", agreed) for worker in (answer.worker, peer.worker)]
        if task.kind == "draw" and answer.mask and peer.mask:
            task.lessons.append(Lesson(answer.worker, "drawings", 1, agreement))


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
