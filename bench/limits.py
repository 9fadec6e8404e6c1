"""The machine's limits: the most that any contestant reaches on the plainest work, in this same run."""

import operator
from dataclasses import replace
from functools import cache

from arena import Arena
from workload import DTYPES, Function, Native, Outcome, Workload, normal

READING = "reading memory"
CACHE_BYTES = 64 << 20  # less traffic than this may never leave the caches
# Elements to stream from memory, those that fit the caches, and a square matrix's side.
SIZES = {"cpu": (1 << 26, [1 << 16, 1 << 20], 1536), "gpu": (1 << 28, [3 << 20], 4096)}


def probe(name: str, wick: str, side: Function, *shapes: tuple[int, ...], flop: float = 0) -> Workload:
    return Workload(name, wick, normal(*shapes), side, side, compiled=False, tolerance=0.01, flop=flop)


def probes_by_limit(device: str) -> dict[str, list[Workload]]:
    count, cached, side = SIZES["cpu" if device == "cpu" else "gpu"]
    return {
        READING: [
            probe("probe by sum", "sum", lambda x: x.sum(), (count,)),
            probe("probe by dot products", "matmul", operator.matmul, (count // 4096, 4096), (4096, 1)),
        ],
        "reading and writing it": [probe("probe by add", "add", operator.add, (count // 2,), (count // 2,))],
        "the caches": [
            probe(f"probe by add {size}", "add", operator.add, (size,), (size,)) for size in cached
        ],
        "matmul": [
            probe("probe by matmul", "matmul", operator.matmul, *[(side, side)] * 2, flop=2 * side**3)
        ],
    }


def probes(device: str) -> list[Workload]:
    return [each for group in probes_by_limit(device).values() for each in group]


class Limits:
    """Measures each when it is first needed, and notes it in `found`."""

    def __init__(self, arena: Arena, found: dict[str, str]) -> None:
        self.arena, self.found = arena, found
        self.on_cpu = arena.rules.device == "cpu"
        self.probes = probes_by_limit(arena.rules.device)
        self.bandwidth = cache(self._measure_bandwidth)
        self.compute = cache(self._measure_compute)

    def _measure_bandwidth(self, limit: str) -> float:
        outcomes = [self.arena.hold(each, "f32") for each in self.probes[limit]]
        most = max((each.input_bytes + each.result_bytes) / min(each.seconds.values()) for each in outcomes)
        self.found[limit] = f"{most / 1e9:,.1f} GB/s"
        return most

    def _measure_compute(self, dtype: str) -> float:
        (product,) = self.probes["matmul"]
        most = product.flop / min(self.arena.hold(product, dtype).seconds.values())
        self.found[f"{dtype} matmul"] = f"{most / 1e9:,.0f} GFLOP/s"
        return most

    def _bandwidth_for(self, workload: Workload, traffic: int) -> float:
        reading, writing, caches, _ = self.probes
        if workload.model:  # it only reads its weights
            return self.bandwidth(reading)
        return max(map(self.bandwidth, [reading, writing, *[caches] * (traffic < CACHE_BYTES)]))

    def _share(self, workload: Workload, dtype: str, outcome: Outcome) -> float | None:
        touched = 0 if workload.model else (outcome.input_bytes + outcome.result_bytes) // workload.units
        traffic = touched if workload.traffic is None else workload.traffic
        bounds = [traffic / self._bandwidth_for(workload, traffic)] if traffic else []
        if workload.flop and DTYPES[dtype].is_floating_point:
            # On the CPU, halves add up in f32, and PyTorch can take minutes over a probe in their own dtype.
            as_dtype = "f32" if self.on_cpu and DTYPES[dtype].itemsize == 2 else dtype
            bounds.append(workload.flop / self.compute(as_dtype))
        return max(bounds) / outcome.seconds["wick"] if bounds else None

    def _hold_beside_probes(self, workload: Workload, dtype: str, traffic: int) -> Outcome:
        """A shared CPU's bandwidth drifts from minute to minute, so these take turns with the contestants."""
        rivals = {each.name: Native(each.wick, workload=each) for each in self.probes[READING]}
        outcome = self.arena.hold(replace(workload, rivals={**workload.rivals, **rivals}), dtype)
        least = min(outcome.seconds[name] for name in rivals) * workload.units
        most = SIZES["cpu"][0] * DTYPES[dtype].itemsize / least
        self.found[f"{READING} beside {workload.name}"] = f"{most / 1e9:,.1f} GB/s"
        seconds = {name: each for name, each in outcome.seconds.items() if name not in rivals}
        return replace(outcome, seconds=seconds, share=traffic / most / seconds["wick"])

    def hold(self, workload: Workload, dtype: str) -> Outcome:
        """With its share: the least time that bandwidth and compute allow, over Wick's."""
        if self.on_cpu and workload.model and workload.traffic:
            return self._hold_beside_probes(workload, dtype, workload.traffic)
        outcome = self.arena.hold(workload, dtype)
        return replace(outcome, share=self._share(workload, dtype, outcome))
