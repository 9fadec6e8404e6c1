"""Convolution and pooling. A case's spatial sizes, window and options are drawn, whatever its shape."""

import torch.nn.functional as F
from bridge import FLOATS
from compare import EXACT, SUMMED
from row import Row


def each_dim(d, rank, *choices):
    """An entry for each spatial dimension, or one for all."""
    return [d.choice(*choices) for _ in range(d.choice(1, rank, rank))]


def spelled_out(entries, rank):
    return list(entries) * (rank // len(entries))


def input_shape(d, channels, least_sizes):
    extra = (0, 1, 2, 5, 20) if len(least_sizes) < 3 else (0, 1, 3)
    return (
        *d.choice((), (1,), (2,), (3,)),
        channels,
        *(max(size, 1) + d.choice(*extra) for size in least_sizes),
    )


def sliding(d, rank):
    return {"stride": each_dim(d, rank, 1, 1, 2, 3), "dilation": each_dim(d, rank, 1, 1, 2)}


def spans(window, options):
    dilations = spelled_out(options["dilation"], len(window))
    return [(taps - 1) * dilation + 1 for taps, dilation in zip(window, dilations, strict=True)]


def convolving(d, transposed=False):
    rank, groups = d.between(1, 3), d.choice(1, 1, 2, 3)
    channels, filters = d.choice(1, 2, 5), d.choice(1, 3, 9)
    window = [d.between(1, 4 if rank < 3 else 2) for _ in range(rank)]
    options = {**sliding(d, rank), "padding": each_dim(d, rank, 0, 1, 2), "groups": groups}
    paddings = spelled_out(options["padding"], rank)
    least = [span - 2 * padding for span, padding in zip(spans(window, options), paddings, strict=True)]
    weight = (groups * filters, channels, *window)
    if transposed:
        limits = zip(
            spelled_out(options["stride"], rank), spelled_out(options["dilation"], rank), strict=True
        )
        options["output_padding"] = [d.between(0, max(limit) - 1) for limit in limits]
        least, weight = [2 - size for size in least], (groups * channels, filters, *window)
    bias = d.choice(None, d.finite((groups * filters,)))
    return d.finite(input_shape(d, groups * channels, least)), d.finite(weight), bias, options


def convolution(name):
    def peer(t, weight, bias, options):
        rank = weight.dim() - 2
        given = {
            key: spelled_out(value, rank) if key != "groups" else value for key, value in options.items()
        }
        return getattr(F, f"{name}{rank}d")(t, weight, bias, **given)

    return peer


def pooling(d, averages=False):
    rank = d.between(1, 3)
    window = [d.between(1, 4) for _ in range(rank)]
    options = {
        **sliding(d, rank),
        "padding": [d.between(0, taps // 2) for taps in window],
        "ceil_mode": d.flag(),
    }
    if averages:
        options |= {"dilation": [1], "exclude_padding": d.flag()}
    if d.flag():
        del options["stride"]
    return d.tensor(input_shape(d, d.choice(1, 3, 18), spans(window, options))), window, options


def pool_options(window, options):
    stride = spelled_out(options.get("stride", window), len(window))
    return {"stride": stride, "padding": options["padding"], "ceil_mode": options["ceil_mode"]}


def max_pool(t, window, options):
    """Without its indices, PyTorch's one-dimensional kernel treats ties in another way."""
    pool, dilation = getattr(F, f"max_pool{len(window)}d"), spelled_out(options["dilation"], len(window))
    return pool(t, window, dilation=dilation, return_indices=True, **pool_options(window, options))[0]


def avg_pool(t, window, options):
    pool = getattr(F, f"avg_pool{len(window)}d")
    return pool(t, window, count_include_pad=not options["exclude_padding"], **pool_options(window, options))


def adapting(d):
    rank = d.between(1, 3)
    size = d.choice([1] * rank, *([d.choice(1, 2, 3, 7) for _ in range(rank)] for _ in range(3)))
    shape = input_shape(d, 3, [1] * rank)
    if d.flag():
        shape = (*shape[:-rank], *(each * d.between(1, 3) for each in size))
    return d.tensor(shape), size


ROWS = [
    Row("conv", convolution("conv"), convolving, SUMMED, FLOATS),
    Row("conv_transpose", convolution("conv_transpose"), lambda d: convolving(d, True), SUMMED, FLOATS),
    Row("max_pool", max_pool, pooling, EXACT, FLOATS),
    Row("avg_pool", avg_pool, lambda d: pooling(d, True), SUMMED, FLOATS),
    Row(
        "adaptive_avg_pool",
        lambda t, size: getattr(F, f"adaptive_avg_pool{len(size)}d")(t, size),
        adapting,
        SUMMED,
        FLOATS,
    ),
]
