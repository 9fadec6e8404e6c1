"""What replaying a graph saves where the work is small."""

import torch

from areas.training import linear_layers, linear_parameters
from workload import Array, Native, Workload, times_as_fast

REPEATS = 200


def mlp_passes(x: Array, *rest: Array) -> Array:
    *parameters, repeats = rest
    return [linear_layers(x, parameters) for _ in range(repeats)][-1]


def replayed_mlp(batch: int, *widths: int) -> Workload:
    return Workload(
        f"replayed mlp {'-'.join(map(str, widths))} batch {batch}",
        "mlp_replayed",
        lambda: [torch.randn(batch, widths[0]), *linear_parameters(*widths)],
        mlp_passes,
        settings=[REPEATS],
        units=REPEATS,
        rivals={"direct": Native("mlp_directly")},
        targets=[times_as_fast(2, "direct")],
    )


WORKLOADS = [replayed_mlp(1, 16, 32, 32, 4), replayed_mlp(1, 32, 64, 64, 10)]
