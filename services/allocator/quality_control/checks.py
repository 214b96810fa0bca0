"""Holds people's answers against each other. The computer has no say in this."""

from ...common.masks.overlap import best_fit, mask_overlap
from ..model.items import NO_OBJECT, Answer, Check, Item, MaskStore, Observation, Task, Vote

ALIKE = 0.3  # drawings that overlap less show different objects
SAME_BOX = 0.7
SAME_OBJECT = 0.6  # masks that overlap this much are two tries at one object


def agreement(first: Answer, second: Answer, masks: MaskStore) -> float:
    if first.box and second.box:
        return best_fit(first.box, [second.box])
    if first.mask and second.mask:
        return mask_overlap(masks.get(first.mask), masks.get(second.mask))
    return float((first.no_object, first.choice) == (second.no_object, second.choice))


def compare_repeats(item: Item, task: Task, masks: MaskStore) -> None:
    """Note on `task` how everyone who was asked the same thing agrees with the others."""
    asked = [each for each in item.tasks if each.first_task == task.first_task]
    answers = [each.answer for each in asked if each.answer]
    for each in asked:
        each.checks = []
    backers: list[list[str]] = [[] for _ in answers]
    for later, answer in enumerate(answers):
        for earlier, peer in enumerate(answers[:later]):
            overlap = agreement(answer, peer, masks)
            if overlap >= (SAME_BOX if answer.box else SAME_OBJECT):
                backers[later].append(peer.worker)
                backers[earlier].append(answer.worker)
            is_pair = answer.mask and peer.mask and not (answer.unchanged or peer.unchanged)
            if answer is task.answer and task.kind == "draw" and is_pair and overlap >= ALIKE:
                task.observations.append(Observation(answer.worker, "drawings", 1, overlap))
    # Careful people often prefer different masks of one object, so a lone pick is not outvoted.
    majority = tuple(a.worker for a, others in zip(answers, backers, strict=True) if others)
    for answer, others in zip(answers, backers, strict=True):
        if others or (majority and (task.kind not in ("check", "pick") or answer.no_object)):
            task.checks.append(Check(answer.worker, "peer", bool(others), (*others,) or majority))


def refute_claims(item: Item, task: Task) -> None:
    """Someone said that there is no object. Note it if `task` is the second to find it there."""
    for opinion in item.tasks:
        claim = item.versions[opinion.about]
        is_new = not any(each.checks for each in item.tasks[opinion.number : task.number])
        if opinion.vote == "neither" and claim.origin == NO_OBJECT and is_new:
            witnesses = (opinion.worker, task.worker)
            task.checks += [Check(worker, "peer", False, witnesses) for worker in claim.workers]


def cast_vote(item: Item, task: Task, answer: Answer, masks: MaskStore) -> Vote:
    """What a second opinion says of the answer that it judges."""
    judged = item.versions[task.about]
    if answer.no_object:
        return "for" if judged.origin == NO_OBJECT else "against"
    if answer.choice is None:
        return "neither"  # the object is there, and no mask of it is good enough
    chosen = masks.get(task.candidates[answer.choice])
    return "for" if mask_overlap(chosen, masks.get(judged.mask)) >= SAME_OBJECT else "against"


def count_votes(item: Item, task: Task) -> None:
    """Note on `task` who has been backed or outvoted. One word against another shows nothing."""
    opinions = [each for each in item.tasks if each.opinion and each.about == task.about]
    for each in opinions:
        each.checks = []
    backing, opposing = ([each.worker for each in side] for side in item.sides(task.about))
    losers, winners = sorted((backing, opposing), key=len)
    if len(winners) > max(len(losers), 1):
        task.checks = [Check(worker, "peer", False, tuple(winners)) for worker in losers]
        task.checks += [
            Check(worker, "peer", True, tuple(other for other in winners if other != worker))
            for worker in winners
        ]
