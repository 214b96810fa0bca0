"""The links that open one session."""

import time

from tests.support.batch_rig import error_of
from tests.support.players import (
    SHAPE,
    holder_of,
)


def test_a_link_opens_only_its_session_until_it_expires(start, app, monkeypatch):
    mine, other = start(), start()
    link = mine.client.post(f"{mine.path}/links", json={"expires_in_seconds": 60}).json
    assert link["url"].endswith(f"/sessions/{mine.id}#{link['token']}")
    visitor = holder_of(app, link)
    assert visitor.get(mine.path).json["image"]["height"] == SHAPE[0]
    assert visitor.get(other.path).status_code == 403
    assert visitor.delete(mine.path).status_code == 403
    assert visitor.post(f"{mine.path}/links", json={}).status_code == 403
    monkeypatch.setattr(time, "time", lambda: link["expires_at"] + 1)
    assert error_of(visitor.get(mine.path)) == (401, "link_expired")


def test_revoking_closes_the_links_made_so_far_and_no_others(start, app, client):
    mine, other = start(), start()
    visitor = holder_of(app, mine.link)
    assert visitor.delete(f"{mine.path}/links").status_code == 403
    assert client.delete(f"{mine.path}/links").status_code == 204
    assert error_of(visitor.get(mine.path)) == (403, "link_revoked")
    assert visitor.post(f"{mine.path}/give-up", json={"question": 1}).status_code == 403
    renewed = client.post(f"{mine.path}/links", json={}).json
    assert holder_of(app, renewed).get(mine.path).json["turn"] == 1
    assert holder_of(app, other.link).get(other.path).status_code == 200
