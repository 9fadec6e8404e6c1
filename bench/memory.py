"""A contestant's peak memory, by one method for all: how far it rises above an idle worker's.

The worker has already run the workload once and dropped it, so code and start-up buffers do not count. Its
inputs, weights and optimizer state do. On the CPU the measure is resident memory, which includes whatever an
allocator keeps cached. On a GPU it is the bytes of the live tensors and scratch, by the library's own count.
"""

import re
from pathlib import Path

from workers import Worker


def resident(process: int, field: str) -> int:
    """The bytes that the kernel reports as VmRSS (now) or VmHWM (at most)."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return 1024 * int(found[1]) if found else 0


class Meter:
    def __init__(self, worker: Worker, device: str) -> None:
        self.worker = worker
        self.on_host = device == "cpu"

    def in_use(self) -> int:
        if self.on_host:
            return resident(self.worker.process.pid, "VmRSS")
        return int(self.worker.ask(action="memory")["in_use"])

    def reset_peak(self) -> None:
        self.worker.ask(action="trim")
        if self.on_host:
            Path(f"/proc/{self.worker.process.pid}/clear_refs").write_text("5")

    def peak(self) -> int:
        if self.on_host:
            return resident(self.worker.process.pid, "VmHWM")
        return int(self.worker.ask(action="memory")["peak"])
