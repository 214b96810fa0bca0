"""SAM 2's prompt encoder and mask decoder, rearranged to make each further prompt cheap.

A prompt has about nine tokens and an image a thousand cells. The published decoder projects every
cell for every prompt. Here the projections are folded into the tokens, with the same result.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from .checkpoint import Checkpoint
from .tensors import Ops, Tensor

HEADS, WIDTH, MASKS = 8, 256, 4


class PromptEncoder:
    """Turns positions, as fractions of the image's width and height, into tokens.

    A `span` is how much the image takes up of the range of positions that SAM knows.
    """

    def __init__(self, model: Checkpoint) -> None:
        prompts, decoder = model / "prompt_encoder", model / "mask_decoder"
        self._waves = prompts["shared_embedding.positional_embedding"]
        self._roles = prompts["point_embed.weight"]  # outside, inside, first and second corner
        self._end = prompts["not_a_point_embed.weight"]
        names = ("obj_score_token", "iou_token", "mask_tokens")
        self._outputs = np.concatenate([decoder[f"{name}.weight"] for name in names])

    def tokens(self, positions: Singles, roles: NDArray[np.intp], span: float) -> Singles:
        """Encode (prompts, points, 2), where each point plays one of (prompts, points) `roles`."""
        first, last = (np.tile(t, (len(positions), 1, 1)) for t in (self._outputs, self._end))
        marks = self._code(positions, span) + self._roles[roles]
        return np.concatenate([first, marks, last], axis=1)

    def cell_positions(self, size: int, span: float) -> Singles:
        centres = (np.arange(size, dtype=np.float32) + 0.5) / size
        return self._code(np.stack(np.meshgrid(centres, centres), axis=-1).reshape(1, -1, 2), span)

    def _code(self, positions: Singles, span: float) -> Singles:
        phases = 2 * np.pi * span * ((2 * positions - 1) @ self._waves)
        return np.concatenate([np.sin(phases), np.cos(phases)], axis=-1, dtype=np.float32)


@cache
def raster_order(size: int) -> NDArray[np.intp]:
    """Where each pixel of a mask lies in the decoder's output, for `size` cells a side."""
    nested = np.arange(16 * size * size).reshape(size, size, 2, 2, 2, 2)
    return nested.transpose(0, 2, 4, 1, 3, 5).reshape(4 * size, 4 * size)


def decode_again(
    model: Checkpoint,
    side: int,
    span: float,
    ops: Ops,
    prompts: Tensor,
    previous: Tensor,
    cells: Tensor,
    *finer: Tensor,
) -> list[Tensor]:
    """`decode`, also given an earlier mask's logits, in the order in which `decode` gives them."""
    layers, x = model / "prompt_encoder.mask_embed", previous
    for index in (1, 2):
        # In that order a 2x2 convolution's inputs lie together.
        weight, bias = layers.affine(f"conv{index}")
        weight = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
        x = ops.linear(ops.reshape(x, 0, -1, weight.shape[1]), weight, bias, exact=True)
        x = ops.activate(ops.normalise(x, *layers.affine(f"layer_norm{index}"), 1e-6), "gelu")
    weight, bias = layers.affine("conv3")
    unprompted = model["prompt_encoder.no_mask_embed.weight"][0]  # which the encoder has added
    cells = cells + ops.linear(x, weight, bias - unprompted, exact=True)
    return decode(model, side, span, ops, prompts, cells, *finer)


def decode(
    model: Checkpoint,
    side: int,
    span: float,
    ops: Ops,
    prompts: Tensor,
    cells: Tensor,
    middle: Tensor,
    fine: Tensor,
) -> list[Tensor]:
    """Give each prompt's four masks: logits (see `raster_order`), scores and tokens."""
    decoder, size = model / "mask_decoder", side // 16
    positions = ops.constant(PromptEncoder(model).cell_positions(size, span))
    tokens, located = prompts, cells + positions
    for index in range(2):
        layer = decoder / "transformer.layers" / index
        if index == 0:
            tokens = _attend(layer / "self_attn", ops, tokens, tokens)
        else:
            tokens = tokens + _attend(layer / "self_attn", ops, tokens + prompts, tokens)
        tokens = ops.normalise(tokens, *layer.affine("layer_norm1"), 1e-5)
        read = _read(layer / "cross_attn_token_to_image", ops, tokens + prompts, located, cells)
        tokens = ops.normalise(tokens + read, *layer.affine("layer_norm2"), 1e-5)
        tokens = tokens + _perceptron(layer / "mlp", ops, tokens, "proj_in")
        tokens = ops.normalise(tokens, *layer.affine("layer_norm3"), 1e-5)
        written = _write(
            layer / "cross_attn_image_to_token", ops, tokens, prompts, located, size**2
        )
        cells = ops.normalise(cells + written, *layer.affine("layer_norm4"), 1e-5)
        located = cells + positions

    final = decoder / "transformer"
    tokens, prompts = (ops.part(t, 1, 1, 2 + MASKS) for t in (tokens, prompts))
    read = _read(final / "final_attn_token_to_image", ops, tokens + prompts, located, cells)
    tokens = ops.normalise(tokens + read, *final.affine("layer_norm_final_attn"), 1e-5)

    def head(name: str, token: int) -> Tensor:
        chosen = ops.part(tokens, 1, token, token + 1)
        return _perceptron(decoder / name, ops, chosen, "proj_in", "layers.0")

    filters = ops.join([head(f"output_hypernetworks_mlps.{i}", 1 + i) for i in range(MASKS)], 1)
    pixels = _upscale(decoder / "upscale_conv1", ops, cells, middle)
    pixels = ops.normalise(pixels, *decoder.affine("upscale_layer_norm"), 1e-6)
    pixels = _upscale(decoder / "upscale_conv2", ops, ops.activate(pixels, "gelu"), fine)
    logits = filters @ ops.activate(pixels, "gelu").permute(0, 2, 1)
    scores = ops.activate(ops.reshape(head("iou_prediction_head", 0), 0, MASKS), "sigmoid")
    return [logits, scores, ops.part(tokens, 1, 1, 1 + MASKS)]


def _dense(layer: Checkpoint, ops: Ops, x: Tensor, name: str) -> Tensor:
    # In eight bits, a mask would depend on which other prompts shared its batch.
    return ops.linear(x, *layer.affine(name), exact=True)


def _perceptron(layer: Checkpoint, ops: Ops, x: Tensor, *hidden: str) -> Tensor:
    for name in hidden:
        x = ops.activate(_dense(layer, ops, x, name), "relu")
    return _dense(layer, ops, x, "proj_out")


def _attend(layer: Checkpoint, ops: Ops, located: Tensor, tokens: Tensor) -> Tensor:
    query, key = (_dense(layer, ops, located, name) for name in ("q_proj", "k_proj"))
    attended = ops.attend(query, key, _dense(layer, ops, tokens, "v_proj"), HEADS)
    return _dense(layer, ops, attended, "o_proj")


def _by_head(layer: Checkpoint, ops: Ops, tokens: Tensor, name: str) -> Tensor:
    """Project tokens to (prompts, heads, tokens, channels)."""
    return ops.reshape(_dense(layer, ops, tokens, name), 0, 0, HEADS, -1).permute(0, 2, 1, 3)


def _affinity(ops: Ops, heads: Tensor, weight: Singles, located: Tensor) -> Tensor:
    """Score (prompts, heads x tokens, cells), as if the cells had been projected by `weight`."""
    folded = heads @ ops.constant(weight.reshape(HEADS, -1, WIDTH) * _temperature(weight))
    return ops.reshape(folded, 0, -1, WIDTH) @ located.permute(0, 2, 1)


def _temperature(projection: Singles) -> np.float32:
    return np.float32((len(projection) / HEADS) ** -0.5)


def _read(layer: Checkpoint, ops: Ops, tokens: Tensor, located: Tensor, cells: Tensor) -> Tensor:
    """What the tokens take from the image."""
    queries = _by_head(layer, ops, tokens, "q_proj")
    attention = ops.softmax(_affinity(ops, queries, layer["k_proj.weight"], located), -1)
    gathered = ops.reshape(attention @ cells, 0, HEADS, -1, WIDTH)
    weight, bias = layer.affine("v_proj")
    values = gathered @ ops.constant(weight.reshape(HEADS, -1, WIDTH).transpose(0, 2, 1))
    values = ops.reshape(values.permute(0, 2, 1, 3), 0, 0, -1) + ops.constant(bias)
    return _dense(layer, ops, values, "o_proj")


def _write(
    layer: Checkpoint, ops: Ops, tokens: Tensor, prompts: Tensor, located: Tensor, count: int
) -> Tensor:
    """What the image's `count` cells take from the tokens."""
    keys = _by_head(layer, ops, tokens + prompts, "k_proj")
    weight, bias = layer.affine("q_proj")
    offsets = keys @ ops.constant(bias.reshape(HEADS, -1, 1) * _temperature(weight))
    affinity = _affinity(ops, keys, weight, located) + ops.reshape(offsets, 0, -1, 1)
    attention = ops.softmax(ops.reshape(affinity, 0, HEADS, -1, count), 2)
    weight, bias = layer.affine("o_proj")
    values = _by_head(layer, ops, tokens, "v_proj") @ ops.constant(
        weight.T.reshape(HEADS, -1, WIDTH)
    )
    # Each head's attention sums to one, so each can carry its share of the bias.
    values = ops.reshape(values + ops.constant(bias / np.float32(HEADS)), 0, -1, WIDTH)
    return ops.reshape(attention, 0, -1, count).permute(0, 2, 1) @ values


def _upscale(layer: Checkpoint, ops: Ops, cells: Tensor, skipped: Tensor) -> Tensor:
    """A 2x2 transposed convolution, which leaves each cell's four quarters together."""
    weight, bias = layer["weight"], layer["bias"]
    quarters = cells @ ops.constant(weight.transpose(0, 2, 3, 1).reshape(len(weight), -1))
    return ops.reshape(quarters, 0, -1, len(bias)) + (skipped + ops.constant(bias))
