"""What `segment` does when the objects have yet to be found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...common.choices import FINDER_FILE
from ...common.errors import InvalidInput
from ...common.files import read_bytes
from ...common.formats.output_folder import LEDGER, OutputFolder
from ...common.settings import Settings
from ...local.examples import examples_in, keep_only, wanted_of
from ...local.finders import load_finder
from ...local.folder_runs import FolderRun, Rated
from ...local.inputs import NO_DETECTOR, Wish, Workload, to_find
from ...local.ratings import Recipe
from ...local.searches import Search, learn_once, next_examples, outlook_of
from ...segmenter.detector.catalogue import describe_detector
from ...segmenter.detector.proposals import CACHE_PREFIXES
from ...segmenter.networks.cache import keep_features
from ..terminal import counted, say, say_list

_NOTHING_TO_GO_ON = (
    "To find every object, say what is wanted: --examples FILE with a few images labelled, "
    "--classes person,car, --finder FILE from an earlier run, or --annotations FILE. To have "
    "people label the first images, use `maskwright submit --objects all`."
)


def check_recipe(recipe: Recipe) -> None:
    if recipe.method == "classic" or recipe.tool:
        option = "--tool" if recipe.tool else "--method classic"
        raise InvalidInput(f"A finder makes its own masks. Leave out {option}.")


def examples_run(
    folder: OutputFolder, workload: Workload, recipe: Recipe
) -> Iterator[tuple[str, FolderRun]]:
    """If there are examples, the run that writes their masks and makes any that they lack."""
    if examples := examples_in(workload):
        folder.check_writable([FINDER_FILE])
        for item in (item for image in examples for item in image.items if item.mask):
            item.quality, item.interval, item.quality_basis = 1, (1, 1), "example"
        yield "Examples", FolderRun(folder, replace(workload, images=examples), recipe)
        say(f"Learning from {counted(len(examples), 'image')}.", err=True)


class SearchCommand:
    """All that can be refused is refused as it is made, before the folder is touched."""

    def __init__(
        self, wish: Wish, paths: list[Path], out: Path, category: str, recipe: Recipe
    ) -> None:
        if not (wish.examples or wish.finder or wish.classes) or wish.detector == NO_DETECTOR:
            raise InvalidInput(_NOTHING_TO_GO_ON)
        check_recipe(recipe)
        self._recipe, self._saved = recipe, b""
        self.workload = workload = to_find(paths, wish.examples, out, category, recipe.plane)
        if wish.finder:
            workload.categories = load_finder(wish.finder).categories
            self._saved = read_bytes(wish.finder)
            return
        self._wanted = wanted = wanted_of(workload, wish.classes, wish.detector)
        if wanted.detector:
            describe_detector(wanted.detector).columns(wanted.categories)
            keep_only(workload, wanted.categories)
        else:
            workload.categories = list(dict.fromkeys([*workload.categories, *wanted.categories]))

    def runs(self, folder: OutputFolder) -> Iterator[tuple[str, FolderRun]]:
        """The examples' run and then the others', with their names. Finish each in its turn."""
        workload, recipe = self.workload, self._recipe
        others = [image for image in workload.images if image.status == "pending"]
        # Embeddings would fill the disk. A detector's results are small, and spare the next run.
        cache = (folder.root / LEDGER).with_name("cache")
        keep_features(cache, Settings().cache_mb * 2**20, only=CACHE_PREFIXES)
        yield from examples_run(folder, workload, recipe)
        saved = self._saved or learn_once(folder, self._wanted, examples_in(workload), recipe)
        search = Search(saved, recipe)
        yield "Finding", FolderRun(folder, replace(workload, images=others), recipe, search)
        workload.next_examples = next_examples(others, search.looks)

    def say_findings(self, out: Path, rated: list[Rated]) -> None:
        workload = self.workload
        resumed = sum(each.is_resumed and each.image.missed is not None for each in rated)
        searched = [image for image in workload.images if image.missed is not None]
        outlook, examples = outlook_of(searched), examples_in(workload)
        if examples:
            objects = counted(sum(len(image.items) for image in examples), "object")
            say(f"Learned from {objects} in {counted(len(examples), 'image')}: {out / FINDER_FILE}")
            empty = [image.name for image in examples if not image.items]
            say_list("These examples mark nothing, and so taught that nothing is there:", empty)
        if not searched:
            if len(examples) == len(workload.images):
                say("No other image was searched. The examples should list only the labelled ones.")
            return
        counts = Counter(item.category for image in searched for item in image.items).most_common()
        shown = ", ".join(f"{count:,} {name}" for name, count in counts[:8]) + ", ..." * bool(
            counts[8:]
        )
        kept = f" ({resumed:,} kept from an earlier run)" if resumed else ""
        found = (
            f"Found {counted(outlook.objects, 'object')}{kept} in {counted(len(searched), 'image')}"
        )
        say(found + (f": {shown}." if counts[1:] else "."))
        say(
            f"Probably not real: about {outlook.false:,.0f}. Probably missed: about "
            f"{outlook.missed:,.0f}. Panoptic quality: about {outlook.panoptic_quality:.2f}."
        )
        say("That is the computer's own estimate, not yet checked by anyone.")
        if unlike := sum(image.is_unlike_examples for image in searched):
            say(f"Unlike any example, and so least to be trusted: {counted(unlike, 'image')}.")
        say_list("The best images to label next, as examples:", workload.next_examples)
