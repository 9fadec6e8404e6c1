"""Prints each workload's figures as they come, and then how Wick did overall."""

import statistics
from collections.abc import Sequence

from workload import Outcome


def duration(seconds: float) -> str:
    scale, unit = next(
        (each for each in [(1, "s"), (1e-3, "ms"), (1e-6, "us")] if seconds >= each[0]), (1e-9, "ns")
    )
    amount = seconds / scale
    return f"{amount:.{2 if amount < 10 else 1 if amount < 100 else 0}f} {unit}"


def size(count: int) -> str:
    scale, unit = next((each for each in [(1 << 20, "MiB"), (1 << 10, "KiB")] if count >= each[0]), (1, "B"))
    return f"{count / scale:.4g} {unit}"


class Report:
    def __init__(self, peers: Sequence[str]) -> None:
        self.peers = peers
        self.ratios: dict[str, float] = {}
        self.verdicts: list[str] = []
        self.failed = False
        self._print("workload", ["wick", *peers, "ratio", "kernels", "peak"])

    def _print(self, name: str, cells: Sequence[str], note: str = "") -> None:
        print(f"{name:<30}{''.join(f'{cell:>10}' for cell in cells)}  {note}".rstrip(), flush=True)

    def add(
        self, name: str, outcome: Outcome, rate: tuple[float, str] | None = None, in_mean: bool = True
    ) -> None:
        seconds = outcome.seconds
        peers = [peer for peer in self.peers if peer in seconds]
        rivals = [each for each in seconds if each not in ["wick", *peers]]
        best = min(seconds[each] for each in peers or rivals)
        ratio = best / seconds["wick"]
        times = [duration(seconds[each]) if each in seconds else "-" for each in ["wick", *self.peers]]
        counters = [str(outcome.kernels), size(outcome.peak_bytes)] if outcome.result_bytes else ["-", "-"]
        notes = [f"{rate[0] / seconds['wick']:.1f} against {rate[0] / best:.1f} {rate[1]}"] if rate else []
        notes += [f"{each} {duration(seconds[each])}" for each in rivals]
        if in_mean and peers:
            self.ratios[name] = ratio
        else:
            notes.append("not in the mean")
        self._print(name, [*times, f"{ratio:.2f}", *counters], "; ".join(notes))

    def add_failure(self, name: str, reason: str) -> None:
        self.failed = True
        self._print(name, [], f"FAILED: {reason}")

    def add_verdict(self, name: str, claim: str, met: bool | None, figure: str) -> None:
        """`met` is None for a target that this run could not measure."""
        word = {True: "met", False: "MISSED", None: "skipped"}[met]
        self.verdicts.append(f"{word:<8}{name}: {claim} ({figure})")

    def finish(self) -> None:
        if self.ratios:
            mean = statistics.geometric_mean(self.ratios.values())
            lowest, where = min((ratio, name) for name, ratio in self.ratios.items())
            print("\nA ratio is the best peer's time over Wick's.")
            print(f"Geometric mean of {len(self.ratios)}: {mean:.2f}. Lowest: {lowest:.2f}, for {where}.")
        if self.verdicts:
            print("", *self.verdicts, sep="\n")
