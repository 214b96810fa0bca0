"""DETR with a ResNet (Carion et al., 2020), for sessions: where everyday objects are.

`detector/` runs any detector, but on PyTorch, which a plain install does not have.
"""

from functools import cache, partial

import numpy as np

from ...common.arrays import Singles
from ...common.imaging.picture import Pixels
from ...common.settings import Settings
from .checkpoint import Checkpoint
from .encoder import Encoder, load_engine
from .tensors import Ops, Tensor

SIDE = 768
STRIDE = 32
_BLOCKS = 3, 4, 6, 3  # in each stage of ResNet-50
_EPSILON = 1e-5


def detect(pixels: Pixels) -> tuple[Singles, Singles]:
    """Its hundred boxes, as corners in shares of the picture, and each one's best class score."""
    boxes, scores = (output[0] for output in load_detr().encode(pixels, SIDE))
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    return corners.clip(0, 1), scores[:, :-1].max(axis=1)


@cache
def load_detr() -> Encoder:
    model = Checkpoint.open(Settings().detr_model, "MASKWRIGHT_DETR_MODEL")
    return Encoder(partial(find, model), load_engine(), model.source)


def find(model: Checkpoint, side: int, ops: Ops, images: Tensor) -> list[Tensor]:
    """Give each query's box as its centre and size, and its scores. The last is for no object."""
    body, config = model / "model", model.config
    planes = _resnet(body / "backbone.conv_encoder.model", ops, images)
    projection, bias = body.affine("input_projection")
    cells = ops.reshape(planes.permute(0, 2, 3, 1), 0, -1, projection.shape[1])
    memory = ops.linear(cells, projection, bias, exact=True)

    places = ops.constant(_positions(side // STRIDE, len(bias)))
    for index in range(config["encoder_layers"]):
        layer, placed = body / "encoder.layers" / index, memory + places
        memory = _attend(layer, "self_attn", ops, memory, placed, placed, memory)
        memory = _feed_forward(layer, ops, memory)

    asked = body["query_position_embeddings.weight"]
    queries, keys = ops.constant(asked), memory + places
    x = ops.part(memory, 1, 0, 1) * ops.constant(np.zeros_like(asked))
    for index in range(config["decoder_layers"]):
        layer, placed = body / "decoder.layers" / index, x + queries
        x = _attend(layer, "self_attn", ops, x, placed, placed, x)
        x = _attend(layer, "encoder_attn", ops, x, x + queries, keys, memory)
        x = _feed_forward(layer, ops, x)
    x = ops.normalise(x, *body.affine("decoder.layernorm"), _EPSILON)

    scores = ops.softmax(ops.linear(x, *model.affine("class_labels_classifier"), exact=True), -1)
    for index in range(3):
        x = ops.linear(x, *model.affine(f"bbox_predictor.layers.{index}"), exact=True)
        x = ops.activate(x, "sigmoid" if index == 2 else "relu")
    return [x, scores]


def _resnet(model: Checkpoint, ops: Ops, images: Tensor) -> Tensor:
    def convolve(part: Checkpoint, x: Tensor, name: str, norm: str, stride: int = 1) -> Tensor:
        scale = part[f"{norm}.weight"] / np.sqrt(part[f"{norm}.running_var"] + _EPSILON)
        bias = part[f"{norm}.bias"] - scale * part[f"{norm}.running_mean"]
        weight = part[f"{name}.weight"] * scale[:, None, None, None]
        return ops.convolve(x, weight, stride, weight.shape[2] // 2, bias)

    x = ops.pool(ops.activate(convolve(model, images, "conv1", "bn1", 2), "relu"))
    for stage, count in enumerate(_BLOCKS):
        for index in range(count):
            block, stride = model / f"layer{stage + 1}" / index, 2 if stage and not index else 1
            inner = ops.activate(convolve(block, x, "conv1", "bn1"), "relu")
            inner = ops.activate(convolve(block, inner, "conv2", "bn2", stride), "relu")
            if index == 0:
                x = convolve(block, x, "downsample.0", "downsample.1", stride)
            x = ops.activate(convolve(block, inner, "conv3", "bn3") + x, "relu")
    return x


def _positions(size: int, width: int) -> Singles:
    """(size², width): sines and cosines of each cell's row, then of its column."""
    angles = np.arange(1, size + 1) / size * 2 * np.pi
    phases = angles[:, None] / 10000 ** (np.arange(width // 4) / (width // 4))
    waves = np.stack([np.sin(phases), np.cos(phases)], axis=2).reshape(size, -1)
    return np.hstack([waves.repeat(size, axis=0), np.tile(waves, (size, 1))], dtype=np.float32)


def _attend(layer: Checkpoint, name: str, ops: Ops, x: Tensor, *inputs: Tensor) -> Tensor:
    query, key, value = (
        ops.linear(each, *layer.affine(f"{name}.{part}_proj"), exact=True)
        for part, each in zip("qkv", inputs, strict=True)
    )
    attended = ops.attend(query, key, value, layer.config["encoder_attention_heads"])
    x = x + ops.linear(attended, *layer.affine(f"{name}.out_proj"), exact=True)
    return ops.normalise(x, *layer.affine(f"{name}_layer_norm"), _EPSILON)


def _feed_forward(layer: Checkpoint, ops: Ops, x: Tensor) -> Tensor:
    hidden = ops.activate(ops.linear(x, *layer.affine("fc1")), "relu")
    x = x + ops.linear(hidden, *layer.affine("fc2"))
    return ops.normalise(x, *layer.affine("final_layer_norm"), _EPSILON)
