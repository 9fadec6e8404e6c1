"""Times Wick beside PyTorch and NumPy. The contestants take turns, their results are checked against
each other, and each figure is a median. It fails if results differ, but not if a target is missed.
Run it on an idle machine: a busy one slows PyTorch's threads far more than Wick's."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

import chart
import contest
import programs
from areas import all_workloads
from areas.gpt2 import GPT2
from limits import Limits
from report import Report, size
from workers import Worker, environment, start_peer_workers
from workload import Compiled, Model, Native, Outcome, Workload

WORKLOADS = all_workloads()
FIRST_RESULT, GPT2_MEMORY = "start to first result", "gpt2 peak memory"
NAMES = [*(each.name for each in WORKLOADS), FIRST_RESULT, GPT2_MEMORY]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="TEXT", help="run only the workloads whose names hold one of these")
    add("--list", action="store_true", help="name the workloads")
    add("--compile", action="store_true", help="add torch.compile, which takes minutes")
    add("--device", default="cpu", help="cpu (the default), or a GPU such as cuda")
    add("--dtype", default="f32", choices=contest.TOLERANCES, help="of the floats (default f32)")
    add("--threads", type=positive, default=2, help="for each contestant (default 2)")
    add("--rounds", type=positive, default=7, help="samples for each contestant (default 7)")
    add(
        "--limits", action="store_true", help="measure the machine's limits; on unless words choose workloads"
    )
    add("--save", type=Path, metavar="STEM", help="write the table to STEM.md and a chart to STEM.svg")
    add("--random-weights", action="store_true", help="download no model")
    add("--build", type=Path, default=programs.ROOT / "build", help="the folder that Wick was built in")
    options = parser.parse_args()
    options.names = [name for name in NAMES if any(word in name for word in options.words or [""])]
    if not options.names:
        parser.error("no workload has such a name; --list names them")
    return options


class Bench:
    def __init__(self, options: argparse.Namespace, cleanup: ExitStack) -> None:
        self.options = options
        self.variables = environment(options.device, options.threads)
        self.program = options.build / "bench/bench_worker"
        if not self.program.exists():
            sys.exit(f"bench: {self.program} is missing; `make bench` builds it")
        self.scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="wick-bench-")))
        self.wick = cleanup.enter_context(closing(Worker([self.program], self.variables)))
        self.hosts = [
            cleanup.enter_context(closing(each))
            for each in start_peer_workers(options.device, self.variables)
        ]
        self.peers = ["torch", *["compile"] * options.compile, *["numpy"] * (options.device == "cpu")]

        # Every worker has finished starting once it has answered, and will not disturb a timing.
        ours, theirs, *_ = [each.ask(action="describe") for each in [self.wick, *self.hosts]]
        self.title = f"{ours}; {theirs}; {options.dtype}, {options.threads} threads"
        print(f"{self.title}\n")
        self.limits = (
            Limits(options.device, self.hold_contest) if options.limits or not options.words else None
        )
        self.report = Report(self.peers)

    def folder_of(self, model: Model) -> str:
        if model.published and not self.options.random_weights:
            return programs.downloaded(model)
        folder = self.scratch / model.name.replace("/", "-")
        if not folder.exists():
            model.write_random(folder)
        return str(folder)

    def contestants(
        self, workload: Workload, setup: dict[str, Any], cleanup: ExitStack
    ) -> Iterator[contest.Contestant]:
        """A rival that needs a process of its own has it until `cleanup`."""
        yield contest.Contestant("wick", self.wick, setup)
        # NumPy has no bf16, and only emulates f16.
        numpy = workload.numpy if setup["dtype"] not in ("f16", "bf16") else None
        sides = {"torch": workload.torch, "compile": workload.torch, "numpy": numpy}
        for name in self.peers:
            if sides[name]:
                yield from (contest.Contestant(name, host, setup, name == "compile") for host in self.hosts)

        for name, rival in workload.rivals.items():
            if name.startswith("ggml") and (self.options.device, setup["dtype"]) != ("cpu", "f32"):
                continue
            if isinstance(rival, Native):
                program = rival.program(self.options.build) if rival.program else self.program
                variables = self.variables | {"WK_DEVICE": rival.device or self.options.device}
                worker = cleanup.enter_context(closing(Worker([program], variables)))
                settings = workload.settings if rival.settings is None else rival.settings
                yield contest.Contestant(
                    name, worker, setup | {"function": rival.function, "settings": settings}
                )
            elif not isinstance(rival, Compiled):
                yield from (contest.Contestant(name, host, setup) for host in self.hosts)
            elif self.options.compile:
                for host in start_peer_workers(self.options.device, self.variables):
                    yield contest.Contestant(name, cleanup.enter_context(closing(host)), setup, compiles=True)

    def hold_contest(self, workload: Workload, dtype: str) -> Outcome:
        for worker in [self.wick, *self.hosts]:
            worker.ask(action="unload")
        inputs = self.scratch / "inputs.safetensors"
        contest.write_inputs(workload, dtype, inputs)
        setup = {
            "workload": workload.name,
            "function": workload.wick,
            "inputs": str(inputs),
            "settings": workload.settings,
            "dtype": dtype,
            "model_folder": self.folder_of(workload.model) if workload.model else "",
        }
        with ExitStack() as cleanup:
            cleanup.callback(inputs.unlink)
            contestants = list(self.contestants(workload, setup, cleanup))
            options = self.options
            outcome = contest.hold(workload, contestants, dtype, options.device, options.rounds, self.scratch)
            return replace(outcome, input_bytes=inputs.stat().st_size)

    def run_workload(self, workload: Workload) -> None:
        dtype = workload.dtype or self.options.dtype
        name = (
            workload.name
            if dtype == self.options.dtype
            else f"{workload.name.removesuffix(', ' + dtype)}, {dtype}"
        )
        try:
            outcome = self.hold_contest(workload, dtype)
        except contest.DisagreementError as error:
            self.report.add_failure(name, str(error))
            return
        if self.limits:
            outcome = replace(outcome, share=self.limits.share(workload, dtype, outcome))
        self.report.add(name, outcome, workload)
        if dtype == (workload.dtype or "f32"):
            self.judge(workload, outcome)

    def judge(self, workload: Workload, outcome: Outcome) -> None:
        for target in workload.targets:
            if not self.options.device.startswith(target.device):
                continue
            try:
                self.report.add_verdict(workload.name, target.claim, *target.judge(outcome))
            except KeyError as peer:
                self.report.add_verdict(workload.name, target.claim, None, f"{peer} did not run")

    def measure_gpt2_memory(self) -> None:
        most = 1.15
        claim = f"at most {most} times the weights"
        if self.options.random_weights or (self.options.device, self.options.dtype) != ("cpu", "f32"):
            self.report.add_verdict(GPT2_MEMORY, claim, None, "it is for the real model, in f32 on the CPU")
            return
        program = self.options.build / "examples/gpt2"
        peak, weights = programs.gpt2_memory(program, self.folder_of(GPT2), self.variables)
        figure = f"{peak / weights:.3f}: {size(peak)} resident for {size(weights)}"
        self.report.add_verdict(GPT2_MEMORY, claim, weights <= peak <= most * weights, figure)

    def run(self) -> None:
        options = self.options
        for workload in WORKLOADS:
            if workload.name in options.names and options.device.startswith(workload.device):
                self.run_workload(workload)
        if FIRST_RESULT in options.names:
            outcome = programs.first_result(self.program, options.device, self.variables, options.rounds)
            self.report.add(FIRST_RESULT, outcome)  # not in the mean: the peers start an interpreter too
            if options.device.startswith("cuda"):
                most, seconds = 0.4, outcome.seconds["wick"]
                self.report.add_verdict(FIRST_RESULT, f"under {most} s", seconds < most, f"{seconds:.2f} s")
        if GPT2_MEMORY in options.names:
            self.measure_gpt2_memory()
        if options.compile and not options.words:
            self.report.judge_all(options.device)
        if self.limits:
            print(f"\nThe machine's limits: {', '.join(self.limits.found)}.")
        self.report.finish()
        if options.save:
            Path(f"{options.save}.md").write_text(self.report.markdown())
            Path(f"{options.save}.svg").write_text(
                chart.draw(self.report.ratios, f"Times as fast as the best peer ({self.title})")
            )


def main() -> int:
    options = parse_options()
    if options.list:
        print(*options.names, sep="\n")
        return 0
    torch.set_num_threads(1)  # so that this process leaves no threads spinning
    with ExitStack() as cleanup:
        bench = Bench(options, cleanup)
        bench.run()
        return int(bench.report.failed)


if __name__ == "__main__":
    sys.exit(main())
