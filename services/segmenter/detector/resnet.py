"""DETR's backbone without timm, which needs torchvision, and several times as fast on a CPU."""

from itertools import product
from typing import Any

import torch
from transformers import ResNetBackbone, ResNetConfig

DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
EPSILON = 1e-5  # of DETR's frozen normalisation

_PARTS = {
    **{f"conv{n + 1}": f"layer.{n}.convolution" for n in range(3)},
    **{f"bn{n + 1}": f"layer.{n}.normalization" for n in range(3)},
    "downsample.0": "shortcut.convolution",
    "downsample.1": "shortcut.normalization",
}


def in_place_of_timm(config: Any) -> dict[str, str] | None:
    """Give `config` transformers' own ResNet if it asks for timm's. Say how weights are renamed."""
    asked = getattr(config, "backbone_config", None)
    depths = DEPTHS.get(getattr(asked, "backbone", ""))
    if not asked or not depths or asked.output_stride:
        return None
    config.backbone_config = ResNetConfig(depths=depths, out_indices=list(asked.out_indices))
    renamed = {
        rf"\.layer{stage + 1}\.{block}\.{old}\.": f".encoder.stages.{stage}.layers.{block}.{new}."
        for stage, depth in enumerate(depths)
        for block, (old, new) in product(range(depth), _PARTS.items())
    }
    return renamed | {
        r"\.model\.conv1\.": ".model.embedder.embedder.convolution.",
        r"\.model\.bn1\.": ".model.embedder.embedder.normalization.",
    }


def quicken(model: Any) -> None:
    """Fold each normalisation into its convolution, and use bfloat16 where the CPU has it."""
    backbone = next(part for part in model.modules() if isinstance(part, ResNetBackbone))
    for layer in [part for part in backbone.modules() if hasattr(part, "convolution")]:
        conv, norm = layer.convolution, layer.normalization
        conv.weight, conv.bias = torch.nn.utils.fuse_conv_bn_weights(
            conv.weight, None, norm.running_mean, norm.running_var, EPSILON, norm.weight, norm.bias
        )
        layer.normalization = torch.nn.Identity()
    has_bfloat16 = torch.cpu._is_avx512_bf16_supported() and not torch.cuda.is_available()
    layout = {
        "dtype": torch.bfloat16 if has_bfloat16 else torch.float32,
        "memory_format": torch.channels_last,
    }

    def widen(_: Any, __: Any, outputs: Any) -> None:  # boxes need all of float32's digits
        outputs.feature_maps = tuple(level.float() for level in outputs.feature_maps)

    backbone.to(**layout)
    backbone.register_forward_pre_hook(lambda _, inputs: inputs[0].to(**layout))
    backbone.register_forward_hook(widen)
