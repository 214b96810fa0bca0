import io
import re
from urllib.parse import urlsplit

import numpy as np
import pytest
import structlog
from pydantic import SecretStr

from maskwright.common.backend import Backend
from maskwright.gateway.access.guard import Role, roles_of
from maskwright.gateway.app import create_app
from tests.support.pictures import encoded
from tests.support.system import TOKEN

SECRET_FREE = {"/healthz", "/readyz", "/static/<path:filename>"}
# What each role may reach, written apart from the routes so that a slip in either shows.
CROWD_WORK = r"POST /v1/tasks/(lease|worker|<task_id>/\w+)|POST /v1/sessions"
ONE_SESSION = r"(GET|POST) /v1/sessions/<session_id>(?!/links?$|/webhook$)(/[\w.-]+)?"
REACH = {
    "admin": r"(?!GET /v1/link$).*",  # that route describes the caller's link
    "crowd": rf"{CROWD_WORK}|POST /v1/tasks/lease-many|GET /(v1/batches/<batch_id>|openapi.json)",
    "session": r"POST /v1/(sessions|images)|\w+ /v1/sessions/(?!.*/webhook).*|GET /openapi.json",
    "metrics": r"GET /metrics|GET /openapi.json",
    "crowd-link": rf"{CROWD_WORK}|GET /v1/link|POST /v1/link/finish",
    "session-link": ONE_SESSION,
    "none": r"",
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def guarded_routes(app):
    for rule in app.url_map.iter_rules():
        if Role.PUBLIC not in roles_of(app.view_functions[rule.endpoint]):
            for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
                yield method, rule.rule, re.sub(r"<[^>]+>", "unknown", rule.rule)


def token_for(app, role):
    tokens = app.extensions["tokens"]
    if role.endswith("-link"):
        return tokens.sign_link(Role(role), "unknown", 60)
    return tokens.create("test", Role(role))[1]


def sign_in(app, client):
    link = urlsplit(client.post("/v1/signin-links").json["url"])
    browser = app.test_client()
    assert browser.get(f"{link.path}?{link.query}").status_code == 303
    return browser, f"{link.path}?{link.query}"


def test_every_route_declares_its_roles(app):
    assert [name for name, view in app.view_functions.items() if not roles_of(view)] == []


def test_public_routes_hold_no_data_or_check_a_secret_of_their_own(app):
    public = {
        rule.rule
        for rule in app.url_map.iter_rules()
        if Role.PUBLIC in roles_of(app.view_functions[rule.endpoint])
    }
    assert public - SECRET_FREE == {
        "/signin",
        "/v1/images/<image_id>/crop",
        "/v1/images/<image_id>/display",
        "/v1/images/<image_id>/thumbnail",
        "/v1/sessions/<session_id>/stream",
        "/work/<token>",
        "/sessions/<session_id>",
    }


@pytest.mark.parametrize("role", REACH)
def test_each_role_reaches_its_routes_and_no_others(app, role):
    headers = {} if role == "none" else bearer(token_for(app, role))
    wrong = []
    for method, rule, path in guarded_routes(app):
        reply = app.test_client().open(path, method=method, headers=headers)
        assert reply.status_code != 500
        code = reply.json["error"]["code"] if reply.status_code in (401, 403) else None
        is_admitted = code not in ("unauthorized", "forbidden")
        if is_admitted != bool(re.fullmatch(REACH[role], f"{method} {rule}")):
            wrong.append((method, rule, reply.status_code))
    assert wrong == []


def test_a_token_is_stored_hashed_and_stops_when_revoked(app, client, backend):
    made = client.post("/v1/tokens", json={"name": "Prometheus", "role": "metrics"}).json
    assert made["token"] not in str(backend.redis.hgetall("tokens"))
    assert made["token"] not in client.get("/v1/tokens").text
    reader = app.test_client()
    assert reader.get("/metrics", headers=bearer(made["token"])).status_code == 200
    assert client.delete(f"/v1/tokens/{made['id']}").status_code == 204
    assert reader.get("/metrics", headers=bearer(made["token"])).status_code == 401


def test_a_newline_after_the_token_is_ignored_and_a_blank_token_opens_nothing(backend):
    def app_with(token):
        return create_app(Backend(backend.settings.model_copy(update={"token": SecretStr(token)})))

    browser = app_with(f"{TOKEN}\n").test_client()
    assert browser.get("/v1/tokens", headers=bearer(TOKEN)).status_code == 200
    assert browser.get("/v1/tokens", headers=bearer("")).status_code == 401
    with pytest.raises(ValueError, match="blank"):
        app_with(" ")


def test_a_link_opens_one_session_until_it_expires(app):
    tokens, browser = app.extensions["tokens"], app.test_client()
    link = tokens.sign_link(Role.SESSION_LINK, "mine", 60)
    assert browser.get("/v1/sessions/mine", headers=bearer(link)).status_code == 404
    assert browser.get("/v1/sessions/other", headers=bearer(link)).status_code == 403
    assert browser.get("/v1/sessions/mine", headers=bearer("x" + link)).status_code == 401
    expired = tokens.sign_link(Role.SESSION_LINK, "mine", -2)
    reply = browser.get("/v1/sessions/mine", headers=bearer(expired))
    assert reply.json["error"]["code"] == "link_expired"


def test_a_signin_link_works_once(app, client):
    browser, link = sign_in(app, client)
    assert browser.get("/v1/tokens").status_code == 200
    assert app.test_client().get(link).status_code == 401


def test_a_link_checker_does_not_spend_a_signin_link(app):
    link = f"/signin?code={app.extensions['tokens'].create_signin_code()}"
    assert "Set-Cookie" not in app.test_client().head(link).headers
    assert app.test_client().get(link).status_code == 303


def test_a_browser_writes_only_with_the_token_from_its_page(app, client):
    browser, _ = sign_in(app, client)
    assert browser.post("/v1/signout").json["error"]["code"] == "csrf"
    page = browser.get("/")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    csrf = re.search(r'csrf-token" content="(\w+)', page.text)[1]
    assert browser.post("/v1/signout", headers={"X-CSRF-Token": csrf}).status_code == 204
    assert browser.get("/v1/tokens").status_code == 401


def test_revoking_a_token_signs_its_browsers_out(app, client):
    made = client.post("/v1/tokens", json={"name": "lead", "role": "admin"}).json
    lead = app.test_client()
    lead.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {made['token']}"
    browser, _ = sign_in(app, lead)
    client.delete(f"/v1/tokens/{made['id']}")
    assert browser.get("/v1/tokens").status_code == 401


def test_too_many_requests_get_429(backend):
    slow = Backend(backend.settings.model_copy(update={"requests_per_second": 1}))
    browser = create_app(slow).test_client()
    replies = [browser.get("/v1/tokens", headers=bearer(TOKEN)) for _ in range(25)]
    refused = [reply for reply in replies if reply.status_code == 429]
    assert replies[0].status_code == 200
    assert refused[0].headers["Retry-After"]


def test_logs_name_routes_and_hold_no_secret(app, client):
    with structlog.testing.capture_logs() as lines:
        _, link = sign_in(app, client)
        pixels = encoded(np.zeros((4, 4), np.uint8))
        client.post("/v1/images", data={"file": (io.BytesIO(pixels), "a.png")})
        client.get("/work/a-secret-link")
    assert {"/signin", "/v1/images"} <= {line["route"] for line in lines}
    for secret in (TOKEN, link.partition("=")[2], "a-secret-link"):
        assert secret not in str(lines)
