"""Planted tasks: damaged copies of a mask that people vouch for, which a careful person sees."""

import numpy as np

from ...common.choices import TaskKind
from ...common.masks.distortions import deform
from ...common.masks.overlap import best_fit, mask_overlap
from ...common.masks.patch import MaskPatch, extent
from ..model.items import Answer, Check, Item, MaskStore, Task, Test

DAMAGE = (0.35, 0.5)  # the Jaccard index of a damaged copy with the sound mask
_COPIES = 3
_WORKING_SIDE = 256
_FITTING_BOX = 0.6
_MENDED = 0.1  # how much nearer to the sound mask a drawing must end than it began


def candidates(key: str, kind: TaskKind, masks: MaskStore, rng: np.random.Generator) -> list[str]:
    """What the task shows. The sound mask is never first, where idle workers would find it."""
    if kind == "box":
        return []
    damaged = [
        masks.put(_damaged(masks.get(key), rng)) for _ in range(_COPIES if kind == "pick" else 1)
    ]
    if kind == "pick":
        damaged.insert(int(rng.integers(1, _COPIES + 1)), key)
    return damaged


def mark(item: Item, task: Task, answer: Answer, masks: MaskStore) -> Check:
    version = item.versions[task.about]
    sound = masks.get(version.mask)
    test: Test = "gold" if item.offered_as_gold else "planted"
    witnesses = () if item.offered_as_gold else (*version.workers, *version.confirmed_by)
    if answer.no_object:
        passed = False
    elif answer.box:
        passed = best_fit(answer.box, [extent(sound)]) >= _FITTING_BOX
    elif answer.mask:
        start, end = (mask_overlap(masks.get(k), sound) for k in (*task.candidates, answer.mask))
        passed = end >= start + _MENDED
    elif answer.choice is None:
        test, passed = "refusal", False
    else:
        passed = task.candidates[answer.choice] == version.mask
    return Check(answer.worker, test, passed, witnesses)


def _damaged(sound: MaskPatch, rng: np.random.Generator) -> MaskPatch:
    x, y, width, height = sound.window
    rows, columns = sound.image_shape
    left, top = max(x - width / 2, 0), max(y - height / 2, 0)
    view = left, top, min(x + 1.5 * width, columns) - left, min(y + 1.5 * height, rows) - top
    mask = sound.render((_WORKING_SIDE, _WORKING_SIDE), view)
    return MaskPatch.of(deform(mask, rng.uniform(*DAMAGE), rng), sound.image_shape, view)
