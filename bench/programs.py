"""Measurements of whole programs, from their start to their exit."""

import math
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from safetensors import safe_open

from memory import resident
from workload import Model, Outcome

ROOT = Path(__file__).resolve().parent.parent


def first_result(worker: Path, device: str, variables: dict[str, str], rounds: int) -> Outcome:
    """From starting a program to reading the first number that it computes."""
    sums = "print(float((x + x).sum()), flush=True)"
    commands = {
        "wick": [str(worker), "--first-result"],
        "torch": [sys.executable, "-c", f"import torch; x = torch.ones(4, device={device!r}); {sums}"],
    }
    if device == "cpu":
        commands["numpy"] = [sys.executable, "-c", f"import numpy; x = numpy.ones(4); {sums}"]

    def seconds_of(command: list[str]) -> float:
        started = time.perf_counter()
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            if process.stdout.readline() != "8.0\n":
                sys.exit(f"bench: {command} did not print 8.0")
            return time.perf_counter() - started

    samples = [{name: seconds_of(command) for name, command in commands.items()} for _ in range(rounds)]
    return Outcome({name: statistics.median(each[name] for each in samples) for name in commands})


def gpt2_memory(program: Path, folder: str, variables: dict[str, str]) -> tuple[int, int]:
    """The generator's peak resident bytes, and those of the f32 weights that it uses."""
    with safe_open(f"{folder}/model.safetensors", "pt") as file:
        names = [name for name in list(file.keys()) if not re.search(r"\.attn\.(masked_)?bias$", name)]
        weights = 4 * sum(math.prod(file.get_slice(name).get_shape()) for name in names)

    # A child's ru_maxrss starts from its parent's, so the child's own mark is read as long as it writes.
    peak = 0
    command = [str(program), folder, "1, 2, 3,", "--greedy"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        while process.stdout.read(1):
            peak = max(peak, resident(process.pid, "VmHWM"))
        if process.wait():
            sys.exit(f"bench: gpt2: {process.stderr.read().decode()}")
    return peak, weights


def downloaded(model: Model) -> str:
    return subprocess.check_output([ROOT / "scripts/model", model.name], text=True).strip()
