"""Training steps of small networks."""

import itertools
import math
from collections.abc import Callable

import torch
from torch.nn import functional

from workload import Array, Context, Prepared, Workload


def mlp_parameters(*widths: int) -> list[Array]:
    layers = itertools.pairwise(widths)
    return [each for n, m in layers for each in (torch.randn(m, n) / math.sqrt(n), torch.zeros(m))]


def mlp_step(context: Context, batch: Array, labels: Array, *initial: Array) -> Callable[[], Array]:
    """The rate is low so that a thousand steps do not reach subnormal gradients, which are slow."""
    parameters = [each.clone().requires_grad_() for each in initial]
    optimizer = torch.optim.AdamW(parameters, lr=1e-5, weight_decay=0, fused=True)

    def loss_of(x: Array) -> Array:
        for i in range(0, len(parameters), 2):
            x = functional.linear(x.relu() if i else x, parameters[i], parameters[i + 1])
        return functional.cross_entropy(x, labels)

    forward = context.compile(loss_of)

    def step() -> Array:
        with torch.enable_grad():
            loss = forward(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


WORKLOADS = [
    Workload(
        "mlp 784-512-512-10 adam step",
        "mlp_step",
        lambda: [torch.randn(128, 784), torch.randint(10, (128,)), *mlp_parameters(784, 512, 512, 10)],
        Prepared(mlp_step),
    ),
]
