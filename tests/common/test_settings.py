import pytest

from maskwright.common.settings import Settings


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ({}, "http://127.0.0.1:8347"),
        ({"url": "https://masks.example"}, "https://masks.example"),
        ({"token": "of another server"}, "http://127.0.0.1:8000"),
    ],
)
def test_a_stored_token_goes_to_its_own_server(tmp_path, given, url):
    settings = Settings(**{"data": tmp_path, "url": None, "token": None} | given)
    settings.url_file.write_text("http://127.0.0.1:8347")
    assert settings.server_url() == url
