from pathlib import Path
from typing import Annotated

import typer

from ..common.choices import Method
from ..common.errors import InvalidInput

Cache = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="Keep the networks' work here, for a later run to reuse."),
]

SETTINGS = {"neural": "MASKWRIGHT_QUALITY_MODEL", "classic": "MASKWRIGHT_CLASSIC_QUALITY_MODEL"}


def train(
    data: Annotated[
        list[Path],
        typer.Argument(
            exists=True,
            help="Folders with images/ and masks/, folders of such sets, or COCO files.",
        ),
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The model file to write.")] = Path(
        "quality-model.json"
    ),
    method: Annotated[Method, typer.Option(help="Whose predictor to fit.")] = "neural",
    split: Annotated[
        str | None, typer.Option(help="Of COCO images that name a split, use only this one.")
    ] = None,
    touching: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A COCO file, from which to cut crops round objects that touch.",
        ),
    ] = None,
    cache: Cache = None,
) -> None:
    """Fit a quality model to your own labelled images."""
    from ..common.formats.labelled import load_samples
    from ..local.candidate_cache import CandidateCache

    found = [sample for source in data for sample in load_samples(source)]
    samples = [sample for sample in found if not split or sample.split in ("", split)]
    if found and not samples:
        splits = ", ".join(sorted({sample.split for sample in found}))
        raise InvalidInput(f"No image is in the split {split}. The data has: {splits}.")
    if touching:
        from ..predictor.training.touching import touching_objects

        samples += touching_objects(touching, samples)
    out.parent.mkdir(parents=True, exist_ok=True)
    segment = CandidateCache(cache).find_candidates
    if method == "classic":
        from ..predictor.training.linear import train_classic

        train_classic(samples, out, segment)
    else:
        from ..predictor.training.learned import train_neural

        train_neural(samples, out, segment)
    typer.echo(f"Wrote {out}. To use it, set {SETTINGS[method]} to {out.resolve()}")
