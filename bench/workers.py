"""The processes that the contestants run in, so that they share no allocator and no thread pool.

A worker answers each line of JSON on its input with one on its output. By "action":
  describe  gives the versions, as text
  load      takes "workload", "function", "inputs" (a safetensors file), "settings", "dtype", "model_folder"
  unload    drops what was loaded, and trims
  trim      gives cached memory back, and resets the peak
  memory    gives the device's "in_use" and "peak" bytes
  time      makes "calls" calls, waits for the device, and gives "seconds"
  result    makes one call, writes its elements to "path", and gives "dtype" and "shape";
            Wick also gives "kernels" and "peak" bytes
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# With glibc's defaults, a peer's large results come fresh from the kernel, and page faults swamp its time.
TUNED_MALLOC = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:glibc.malloc.hugetlb=1"


def environment(device: str, threads: int) -> dict[str, str]:
    handicaps = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "GLIBC_TUNABLES", "PYTHONDONTWRITEBYTECODE"}
    counts = ["WK_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    return {
        **{name: value for name, value in os.environ.items() if name not in handicaps},
        **dict.fromkeys(counts, str(threads)),
        "WK_DEVICE": device,
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "TRANSFORMERS_VERBOSITY": "error",
    }


class Worker:
    def __init__(self, command: Sequence[str | Path], variables: dict[str, str]) -> None:
        self.name = " ".join(map(str, command))
        self.process = subprocess.Popen(
            command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def send(self, **request: Any) -> None:
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        assert self.process.stdout
        reply = self.process.stdout.readline()
        if not reply:
            sys.exit(f"bench: {self.name} stopped with status {self.process.wait()}")
        return json.loads(reply)

    def ask(self, **request: Any) -> Any:
        self.send(**request)
        return self.receive()

    def wait_until_asleep(self) -> None:
        """Thread pools spin for a while after their work, on the cores that the next contestant needs."""
        give_up = time.monotonic() + 2
        while self._is_running() and time.monotonic() < give_up:
            time.sleep(0.002)

    def _is_running(self) -> bool:
        try:
            states = [file.read_text() for file in Path(f"/proc/{self.process.pid}/task").glob("*/stat")]
        except OSError:  # a thread has just ended
            return True
        return any(state.rpartition(") ")[2].startswith("R") for state in states)

    def close(self) -> None:
        self.process.communicate()


def start_peer_workers(device: str, variables: dict[str, str]) -> list[Worker]:
    """On the CPU each peer runs both tuned and as it comes, and its better time counts. Unbound, two OpenMP
    threads can wake on one core, and then wait for each other for milliseconds."""
    device = device.replace("webgpu", "cuda")  # PyTorch has no WebGPU backend
    command = [sys.executable, str(Path(__file__).with_name("peer_worker.py")), device]
    tunings = [{"GLIBC_TUNABLES": TUNED_MALLOC, "OMP_PROC_BIND": "true"}, {}] if device == "cpu" else [{}]
    return [Worker(command, variables | tuning) for tuning in tunings]
