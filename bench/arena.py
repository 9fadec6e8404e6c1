"""The contestants' processes, and which of them take part in a workload."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import contest
from contest import Contestant
from models import Models
from workers import ContestError, PeerWorker, Worker, environment, tunings
from workload import Compiled, Native, Outcome, Workload

SHARED_MEMORY, ROOM_FOR_INPUTS = "/dev/shm", 4 << 30


@dataclass(frozen=True)
class Rules:
    build: Path
    study: str
    device: str
    threads: int
    dtype: str  # of the floats, where a workload leaves it open
    peers: Sequence[str]  # of torch, compile, numpy and ggml
    models: Models
    variables: Mapping[str, str]  # of the environment, for every contestant
    compilers: int  # processes that compile for each of the peers' workers
    tuned: bool = True  # whether the peers also run with tuned settings

    @property
    def program(self) -> Path:
        return self.build / "bench/bench_worker"

    @property
    def environment(self) -> dict[str, str]:
        return environment(self.device, self.threads) | dict(self.variables)


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """In memory if there is room, or writing a workload's inputs back to disk would disturb its timing."""
    space = os.statvfs(SHARED_MEMORY) if os.access(SHARED_MEMORY, os.W_OK) else None
    roomy = space and space.f_bavail * space.f_frsize >= ROOM_FOR_INPUTS
    return tempfile.TemporaryDirectory(prefix="wick-bench-", dir=SHARED_MEMORY if roomy else None)


class Arena(ExitStack):
    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules = rules
        self.scratch = Path(self.enter_context(scratch_folder()))
        self.wick = self.enter_context(Worker([rules.program], rules.environment))
        self.hosts = self._start_hosts(self)

    def _start_hosts(self, cleanup: ExitStack) -> list[Worker]:
        rules = self.rules
        variables = rules.environment | {"TORCHINDUCTOR_COMPILE_THREADS": str(rules.compilers)}
        settings = tunings(rules.device) if rules.tuned else [{}]
        return [
            cleanup.enter_context(PeerWorker(rules.study, rules.device, variables | each))
            for each in settings
        ]

    def describe(self) -> str:
        """Every worker has finished starting once it has answered, and will not disturb a timing."""
        ours, theirs, *_ = [each.ask(action="describe") for each in [self.wick, *self.hosts]]
        return f"{ours}; {theirs}"

    def _contestants(
        self, workload: Workload, setup: dict[str, Any], cleanup: ExitStack
    ) -> Iterator[Contestant]:
        """A rival that needs a process of its own has it until `cleanup`."""
        rules = self.rules
        yield Contestant("wick", self.wick, setup)
        for name, side in workload.sides().items():
            if not self._takes_part(workload, name, setup["dtype"]):
                continue
            if isinstance(side, Native):
                variables = rules.environment | dict(side.variables)
                worker = cleanup.enter_context(Worker([rules.program], variables))
                settings = workload.settings if side.settings is None else side.settings
                own = self._prepare(side.workload, setup["dtype"], name) if side.workload else setup
                yield Contestant(name, worker, own | {"function": side.function, "settings": settings})
            else:
                compiles = isinstance(side, Compiled)
                hosts = self._start_hosts(cleanup) if compiles and name != "compile" else self.hosts
                yield from (Contestant(name, host, setup, compiles) for host in hosts)

    def _takes_part(self, workload: Workload, name: str, dtype: str) -> bool:
        library = workload.library_of(name)
        if library in ("numpy", "ggml") and self.rules.device != "cpu":
            return False
        if (library == "ggml" and dtype != "f32") or (library == "numpy" and dtype in ("f16", "bf16")):
            return False  # NumPy has no bf16, and only emulates f16
        return library in ("wick", *self.rules.peers)

    def _prepare(self, workload: Workload, dtype: str, file: str) -> dict[str, Any]:
        """Writes its inputs, and gives the request to load it."""
        setup = {
            "workload": workload.name,
            "function": workload.wick,
            "inputs": str(self.scratch / file),
            "settings": workload.settings,
            "dtype": dtype,
            "model_folder": self.rules.models.folder_of(workload.model) if workload.model else "",
        }
        self.hosts[0].ask(action="write_inputs", **setup)
        return setup

    @contextmanager
    def entered(self, workload: Workload, dtype: str) -> Iterator[list[Contestant]]:
        """A worker that a failure has ended starts afresh, so that the next workload can run."""
        try:
            with ExitStack() as cleanup:
                yield list(self._contestants(workload, self._prepare(workload, dtype, "inputs"), cleanup))
            for worker in [self.wick, *self.hosts]:
                worker.ask(action="unload")
        except ContestError:
            for worker in [self.wick, *self.hosts]:
                worker.recover()
            raise
        finally:
            for file in self.scratch.glob("*"):  # after an interruption, the folder may be gone
                file.unlink()

    def check(self, workload: Workload, dtype: str) -> None:
        with self.entered(workload, dtype) as contestants:
            contest.check(contestants, self.hosts[0], self.scratch)

    def hold(self, workload: Workload, dtype: str) -> Outcome:
        for other in workload.others():
            self.check(replace(other, rivals={}), dtype)
        with self.entered(workload, dtype) as contestants:
            ours = contest.check(contestants, self.hosts[0], self.scratch)
            return Outcome(
                seconds=contest.race(workload, contestants, self.rules.device),
                memory=contest.weigh(contestants, self.rules.device),
                kernels=ours["kernels"],
                peak_bytes=ours["peak"],
                input_bytes=(self.scratch / "inputs").stat().st_size,
                result_bytes=Path(ours["path"]).stat().st_size,
            )
