"""Our own definitions of the networks, against the published ones in transformers."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from skimage import data

from maskwright.common.errors import ModelUnavailable
from maskwright.common.masks.overlap import jaccard
from maskwright.common.settings import Settings
from maskwright.segmenter.networks import detr, dino
from maskwright.segmenter.networks.cache import feature_cache
from maskwright.segmenter.networks.checkpoint import Checkpoint
from maskwright.segmenter.networks.encoder import Encoder, square, standardise
from maskwright.segmenter.networks.onnx_engine import OnnxEngine
from maskwright.segmenter.networks.sam import Network, load_network

SIDE = 256  # its 16 cells a side need padded windows, as the real sides do
PHOTO = data.coffee()
CUP, SAUCER = (170, 15, 245, 290), (130, 260)
ENGINES = ["onnx", "torch"]


def exact_engine(name):
    if name == "onnx":
        return OnnxEngine(quantised=False)
    import torch

    from maskwright.segmenter.networks.torch_engine import TorchEngine

    return TorchEngine("cpu", torch.float32)


@pytest.fixture(scope="module")
def checkpoint():
    return Checkpoint.open(Settings().sam_model, "MASKWRIGHT_SAM_MODEL")


@pytest.fixture(scope="module")
def published_model():
    from transformers import Sam2Config, Sam2Model

    config = Sam2Config.from_pretrained(Settings().sam_model)
    config.prompt_encoder_config.image_size = SIDE
    config.vision_config.backbone_feature_sizes = [[SIDE // n] * 2 for n in (4, 8, 16)]
    return Sam2Model.from_pretrained(Settings().sam_model, config=config)


@pytest.fixture(scope="module")
def published(published_model):
    import torch

    corners = np.reshape(CUP, (2, 2)).cumsum(axis=0) / PHOTO.shape[1::-1] * SIDE - 0.5
    with torch.no_grad():
        return published_model(
            torch.tensor(standardise(square(PHOTO, SIDE))),
            input_boxes=torch.tensor(corners, dtype=torch.float32).reshape(1, 1, 4),
        )


@pytest.mark.parametrize("engine", ENGINES)
def test_sam_computes_what_the_published_model_does(checkpoint, published_model, published, engine):
    import torch

    network = Network(checkpoint, exact_engine(engine))
    embedding = network.encode(PHOTO, SIDE)
    decoded = network.decode(embedding, boxes=[CUP])
    np.testing.assert_allclose(decoded.logits[0, 1:], published.pred_masks[0, 0], atol=2e-3)
    np.testing.assert_allclose(decoded.scores[0, 1:], published.iou_scores[0, 0], atol=1e-4)

    points, on, previous = np.array([SAUCER, (290, 150)]), [1, 0], decoded.logits[:, 1]
    with torch.no_grad():
        expected = published_model(
            image_embeddings=published.image_embeddings,
            input_points=torch.tensor(points / PHOTO.shape[1::-1] * SIDE - 0.5).float()[None, None],
            input_labels=torch.tensor([[on]]),
            input_masks=torch.tensor(previous[None]),
        )
    again = network.decode(embedding, points=[points], on=on, previous=previous)
    np.testing.assert_allclose(again.logits[0, 1:], expected.pred_masks[0, 0], atol=2e-3)
    np.testing.assert_allclose(again.scores[0, 1:], expected.iou_scores[0, 0], atol=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_dino_computes_what_the_published_model_does(engine):
    import torch
    from transformers import Dinov2Model

    name, side = Settings().dino_model, 4 * dino.PATCH
    model = Dinov2Model.from_pretrained(name, attn_implementation="eager")
    with torch.no_grad():
        expected = model(torch.tensor(standardise(square(PHOTO, side))), output_attentions=True)
    encoder = Encoder(partial(dino.describe, Checkpoint.open(name, "")), exact_engine(engine))
    tokens, attention = encoder.encode(PHOTO, side)
    np.testing.assert_allclose(tokens, expected.last_hidden_state, atol=2e-3)
    np.testing.assert_allclose(attention, expected.attentions[-1][:, :, :1], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_detr_computes_what_the_published_model_does(engine):
    import torch
    from transformers import DetrConfig, DetrForObjectDetection

    from maskwright.segmenter.detector.resnet import in_place_of_timm

    name = Settings().detr_model
    config = DetrConfig.from_pretrained(name)
    renamed = in_place_of_timm(config)
    model = DetrForObjectDetection.from_pretrained(name, config=config, key_mapping=renamed)
    with torch.no_grad():
        expected = model(torch.tensor(standardise(square(PHOTO, SIDE))))
    encoder = Encoder(partial(detr.find, Checkpoint.open(name, "")), exact_engine(engine))
    boxes, scores = encoder.encode(PHOTO, SIDE)
    np.testing.assert_allclose(boxes, expected.pred_boxes, atol=2e-3)
    np.testing.assert_allclose(scores, expected.logits.softmax(-1), atol=2e-3)


def test_eight_bits_give_nearly_the_published_mask(published):
    network = load_network()
    decoded = network.decode(network.encode(PHOTO, SIDE), boxes=[CUP])
    best = int(published.iou_scores.argmax())
    assert (
        jaccard(decoded.logits[0, 1 + best] > 0, published.pred_masks[0, 0, best].numpy() > 0)
        > 0.95
    )


@pytest.mark.parametrize("engine", [OnnxEngine(), OnnxEngine(is_guarded=True)])
def test_the_largest_products_do_not_saturate(engine):
    weight = np.repeat([[1], [-1]], 384, axis=1).astype(np.float32)
    program = engine.compile(lambda ops, x: [ops.linear(x, weight, np.zeros(2, "f4"))], (50, 384))
    [product] = program(np.ones((50, 384), np.float32))
    np.testing.assert_allclose(product, np.tile([384, -384], (50, 1)), rtol=1e-3)


def test_a_prompt_is_not_affected_by_the_others_in_its_batch():
    network = load_network()
    embedding = network.encode(PHOTO, SIDE)
    alone = network.decode(embedding, points=[SAUCER])
    together = network.decode(embedding, points=[(10, 10)] * 6 + [SAUCER])
    np.testing.assert_allclose(together.logits[-1], alone.logits[0], atol=1e-3)


def test_a_batch_gives_each_thread_its_own_image(checkpoint):
    network = Network(checkpoint, exact_engine("torch"))
    crops = [np.ascontiguousarray(PHOTO[top : top + 100]) for top in range(0, 300, 50)]
    with ThreadPoolExecutor(len(crops)) as threads:
        together = list(threads.map(lambda crop: network.encode(crop, 64), crops))
    alone = Network(checkpoint, network.engine)
    for crop, embedding in zip(crops, together, strict=True):
        np.testing.assert_allclose(embedding.cells, alone.encode(crop, 64).cells, atol=1e-3)


def test_embeddings_are_remembered_in_memory_and_on_disk(tmp_path, monkeypatch):
    runs = []

    class Counting:
        batch_size, precision = 1, "exact"

        def compile(self, definition, *inputs):
            return lambda images: runs.append(1) or [images[:, 0]]

    first, second, other = (Encoder(print, Counting(), model) for model in ("a", "a", "b"))
    monkeypatch.setattr(feature_cache(), "folder", tmp_path)
    [features] = first.encode(PHOTO, 32)
    assert first.encode(PHOTO.copy(), 32)[0] is features
    np.testing.assert_array_equal(second.encode(PHOTO, 32)[0], features)
    assert len(runs) == 1
    second.encode(PHOTO[::-1], 32)
    assert len(runs) == 2
    other.encode(PHOTO, 32)
    assert len(runs) == 3


@pytest.mark.parametrize("content", [None, b"not weights"])
def test_a_missing_or_broken_model_names_the_ways_out(tmp_path, content):
    if content:
        (tmp_path / "config.json").write_text("{}")
        (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(ModelUnavailable, match=r"MASKWRIGHT_SAM_MODEL.*classic"):
        Checkpoint.open(str(tmp_path), "MASKWRIGHT_SAM_MODEL")


def test_another_kind_of_model_is_refused_by_name():
    with pytest.raises(ModelUnavailable, match="MASKWRIGHT_SAM_MODEL"):
        Network(Checkpoint.open(Settings().dino_model, "MASKWRIGHT_SAM_MODEL"), OnnxEngine())
