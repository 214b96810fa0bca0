"""The pages that people open. Each is a shell whose scripts call the public API."""

from apiflask import APIBlueprint
from flask import render_template

from ..allocator.model.options import BatchOptions
from ..common.choices import KINDS
from ..common.formats.folders import IMAGE_SUFFIXES, MASK_ENDINGS
from ..common.limits import MAX_REQUEST_IMAGES
from .access.guard import Role, allow

blueprint = APIBlueprint("pages", __name__, enable_openapi=False)

_INTAKE = {
    "data-suffixes": " ".join(sorted(IMAGE_SUFFIXES)),
    "data-mask-endings": " ".join(filter(None, MASK_ENDINGS)),
    "data-max-images": MAX_REQUEST_IMAGES,
}
_ERROR_TITLES = {
    401: "You are not signed in",
    403: "You cannot open this page",
    404: "There is no such page",
    429: "Too many requests",
    503: "The server is not ready",
}


@blueprint.get("/")
@allow()
def batch_list() -> str:
    return render_template("operator/batch_list.html")


@blueprint.get("/batches/new")
@allow()
def new_batch() -> str:
    return render_template(
        "operator/new_batch.html", defaults=BatchOptions(), kinds=KINDS, terms=_INTAKE
    )


@blueprint.get("/batches/<batch_id>")
@allow()
def batch(batch_id: str) -> str:
    return render_template("operator/batch/page.html", batch_id=batch_id)


@blueprint.get("/batches/<batch_id>/add")
@allow()
def add_images(batch_id: str) -> str:
    return render_template("operator/add_images.html", batch_id=batch_id, terms=_INTAKE)


@blueprint.get("/batches/<batch_id>/images/<image_id>")
@allow()
def mend(batch_id: str, image_id: str) -> str:
    return render_template("operator/mend.html", batch_id=batch_id, image_id=image_id)


@blueprint.get("/batches/<batch_id>/annotate")
@allow()
def annotate(batch_id: str) -> str:
    return render_template("annotate/annotate.html", batch_id=batch_id)


@blueprint.get("/sessions")
@allow()
def session_list() -> str:
    return render_template("operator/session_list.html")


@blueprint.get("/work/<token>")
@allow(Role.PUBLIC)
def work(token: str) -> str:
    """The page holds no data. The API checks the token at each call that the page makes."""
    return render_template("annotate/annotate.html", token=token)


def error_page(status: int, message: str) -> tuple[str, int]:
    title = _ERROR_TITLES.get(status, "Something went wrong")
    return render_template("shared/error.html", status=status, title=title, message=message), status


@blueprint.get("/sessions/<session_id>")
@allow(Role.PUBLIC)
def session(session_id: str) -> str:
    """The page holds no data: a link's token is in the fragment, which is never sent."""
    return render_template("session/session.html", session_id=session_id)
