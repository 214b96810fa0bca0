"""The memory that a process's requests share. A request waits for its part before it uses it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask, current_app, g

from ...common import limits
from ...common.errors import TooLarge, TooMuchWork, Unavailable
from ...common.limits import MAX_DRAWING_SECONDS

ROOM_BYTES = 256 * 2**20  # each for bodies, for the masks that they describe, and for exports
_SMALL_BYTES = 2**20  # ordinary requests never wait behind large ones
_WAIT_SECONDS = 20
_EXPORT_WAIT_SECONDS = 600  # a download that has begun cannot be told to try again
_BYTES_A_MASK_PIXEL = 4  # the mask, and the copies that cropping and packing make
_BYTES_A_LABEL_PIXEL = 56  # at worst, when labels are colours
_MOST_LABEL_PIXELS = 25_000_000


class Room:
    def __init__(self, capacity: int) -> None:
        self._capacity = self._free = capacity
        self._changed = threading.Condition()

    def take(self, wanted: int, seconds: float) -> int:
        """Returns what to give back. Whoever wants more than there is gets all of it."""
        part = min(wanted, self._capacity)
        with self._changed:
            if not self._changed.wait_for(lambda: self._free >= part, seconds):
                raise Unavailable("The server is busy with large requests. Try again.", code="busy")
            self._free -= part
        return part

    def give_back(self, part: int) -> None:
        with self._changed:
            self._free += part
            self._changed.notify_all()


def share_memory(app: Flask) -> None:
    # Bodies come before masks in every request, so two rooms cannot deadlock.
    app.extensions.update(body_room=Room(ROOM_BYTES), mask_room=Room(ROOM_BYTES))
    app.extensions.update(export_room=Room(ROOM_BYTES))
    app.before_request(_begin)
    app.teardown_request(_end)


def hold_for_body(size: int) -> None:
    _hold(current_app.extensions["body_room"], size)


def hold_for_label_images() -> None:
    """From here on, the request's pixels are label images, which are decoded and sorted."""

    def hold(pixels: int) -> None:
        if pixels > _MOST_LABEL_PIXELS:
            raise TooLarge(
                f"The server reads label images of up to {_MOST_LABEL_PIXELS // 10**6} "
                "megapixels. `maskwright submit` reads larger ones."
            )
        _hold_for_mask(pixels, _BYTES_A_LABEL_PIXEL)

    limits.before_pixels.set(hold)


@contextmanager
def room_for_export(size: int) -> Iterator[None]:
    """Held for one image of a download. So a slow reader delays other exports, but no answer."""
    room: Room = current_app.extensions["export_room"]
    limits.before_pixels.set(None)
    part = room.take(size if size > _SMALL_BYTES else 0, _EXPORT_WAIT_SECONDS)
    try:
        yield
    finally:
        room.give_back(part)


def _hold_for_mask(pixels: int, bytes_each: int = _BYTES_A_MASK_PIXEL) -> None:
    if time.thread_time() - g.processor_seconds > MAX_DRAWING_SECONDS:
        raise TooMuchWork("These shapes take too long to draw. Send them in several requests.")
    _hold(current_app.extensions["mask_room"], pixels * bytes_each)


def _hold(room: Room, size: int) -> None:
    """Until the request ends, hold the most that it has asked for at once."""
    if size > max(_SMALL_BYTES, g.held.get(room, 0)):
        room.give_back(g.held.pop(room, 0))  # nobody waits while holding a part
        g.held[room] = room.take(size, _WAIT_SECONDS)


def _begin() -> None:
    g.held, g.processor_seconds = {}, time.thread_time()
    limits.before_pixels.set(_hold_for_mask)


def _end(_: BaseException | None) -> None:
    limits.before_pixels.set(None)
    for room, part in g.pop("held", {}).items():
        room.give_back(part)
