"""Prints each workload's figures as they come, and then how Wick did overall."""

import statistics
from collections.abc import Sequence

from workload import Outcome, Workload


def duration(seconds: float) -> str:
    scale, unit = next(
        (each for each in [(1, "s"), (1e-3, "ms"), (1e-6, "us")] if seconds >= each[0]), (1e-9, "ns")
    )
    amount = seconds / scale
    return f"{amount:.{2 if amount < 10 else 1 if amount < 100 else 0}f} {unit}"


def size(count: int) -> str:
    scale, unit = next((each for each in [(1 << 20, "MiB"), (1 << 10, "KiB")] if count >= each[0]), (1, "B"))
    return f"{count / scale:.4g} {unit}"


COLUMNS = ["ratio", "of limit", "kernels", "peak"]
AIMS = {"cpu": (1.5, 0.9), "cuda": (1.2, 0.85)}  # for the geometric mean, and for each workload


class Report:
    def __init__(self, peers: Sequence[str]) -> None:
        self.peers = peers
        self.ratios: dict[str, float] = {}
        self.rows: list[list[str]] = []
        self.verdicts: list[str] = []
        self.failed = False
        self._print("workload", ["wick", *peers, *COLUMNS], "others")

    def _print(self, name: str, cells: Sequence[str], note: str = "") -> None:
        self.rows.append([name, *cells, note])
        print(f"{name:<36}{''.join(f'{cell:>10}' for cell in cells)}  {note}".rstrip(), flush=True)

    def add(self, name: str, outcome: Outcome, workload: Workload | None = None) -> None:
        """A row counts towards the mean if it is a workload's, and that has a peer."""
        seconds = outcome.seconds
        peers = [each for each in seconds if workload and workload.is_peer(each)]
        others = [each for each in seconds if each != "wick"]
        best = min(seconds[each] for each in peers or others)
        ratio = best / seconds["wick"]
        times = [duration(seconds[each]) if each in seconds else "-" for each in ["wick", *self.peers]]
        counters = [str(outcome.kernels), size(outcome.peak_bytes)] if outcome.result_bytes else ["-", "-"]
        rate = workload.rate if workload else None
        notes = [f"{rate[0] / seconds['wick']:.1f} against {rate[0] / best:.1f} {rate[1]}"] if rate else []
        notes += [f"{each} {duration(seconds[each])}" for each in others if each not in self.peers]
        if peers:
            self.ratios[name] = ratio
        else:
            notes.append("not in the mean")
        share = "-" if outcome.share is None else f"{outcome.share:.0%}"
        self._print(name, [*times, f"{ratio:.2f}", share, *counters], "; ".join(notes))

    def judge_all(self, device: str) -> None:
        """For a run of every workload beside every peer."""
        if device not in AIMS:
            return
        mean, (aim, floor) = statistics.geometric_mean(self.ratios.values()), AIMS[device]
        short = [name for name, ratio in self.ratios.items() if ratio < floor]
        self.add_verdict("all", f"a geometric mean of at least {aim}", mean >= aim, f"{mean:.2f}")
        self.add_verdict("all", f"no ratio under {floor}", not short, ", ".join(short) or "none")

    def markdown(self) -> str:
        head, *body = [[cell.replace("*", "\\*") for cell in row] for row in self.rows]
        return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *body])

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
