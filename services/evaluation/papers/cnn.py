"""The paper's baseline features: a stock network's view of each mask's bounding box.

The paper uses AlexNet's 4,096 features. These are the 512 of ResNet-18's last pooling layer.
"""

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

from ...common.arrays import Floats
from ...common.errors import ModelUnavailable
from ...common.imaging.picture import Picture
from ...common.masks.geometry import Mask, bounding_box

MODEL = "timm/resnet18.a1_in1k"
INPUT_SIDE = 224
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ResNetFeatures:
    def __init__(self) -> None:
        try:
            self._weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
        except OSError as error:
            raise ModelUnavailable(
                f"Could not fetch {MODEL} ({error}). `--cnn-images 0` leaves this baseline out."
            ) from error

    def __call__(self, picture: Picture, masks: list[Mask]) -> Floats:
        patches = []
        for mask in masks:
            x, y, width, height = bounding_box(mask)
            patch = picture.pixels[y : y + max(height, 1), x : x + max(width, 1)]
            patches.append(cv2.resize(patch, (INPUT_SIDE, INPUT_SIDE)))
        batch = (np.array(patches) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        with torch.inference_mode():
            features = self._forward(torch.from_numpy(batch).float().permute(0, 3, 1, 2))
        return np.asarray(features.numpy(), np.float64)

    def _forward(self, x: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(self._layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for stage in range(1, 5):
            for block in range(2):
                name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
                y = self._layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
                if stride > 1:
                    x = self._layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
                x = (x + self._layer(y, f"{name}.conv2", f"{name}.bn2", 1)).relu()
        return x.mean(dim=(2, 3))

    def _layer(self, x: torch.Tensor, convolution: str, norm: str, stride: int) -> torch.Tensor:
        weight = self._weights[f"{convolution}.weight"]
        x = functional.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(self._weights[f"{norm}.{part}"] for part in parts))
