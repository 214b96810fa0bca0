"""Write tasks for Label Studio to import, one an image."""

from collections.abc import Iterator

from ...choices import DEFAULT_CATEGORY
from ...imaging.picture import DISPLAY_SIDE, fit_within
from ...masks import rle
from ...masks.patch import resize_mask
from .. import brush
from .model import Dataset, Image, Record
from .writing import Losses, json_bytes, json_list


def write(dataset: Dataset, losses: Losses) -> Iterator[bytes]:
    yield from json_list(json_bytes(_task(image)) for image in dataset.images)
    yield b"\n"


def _task(image: Image) -> Record:
    """People's masks are an annotation. While any is the computer's, all are a prediction."""
    rows = image.rows()
    facts = rows[0].facts() if len(rows) == 1 else {"status": image.overall_status}
    data = {"image": image.url or image.name, "name": image.name, "maskwright_id": image.id}
    task: Record = {"data": data | facts, "annotations": [], "predictions": []}
    masked = [item for item in rows if item.mask is not None]
    if rows and not masked:
        return task
    result = []
    for number, item in enumerate(masked, 1):
        if (runs := item.runs()) and (mask := rle.decode(runs)).any():
            if image.url:  # Label Studio lays the mask over the display copy, pixel for pixel
                mask = resize_mask(mask, fit_within(mask.shape, DISPLAY_SIDE))
            id = f"mask-{number}" if masked[1:] else "mask"
            result.append(brush.region(mask, item.category or DEFAULT_CATEGORY) | {"id": id})
    if image.overall_status == "ok" and all(item.source not in (None, "auto") for item in masked):
        task["annotations"].append({"result": result})
    else:
        qualities = [item.quality for item in masked if item.quality is not None]
        score = sum(qualities) / len(qualities) if qualities else None
        task["predictions"].append(
            {"model_version": "maskwright", "score": score, "result": result}
        )
    return task
