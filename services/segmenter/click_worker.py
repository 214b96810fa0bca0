"""The process that answers clicks. It takes no job, so no click waits behind one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import structlog
from cachetools import TTLCache, cachedmethod

from ..common.backend import Backend, is_outage
from ..common.errors import MaskwrightError
from ..common.imaging.loading import load_picture, parse_plane
from ..common.imaging.picture import Picture
from ..common.jobs.click_line import PATIENCE_SECONDS
from ..common.limits import MAX_PIXELS
from ..common.masks import rle
from ..common.messages.clicks import Assist, Assisted
from .clicks.masks import mask_from_clicks, prepare
from .clicks.splitting import split_by_clicks
from .networks.cache import feature_cache

MOST_PICTURES = 32

_PAUSE_SECONDS = 1.0
_MOST_UNASKED = 4  # encodings that wait with nobody waiting for them; more are dropped

_log = structlog.get_logger()


class ClickWorker:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._pictures: TTLCache[str, Picture] = TTLCache(
            MAX_PIXELS,
            backend.settings.idle_seconds,
            getsizeof=lambda picture: max(picture.pixels.size // 3, MAX_PIXELS // MOST_PICTURES),
        )
        self._loading = threading.Condition()
        # A click takes milliseconds and an encoding far longer, so they do not share threads.
        self._clicks, self._encodings = ThreadPoolExecutor(4), ThreadPoolExecutor(2)
        self._unasked = threading.Semaphore(_MOST_UNASKED)
        self._last_used: float | None = None

    def run(self, alive_file: Path | None = None) -> None:
        """Serve until the network has been used and has then lain idle."""
        while not self._is_spent:
            try:
                self._listen(alive_file)
            except Exception as error:
                _log.warning("listening failed", cause=str(error), exc_info=not is_outage(error))
                time.sleep(_PAUSE_SECONDS)

    def _listen(self, alive_file: Path | None) -> None:
        for assist in self._backend.clicks.listen(_PAUSE_SECONDS):
            if alive_file:
                alive_file.touch()
            if assist:
                self.take(assist)
            if self._is_spent:
                return
            if feature_cache().is_due(now := time.time()):
                feature_cache().trim(now)

    @property
    def _is_spent(self) -> bool:
        most = self._backend.settings.idle_seconds
        return self._last_used is not None and time.monotonic() - self._last_used > most

    def take(self, assist: Assist) -> None:
        now = time.monotonic()
        if assist.reply_to or assist.is_likely:
            self._last_used = now
        if assist.reply_to:
            threads = self._encodings if assist.request.is_empty else self._clicks
            threads.submit(self._answer, assist, now)
        # A server on which nobody clicks never loads the network.
        elif self._last_used is not None and self._unasked.acquire(blocking=False):
            done = self._encodings.submit(self._answer, assist, now)
            done.add_done_callback(lambda _: self._unasked.release())

    def _answer(self, assist: Assist, taken: float) -> None:
        if time.monotonic() - taken > PATIENCE_SECONDS:
            return
        try:
            assisted = Assisted(masks=self._masks(assist))
        except MaskwrightError as error:
            assisted = Assisted(error=(error.status, error.code, str(error)))
        except Exception as error:
            _log.error("click failed", image=assist.image, exc_info=error)
            assisted = Assisted(
                error=(500, "internal", "The server failed. Its log has the cause.")
            )
        self._backend.clicks.reply(assist, assisted)

    def _masks(self, assist: Assist) -> list[rle.Rle]:
        picture = self._picture(assist.image)
        start = rle.decode_patch(assist.mask, picture.shape) if assist.mask else None
        request = assist.request.model_copy(update={"mask": start})
        if request.is_empty:
            prepare(picture, request, assist.focus)
            return []
        if assist.split:
            return [rle.encode(part) for part in split_by_clicks(picture, request)]
        return [rle.encode(mask_from_clicks(picture, request))]

    @cachedmethod(lambda self: self._pictures, condition=lambda self: self._loading)
    def _picture(self, image_id: str) -> Picture:
        record = self._backend.images.get(image_id)
        data = self._backend.blobs.get(record.original)
        return load_picture(data, plane=parse_plane(record.plane))
