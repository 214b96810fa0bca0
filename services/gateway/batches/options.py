"""Settles the options that a request for a batch leaves open."""

from ...allocator.model.options import BatchOptions, ChosenOptions
from ...common.choices import ITEM_KINDS, KINDS, ONE_OBJECT_KINDS, TaskKind
from ...common.errors import InvalidInput
from ..context import backend
from .schemas import BatchRequest


def options_of(wanted: BatchRequest) -> BatchOptions:
    is_taught = bool(wanted.examples or wanted.detector or wanted.finder)
    options = {name: getattr(wanted, name) for name in ChosenOptions.model_fields}
    if "objects" not in wanted.model_fields_set and (is_taught or wanted.annotations is not None):
        options["objects"] = "all"
    is_many = options["objects"] == "all"
    learns = is_many and (is_taught or wanted.annotations is None)
    if "kinds" not in wanted.model_fields_set:
        options["kinds"] = list(_default_kinds(wanted, is_many, learns))
    detector = backend().settings.detector if wanted.detector is True else wanted.detector or None
    settled = BatchOptions(**options, learns=learns, detector=detector)
    _check(wanted, settled)
    return settled


def _default_kinds(wanted: BatchRequest, is_many: bool, learns: bool) -> tuple[TaskKind, ...]:
    """Annotations with no score are taken as the whole list."""
    if not is_many and wanted.annotations is None:
        return ONE_OBJECT_KINDS
    has_scores = any(each.score is not None for each in wanted.annotations or ())
    is_open = learns or (is_many and has_scores and wanted.strategy == "adaptive")
    return KINDS if is_open else ITEM_KINDS


def _check(wanted: BatchRequest, options: BatchOptions) -> None:
    if options.objects == "one" and (wanted.detector or wanted.finder):
        raise InvalidInput("A detector or a finder finds all objects. Leave out `objects: one`.")
    if wanted.detector and wanted.finder:
        raise InvalidInput("Give either a detector or a finder.")
    if wanted.detector and not wanted.categories:
        raise InvalidInput("A detector needs `categories`: the names of what to find.")
    if options.has_surveys and options.strategy != "adaptive":
        raise InvalidInput("Only the adaptive strategy can find objects.")
    if options.objects == "one" and set(options.kinds) == {"find"}:
        raise InvalidInput("A batch of one object an image buys no `find`. Name other kinds.")
