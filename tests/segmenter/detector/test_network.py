"""DETR is the real one. OWLv2 is a tiny one with random weights, which shows only the plumbing."""

import json
import string

import numpy as np
import pytest
import torch
import transformers
from skimage import data

import maskwright
from maskwright.common.errors import InvalidInput
from maskwright.segmenter.detector.network import Network
from tests.support.detectors import detector_folder


def test_detr_finds_the_cup_and_the_spoon_by_name():
    found = maskwright.segment_many(data.coffee(), classes=["Cups", "spoon", "giraffe"])
    masks = {each.category: each.mask for each in reversed(found)}
    assert masks.keys() == {"Cups", "spoon"}
    assert masks["Cups"][140, 290]  # the coffee
    assert masks["spoon"][280, 360]
    assert not masks["Cups"][380, 40]  # the table
    assert all(0.3 < each.score < 1 and 0.5 <= each.quality < 1 for each in found)
    assert all(1 <= len(each.candidates) <= 4 for each in found)
    assert 0 < found.missed < 3


@pytest.fixture(scope="module")
def tiny_owl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owl")
    letters = [*string.ascii_lowercase, *(f"{c}</w>" for c in string.ascii_lowercase)]
    words = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(
        vocab={word: n for n, word in enumerate(words)},
        merges=[],
        pad_token="!",
        model_max_length=16,
    )
    images = transformers.Owlv2ImageProcessorPil(size={"height": 64, "width": 64})
    transformers.Owlv2Processor(images, tokenizer).save_pretrained(folder)
    small = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = transformers.Owlv2Config(
        text_config=small | {"vocab_size": len(words)},
        vision_config=small | {"image_size": 64, "patch_size": 16},
        projection_dim=16,
    )
    model = transformers.Owlv2ForObjectDetection(config)
    with torch.no_grad():  # each box is then its patch
        model.box_head.dense2.weight.zero_()
        model.box_head.dense2.bias.zero_()
    model.save_pretrained(folder)
    return str(folder)


def test_a_detector_that_reads_names_agrees_with_transformers_own_reading(tiny_owl):
    pixels, names = data.coffee()[:100, :200], ["mug", "a very long name " * 9, "spoon"]
    network = Network(tiny_owl)
    shares, scores = network.detect(pixels, names)
    assert scores.shape == (16, 3)

    inputs = network._processor(images=pixels, text=[names], truncation=True, return_tensors="pt")
    with torch.no_grad():
        [own] = network._processor.post_process_grounded_object_detection(
            network._model(**inputs), threshold=-1, target_sizes=[(100, 200)]
        )
    corners = shares.reshape(-1, 2, 2).cumsum(axis=1) * (200, 100)
    np.testing.assert_allclose(corners.reshape(-1, 4), own["boxes"], atol=0.01)
    np.testing.assert_allclose(scores.max(axis=1), own["scores"], atol=1e-4)


def test_neither_a_pickle_nor_a_models_own_code_is_loaded(tmp_path):
    pickled = detector_folder(tmp_path / "pickled")
    torch.save({}, f"{pickled}/pytorch_model.bin")
    with pytest.raises(InvalidInput, match="safetensors"):
        Network(pickled)

    own = detector_folder(tmp_path / "own", model_type="own", auto_map={"AutoConfig": "own.Config"})
    (tmp_path / "own" / "own.py").write_text(f"open({json.dumps(str(tmp_path / 'ran'))}, 'w')")
    with pytest.raises(InvalidInput, match="custom code"):
        Network(own)
    assert not (tmp_path / "ran").exists()
