"""SAM 2's image encoder (Ravi et al., 2024): a Hiera backbone and its feature pyramid.

It computes what the published model does, at any side that is a multiple of 32.
"""

import cv2
import numpy as np

from ...common.arrays import Singles
from .checkpoint import Checkpoint
from .tensors import Ops, Tensor


def encode(model: Checkpoint, side: int, ops: Ops, images: Tensor) -> list[Tensor]:
    """Turn (batch, 3, side, side) into features at strides 16, 8 and 4.

    With n = (side / 16)², they are shaped (batch, n, 256), (batch, 4n, 64) and (batch, 16n, 32).
    The finer two list each coarser cell's four quarters together, as the decoder makes them.
    """
    config = model.config["vision_config"]["backbone_config"]
    backbone = model / "vision_encoder.backbone"
    size = side // 4
    weight, bias = backbone.affine("patch_embed.projection")
    x = ops.convolve(images, weight, 4, 3).permute(0, 2, 3, 1)
    x = x + ops.constant(_positions(backbone, size) + bias)

    stages, index = [], 0
    for stage, depth in enumerate(config["blocks_per_stage"]):
        for step in range(depth):
            halves = stage > 0 and step == 0
            window = config["window_size_per_stage"][stage - halves]
            if index in config["global_attention_blocks"]:
                window = size
            heads = config["num_attention_heads_per_stage"][stage]
            x = _block(backbone / "blocks" / index, ops, x, size, window, heads, halves)
            size //= 1 + halves
            index += 1
        stages.append(x)
    return _pyramid(model, ops, stages, side // 16)


def _positions(backbone: Checkpoint, size: int) -> Singles:
    coarse, tile = backbone["pos_embed"][0], backbone["pos_embed_window"][0]
    repeats = size // tile.shape[1]
    planes: Singles = stretch(coarse, size) + np.tile(tile, (1, repeats, repeats))
    return planes.transpose(1, 2, 0)


def stretch(planes: Singles, size: int) -> Singles:
    """Resample square (channels, rows, columns) bicubically, as position codes are."""
    return np.stack([cv2.resize(p, (size, size), interpolation=cv2.INTER_CUBIC) for p in planes])


def _block(
    block: Checkpoint, ops: Ops, x: Tensor, size: int, window: int, heads: int, halves: bool
) -> Tensor:
    normed = ops.normalise(x, *block.affine("layer_norm1"), 1e-6)
    weights, biases = (np.split(values, 3) for values in block.affine("attn.qkv"))
    width = len(biases[0])
    # A key's bias cancels in the softmax and a value's passes through it. Without them, windows
    # can be padded with zeros after these products, which then skip the padding.
    query = ops.linear(normed, weights[0], biases[0])
    key, value = (ops.linear(normed, w, np.zeros_like(biases[0])) for w in weights[1:])
    key, value = (_to_windows(ops, grid, size, window, width) for grid in (key, value))
    if halves:
        x = _halve(ops, ops.linear(normed, *block.affine("proj")), size, width)
        query = _halve(ops, query, size, width)
        size, window = size // 2, window // 2
    attended = ops.attend(_to_windows(ops, query, size, window, width), key, value, heads)
    weight, bias = block.affine("attn.proj")
    attended = _from_windows(ops, attended, size, window, width)
    x = x + ops.linear(attended, weight, bias + weight @ biases[2])

    normed = ops.normalise(x, *block.affine("layer_norm2"), 1e-6)
    hidden = ops.activate(ops.linear(normed, *block.affine("mlp.proj_in")), "gelu")
    return x + ops.linear(hidden, *block.affine("mlp.proj_out"))


def _halve(ops: Ops, grid: Tensor, size: int, width: int) -> Tensor:
    rows = ops.largest(ops.reshape(grid, -1, 2, size * width), 1)
    cells = ops.largest(ops.reshape(rows, -1, 2, width), 1)
    return ops.reshape(cells, -1, size // 2, size // 2, width)


def _to_windows(ops: Ops, grid: Tensor, size: int, window: int, width: int) -> Tensor:
    count = -(-size // window)
    if size % window:
        grid = ops.pad(grid, count * window - size)
    if count > 1:
        grid = ops.reshape(grid, -1, window, count, window * width).permute(0, 2, 1, 3)
    return ops.reshape(grid, -1, window * window, width)


def _from_windows(ops: Ops, windows: Tensor, size: int, window: int, width: int) -> Tensor:
    count = -(-size // window)
    if count > 1:
        windows = ops.reshape(windows, -1, count, window, window * width).permute(0, 2, 1, 3)
    grid = ops.reshape(windows, -1, count * window, count * window, width)
    return ops.part(ops.part(grid, 1, 0, size), 2, 0, size) if size % window else grid


def _pyramid(model: Checkpoint, ops: Ops, stages: list[Tensor], size: int) -> list[Tensor]:
    neck, half = model / "vision_encoder.neck.convs", size // 2

    def project(stage: int, name: str) -> Tensor:
        """The neck's projection and the decoder's, as one."""
        first, first_bias = neck.affine(str(3 - stage))
        second, second_bias = model.affine(f"mask_decoder.{name}")
        weight, bias = second @ first, second @ first_bias + second_bias
        return ops.linear(stages[stage], weight, bias, exact=True)

    weight, bias = neck.affine("1")
    unprompted = (
        model["no_memory_embedding"][0, 0] + model["prompt_encoder.no_mask_embed.weight"][0]
    )
    coarse = ops.linear(stages[2], weight, bias + unprompted, exact=True)
    context = ops.linear(stages[3], *neck.affine("0"), exact=True)
    coarse = ops.reshape(coarse, -1, 2, half, 2, 256) + ops.reshape(context, -1, 1, half, 1, 256)
    middle = ops.reshape(project(1, "conv_s1"), -1, 2, size, 128).permute(0, 2, 1, 3)
    fine = ops.reshape(project(0, "conv_s0"), -1, 2, 2, size, 2, 64).permute(0, 3, 1, 4, 2, 5)
    return [
        ops.reshape(coarse, -1, size**2, 256),
        ops.reshape(middle, -1, 4 * size**2, 64),
        ops.reshape(fine, -1, 16 * size**2, 32),
    ]
