"""Label Studio's tokens: exchanged, wrong and missing."""

import httpx
import pytest

from maskwright.cli.label_studio import label_studio as command
from maskwright.common.errors import InvalidInput, Unauthorized


def test_a_personal_token_is_exchanged_again_when_its_access_ends(job):
    job.add_batch([0.2])
    job.start(job.studio.personal_token)
    expiries = iter([httpx.Response(401, json={})])
    job.meddle = lambda request, send: (
        (request.url.path == "/api/tasks/" and next(expiries, None)) or send()
    )
    job.step()
    assert sum("/token/refresh" in call.url.path for call in job.calls) == 2


@pytest.mark.parametrize("token", ["0" * 40, "a.wrong.token"])
def test_a_wrong_token_is_a_clear_error_that_does_not_show_it(job, token):
    with pytest.raises(Unauthorized, match="did not accept the token") as caught:
        job.connect(token).call("GET", "/api/projects/")
    assert token not in str(caught.value)


def test_the_command_asks_for_a_token_before_it_calls_anyone(monkeypatch):
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    with pytest.raises(InvalidInput, match="LABEL_STUDIO_API_KEY"):
        command("a-batch")
