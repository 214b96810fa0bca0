"""The few numbers about an item that planning needs, so that it never loads whole items."""

import json

from .items import Item


def summarise(item: Item) -> str:
    """Store this with every change to the item. Only the planner reads it."""
    touched = bool(item.tasks) or item.accepted
    return json.dumps(
        [
            item.index,
            item.revision,
            item.busy,
            item.quality,
            touched,
            len(item.versions),
            item.requested,
            bool(item.error),
        ]
    )
