"""The requests for a batch whose objects have yet to be found."""

import base64
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ...common.errors import InvalidInput
from ...common.files import read_bytes
from ...common.formats.requests import Body, bodies
from ...local.examples import keep_only, wanted_of
from ...local.inputs import NO_DETECTOR, Wish, Workload

if TYPE_CHECKING:
    from ..client import Client

VERDICT_SECONDS = 30  # a busy server takes longer, and then gives its verdict as a notice
POLL_SECONDS = 0.2


def search_fields(wish: Wish, workload: Workload, category: str) -> Body:
    """What a new batch is told of the objects that are wanted. The examples lose any others."""
    fields: Body = {"objects": wish.objects}
    if wish.objects == "one":
        return fields | {"category": wanted_of(workload, None, None).categories[0]}
    if wish.finder:
        return fields | {"finder": {"file": base64.b64encode(read_bytes(wish.finder)).decode()}}
    if wish.classes is None and not wish.examples:
        return fields | {"categories": [category]}
    if wish.classes is not None and wish.detector != NO_DETECTOR:
        fields["detector"] = wish.detector or True  # the server's own default
    categories = wanted_of(workload, wish.classes, None).categories
    if wish.classes is not None:
        keep_only(workload, categories)
    return fields | {"categories": categories}


def search_bodies(workload: Workload, first_position: int) -> Iterator[Body]:
    """The examples with their annotations, and then the other images."""
    others = [image for image in workload.images if image.status == "pending"]
    listed = [image for image in workload.images if image.status != "pending"]
    if any(image.id for image in listed):
        # An image with a broken annotation would teach that what it marked is not there.
        whole = {image.id for image in listed if image.overall_status != "failed"}
        examples = replace(workload, images=listed, categories=[])
        for body in bodies(examples, is_annotated=True, first_position=first_position):
            yield body | {"examples": [id for id in body["images"] if id in whole]}
    yield from bodies(replace(workload, images=others), is_annotated=False)


def check_finder(client: "Client", batch: str) -> None:
    """Only the server's workers can tell a wrong name or file. A batch that has one is deleted."""
    deadline = time.monotonic() + VERDICT_SECONDS
    while not (now := client.batch(batch))["finder"]["revision"] and time.monotonic() < deadline:
        for code, notice in zip(now["notice_codes"], now.notices, strict=True):
            if code == "refit_failed":
                client.delete(batch)
                raise InvalidInput(notice)
        time.sleep(POLL_SECONDS)
