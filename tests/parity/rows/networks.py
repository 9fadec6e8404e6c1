"""Activations, layers and losses."""

import functools

import torch
import torch.nn.functional as F
from bridge import FLOATS, NUMBERS
from compare import EITHER_ZERO, SUMMED, Tolerance
from row import Row, as_floats, promoted_to_floats
from wick import wk

from rows.reductions import along, whole

# PyTorch's formulas cancel in the tails, where accuracy.py is the better judge.
ACTIVATED = Tolerance(relative=8, overall=4)
NORMALIZED = Tolerance(relative=512, overall=512)


def activation(name, peer, case=whole):
    return Row(name, peer, case, ACTIVATED, prepare=as_floats)


def optional(d, shape):
    return d.choice(None, d.finite(shape), d.finite(shape))


def linear_case(d):
    size = d.choice(1, 4, 35)
    return d.with_rank(1).finite(), d.finite((size, d.shape[-1])), optional(d, (size,))


def normalizing(d):
    """The input, a weight over its last one or two dimensions, and their shape."""
    shape = d.with_rank(1).shape[-d.between(1, 2) :]
    weight = d.finite(shape) if len(shape) > 1 else optional(d, shape)
    return d.finite(), weight, shape


def layer_norm_case(d):
    tensor, weight, shape = normalizing(d)
    return tensor, weight, optional(d, shape), d.choice(1e-2, 0.5)


def normalized_shape(t, weight):
    return t.shape[-1:] if weight is None else weight.shape


def layer_norm(t, weight, bias, eps):
    """Without a weight, PyTorch loses the second derivative through the bias: it gets a weight of ones."""
    shape = normalized_shape(t, weight)
    return F.layer_norm(t, shape, t.new_ones(shape) if weight is None else weight, bias, eps)


def classifying(d):
    *examples, classes = d.with_rank(1).shape
    labels = d.integers(examples, classes)
    if d.flag():
        labels = torch.where(d.mask(examples), wk.IGNORE, labels)
    return d.finite((*examples, max(classes, 1))), d.as_indices(labels)


def cross_entropy(logits, labels):
    rows = logits.reshape(-1, logits.shape[-1])
    return F.cross_entropy(rows, labels.flatten(), reduction="none").reshape(labels.shape)


def loss(name, peer, case):
    return Row(
        name, functools.partial(peer, reduction="none"), case, SUMMED, prepare=promoted_to_floats, widens=True
    )


ROWS = [
    Row("relu", torch.relu, whole, EITHER_ZERO, NUMBERS, numpy=lambda array: array),
    activation("leaky_relu", F.leaky_relu, lambda d: (d.tensor(), d.choice(0.01, 0.25, 2.0, -1.0))),
    activation("sigmoid", torch.sigmoid),
    activation("silu", F.silu),
    activation("gelu", F.gelu, lambda d: (d.finite(),)),
    activation("gelu_tanh", functools.partial(F.gelu, approximate="tanh"), lambda d: (d.finite(),)),
    activation("softplus", functools.partial(F.softplus, threshold=80)),
    Row("softmax", torch.softmax, along, SUMMED, prepare=as_floats),
    Row("log_softmax", torch.log_softmax, along, SUMMED, prepare=as_floats),
    Row("linear", F.linear, linear_case, SUMMED, FLOATS),
    Row(
        "layer_norm",
        layer_norm,
        layer_norm_case,
        NORMALIZED,
        FLOATS,
    ),
    Row(
        "rms_norm",
        lambda t, weight, eps: F.rms_norm(t, normalized_shape(t, weight), weight, eps),
        lambda d: (*normalizing(d)[:2], d.choice(1e-6, 0.5)),
        SUMMED,
        FLOATS,
    ),
    Row("cross_entropy", cross_entropy, classifying, SUMMED, prepare=as_floats, widens=True),
    loss("squared_error", F.mse_loss, lambda d: (d.tensor(), d.tensor())),
    loss(
        "binary_cross_entropy_with_logits",
        F.binary_cross_entropy_with_logits,
        lambda d: (d.finite(), d.uniform(d.shape, 0, 1)),
    ),
]
