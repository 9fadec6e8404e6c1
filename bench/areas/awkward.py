"""The basic operations at primes, on long thin matrices, short rows and views, and in other dtypes."""

import operator
from dataclasses import replace

import numpy as np

from areas import operations as basic
from areas.operations import ROWS, SQUARE, VOCABULARY, K, M, Shape, text_of
from workload import Function, Inputs, Workload, normal

PRIME, PRIMES, TALL, WIDE, CLASSES = 1_000_003, (1021, 1031), (M, 3), (3, M), (256 * K, 10)


def alike(name: str, wick: str, side: Function, *shapes: int | Shape) -> Workload:
    """One that PyTorch and NumPy spell in the same way."""
    return Workload(name, wick, normal(*shapes), side, side)


def broadcast(shape: Shape, other: Shape) -> Workload:
    return alike(f"add {text_of(other)} to {text_of(shape)}", "add", operator.add, shape, other)


def add_transposed(shape: Shape) -> Workload:
    return alike(
        f"add transposed {text_of(shape)}", "add_transposed", lambda a, b: a + b.T, shape, shape[::-1]
    )


def max_rows(shape: Shape) -> Workload:
    sides = lambda x: x.amax(-1, keepdim=True), lambda x: np.max(x, -1, keepdims=True)
    return Workload(f"max {text_of(shape)} dim 1", "max_rows", normal(shape), *sides)


def in_dtype(dtype: str, workload: Workload) -> Workload:
    """Ints are a few hundred in size. Rivals and targets are for f32."""
    draw_floats = workload.inputs
    inputs: Inputs = (lambda: [(100 * x).int() for x in draw_floats()]) if dtype == "i32" else draw_floats
    name = f"{workload.name}, {dtype}"
    return replace(workload, name=name, inputs=inputs, dtype=dtype, device="cpu", rivals={}, targets=())


# fmt: off
SHAPES = [
    basic.add("1000003", PRIME),
    broadcast(PRIMES, (1, PRIMES[1])),
    broadcast(PRIMES, (PRIMES[0], 1)),
    broadcast(TALL, (1, 3)),
    broadcast(TALL, (M, 1)),
    add_transposed(PRIMES),
    add_transposed(SQUARE),
    alike("add neighbours 4M", "add_neighbours", lambda x: x[0::2] + x[1::2], 4 * M),
    alike("differences 65536x37", "differences", lambda x: x[:, 1:] - x[:, :-1], (64 * K, 37)),
    basic.gelu("1000003", PRIME),

    *map(basic.built_in_softmax, [PRIMES, CLASSES, (7, VOCABULARY)]),
    Workload("softmax 1021x1031 dim 0", "softmax_down", normal(PRIMES), lambda x: x.softmax(0)),
    *map(basic.built_in_layer_norm, [PRIMES, (64 * K, 24)]),

    *(basic.sum_dim(shape, dim) for shape in (PRIMES, TALL, WIDE) for dim in (0, 1)),
    basic.sum_dim((64 * K, 37), 1),
    alike("sum transposed 1021x1031", "sum_transposed", lambda x: basic.sum_along(x.T, 1), PRIMES),
    max_rows(PRIMES),
    *map(basic.argmax, [CLASSES, (1, VOCABULARY)]),
    alike("argmax 1021x1031 dim 0", "argmax_down", lambda x: x.argmax(0), PRIMES),
    *map(basic.cumsum, [TALL, (PRIME,)]),
    alike("cumsum 1021x1031 dim 0", "cumsum_down", lambda x: x.cumsum(0), PRIMES),

    *map(basic.transposed_copy, [PRIMES, TALL, WIDE]),
    basic.sort((16 * K, 17)),
    basic.select_rows(M, (VOCABULARY, 3)),

    basic.matmul(127, 131, 137),
    basic.matmul(1021, 1031, 1033),
    basic.matmul(65536, 16, 16),
    basic.matmul(16, 65536, 16),
    basic.matmul(2048, 4, 2048),
    basic.matmul(4093, 1021, 1),
    basic.matmul(8, 8, 8, batch=(4096,)),
    alike("matmul transposed 509x521x523", "matmul_transposed", lambda a, b: a.T @ b.T,
          (521, 509), (523, 521)),
]

IN_EVERY_DTYPE = [basic.add("4M", 4 * M), basic.sum_dim(ROWS, 1), basic.argmax(ROWS),
                  basic.transposed_copy(ROWS), basic.matmul(256, 256, 256)]
IN_FLOATS = [basic.gelu("1M", M), basic.built_in_softmax(ROWS), basic.built_in_layer_norm(ROWS)]
IN_WIDE_DTYPES = [basic.cumsum(ROWS), basic.sort((M,))]
# fmt: on

WORKLOADS = [
    *(replace(each, device="cpu") for each in SHAPES),
    *(in_dtype("bf16", each) for each in IN_EVERY_DTYPE + IN_FLOATS),
    *(in_dtype("f64", each) for each in IN_EVERY_DTYPE + IN_FLOATS + IN_WIDE_DTYPES),
    *(in_dtype("i32", each) for each in IN_EVERY_DTYPE + IN_WIDE_DTYPES),
]
