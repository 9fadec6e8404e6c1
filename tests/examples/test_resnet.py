"""The ResNet-18 example against PyTorch, with the published weights."""

import functools
import math
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WICK_LIBRARY", ROOT / "build/libwick.so")).resolve().parent
PHOTOGRAPH = "/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg"
sys.path.append(str(ROOT / "bench"))

from torch_resnet import resnet_logits  # noqa: E402


@functools.cache
def fetched(model, file):
    return Path(subprocess.check_output([ROOT / "scripts/model", model, file], text=True).strip()) / file


def weights_file():
    return fetched("timm/resnet18.a1_in1k", "model.safetensors")


def classify(picture, *options):
    command = [BUILD / "examples/resnet", weights_file().parent, picture, *options]
    return subprocess.check_output(command, text=True).splitlines()


def write_png(path, pixels):
    """From u8 [1, 3 or 4 colours, height, width]."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    colours, height, width = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2, 4: 6}[colours], 0, 0, 0)
    rows = zlib.compress(F.pad(pixels.permute(1, 2, 0).flatten(1), (1, 0)).numpy().tobytes())
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def prepared(pixels):
    _, height, width = pixels.shape
    side = math.ceil(0.95 * min(height, width))
    square = pixels[:3].narrow(1, (height - side) // 2, side).narrow(2, (width - side) // 2, side)
    x = F.interpolate(square[None] / 255, (224, 224), mode="area" if side > 224 else "bicubic")
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (x - mean) / std


@pytest.mark.parametrize("shape", [(3, 301, 457), (4, 90, 61), (1, 235, 235)], ids=str)
def test_logits_match(tmp_path, shape):
    torch.manual_seed(0)
    blotches = F.interpolate(torch.rand(1, shape[0], 9, 9), shape[1:], mode="bilinear")[0]
    pixels = (blotches * 235 + torch.rand(shape) * 20).to(torch.uint8)
    write_png(tmp_path / "picture.png", pixels)
    lines = classify(tmp_path / "picture.png", "--logits", tmp_path / "logits.npy")

    wanted = resnet_logits(load_file(weights_file()), prepared(pixels))[0]
    torch.testing.assert_close(torch.from_numpy(np.load(tmp_path / "logits.npy")), wanted, rtol=0, atol=2e-4)
    assert [int(line.split()[1]) for line in lines] == wanted.topk(5).indices.tolist()


def test_names_what_a_photograph_shows():
    subprocess.check_call([ROOT / "scripts/need", "python-matplotlib-data"])
    lines = classify(PHOTOGRAPH, "--labels", fetched("microsoft/resnet-50", "config.json"))
    assert any(line.endswith("652  military uniform") for line in lines), lines
