"""Which service's tasks each queue runs."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from ..common.choices import Queue

_SERVICES: dict[Queue, str] = {
    "segment": "segmenter",
    "refine": "segmenter",
    "predict": "predictor",
    "allocate": "allocator",
    "lexicon": "lexicon",
    "notify": "notifier",
}


def load_tasks(queues: Sequence[Queue]) -> list[ModuleType]:
    """Import the `tasks.py` of each queue's service, which registers its steps."""
    services = dict.fromkeys(_SERVICES[queue] for queue in queues)
    return [import_module(f"..{service}.tasks", __package__) for service in services]
