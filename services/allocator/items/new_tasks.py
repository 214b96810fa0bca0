"""Makes the task that a directive asks for: what it shows, and who may take it."""

import numpy as np

from ..model.items import NO_OBJECT, Item, MaskVersion, Task
from ..model.plan import Directive
from ..quality_control import planted
from .versions import Versions

_SAME_PLACE = 0.3
_SHOW_THE_MASK = ("check", "click", "draw")


def new_task(item: Item, directive: Directive, versions: Versions) -> Task:
    options, number, about = versions.options, len(item.tasks), len(item.versions) - 1
    first_task, kind, purpose = number, directive.kind, directive.purpose
    is_opinion, standing = directive.action == "opinion", item.versions[about]
    if directive.action == "repeat" and (first := item.last_work):
        first_task, kind, about = first.number, first.kind, first.about
    elif is_opinion and standing.judged is not None:
        about = standing.judged
    version, rng = item.versions[about], np.random.default_rng([options.seed, item.index, number])

    if purpose == "gold":
        candidates = planted.candidates(version.mask, kind, versions.masks, rng)
    elif is_opinion:  # shuffled, so that nobody can tell which mask is whose
        candidates = rng.permutation(
            [each.mask for each in version.candidates or [version]]
        ).tolist()
    elif kind == "pick":
        candidates = _choices(version, versions)
    else:
        candidates = [version.mask] if kind in _SHOW_THE_MASK and purpose != "audit" else []

    only = options.trusted_workers if purpose == "audit" else list(directive.only)
    excluded = set() if only else set(directive.workers)
    if purpose in ("redundancy", "gold"):
        excluded.update(item.workers)
    is_requested = directive.reason == "request"
    followed = version.first_task if is_opinion else first_task
    follows_one = followed is not None and followed < number and item.tasks[followed].beside_plan
    return Task(
        number=number,
        kind=kind,
        purpose=purpose,
        price_ms=options.prices.ms(kind),
        candidates=candidates,
        excluded=sorted(excluded),
        only=only,
        first_task=first_task,
        about=about,
        audit=directive.audit,
        requested=is_requested,
        beside_plan=is_requested or purpose in ("audit", "gold") or follows_one,
        spot_check=directive.reason == "spot_check",
        opinion=is_opinion,
        grid=directive.grid,
    )


def _choices(version: MaskVersion, versions: Versions) -> list[str]:
    """Once a person has said which object is meant, only an opinion may offer another."""
    keys = [each.mask for each in version.candidates or [version]]
    if version.source == "auto" or version.origin == NO_OBJECT:
        return keys
    return [key for key in keys if versions.agreement(key, version.mask) >= _SAME_PLACE]
