"""The machine's limits: the most that any contestant reaches on the plainest work, in this same run."""

import operator
from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from workload import DTYPES, Outcome, Workload, normal

CACHE_BYTES = 64 << 20  # less traffic than this may never leave the caches, so bandwidth does not bound it
SIZES = {"cpu": (1 << 25, 2048), "gpu": (1 << 28, 8192)}  # elements to stream, and a square matrix's side


def probes(device: str) -> list[Workload]:
    count, side = SIZES["cpu" if device == "cpu" else "gpu"]
    square = normal((side, side), (side, side))
    return [
        Workload(
            "limit: reading", "sum", normal(count), torch.sum, np.sum, traffic=4 * count, tolerance=0.01
        ),
        Workload(
            "limit: adding", "add", normal(count, count), operator.add, operator.add, traffic=12 * count
        ),
        Workload(
            "limit: matmul",
            "matmul",
            square,
            operator.matmul,
            operator.matmul,
            rate=(2e-9 * side**3, "GFLOP/s"),
        ),
    ]


class Limits:
    """Measures each when it is first needed."""

    def __init__(self, device: str, hold_contest: Callable[[Workload, str], Outcome]) -> None:
        *self.streams, self.product = probes(device)
        self.hold_contest = hold_contest
        # Halves add up in f32 on the CPU, where PyTorch can take minutes over the probe in their own dtype.
        self.judged_as = {"f16": "f32", "bf16": "f32"} if device == "cpu" else {}
        self.bytes_a_second = cache(self._measure_bandwidth)
        self.gflops = cache(self._measure_compute)
        self.found: list[str] = []

    def _best_seconds(self, probe: Workload, dtype: str) -> float:
        return min(self.hold_contest(probe, dtype).seconds.values())

    def _measure_bandwidth(self) -> float:
        most = max((probe.traffic or 0) / self._best_seconds(probe, "f32") for probe in self.streams)
        self.found.append(f"{most / 1e9:.1f} GB/s")
        return most

    def _measure_compute(self, dtype: str) -> float:
        most = gflop_of(self.product) / self._best_seconds(self.product, dtype)
        self.found.append(f"{most:.0f} GFLOP/s in {dtype}")
        return most

    def share(self, workload: Workload, dtype: str, outcome: Outcome) -> float | None:
        """The least time that bandwidth and compute allow, over Wick's. None if neither bounds the work."""
        touched = 0 if workload.model else (outcome.input_bytes + outcome.result_bytes) // workload.units
        traffic = touched if workload.traffic is None else workload.traffic
        bounds = [traffic / self.bytes_a_second()] if traffic >= CACHE_BYTES else []
        if gflop_of(workload) and DTYPES[dtype].is_floating_point:
            bounds.append(gflop_of(workload) / self.gflops(self.judged_as.get(dtype, dtype)))
        return max(bounds) / outcome.seconds["wick"] if bounds else None


def gflop_of(workload: Workload) -> float:
    amount, unit = workload.rate or (0, "")
    return amount * {"GFLOP/s": 1, "TFLOP/s": 1e3}.get(unit, 0)
