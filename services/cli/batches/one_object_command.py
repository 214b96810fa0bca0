"""What `segment` does when examples, or a finder, say which one object of an image is meant."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...common.choices import FINDER_FILE
from ...common.files import read_bytes
from ...common.formats.datasets.model import Item
from ...common.formats.output_folder import OutputFolder
from ...local.examples import examples_in, wanted_of
from ...local.finders import load_finder
from ...local.folder_runs import FolderRun
from ...local.inputs import Wish, to_find
from ...local.one_object import OneObjectFinder, check_one_each
from ...local.ratings import Recipe
from ...local.searches import learn_once
from ...predictor.adapted.adaptation import Adaptation
from ...predictor.adapted.fitting import LEAST_EXAMPLES
from ..terminal import counted, say
from .search_command import check_recipe, examples_run


class OneObjectCommand:
    """All that can be refused is refused as it is made, before the folder is touched."""

    def __init__(
        self, wish: Wish, paths: list[Path], out: Path, category: str, recipe: Recipe
    ) -> None:
        check_recipe(recipe)
        self._recipe, self._saved = recipe, b""
        self.workload = to_find(paths, wish.examples, out, category, recipe.plane, as_one=True)
        if wish.finder:
            self.workload.categories = load_finder(wish.finder).categories
            self._saved = read_bytes(wish.finder)
            return
        check_one_each(examples_in(self.workload))
        self._wanted = wanted_of(self.workload, None, None)
        self.workload.categories = self._wanted.categories

    def runs(self, folder: OutputFolder) -> Iterator[tuple[str, FolderRun]]:
        """The examples' run and then the others', with their names. Finish each in its turn."""
        workload, recipe, saved = self.workload, self._recipe, self._saved
        others = [image for image in workload.images if image.status == "pending"]
        if not saved:
            yield from examples_run(folder, workload, recipe)
            learn = partial(OneObjectFinder.learn, model=recipe.model)
            saved = learn_once(folder, self._wanted, examples_in(workload), recipe, learn)
        finder = OneObjectFinder.from_bytes(saved)
        if not self._saved:
            say(_account(finder.adaptation, folder.root / FINDER_FILE))
        for image in others:
            image.status, image.items = "ok", [Item(category=finder.wanted.categories[0])]
        adapted = replace(recipe, adaptation=finder.adaptation)
        yield (
            "Segmenting",
            FolderRun(folder, replace(workload, images=others, primary=True), adapted),
        )


def _account(adaptation: Adaptation, saved: Path) -> str:
    examples = counted(adaptation.examples, "example")
    if adaptation.examples < LEAST_EXAMPLES:
        return f"Learned nothing from {examples}. It takes {LEAST_EXAMPLES}, and ten do well."
    if not adaptation.changes_masks:
        return (
            f"The computer's own masks match the {examples} by {adaptation.before:.2f}, and "
            "learning from them did no better, so its masks stand."
        )
    return (
        f"Learned from {examples}: {saved}. Each left out in turn, their mean Jaccard index went "
        f"from {adaptation.before:.2f} to {adaptation.after:.2f}."
    )
