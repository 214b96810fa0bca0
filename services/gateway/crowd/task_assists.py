"""What a task tells the click worker: where its object is, how large, and what to start from."""

import math
from contextlib import suppress

from redis import RedisError

from ...allocator.store.masks import MaskBlobs
from ...allocator.store.terms import TaskTerms
from ...common.masks import rle
from ...common.messages.clicks import Assist, ClickRequest
from ..context import backend

_BOX_SHARE = 0.6  # of its box, that an object usually fills


def is_editable(terms: TaskTerms) -> bool:
    return terms.kind not in ("pick", "check")


def starting_mask(terms: TaskTerms) -> rle.Rle | None:
    if terms.kind == "click" and terms.candidates:
        return rle.encode(MaskBlobs(backend().blobs, terms.batch).get(terms.candidates[0]))
    return None


def assist_for(terms: TaskTerms, start: rle.Rle | None) -> Assist:
    focus, side = terms.view, terms.object_side
    if terms.hint and terms.hint.box:
        focus = terms.hint.box
        side = math.sqrt(_BOX_SHARE * focus[2] * focus[3])
    elif terms.hint and terms.hint.point:
        focus = (*terms.hint.point, 0, 0)
    return Assist(
        image=terms.image,
        request=ClickRequest(object_side=side),
        mask=start,
        focus=focus,
        is_likely=terms.kind in ("click", "find"),
    )


def encode_ahead(terms: TaskTerms) -> None:
    """Have the picture ready by the first click. The lease must not fail for that."""
    if is_editable(terms):
        with suppress(RedisError):
            backend().clicks.tell(assist_for(terms, starting_mask(terms)))
