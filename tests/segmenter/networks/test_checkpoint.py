import hashlib

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from maskwright.common import waits
from maskwright.common.errors import ModelUnavailable
from maskwright.common.settings import Settings
from maskwright.segmenter.networks.checkpoint import RELEASES, Checkpoint, Release


def files(weight):
    weights = safetensors.numpy.save({"weight": np.array([weight], np.float32)})
    return {"config.json": b"{}", "model.safetensors": weights}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The revisions that the hub has of a model whose release has the weight 1."""
    revisions = {}

    def download(_, name, revision, tqdm_class):
        size = 40 * 10**6 if name == "model.safetensors" else 100
        with tqdm_class(total=size, mininterval=0, miniters=1) as bar:
            for _ in range(100):
                bar.update(size // 100)
        (tmp_path / name).write_bytes(revisions[revision][name])
        return tmp_path / name

    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files(1).items()}
    monkeypatch.setitem(RELEASES, "some/model", Release("fitted", hashes))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return revisions


@pytest.mark.parametrize("revisions", [{"fitted": 1, "main": 2}, {"main": 1}])
def test_the_fitted_release_is_found_on_the_hub_or_a_mirror_of_main(hub, revisions):
    hub.update({revision: files(weight) for revision, weight in revisions.items()})
    assert Checkpoint.open("some/model", "SETTING")["weight"] == [1]


def test_a_download_says_each_tenth_and_nothing_else(hub, monkeypatch, capsys):
    monkeypatch.setattr(waits, "LISTENERS", [(said := []).append])
    hub["fitted"] = files(1)
    Checkpoint.open("some/model", "SETTING")
    lines = [f"Downloading some/model, only this once: {n} of 40 MB" for n in range(0, 41, 4)]
    assert (said, capsys.readouterr().err.strip()) == (lines, "")


@pytest.mark.parametrize("revision", ["fitted", "main"])
def test_other_weights_are_refused(hub, revision):
    hub[revision] = files(2)
    with pytest.raises(ModelUnavailable, match="not from revision fitted"):
        Checkpoint.open("some/model", "SETTING")


def test_the_default_models_are_pinned_and_match():
    for name in (Settings().sam_model, Settings().dino_model, Settings().detr_model):
        assert name in RELEASES
        assert Checkpoint.open(name, "SETTING").config["model_type"]
