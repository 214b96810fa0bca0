import httpx

from maskwright.clients.downloads import exporting
from maskwright.clients.http import Connection
from maskwright.common.formats.exports import zipped


def export(out, masks):
    def handle(request):
        if not request.url.path.endswith("/export"):
            return httpx.Response(200, json={"learns": False})
        files = [(f"masks/{name}", name.encode()) for name in masks]
        return httpx.Response(200, content=b"".join(zipped([*files, ("results.csv", b"name")])))

    with (
        Connection("http://127.0.0.1", "token", transport=httpx.MockTransport(handle)) as server,
        exporting(server, "batch", out, ["png"], None),
    ):
        pass


def test_exporting_again_drops_stale_masks_but_none_of_the_users_own(tmp_path):
    masks = tmp_path / "masks"
    export(tmp_path, ["a-1.png", "a-2.png", "a-3.png"])
    (masks / "a-3.png").write_bytes(b"edited")
    (masks / "own.png").write_bytes(b"own")
    export(tmp_path, ["a-1.png"])
    left = {path.name: path.read_bytes() for path in masks.iterdir()}
    assert left == {"a-1.png": b"a-1.png", "a-3.png": b"edited", "own.png": b"own"}
