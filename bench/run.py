"""Times Wick beside PyTorch, torch.compile, NumPy and ggml. The contestants take turns, their results are
checked against each other, and each figure is a median. It fails if a workload does, but not if a target is
missed. Run it on an idle machine: a busy one slows PyTorch's threads far more than Wick's."""

import argparse
import os
import platform
import re
import shlex
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

import torch

import report
from agreement import TOLERANCES
from arena import Arena, Rules, scratch_folder
from limits import Limits
from models import ROOT, Models
from results import Results, Row, Verdict
from studies import STUDIES, Study
from workers import CORES, INDUCTOR_CACHE, ContestError
from workload import Outcome, Target, Workload


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="TEXT", help="run only the workloads whose names hold one of these")
    add("--skip", action="append", default=[], metavar="TEXT", help="leave out those whose names hold this")
    add("--list", action="store_true", help="name the workloads")
    add("--study", default="peers", choices=STUDIES, help="the kind of run (default peers)")
    add("--compile", action=argparse.BooleanOptionalAction, default=True, help="include torch.compile")
    add("--limits", action=argparse.BooleanOptionalAction, default=True, help="measure the machine's limits")
    add("--device", default="cpu", help="cpu (the default), or a GPU such as cuda")
    add("--dtype", default="f32", choices=TOLERANCES, help="of the floats (default f32)")
    add("--threads", type=positive, default=2, help="for each contestant (default 2)")
    add("--check", type=positive, metavar="JOBS", help="only compile and compare, this many at a time")
    add("--save", type=Path, metavar="FILE", help="write the results as JSON, for publish.py")
    add("--random-weights", action="store_true", help="download no model")
    add("--build", type=Path, default=ROOT / "build", help="the folder that Wick was built in")
    options = parser.parse_args()
    if options.study != "peers" and options.device != "cpu":
        parser.error(f"--study {options.study} is for the CPU")
    return options


def check_all(rules: Rules, workloads: Sequence[Workload], jobs: int) -> bool:
    """Leaves every contestant's compiled kernels in its cache. Models go first, since they take longest."""
    untimed = replace(rules, tuned=False, variables={**rules.variables, "OMP_WAIT_POLICY": "passive"})
    idle: SimpleQueue[Arena] = SimpleQueue()

    def agrees(workload: Workload) -> bool:
        arena = idle.get()
        try:
            arena.check(workload, workload.dtype or rules.dtype)
            print(f"{workload.name}: agreed\n", end="", flush=True)
            return True
        except ContestError as error:
            print(f"{workload.name}: FAILED: {error}\n", end="", flush=True)
            return False
        finally:
            idle.put(arena)

    started = time.time()
    with ExitStack() as arenas, ThreadPoolExecutor(jobs) as pool:
        for _ in range(min(jobs, len(workloads))):
            idle.put(arenas.enter_context(Arena(untimed)))
        agreed = list(pool.map(agrees, sorted(workloads, key=lambda each: each.model is None)))
    # Inductor chose among its GPU kernels while other jobs ran, and must choose again when it is alone.
    for choice in INDUCTOR_CACHE.rglob("*.best_config"):
        if choice.stat().st_mtime >= started:
            choice.unlink()
    return all(agreed)


def verdict_on(target: Target, outcome: Outcome) -> Verdict:
    try:
        return Verdict(target.claim, *target.judge(outcome))
    except KeyError as missing:
        return Verdict(target.claim, None, f"{missing.args[0]} did not run")


def row_of(workload: Workload, arena: Arena, limits: Limits | None) -> Row:
    dtype = workload.dtype or arena.rules.dtype
    outcome = (limits or arena).hold(workload, dtype)
    targets = workload.targets_on(arena.rules.device) if dtype == (workload.dtype or "f32") else []
    return Row(
        workload.name,
        dict(outcome.seconds),
        [each for each in outcome.seconds if workload.is_peer(each)],
        dict(outcome.memory),
        outcome.share,
        workload.rate or ((workload.flop / 1e9, "GFLOP/s") if workload.flop else None),
        [verdict_on(each, outcome) for each in targets],
    )


def measure(study: Study, names: Sequence[str], arena: Arena, limits: Limits | None) -> Iterator[Row]:
    workloads = {each.name: each for each in study.workloads}
    for name in names:
        try:
            yield (
                row_of(workloads[name], arena, limits)
                if name in workloads
                else study.programs[name](arena.rules)
            )
        except ContestError as error:
            yield Row(name, failure=str(error))


def print_line(name: str, cells: Sequence[str]) -> None:
    print(f"{name:<46}{''.join(f' {each:>11}' for each in cells)}".rstrip(), flush=True)


def processor() -> str:
    named = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores"


def command() -> str:
    """The arguments, less the paths that only this machine has."""
    return re.sub(r"--(save|build)[ =]('[^']*'|\S+) ?", "", shlex.join(sys.argv[1:])).strip()


def time_all(rules: Rules, study: Study, names: Sequence[str], options: argparse.Namespace) -> bool:
    with Arena(rules) as arena:
        machine = f"{processor()}; {arena.describe()}; {rules.dtype}, {rules.threads} threads"
        machine += "".join(f"; without {each}" for each in study.peers if each not in rules.peers)
        results = Results(rules.study, rules.device, rules.threads, machine, study.names(), [command()])
        limits = Limits(arena, results.limits) if study.limits and options.limits else None
        table = study.table(results)
        print(f"{machine}\n")
        print_line("Workload", table.head)
        for row in measure(study, names, arena, limits):
            print_line(row.name, [f"FAILED: {row.failure}"] if row.failure else table.cells(row))
            results.rows[row.name] = row
            if options.save:
                results.save(options.save)
    print("", *(f"Limit of {name}: {figure}" for name, figure in results.limits.items()), sep="\n")
    for row in report.losses(results) if isinstance(table, report.Comparison) else []:
        print(f"slower  {row.name} [{row.ratio:.3f}]")
    for each in study.verdicts(results):
        print(f"{each.word:<8}{each.claim} [{each.figure}]")
    return not any(row.failure for row in results.rows.values())


def rules_for(study: Study, options: argparse.Namespace, models: Models) -> Rules:
    return Rules(
        build=options.build,
        study=options.study,
        device=options.device,
        threads=study.threads or options.threads,
        dtype=options.dtype,
        peers=[each for each in study.peers if options.compile or each != "compile"],
        models=models,
        variables=study.variables,
        # On the CPU, a pool of them would start up during a timing.
        compilers=1 if options.device == "cpu" else max(CORES // (options.check or 1), 1),
    )


def main() -> int:
    options = parse_options()
    study = STUDIES[options.study](options.device)
    names = [
        name
        for name in study.names()
        if any(word in name for word in options.words or [""])
        and not any(word in name for word in options.skip)
    ]
    if not names:
        sys.exit("bench: no workload has such a name; --list names them")
    if options.list:
        print(*names, sep="\n")
        return 0

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the scratch folders are removed
    torch.set_num_threads(1)  # so that this process leaves no threads spinning
    with scratch_folder() as scratch:
        rules = rules_for(study, options, Models(Path(scratch), options.random_weights))
        if not rules.program.exists():
            sys.exit(f"bench: {rules.program} is missing; `make bench` builds it")
        if options.check:
            chosen = [each for each in study.workloads if each.name in names]
            return not check_all(rules, chosen, options.check)
        return not time_all(rules, study, names, options)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
