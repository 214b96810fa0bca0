from maskwright.cli.batches.export import export
from maskwright.clients.client import Client


def test_objects_that_people_removed_do_not_count_as_written(monkeypatch, capsys, tmp_path):
    counts = {"images": 2, "items": 6, "ok": 5, "removed": 2, "objects": 3}
    status = {"objects": "all", "state": "running", "counts": counts | {"pending": 1, "failed": 0}}
    monkeypatch.setenv("MASKWRIGHT_TOKEN", "token")
    monkeypatch.setattr(Client, "reach", lambda *args: None)
    monkeypatch.setattr(Client, "export", lambda *args, **terms: status)
    export("batch", tmp_path, url="http://127.0.0.1")
    assert f"4 objects of 2 images to {tmp_path}: 3 ok, 1 pending" in capsys.readouterr().out
