"""The pages that people open. Each is a shell whose scripts call the public API."""

from apiflask import APIBlueprint
from flask import render_template

from ..allocator.model.options import BatchOptions
from ..common.formats.folders import IMAGE_SUFFIXES
from ..common.limits import MAX_REQUEST_IMAGES
from .access.guard import Role, allow

blueprint = APIBlueprint("pages", __name__, enable_openapi=False)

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
        "operator/new_batch.html",
        defaults=BatchOptions(),
        suffixes=sorted(IMAGE_SUFFIXES),
        max_images=MAX_REQUEST_IMAGES,
    )


@blueprint.get("/batches/<batch_id>")
@allow()
def batch(batch_id: str) -> str:
    return render_template("operator/batch.html", batch_id=batch_id)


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
