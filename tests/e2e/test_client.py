from maskwright import Client
from tests.support.clicks import discs


def test_a_client_finds_the_server_by_its_data_folder(server, monkeypatch):
    monkeypatch.setenv("MASKWRIGHT_DATA", str(server.data))
    for name in ("MASKWRIGHT_URL", "MASKWRIGHT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    (server.data / "token").write_text(server.token)
    image = server.upload(discs()[0])
    with Client() as client:
        assert client.url == server.url
        assert client.get(f"/v1/images/{image}")["id"] == image
