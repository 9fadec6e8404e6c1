"""Quantization, against a model in NumPy that looks each code up in a table, one block at a time."""

import itertools

import numpy as np
import torch
from bridge import FLOATS, TO_TORCH, TO_WICK
from compare import EITHER_ZERO, SUMMED
from row import Row
from wick import wk

INT_RANGES = {
    wk.Q8S: (-127, 127),
    wk.Q8F: (-128, 127),
    wk.Q4S: (-7, 7),
    wk.Q4F: (-8, 7),
    wk.Q2S: (-1, 1),
    wk.Q2F: (-2, 1),
}
SCALE_DTYPES = [TO_WICK[dtype] for dtype in (torch.float32, torch.float16, torch.bfloat16)]


def twos_complement(bits):
    return np.roll(np.arange(-(2 ** (bits - 1)), 2 ** (bits - 1)), 2 ** (bits - 1)).astype(float)


def eight_bit_floats(dtype):
    return torch.arange(256, dtype=torch.uint8).view(dtype).double().numpy()


# What each pattern of bits stands for.
TABLES = {
    **{value: twos_complement((high - low).bit_length()) for value, (low, high) in INT_RANGES.items()},
    wk.E4M3: eight_bit_floats(torch.float8_e4m3fn),
    wk.E5M2: eight_bit_floats(torch.float8_e5m2),
    wk.E2M1: np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).flatten(),
}


def bits_of(scheme):
    return len(TABLES[scheme["value"]]).bit_length() - 1


def range_of(scheme):
    table = TABLES[scheme["value"]]
    most = table[np.isfinite(table)].max()
    return INT_RANGES.get(scheme["value"], (-most, most))


def blocks_of(shape, scheme):
    """The shape of the scales, and the slices of each block in their order."""
    if not scheme["block"]:
        return (1,), [...]
    extents = [1] * (len(shape) - len(scheme["block"])) + scheme["block"]
    cuts = [
        [slice(at, at + step) for at in range(0, size, step)]
        for size, step in zip(shape, extents, strict=True)
    ]
    return [len(each) for each in cuts], list(itertools.product(*cuts))


def spread(scales, shape, scheme):
    result = np.empty(shape)
    for block, scale in zip(blocks_of(shape, scheme)[1], scales.flatten().tolist(), strict=True):
        result[block] = scale
    return result


def rounded_up(scales, scheme):
    dtype = TO_TORCH[scheme["scale_dtype"]]
    scales = scales.where(scales.isfinite() & (scales != 0), torch.finfo(torch.float32).tiny)
    exact = scales.double().abs().clamp_max(torch.finfo(dtype).max)
    near = exact.to(dtype)
    above = near.where(near.double() >= exact, near.nextafter(torch.tensor(torch.inf, dtype=dtype)))
    return above.where(scales > 0, -above)


def scales_of(t, scheme, given):
    if given is None:
        shape, blocks = blocks_of(t.shape, scheme)
        magnitudes, (low, high) = t.detach().nan_to_num(0, 0, 0).abs().numpy(), range_of(scheme)
        peaks = torch.tensor([magnitudes[block].max(initial=0) for block in blocks], dtype=t.dtype)
        given = peaks.reshape(shape) / ((high - low) / 2)
    return rounded_up(given.detach(), scheme)


def rounded(exact, dtype):
    return torch.from_numpy(np.array(exact)).to(torch.promote_types(dtype, torch.float32)).to(dtype)


def codes_of(t, scheme, scales, dtype):
    floats, table, steps = t.detach().numpy(), TABLES[scheme["value"]], spread(scales, t.shape, scheme)
    with np.errstate(all="ignore"):
        wanted = np.nan_to_num(floats / steps.astype(floats.dtype))
    wanted = wanted.astype(float).clip(*range_of(scheme))
    levels = np.unique(np.abs(table[np.isfinite(table)]))
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, np.abs(wanted), side="right")
    while (overflows := rounded(levels[nearest] * steps, dtype).isinf().numpy()).any():
        nearest = nearest - overflows
    if scheme["value"] in INT_RANGES:
        return np.where(wanted < 0, -nearest, nearest) % len(table)
    return nearest + (wanted < 0) * (len(table) // 2)


def packed(codes, scheme):
    codes = np.atleast_1d(codes).astype(np.uint8)
    bits = np.unpackbits(codes[..., None], -1, bits_of(scheme), "little")
    row = bits.reshape(*codes.shape[:-1], codes.shape[-1] * bits_of(scheme))
    row = np.pad(row, [(0, 0)] * (row.ndim - 1) + [(0, -row.shape[-1] % 32)])
    return torch.from_numpy(np.packbits(row, -1, "little"))


def floats_of(codes, scales, scheme, dtype):
    with np.errstate(invalid="ignore"):
        return rounded(TABLES[scheme["value"]][codes] * spread(scales, np.shape(codes), scheme), dtype)


def round_trip(t, scheme, given, dtype):
    """`dtype` is the tensor's own: a half arrives here as f32."""
    scales = scales_of(t, scheme, given)
    return floats_of(codes_of(t, scheme, scales, dtype), scales, scheme, dtype).to(t.dtype)


def bytes_of(t, scheme, given, dtype):
    return packed(codes_of(t, scheme, scales_of(t, scheme, given), dtype), scheme)


def draw_scheme(d, rank, values=TABLES):
    """Large tensors get large blocks, because the model visits each."""
    extents = (1, 2, 3, 4, 32, 1000) if np.prod(d.shape) < 1000 else (8, 32, 1000)
    block = [d.choice(*extents) for _ in range(d.between(0, rank))]
    return {"value": d.choice(*values), "block": block, "scale_dtype": d.choice(*SCALE_DTYPES)}


def quantizing(d):
    scheme = draw_scheme(d, len(d.shape))
    scales = d.choice(None, None, d.tensor(blocks_of(d.shape, scheme)[0]))
    return d.tensor(extreme=d.flag()), scheme, scales, d.dtype


def rebuilding(d):
    """Any bits may come from a file."""
    scheme = draw_scheme(d, len(d.shape))
    codes = d.integers(d.shape, len(TABLES[scheme["value"]])).numpy()
    scales = d.finite(blocks_of(d.shape, scheme)[0], TO_TORCH[scheme["scale_dtype"]])
    return codes, packed(codes, scheme), scales, d.shape, d.dtype, scheme


def multiplying(d):
    """With the value types whose products never round their floats, so that gradients are exact too."""
    weight = d.finite((*d.with_rank(1).broadcastable(d.shape[:-2]), d.shape[-1], d.choice(1, 5, 40)))
    return d.finite(), weight, draw_scheme(d, 2, (wk.Q2S, wk.Q2F, wk.E4M3, wk.E5M2, wk.E2M1))


def quantize(t, scheme, scales, _):
    return wk.quantize(t, scheme, scales)


def after_quantizing(name, peer, **options):
    def call(*arguments):
        return getattr(wk, name)(quantize(*arguments))

    return Row(name, peer, quantizing, dtypes=FLOATS, call=call, **options)


ROWS = [
    Row("quantize", round_trip, quantizing, EITHER_ZERO, FLOATS, refuses=True, call=quantize),
    after_quantizing("dequantize", round_trip, tolerance=EITHER_ZERO),
    after_quantizing("quant_scales", lambda *arguments: scales_of(*arguments[:3]), widens=True),
    after_quantizing("quant_codes", bytes_of),
    Row(
        "from_quantized",
        lambda codes, _, scales, __, dtype, scheme: floats_of(codes, scales, scheme, dtype),
        rebuilding,
        EITHER_ZERO,
        FLOATS,
        widens=True,
        call=lambda _, *arguments: wk.from_quantized(*arguments),
    ),
    Row(
        "matmul",
        lambda a, weight, scheme: a @ round_trip(weight, scheme, None, a.dtype),
        multiplying,
        SUMMED._replace(half_steps=2),
        FLOATS,
        call=lambda a, weight, scheme: wk.matmul(a, wk.quantize(weight, scheme, None)),
        mode="quantized",
    ),
]
