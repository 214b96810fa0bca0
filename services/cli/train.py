from pathlib import Path
from typing import Annotated

import typer

from ..common.choices import Method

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
    cache: Cache = None,
) -> None:
    """Fit a quality model to your own labelled images."""
    from ..evaluation.datasets import load_samples

    samples = [
        sample
        for source in data
        for sample in load_samples(source)
        if not split or sample.split in ("", split)
    ]
    out.parent.mkdir(parents=True, exist_ok=True)
    if method == "classic":
        from ..evaluation.paper_training import train_classic

        train_classic(samples, out)
    else:
        from ..evaluation.quality_training import train_neural

        train_neural(samples, out, cache)
    typer.echo(f"Wrote {out}. To use it, set {SETTINGS[method]} to {out.resolve()}")
