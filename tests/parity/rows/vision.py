"""Norms over channels, and resizing."""

import math

import torch
import torch.nn.functional as F
from bridge import FLOATS
from compare import EXACT, SUMMED
from row import Row
from wick import wk

from rows.networks import NORMALIZED, optional


def group_norm_case(d):
    channels = d.with_rank(2).shape[1]
    groups = d.choice(*(each for each in range(1, max(channels, 1) + 1) if channels % each == 0))
    return d.finite(), groups, optional(d, (channels,)), optional(d, (channels,)), d.choice(1e-2, 0.5)


def weight_or_ones(t, weight):
    """Without a weight, PyTorch loses derivatives through the bias."""
    return t.new_ones(t.shape[1]) if weight is None else weight


def group_norm(t, groups, weight, bias, eps):
    """PyTorch refuses some empty shapes."""
    return torch.group_norm(t, groups, weight_or_ones(t, weight), bias, eps) if t.numel() else t * 1


def batch_norm_case(training):
    def case(d):
        channels = d.with_rank(2).shape[1:2]
        statistics = d.finite(channels), d.uniform(channels, 0.1, 3)
        affine = optional(d, channels), optional(d, channels)
        return d.finite(), *statistics, *affine, training, d.choice(0.0, 0.1, 1.0), d.choice(1e-2, 0.5)

    return case


def batch_norm(t, mean, var, weight, bias, training, momentum, eps):
    """The result, then the running statistics."""
    mean, var = mean.detach().clone(), var.detach().clone()
    if t.numel() == 0:
        return t * 1, mean, var
    if training and t.numel() == t.shape[1]:
        raise RuntimeError("one value in each channel")
    return F.batch_norm(t, mean, var, weight_or_ones(t, weight), bias, training, momentum, eps), mean, var


def wick_batch_norm(t, mean, var, *others):
    mean, var = wk.detach(mean), wk.detach(var)
    return wk.batch_norm(t, mean, var, *others), mean, var


def resizing(mode, ranks):
    def case(d):
        rank = d.choice(*ranks)
        sizes = [[d.choice(1, 2, 3, 7, 12, 26) for _ in range(rank)] for _ in range(2)]
        while math.prod(sizes[0] + sizes[1]) > 100_000:
            sizes = [[(each + 1) // 2 for each in side] for side in sizes]
        tensor = d.finite((d.choice(0, 1, 2, 2), d.between(1, 3), *sizes[0]))
        return tensor, sizes[1][: d.choice(1, rank, rank)], mode, mode != wk.NEAREST and d.flag()

    return case


def interpolate(t, size, mode, align_corners):
    rank = t.dim() - 2
    size = size * (rank // len(size))
    if mode == wk.NEAREST:
        places = torch.arange(t.numel(), dtype=torch.float64 if t.dtype == torch.float64 else torch.float32)
        return t.flatten()[F.interpolate(places.reshape(t.shape), size).long()]
    name = "bicubic" if mode == wk.BICUBIC else ("linear", "bilinear", "trilinear")[rank - 1]
    return F.interpolate(t, size, mode=name, align_corners=align_corners)


def batch_norm_row(mode, training):
    case = batch_norm_case(training)
    return Row("batch_norm", batch_norm, case, NORMALIZED, FLOATS, call=wick_batch_norm, mode=mode)


ROWS = [
    Row("group_norm", group_norm, group_norm_case, NORMALIZED, FLOATS),
    batch_norm_row("training", True),
    batch_norm_row("inference", False),
    Row("interpolate", interpolate, resizing(wk.NEAREST, (1, 2, 3)), EXACT, mode="nearest"),
    Row("interpolate", interpolate, resizing(wk.BILINEAR, (1, 2, 3)), SUMMED, FLOATS, mode="linear"),
    Row("interpolate", interpolate, resizing(wk.BICUBIC, (2,)), SUMMED, FLOATS, mode="bicubic"),
]
