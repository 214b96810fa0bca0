"""`submit` with examples, class names or a saved finder, against a real server."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from skimage import data

import maskwright
from maskwright.cli.main import main
from maskwright.clients.client import Client
from maskwright.server.sample import add_coins
from tests.support import discs
from tests.support.pictures import save
from tests.support.system import TOKEN, wait_for


@pytest.fixture
def run(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MASKWRIGHT_URL", server.url)
    monkeypatch.setenv("MASKWRIGHT_TOKEN", TOKEN)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["maskwright", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        out, errors = capsys.readouterr()
        return exit.value.code, out.strip(), errors

    return run


@pytest.fixture
def api(server):
    with Client(server.url, TOKEN) as client:
        yield client


@pytest.fixture
def truth(tmp_path):
    return discs.write_photos(tmp_path / "photos", "abc")


def counts_in(out):
    coco = json.loads(Path(out, "coco.json").read_text())
    names = {each["id"]: each["file_name"] for each in coco["images"]}
    return Counter(names[each["image_id"]] for each in coco["annotations"])


@pytest.mark.parametrize(
    ("options", "categories"),
    [
        (["--objects", "all", "--category", "disc"], ["disc"]),
        (["--classes", "red, blue", "--detector", "none"], ["red", "blue"]),
    ],
)
def test_a_batch_needs_only_its_class_names(run, api, truth, options, categories):
    code, batch, said = run("submit", "photos/a.png", "--budget", "5m", *options)
    assert code == 0, said
    task = api.lease("ann", batch, timeout=120)
    assert (task["kind"], task["categories"]) == ("find", categories)
    assert api.batch(batch)["detector"] is None
    api.delete(batch)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--classes", "cat,unicorn"], "does not know 'unicorn'"),
        (["--finder", "photos/a.png"], "not a saved finder"),
    ],
)
def test_what_the_server_cannot_look_for_is_an_error_and_leaves_no_batch(
    run, api, truth, options, reason
):
    before = [batch.id for batch in api.batches()]
    code, batch, said = run("submit", "photos", "--budget", "5m", *options)
    assert (code, batch, reason in said) == (2, "", True), said
    assert [batch.id for batch in api.batches()] == before


@pytest.mark.slow
def test_examples_teach_a_finder_that_goes_on_to_the_next_batch(run, api, truth):
    given = discs.write_examples(Path("examples.json"), dict(list(truth.items())[:2]))
    code, batch, said = run("submit", "photos", "--examples", "examples.json", "--budget", "0")
    assert code == 0, said
    assert run("export", batch, "--out", "out", "--wait")[0] == 0
    assert counts_in("out") == dict.fromkeys(truth, 4)
    back = {a["id"]: a for a in json.loads(Path("out/coco.json").read_text())["annotations"]}
    assert all(each.items() <= back[each["id"]].items() for each in given["annotations"])

    save(Path("photos/d.png"), discs.picture(discs.discs(8, count=3)))
    assert "knows what it wants" in run("submit", "photos", "--to", batch, "--classes", "cat")[2]
    assert run("submit", "photos", "--to", batch)[0] == 0
    run("export", batch, "--out", "out", "--wait")
    assert counts_in("out") == dict.fromkeys(truth, 4) | {"d.png": 3}

    discs.write_examples(Path("more.json"), {"c.png": truth["c.png"]})
    code, _, said = run("submit", "photos", "--to", batch, "--examples", "more.json")
    assert code == 0, said
    run("export", batch, "--out", "out", "--wait")
    assert api.batch(batch).counts["examples"] == 3
    assert counts_in("out") == dict.fromkeys(truth, 4) | {"d.png": 3}

    assert len(maskwright.load_finder("out/finder.maskwright").find("photos/d.png")) == 3
    later = api.submit("photos/d.png", finder="out/finder.maskwright")
    api.export(later, "later", wait=True)
    assert counts_in("later") == {"d.png": 3}


@pytest.mark.slow
def test_a_batch_finds_objects_by_name(run, tmp_path):
    save(tmp_path / "coffee.png", data.coffee())
    code, batch, said = run("submit", "coffee.png", "--classes", "Cup,giraffe", "--budget", "0")
    assert code == 0, said
    assert run("export", batch, "--out", "out", "--wait")[0] == 0
    assert '"coffee.png","Cup",1,' in Path("out/counts.csv").read_text()


@pytest.mark.slow
def test_the_sample_shows_results_at_once_and_learns_from_a_find(api):
    batch = add_coins(api)
    metals = {image["id"]: image["name"].split("-")[0] for image in api.images(batch)}
    wait_for(lambda: api.batch(batch).by_category.get("silver", 0) > 60, 600)

    taught, task = 0, api.lease("ann", batch, kinds=["find"], timeout=600)
    while task:
        metal = metals[task.image["id"]]
        wrong = {each["id"]: metal for each in task["objects"] if each["category"] != metal}
        api.answer(task, relabel=wrong)
        taught += len(wrong)
        task = api.lease("ann", batch, kinds=["find"])
    assert 0 < taught < 36
    wait_for(lambda: api.batch(batch).by_category["copper"] > taught, 600)
    api.delete(batch)
