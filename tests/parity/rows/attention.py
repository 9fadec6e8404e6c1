"""Attention and rotary position embeddings."""

import functools
import math

import torch
import torch.nn.functional as F
from bridge import DEVICES, FLOATS, download, upload
from compare import SUMMED
from row import Row, as_floats
from torch.nn.attention import SDPBackend, sdpa_kernel
from wick import scope, wk

from rows.networks import NORMALIZED

ATTENDED = NORMALIZED._replace(half_steps=1)  # a GPU rounds the weights for its tensor cores
SEED = 11


def attending(d, queries=(1, 3, 9, 40), keys=(1, 3, 9, 70), sizes=(1, 4, 16)):
    batch, groups, size = d.between(1, 2), d.between(1, 2), d.choice(*sizes)
    heads, queries, keys = groups * d.between(1, 3), d.choice(*queries), d.choice(*keys)
    scores = d.broadcastable((batch, heads, queries, keys))
    options = {"causal": d.flag(), "scale": d.choice(0.0, 0.0, 0.3), "softcap": d.choice(0.0, 0.0, 2.0)}
    options["window"] = d.choice(0, 0, 2, 5) if options["causal"] else 0
    return (
        d.finite((batch, heads, queries, size)),
        d.finite((batch, groups, keys, size)),
        d.finite((batch, groups, keys, d.choice(size, 3))),
        d.choice(None, d.mask(scores), d.finite(scores)),
        options,
    )


def attention(q, k, v, mask, options):
    """The causal rule, the window and the softcap are given to PyTorch as parts of an added mask."""
    queries, keys, scale = q.shape[-2], k.shape[-2], options["scale"] or q.shape[-1] ** -0.5
    added = torch.zeros(queries, keys, dtype=q.dtype)
    if options["softcap"]:
        scores = q @ k.repeat_interleave(q.shape[1] // k.shape[1], 1).mT * scale
        added = torch.tanh(scores / options["softcap"]) * options["softcap"] - scores
    if mask is not None:
        added = torch.where(mask, added, -math.inf) if mask.dtype == torch.bool else added + mask
    if options["causal"]:
        age = torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)
        added = torch.where((age >= 0) & (age < (options["window"] or keys)), added, -math.inf)
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(q, k, v, added, scale=scale, enable_gqa=True)


def dropping(d):
    *tensors, options = attending(d)
    return (*tensors, options | {"dropout": d.choice(0.1, 0.5)})


def seeded_attention(*arguments):
    wk.seed(SEED)
    return wk.attention(*arguments)


def dropped_attention(q, k, v, mask, options):
    """With the identity for values, attention gives its weights: PyTorch's, and which of them Wick keeps."""
    keys = k.shape[-2]
    identity = torch.eye(keys, dtype=q.dtype).expand(*k.shape[:2], keys, keys)
    with scope():
        device = wk.device_get(DEVICES[-1])
        even = [upload(each, device) for each in (torch.zeros_like(q), torch.zeros_like(k), identity)]
        kept = download(seeded_attention(*even, None, {"dropout": options["dropout"]})) > 0
    weights = attention(q, k, identity, mask, options) * kept / (1 - options["dropout"])
    return weights @ v.repeat_interleave(q.shape[1] // k.shape[1], 1)


def turning(d):
    batch, length, size = d.between(1, 3), d.choice(0, 1, 5), d.choice(2, 7, 16)
    shape = d.choice((batch, length, size), (batch, 2, length, size))
    places = d.choice((length,), (batch, length), (1, length))
    positions = d.choice(d.integers(places, 20), d.uniform(places, -5, 5).float())
    frequencies = d.uniform((d.choice(size // 2, size // 2, 1, 0),), 0, 1).float()
    return d.finite(shape), positions, frequencies, d.flag()


def rope(t, positions, frequencies, interleaved):
    count = len(frequencies)
    angles = positions.to(t.dtype)[..., None] * frequencies.to(t.dtype)
    if positions.ndim == 2 and t.ndim == 4:
        angles = angles[:, None]
    turned, rest = t[..., : 2 * count], t[..., 2 * count :]
    x, y = (
        (turned[..., 0::2], turned[..., 1::2]) if interleaved else (turned[..., :count], turned[..., count:])
    )
    parts = [x * angles.cos() - y * angles.sin(), y * angles.cos() + x * angles.sin()]
    return torch.cat([torch.stack(parts, -1 if interleaved else -2).flatten(-2), rest], -1)


# A gradient that is to be differentiated again does not come from the kernels: hence a row without `twice`.
ROWS = [
    Row("attention", attention, attending, ATTENDED, FLOATS),
    Row(
        "attention",
        attention,
        functools.partial(attending, queries=(2, 17, 66), keys=(33, 100), sizes=(8,)),
        ATTENDED,
        (torch.bfloat16, torch.float32),
        twice=False,
        mode="tiles",
    ),
    Row(
        "attention",
        dropped_attention,
        dropping,
        ATTENDED,
        (torch.float64,),
        call=seeded_attention,
        mode="dropout",
    ),
    Row("rope", rope, turning, SUMMED, prepare=as_floats),
]
