"""Work through a folder on every core, and keep what is done as it is done."""

import json
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import prod
from queue import SimpleQueue
from threading import Event, Thread

from pydantic import ValidationError

from ..common.errors import InvalidInput, own_cause
from ..common.formats.datasets.model import Image, Item
from ..common.formats.mask_files import to_png
from ..common.formats.mask_names import MaskNames
from ..common.formats.output_folder import OutputFolder
from ..common.imaging.loading import read_shape
from ..common.masks import rle
from ..common.messages.findings import Finding
from ..common.messages.segmentation import Ranking
from ..common.values import Value
from .inputs import Workload
from .ratings import Failure, ImageJob, Rating, Recipe, job_for
from .searches import Search, search_key

PIXELS_IN_FLIGHT = 100_000_000  # bounds memory, however many cores there are


@dataclass(slots=True)
class Rated:
    """An item that has its mask and its rating."""

    image: Image
    item: Item
    finding: Finding
    rating: Rating
    key: str  # stays the same while the image and the mask do
    is_resumed: bool


class _Kept(Value):
    """The ledger's note on an image: ratings once it is done, and rankings until then."""

    fingerprint: str = ""
    ratings: dict[int, Rating] = {}
    rankings: dict[int, Ranking] = {}


@dataclass(eq=False)
class _Turn:
    """An image that a thread is working on."""

    number: int
    image: Image
    job: ImageJob
    paths: list[tuple[str, str]]  # for each of the job's items: the ledger's key, and its PNG
    thread: Thread = field(init=False)
    counted: int = 0
    resumed: set[int] = field(default_factory=set)


@dataclass(eq=False)
class _SearchTurn:
    """An image in which a thread is looking for objects."""

    number: int
    image: Image
    thread: Thread = field(init=False)


class FolderRun:
    """Threads do the sums, and hand whatever touches the folder to the thread that called."""

    def __init__(
        self, folder: OutputFolder, workload: Workload, recipe: Recipe, search: Search | None = None
    ) -> None:
        """`search` gives the images that are `pending` their items."""
        self._search = search
        self._folder, self._workload, self._recipe = folder, workload, recipe
        self._names = MaskNames(folder.paths(), folder.is_occupied)
        self._chores: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._running: list[_Turn | _SearchTurn] = []
        self._stopping = Event()
        self._are_models_loaded = False
        self._advance: Callable[[], None] = lambda: None
        self._rated: dict[int, list[Rated]] = {}
        self.kept_edits: list[str] = []
        self.is_interrupted = False

    @property
    def item_count(self) -> int:
        return sum(len(image.rows()) for image in self._workload.images)

    @property
    def is_busy(self) -> bool:
        """Whether a thread is still inside a model, as it may be after a Ctrl-C."""
        return any(turn.thread.is_alive() for turn in self._running)

    def work(self, threads: int, advance: Callable[[], None]) -> list[Rated]:
        """Rate every item, or fail it. `advance` is called for each, or for each image searched."""
        self._advance = advance
        waiting = deque(enumerate(self._workload.images))
        try:
            while waiting or self._running or not self._chores.empty():
                if waiting and self._has_room(waiting[0][1], threads):
                    self._start(*waiting.popleft())
                else:
                    self._chores.get()()
        except KeyboardInterrupt:
            self.is_interrupted = True
            self._stopping.set()
            while not self._chores.empty():
                self._chores.get()()
            raise
        finally:
            self._stopping.set()
        return [rated for number in sorted(self._rated) for rated in self._rated[number]]

    def _has_room(self, image: Image, threads: int) -> bool:
        if image.shape is None and image.path and image.status != "failed":
            try:
                image.shape = read_shape(image.path, image.plane)
            except InvalidInput as error:
                image.fail(error)
        images = [image, *(turn.image for turn in self._running)]
        fits = sum(prod(each.shape or (0,)) for each in images) <= PIXELS_IN_FLIGHT
        # One image goes first, to load the models that the others then share.
        most = threads if self._are_models_loaded else 1
        return not self._running or (fits and len(self._running) < most)

    def _start(self, number: int, image: Image) -> None:
        if not (self._search and image.status == "pending"):
            self._start_rating(number, image)
            return
        turn = _SearchTurn(number, image)
        note = self._folder.recall(search_key(image))
        self._begin(turn, partial(self._look_for_objects, self._search, turn, note))

    def _begin(self, turn: _Turn | _SearchTurn, work: Callable[[], None]) -> None:
        def take_turn() -> None:
            try:
                work()
            except BaseException as error:
                self._chores.put(partial(_raise, error))

        # A daemon, so that Ctrl-C need not wait for a model.
        turn.thread = Thread(target=take_turn, daemon=True)
        turn.thread.start()
        self._running.append(turn)

    def _look_for_objects(self, search: Search, turn: _SearchTurn, note: bytes | None) -> None:
        try:
            note = search.fill(turn.image, note)
        except Exception as error:
            turn.image.fail(own_cause(error))
            note = None
        self._chores.put(partial(self._keep_objects, turn, note))

    def _keep_objects(self, turn: _SearchTurn, note: bytes | None) -> None:
        self._running.remove(turn)
        if note:
            self._are_models_loaded = True
            self._folder.remember(search_key(turn.image), note)
        if not self._stopping.is_set():
            self._start_rating(turn.number, turn.image)
        if turn.image.status == "ok":
            self._advance()

    def _start_rating(self, number: int, image: Image) -> None:
        job = job_for(image, self._recipe, self._workload.primary)
        paths, repeats = [], Counter[str]()
        for item, name in image.named_rows():
            key = "path " + json.dumps([name, repeats[name]])
            repeats[name] += 1
            if job and item.status != "failed":
                paths.append((key, self._mask_path(key, name)))
                continue
            if image.path and (stale := self._folder.recall(key)):
                self._folder.discard(stale.decode())  # it shows an earlier version of the image
            self._advance()
        if job:
            turn = _Turn(number, image, job, paths)
            notes = self._folder.recall_all(_note_key(image))
            self._begin(turn, partial(self._take_turn, turn, notes))

    def _mask_path(self, key: str, name: str) -> str:
        """Chosen in the order of the input, and kept from run to run."""
        path = (self._folder.recall(key) or b"").decode()
        if path and self._folder.is_occupied(path):
            self.kept_edits.append(path)
            path = ""
        return path or self._names.claim(name)

    def _take_turn(self, turn: _Turn, notes: list[bytes]) -> None:
        try:
            self._rate(turn, notes)
        except Exception as error:
            self._chores.put(partial(self._fail, turn, Failure(own_cause(error))))

    def _rate(self, turn: _Turn, notes: list[bytes]) -> None:
        job, fingerprint = turn.job, turn.job.fingerprint()
        kept = [note for note in map(_unpack, notes) if note.fingerprint == fingerprint]
        ratings = {place: rating for note in kept for place, rating in note.ratings.items()}
        rankings = {place: ranking for note in kept for place, ranking in note.rankings.items()}
        turn.resumed = set(ratings or rankings)
        self._chores.put(partial(self._count, turn, len(turn.resumed)))
        failures: dict[int, Failure] = {}
        if not ratings:
            if not kept:
                self._chores.put(partial(self._folder.forget_all, _note_key(turn.image)))
            known = job.known()
            self._chores.put(partial(self._count, turn, len(known)))
            unrated = [n for n in range(len(job.items)) if n not in rankings and n not in known]
            for results in job.rank(unrated):
                fresh = {n: each for n, each in results.items() if isinstance(each, Ranking)}
                failures |= {n: each for n, each in results.items() if isinstance(each, Failure)}
                rankings |= fresh
                self._chores.put(partial(self._keep_rankings, turn, fingerprint, fresh))
                self._chores.put(partial(self._count, turn, len(results)))
                if self._stopping.is_set():
                    return
            ratings = job.rate(rankings) | known
        self._chores.put(partial(self._finish, turn, fingerprint, ratings, failures))

    def _count(self, turn: _Turn, items: int) -> None:
        turn.counted += items
        for _ in range(0 if self._search else items):
            self._advance()

    def _keep_rankings(self, turn: _Turn, fingerprint: str, rankings: dict[int, Ranking]) -> None:
        if rankings:
            self._are_models_loaded = True
            note = _pack(_Kept(fingerprint=fingerprint, rankings=rankings))
            self._folder.remember(f"{_note_key(turn.image)}{min(rankings)}", note)

    def _fail(self, turn: _Turn, failure: Failure) -> None:
        self._count(turn, len(turn.job.items) - turn.counted)
        self._finish(turn, "", {}, dict.fromkeys(range(len(turn.job.items)), failure))

    def _finish(
        self, turn: _Turn, fingerprint: str, ratings: dict[int, Rating], failed: dict[int, Failure]
    ) -> None:
        self._running.remove(turn)  # so that the next image starts before these files are written
        self._chores.put(partial(self._write, turn, fingerprint, ratings, failed))

    def _write(
        self, turn: _Turn, fingerprint: str, ratings: dict[int, Rating], failed: dict[int, Failure]
    ) -> None:
        if self._stopping.is_set():  # its rankings are kept, and its files can wait
            return
        folder, rated = self._folder, []
        is_done_before = folder.recall(_note_key(turn.image)) is not None
        for place, (item, (key, path)) in enumerate(zip(turn.job.items, turn.paths, strict=True)):
            if place in failed:
                item.fail(failed[place].error)
                folder.discard(path)
                continue
            rating = ratings[place]
            if rating.mask:
                item.mask, item.source, item.origin = rating.mask, "auto", rating.origin
            item.status, item.mask_path = "ok", path
            folder.remember(key, path.encode())
            if not (is_done_before and folder.holds(path)) and (runs := item.runs()):
                folder.write(path, to_png(rle.decode(runs)))
            name, is_resumed = f"{fingerprint[:20]}-{place}", place in turn.resumed
            rated.append(Rated(turn.image, item, rating.finding, rating, name, is_resumed))
        # This note is what a later run trusts, so it comes after the files.
        if not failed and not is_done_before:
            note = _pack(_Kept(fingerprint=fingerprint, ratings=ratings))
            folder.remember_only(_note_key(turn.image), note)
        self._rated[turn.number] = rated


def threads_for(images: Iterable[Image], most: int) -> int:
    """How many of these images may be open at once."""
    largest = max((prod(image.shape or (1,)) for image in images), default=1)
    return max(1, min(most, PIXELS_IN_FLIGHT // largest))


def _note_key(image: Image) -> str:
    return f"image {json.dumps(image.name)} "


def _pack(note: _Kept) -> bytes:
    return zlib.compress(note.model_dump_json().encode(), 1)


def _unpack(data: bytes) -> _Kept:
    with suppress(zlib.error, ValidationError):  # from a version that kept other fields
        return _Kept.model_validate_json(zlib.decompress(data))
    return _Kept()


def _raise(error: BaseException) -> None:
    raise error
