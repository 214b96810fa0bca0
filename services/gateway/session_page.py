"""The session page. It holds no data: a link's token is in the fragment, which is never sent."""

from apiflask import APIBlueprint
from flask import render_template

from .access import Role, allow

blueprint = APIBlueprint("session_page", __name__, enable_openapi=False)


@blueprint.get("/sessions/<session_id>")
@allow(Role.PUBLIC)
def session_page(session_id: str) -> str:
    return render_template("session.html", session_id=session_id)
