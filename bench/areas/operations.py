"""Single operations and short formulas. The peers' side is written in the fastest way that we know."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from workload import (
    NO_INTERMEDIATE,
    ONE_KERNEL,
    Array,
    Context,
    Inputs,
    Prepared,
    Target,
    Workload,
    for_gpu,
    normal,
    times_as_fast,
    within_ns,
)

K, M = 1 << 10, 1 << 20
VOCABULARY = 50257


def chain(x: Array, a: Array, b: Array, operations: int) -> Array:
    for _ in range(operations // 2):
        x = x * a + b
    return x


def gelu_formula(tanh: Callable[[Array], Array], x: Array) -> Array:
    return x * 0.5 * (tanh(x * (x * x * 0.0356774081 + 0.7978845608)) + 1)


def five_operands(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    return a * b + c * d - e


def softmax(library: Any, x: Array) -> Array:
    weights = library.exp(x - library.amax(x, axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred * ((centred * centred).mean(axis=-1, keepdims=True) + 1e-5) ** -0.5 * weight + bias


def torch_layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    return functional.layer_norm(x, weight.shape, weight, bias)


def numpy_topk(x: Array, k: int) -> Array:
    best = np.argpartition(x, -k)[..., -k:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, -1)), -1)


def numpy_scatter_add(into: Array, indices: Array, values: Array) -> Array:
    result = into.copy()
    np.add.at(result, indices, values)
    return result


def torch_normal(context: Context, count: int) -> Callable[[], Array]:
    return lambda: torch.randn(count, dtype=context.dtype, device=context.device)


def numpy_normal(context: Context, count: int) -> Callable[[], Array]:
    generator, dtype = np.random.default_rng(), np.float64 if context.dtype.itemsize == 8 else np.float32
    return lambda: generator.standard_normal(count, dtype=dtype)


def first_moments(draws: Array) -> Array:
    return torch.stack([draws.double().pow(power).mean() for power in (1, 2, 4)])


def distinct(*shape: int) -> Inputs:
    """No ties, on whose order the peers disagree. In f32 that holds for up to 16M values."""
    count = math.prod(shape)
    return lambda: [(torch.randperm(count) - count // 2).float().view(shape)]


def add(size: str, count: int) -> Workload:
    return Workload(f"add {size}", "add", normal(count, count), operator.add, operator.add)


def gelu(size: str, count: int, *targets: Target) -> Workload:
    sides = partial(gelu_formula, torch.tanh), partial(gelu_formula, np.tanh)
    return Workload(f"gelu by hand {size}", "gelu_by_hand", normal(count), *sides, targets=targets)


def sum_along(x: Array, dim: int) -> Array:
    return x.sum(axis=dim, keepdims=True)


def matmul(rows: int, inner: int, columns: int, *targets: Target, batch: tuple[int, ...] = ()) -> Workload:
    return Workload(
        "matmul " + "x".join(map(str, (*batch, rows, inner, columns))),
        "matmul",
        normal((*batch, rows, inner), (*batch, inner, columns)),
        operator.matmul,
        operator.matmul,
        rate=(2e-9 * math.prod(batch) * rows * inner * columns, "GFLOP/s"),
        targets=targets,
    )


ROWS, SQUARE, GPU_ROWS = (4096, 1024), (4096, 4096), (16384, 4096)
LIKE_BUILT_IN = (ONE_KERNEL, times_as_fast(1, "built-in"))

# fmt: off
WORKLOADS = [
    add("4", 4),
    Workload("chain of 100 on 4, each", "chain", lambda: list(torch.rand(3, 4)),
             chain, chain, settings=[100], units=100, targets=[within_ns(300)]),
    add("64K", 64 * K),
    add("16M", 16 * M),
    gelu("64K", 64 * K),
    gelu("16M", 16 * M, ONE_KERNEL, NO_INTERMEDIATE, times_as_fast(8, "torch")),
    Workload("a*b + c*d - e 16M", "five_operands", normal(*[16 * M] * 5),
             five_operands, five_operands),

    Workload("softmax by hand 4096x1024", "softmax_by_hand", normal(ROWS),
             partial(softmax, torch), partial(softmax, np),
             rivals={"built-in": partial(torch.softmax, dim=-1)}, targets=LIKE_BUILT_IN),
    Workload("softmax 4096x1024", "softmax", normal(ROWS), partial(torch.softmax, dim=-1)),
    Workload("layer norm by hand 4096x1024", "layer_norm_by_hand", normal(ROWS, 1024, 1024),
             layer_norm, layer_norm,
             rivals={"built-in": torch_layer_norm}, targets=LIKE_BUILT_IN),
    Workload("layer norm 4096x1024", "layer_norm", normal(ROWS, 1024, 1024), torch_layer_norm),

    Workload("sum 4096x4096", "sum", normal(SQUARE), torch.sum, np.sum),
    Workload("sum 4096x4096 dim 0", "sum_dim", normal(SQUARE), sum_along, sum_along, settings=[0]),
    Workload("sum 4096x4096 dim 1", "sum_dim", normal(SQUARE), sum_along, sum_along, settings=[1]),
    Workload("transposed copy 4096x4096", "transposed_copy", normal(SQUARE),
             lambda x: x.T.contiguous(), lambda x: np.ascontiguousarray(x.T)),
    Workload("cumsum 4096x4096", "cumsum", normal(SQUARE), lambda x: x.cumsum(-1), lambda x: x.cumsum(-1)),
    Workload("argmax 4096x4096", "argmax", normal(SQUARE), lambda x: x.argmax(-1), lambda x: x.argmax(-1)),

    Workload("sort 1M", "sort", normal(M), lambda x: x.sort().values, np.sort),
    Workload("argsort 1M", "argsort", distinct(M), torch.argsort, np.argsort, dtype="f32"),
    Workload("top 50 of 64x50257", "topk", distinct(64, VOCABULARY),
             lambda x, k: x.topk(k).indices, numpy_topk, settings=[50], dtype="f32"),
    Workload("4096 rows of 50257x768", "select_rows",
             lambda: [torch.randn(VOCABULARY, 768), torch.randint(VOCABULARY, (4096,))],
             lambda x, rows: x.index_select(0, rows), lambda x, rows: x[rows]),
    Workload("scatter-add 4M into 64K", "scatter_add",
             lambda: [torch.zeros(64 * K), torch.randint(64 * K, (4 * M,)), torch.randn(4 * M)],
             lambda x, indices, values: x.scatter_add(0, indices, values), numpy_scatter_add),
    Workload("normal draws 16M", "normal", normal(), Prepared(torch_normal),
             Prepared(numpy_normal), settings=[16 * M],
             summary=first_moments, tolerance=0.01),

    matmul(64, 64, 64),
    matmul(1024, 1024, 1024, times_as_fast(0.85, "numpy")),
    matmul(2048, 2048, 2048, times_as_fast(0.85, "numpy")),
    matmul(1, 768, 3072),
    matmul(128, 768, 3072),
    matmul(128, 64, 128, batch=(96,)),

    # On four elements, all of the time is the host's.
    for_gpu("f32", 10, "torch", gelu("4", 4)),
    for_gpu("f32", 0.9, "compile", gelu("256M", 256 * M)),
    for_gpu("f32", 0.9, "compile", Workload("sum 256M", "sum", normal(256 * M), torch.sum)),
    for_gpu("f32", 0.9, "compile", Workload("softmax by hand 16384x4096", "softmax_by_hand", normal(GPU_ROWS),
                                            partial(softmax, torch))),
    for_gpu("f32", 0.9, "compile", Workload("layer norm by hand 16384x4096", "layer_norm_by_hand",
                                            normal(GPU_ROWS, 4096, 4096), layer_norm)),
    for_gpu("f32", 0.8, "torch", Workload("cumsum 256M", "cumsum", normal(256 * M), lambda x: x.cumsum(-1))),
    for_gpu("f32", 0.8, "torch", Workload("sort with indices 16M", "sort_with_indices", distinct(16 * M),
                                          lambda x: x.sort().indices)),
    for_gpu("f32", 0.8, "torch", Workload("top 100 of 16M", "topk", distinct(16 * M),
                                          lambda x, k: x.topk(k).indices, settings=[100])),
    for_gpu("f32", 0.95, "torch", matmul(4096, 4096, 4096)),
    for_gpu("bf16", 0.95, "torch", matmul(8192, 8192, 8192)),
]
# fmt: on
