"""The basic operations at primes, on long thin matrices, short rows and views, and in other dtypes."""

import operator
from dataclasses import replace

import numpy as np

from areas import operations as basic
from areas.operations import ROWS, SQUARE, VOCABULARY, K, M, Shape, text_of
from workload import Function, Inputs, Workload, normal


def alike(name: str, wick: str, side: Function, *shapes: int | Shape) -> Workload:
    """One that PyTorch and NumPy spell in the same way."""
    return Workload(name, wick, normal(*shapes), side, side)


def broadcast(shape: Shape, other: Shape) -> Workload:
    name = f"add {text_of(other)} to {text_of(shape)}"
    return basic.with_ggml("add", alike(name, "add", operator.add, shape, other))


def add_transposed(shape: Shape) -> Workload:
    return alike(
        f"add transposed {text_of(shape)}", "add_transposed", lambda a, b: a + b.T, shape, shape[::-1]
    )


def matmul_transposed(rows: int, inner: int, columns: int) -> Workload:
    name = f"matmul transposed {text_of((rows, inner, columns))}"
    workload = alike(name, "matmul_transposed", lambda a, b: a.T @ b.T, (inner, rows), (columns, inner))
    return replace(workload, flop=2 * rows * inner * columns)


def max_rows(shape: Shape) -> Workload:
    sides = lambda x: x.amax(-1, keepdim=True), lambda x: np.max(x, -1, keepdims=True)
    return Workload(f"max {text_of(shape)} dim 1", "max_rows", normal(shape), *sides)


def in_dtype(dtype: str, workload: Workload) -> Workload:
    """Ints are a few hundred in size."""
    draw_floats = workload.inputs
    inputs: Inputs = (lambda: [(100 * x).int() for x in draw_floats()]) if dtype == "i32" else draw_floats
    return replace(workload, name=f"{workload.name}, {dtype}", inputs=inputs, dtype=dtype)


# fmt: off
def at_awkward_shapes(scale: int, prime: int, primes: Shape) -> list[Workload]:
    """Each has about `scale` million elements, or a few times that."""
    tall, wide, classes = (scale * M, 3), (3, scale * M), (scale * 256 * K, 10)
    short_rows, named = (scale * 64 * K, 37), text_of(primes)
    return [
        basic.add(str(prime), prime),
        broadcast(primes, (1, primes[1])),
        broadcast(primes, (primes[0], 1)),
        broadcast(tall, (1, 3)),
        broadcast(tall, (tall[0], 1)),
        add_transposed(primes),
        add_transposed(SQUARE),
        alike(f"add neighbours {4 * scale}M", "add_neighbours", lambda x: x[0::2] + x[1::2], 4 * scale * M),
        alike(f"differences {text_of(short_rows)}", "differences", lambda x: x[:, 1:] - x[:, :-1],
              short_rows),
        basic.gelu(str(prime), prime),

        *map(basic.built_in_softmax, [primes, classes, (7 * scale, VOCABULARY)]),
        Workload(f"softmax {named} dim 0", "softmax_down", normal(primes), lambda x: x.softmax(0)),
        *map(basic.built_in_layer_norm, [primes, (scale * 64 * K, 24)]),

        *(basic.sum_dim(shape, dim) for shape in (primes, tall, wide) for dim in (0, 1)),
        basic.sum_dim(short_rows, 1),
        alike(f"sum transposed {named}", "sum_transposed", lambda x: basic.sum_along(x.T, 1), primes),
        max_rows(primes),
        *map(basic.argmax, [classes, (1, VOCABULARY)]),
        alike(f"argmax {named} dim 0", "argmax_down", lambda x: x.argmax(0), primes),
        *map(basic.cumsum, [tall, (prime,)]),
        alike(f"cumsum {named} dim 0", "cumsum_down", lambda x: x.cumsum(0), primes),

        *map(basic.transposed_copy, [primes, tall, wide]),
        basic.sort((scale * 16 * K, 17)),
        basic.select_rows(scale * M, (VOCABULARY, 3)),

        basic.matmul(127, 131, 137),
        basic.matmul(1021, 1031, 1033),
        basic.matmul(scale * 64 * K, 16, 16),
        basic.matmul(16, scale * 64 * K, 16),
        basic.matmul(2048, 4, 2048),
        basic.matmul(4093, 1021, 1),
        basic.matmul(8, 8, 8, batch=(scale * 4096,)),
        matmul_transposed(509, 521, 523),
    ]
# fmt: on


def in_other_dtypes(scale: int, side: int, int_matmul: bool) -> list[Workload]:
    """`side` is that of the matrices to multiply."""
    rows, product = (scale * ROWS[0], ROWS[1]), basic.matmul(side, side, side)
    in_all = [basic.add(f"{4 * scale}M", 4 * scale * M), basic.sum_dim(rows, 1)]
    in_all += [basic.argmax(rows), basic.transposed_copy(rows)]
    in_floats = [basic.gelu(f"{scale}M", scale * M), basic.built_in_softmax(rows)]
    in_floats += [basic.built_in_layer_norm(rows), product]
    in_wide = [basic.cumsum(rows), basic.sort((scale * M,))]
    return [
        *(in_dtype("bf16", each) for each in in_all + in_floats),
        *(in_dtype("f64", each) for each in in_all + in_floats + in_wide),
        *(in_dtype("i32", each) for each in in_all + in_wide + [product] * int_matmul),
    ]


ON_CPU = at_awkward_shapes(1, 1_000_003, (1021, 1031)) + in_other_dtypes(1, 256, int_matmul=True)
# At the CPU's sizes, a GPU's figures would be those of the launch. PyTorch cannot multiply i32 there.
ON_GPU = at_awkward_shapes(8, 16_777_259, (4093, 4099)) + in_other_dtypes(4, 1024, int_matmul=False)

WORKLOADS = [
    *(replace(each, device="cpu") for each in ON_CPU),
    *(replace(each, name=f"gpu {each.name}", device="cuda") for each in ON_GPU),
]
