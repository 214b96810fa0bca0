"""Routes for tokens and for signing a browser in."""

from typing import Literal

from apiflask import APIBlueprint
from flask import redirect, request
from pydantic import BaseModel, Field
from werkzeug import Response

from ...common.errors import Unauthorized
from ..context import public_url
from .guard import Role, allow, caller, cookie_name, tokens
from .tokens import BROWSER_SECONDS, TokenRecord

blueprint = APIBlueprint("access", __name__)


class TokenRequest(BaseModel):
    name: str = Field(min_length=1, max_length=100)
    role: Literal["admin", "crowd", "session", "metrics"]


class NewToken(TokenRecord):
    token: str = Field(description="Shown only this once")


class TokenList(BaseModel):
    tokens: list[TokenRecord]


class SigninLink(BaseModel):
    url: str


# Not idempotent: remembering the reply would store the token itself.
@blueprint.post("/v1/tokens")
@allow()
@blueprint.input(TokenRequest, arg_name="wanted")
@blueprint.output(NewToken, status_code=201)
def create_token(wanted: TokenRequest) -> NewToken:
    """Create a token"""
    record, token = tokens().create(wanted.name, Role(wanted.role))
    return NewToken(**record.model_dump(), token=token)


@blueprint.get("/v1/tokens")
@allow()
@blueprint.output(TokenList)
def list_tokens() -> TokenList:
    """List tokens"""
    return TokenList(tokens=tokens().all())


@blueprint.delete("/v1/tokens/<token_id>")
@allow()
@blueprint.output({}, status_code=204)
def revoke_token(token_id: str) -> str:
    """Revoke a token, and sign out the browsers that it signed in"""
    tokens().revoke(token_id)
    return ""


@blueprint.post("/v1/signin-links")
@allow()
@blueprint.output(SigninLink, status_code=201)
def create_signin_link() -> SigninLink:
    """Create a link that signs one browser in"""
    return SigninLink(
        url=public_url(f"/signin?code={tokens().create_signin_code(caller().subject)}")
    )


@blueprint.get("/signin")
@allow(Role.PUBLIC)
@blueprint.doc(hide=True)
def sign_in() -> Response:
    if request.method == "HEAD":  # a link checker must not spend the code
        return Response()
    reply = redirect("/", 303)
    try:
        cookie = tokens().sign_in(request.args.get("code", ""))
    except Unauthorized:
        if cookie_name() not in request.cookies:
            raise
        tokens().identify_browser(request.cookies[cookie_name()])  # signed in, so it needs no code
        return reply
    reply.set_cookie(
        cookie_name(),
        cookie,
        max_age=BROWSER_SECONDS,
        httponly=True,
        samesite="Lax",
        secure=public_url("").startswith(f"https://{request.host}"),
    )
    return reply


@blueprint.post("/v1/signout")
@allow()
@blueprint.doc(hide=True)
def sign_out() -> Response:
    tokens().sign_out(request.cookies.get(cookie_name(), ""))
    reply = Response(status=204)
    reply.delete_cookie(cookie_name())
    return reply
