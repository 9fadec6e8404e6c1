"""ResNet-18 in PyTorch, with the operations and the weights' names of timm's."""

import math
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn import functional

Weights = Mapping[str, torch.Tensor]
NORM_PARTS = ("running_mean", "running_var", "weight", "bias")
BLOCKS = [(stage, index) for stage in range(1, 5) for index in range(2)]


def conv_norm(weights: Weights, conv: str, norm: str, x: torch.Tensor, stride: int) -> torch.Tensor:
    filters = weights[f"{conv}.weight"]
    x = functional.conv2d(x, filters, None, stride, filters.shape[-1] // 2)
    return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in NORM_PARTS))


def resnet_logits(weights: Weights, images: torch.Tensor) -> torch.Tensor:
    x = functional.max_pool2d(conv_norm(weights, "conv1", "bn1", images, 2).relu_(), 3, 2, 1)
    for stage, index in BLOCKS:
        block, halves = f"layer{stage}.{index}", stage > 1 and index == 0
        y = conv_norm(weights, f"{block}.conv1", f"{block}.bn1", x, 2 if halves else 1).relu_()
        y = conv_norm(weights, f"{block}.conv2", f"{block}.bn2", y, 1)
        if halves:
            x = conv_norm(weights, f"{block}.downsample.0", f"{block}.downsample.1", x, 2)
        x = y.add_(x).relu_()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def write_random(folder: Path) -> None:
    weights = {"fc.weight": torch.randn(1000, 512) / math.sqrt(512), "fc.bias": torch.zeros(1000)}

    def add(conv: str, norm: str, outputs: int, inputs: int, side: int) -> None:
        weights[f"{conv}.weight"] = torch.randn(outputs, inputs, side, side) / (side * math.sqrt(inputs))
        weights.update({f"{norm}.{part}": torch.rand(outputs) + 0.5 for part in NORM_PARTS})

    add("conv1", "bn1", 64, 3, 7)
    for stage, index in BLOCKS:
        block, width, halves = f"layer{stage}.{index}", 32 << stage, stage > 1 and index == 0
        add(f"{block}.conv1", f"{block}.bn1", width, width // 2 if halves else width, 3)
        add(f"{block}.conv2", f"{block}.bn2", width, width, 3)
        if halves:
            add(f"{block}.downsample.0", f"{block}.downsample.1", width, width // 2, 1)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors")
