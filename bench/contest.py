"""Runs one workload: checks that the contestants agree, then times them in turn."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import save_file

from memory import Meter
from workers import Worker
from workload import DTYPES, Outcome, Workload

SAMPLE_SECONDS = 0.03
WEIGHED_CALLS = 3  # an optimizer makes its state in the first
TOLERANCES = {"f64": 1e-10, "f32": 1e-4, "f16": 2e-2, "bf16": 1e-1}

Figure = TypeVar("Figure", int, float)


class DisagreementError(Exception):
    pass


@dataclass
class Contestant:
    name: str
    worker: Worker
    setup: dict[str, Any]  # its request to load
    compiles: bool = False
    calls: int = 1  # in one sample
    samples: list[float] = field(default_factory=list)

    def ask(self, action: str, **request: Any) -> Any:
        return self.worker.ask(action=action, contestant=self.name, **request)

    def seconds_a_call(self, calls: int) -> float:
        return float(self.ask("time", calls=calls)["seconds"]) / calls

    def calibrate(self) -> None:
        while (seconds := self.seconds_a_call(self.calls)) * self.calls < SAMPLE_SECONDS / 2:
            self.calls = math.ceil(SAMPLE_SECONDS / seconds)
        self.worker.wait_until_asleep()

    def sample(self) -> None:
        if self.calls > 1:
            self.seconds_a_call(math.ceil(self.calls / 8))  # wakes its threads, and refills the caches
        self.samples.append(self.seconds_a_call(self.calls))
        self.worker.wait_until_asleep()

    def result(self, path: Path) -> tuple[torch.Tensor, Any]:
        reply = self.ask("result", path=str(path))
        elements = torch.frombuffer(bytearray(path.read_bytes()), dtype=DTYPES[reply["dtype"]])
        return elements.view(reply["shape"]), reply

    def peak_memory(self, device: str) -> int:
        meter = Meter(self.worker, device)
        self.ask("unload")
        idle = meter.in_use()
        self.ask("load", **self.setup)
        meter.reset_peak()
        self.seconds_a_call(WEIGHED_CALLS)
        return meter.peak() - idle


def difference(workload: Workload, dtype: str, ours: torch.Tensor, theirs: torch.Tensor) -> str | None:
    if ours.shape != theirs.shape:
        return f"shapes {list(ours.shape)} and {list(theirs.shape)}"
    if workload.summary:
        ours, theirs = workload.summary(ours), workload.summary(theirs)
    if ours.is_floating_point():
        wide = torch.promote_types(ours.dtype, torch.float32)
        ours, theirs = ours.to(wide), theirs.to(wide)
        # A sum that nearly cancels is only as exact as a typical element.
        tolerance = max(TOLERANCES[workload.result_dtype or dtype], workload.tolerance)
        equal = torch.isclose(ours, theirs, tolerance, tolerance * theirs.abs().mean().item())
    else:
        equal = ours == theirs
    if equal.all():
        return None
    return f"{(~equal).sum()} of {equal.numel()} elements, first {ours[~equal][0]} and {theirs[~equal][0]}"


def write_inputs(workload: Workload, dtype: str, path: Path) -> None:
    torch.manual_seed(0)
    inputs = [x.to(DTYPES[dtype] if x.is_floating_point() else x.dtype, copy=True) for x in workload.inputs()]
    save_file({str(i): x for i, x in enumerate(inputs)}, path)


def load_and_call_once(contestants: Sequence[Contestant]) -> None:
    """Results are then those of a second call, so that a training step's update is checked too.
    Compiling takes minutes, so those who must do it side by side."""
    compiling = [each for each in contestants if each.compiles]
    for each in compiling:
        each.worker.send(action="load", contestant=each.name, **each.setup)
        each.worker.send(action="time", contestant=each.name, calls=1)
    for each in compiling * 2:
        each.worker.receive()
    for each in contestants:
        if not each.compiles:
            each.ask("load", **each.setup)
            each.seconds_a_call(1)


def least_by_name(figures: Iterable[tuple[str, Figure]]) -> dict[str, Figure]:
    least: dict[str, Figure] = {}
    for name, figure in figures:
        least[name] = min(figure, least.get(name, figure))
    return least


def hold(
    workload: Workload, contestants: Sequence[Contestant], dtype: str, device: str, rounds: int, scratch: Path
) -> Outcome:
    """Wick is the first contestant. Of several with one name, the best counts."""
    load_and_call_once(contestants)
    ours, counters = contestants[0].result(scratch / "result")
    for peer in contestants[1:]:
        if found := difference(workload, dtype, ours, peer.result(scratch / "result")[0]):
            raise DisagreementError(f"wick and {peer.name} differ: {found}")

    for each in contestants:
        each.calibrate()
    for _ in range(rounds):
        for each in contestants:
            each.sample()
    seconds = least_by_name(
        (each.name, statistics.median(each.samples) / workload.units) for each in contestants
    )

    weighed = {name for each in workload.targets if device.startswith(each.device) for name in each.weighs}
    memory = least_by_name(
        (each.name, each.peak_memory(device)) for each in contestants if each.name in weighed
    )
    return Outcome(seconds, counters["kernels"], counters["peak"], ours.nbytes, memory)
