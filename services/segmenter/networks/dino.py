"""DINOv2 (Oquab et al., 2023), whose features say what a picture is of. SAM's do not."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ...common.settings import Settings
from .checkpoint import Checkpoint
from .encoder import Encoder, load_engine
from .sam_encoder import stretch
from .tensors import Ops, Tensor

PATCH, GRID = 14, 16


class DinoFeatures(NamedTuple):
    patches: Singles  # (GRID², channels), row by row
    whole: Singles  # (channels,), the class token
    attention: Singles  # (GRID², heads), where the class token last looked


def dino_features(pixels: Pixels) -> DinoFeatures:
    tokens, attention = load_dino().encode(pixels, PATCH * GRID)
    return DinoFeatures(tokens[0, 1:], tokens[0, 0], attention[0, :, 0, 1:].T)


@cache
def load_dino() -> Encoder:
    model = Checkpoint.open(Settings().dino_model, "MASKWRIGHT_DINO_MODEL")
    return Encoder(partial(describe, model), load_engine(), model.source)


def describe(model: Checkpoint, side: int, ops: Ops, images: Tensor) -> list[Tensor]:
    """Give the final tokens, and the class token's attention in the last layer."""
    width = model["embeddings.cls_token"].size
    heads = model.config["num_attention_heads"]
    x = _embed(model / "embeddings", ops, images, side // PATCH, width)
    for index in range(model.config["num_hidden_layers"]):
        layer = model / "encoder.layer" / index
        normed = ops.normalise(x, *layer.affine("norm1"), 1e-6)
        query, key, value = (
            ops.linear(normed, *layer.affine(f"attention.attention.{name}"))
            for name in ("query", "key", "value")
        )
        attended = ops.attend(query, key, value, heads)
        x = x + ops.linear(attended, *_scaled(layer, "attention.output.dense", "layer_scale1"))
        normed = ops.normalise(x, *layer.affine("norm2"), 1e-6)
        hidden = ops.activate(ops.linear(normed, *layer.affine("mlp.fc1")), "gelu")
        x = x + ops.linear(hidden, *_scaled(layer, "mlp.fc2", "layer_scale2"))

    asker = ops.part(query, 1, 0, 1) * ops.constant(np.full(1, (width / heads) ** -0.5, np.float32))
    keys = ops.reshape(key, 0, 0, heads, -1).permute(0, 2, 3, 1)
    attention = ops.softmax(ops.reshape(asker, 0, heads, 1, -1) @ keys, -1)
    return [ops.normalise(x, *model.affine("layernorm"), 1e-6), attention]


def _embed(layer: Checkpoint, ops: Ops, images: Tensor, size: int, width: int) -> Tensor:
    weight, bias = layer.affine("patch_embeddings.projection")
    first, trained = np.split(layer["position_embeddings"][0], [1])
    trained_size = round(len(trained) ** 0.5)
    positions = stretch(trained.T.reshape(width, trained_size, trained_size), size)
    patches = ops.reshape(ops.convolve(images, weight, PATCH, 0).permute(0, 2, 3, 1), 0, -1, width)
    blank = ops.part(patches, 1, 0, 1) * ops.constant(np.zeros(1, np.float32))
    offsets = np.concatenate([first + layer["cls_token"][0], positions.reshape(width, -1).T + bias])
    return ops.join([blank, patches], 1) + ops.constant(offsets)


def _scaled(layer: Checkpoint, name: str, scale: str) -> tuple[Singles, Singles]:
    weight, bias = layer.affine(name)
    factors = layer[f"{scale}.lambda1"]
    return weight * factors[:, None], bias * factors
