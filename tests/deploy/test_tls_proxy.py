import ssl
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from maskwright.server.private_redis import free_port
from tests.deploy.programs import DEPLOY, NGINX, answers, running
from tests.support.pictures import encoded, grey_scene
from tests.support.players import Socket
from tests.support.system import running_server, wait_for

pytestmark = pytest.mark.integrations


def test_the_example_proxy_carries_sign_in_uploads_links_and_sockets(tmp_path):
    port = free_port()
    public = f"https://127.0.0.1:{port}"
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*certify.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
    with running_server(tmp_path / "data", public_url=public, trusted_proxies=1) as server:
        site = (
            (DEPLOY / "nginx.conf")
            .read_text()
            .replace("listen 443", f"listen 127.0.0.1:{port}")
            .replace("/etc/maskwright", str(tmp_path))
            .replace("http://127.0.0.1:8000", server.url)
        )
        spools = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{name}_temp_path {tmp_path}/{name};" for name in spools)
        config = tmp_path / "nginx.conf"
        config.write_text(f"daemon off; pid {tmp_path}/pid; events {{}} http {{ {paths}\n{site} }}")
        with (
            running(NGINX, "-e", "stderr", "-c", config),
            httpx.Client(base_url=public, verify=trust, trust_env=False, timeout=60) as browser,
        ):
            wait_for(lambda: answers(f"{public}/healthz", verify=trust))
            assert "Secure" in browser.get(server.signin_url()).headers["Set-Cookie"]
            assert browser.get("/v1/batches").status_code == 200

            browser.headers["Authorization"] = f"Bearer {server.token}"
            large = encoded(grey_scene().repeat(25, 0).repeat(25, 1), "BMP")
            image = browser.post("/v1/images", files={"file": large}).json()
            assert image["url"].startswith(public)
            assert answers(image["url"], verify=trust, timeout=60)

            session = browser.post(
                "/v1/sessions", json={"image": image["id"], "lexicon": "geometry"}
            ).json()
            options = {"origin": public, "sslopt": {"context": trust}}
            token = session["link"]["token"]
            with Socket(SimpleNamespace(url=public), session["id"], token, **options) as socket:
                socket.send(question=1, answer=True)
                assert socket.after(1)["answers"] == 1
    assert token not in (server.data / "server.log").read_text()
