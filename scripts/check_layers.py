"""Checks, by #include lines, that each folder of src/ uses only those before it in LAYERS,
and that the public headers and the programs use nothing in src/."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["base", "kernel", "backends", "graph", "tensor", "ops", "autodiff", "io", "nn", "capture"]
PUBLIC_ONLY = ["include", "mpi", "cli", "examples", "bench"]
SOURCE_SUFFIXES = {".c", ".h", ".inc", ".def", ".cpp"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')

ROOT = Path(__file__).resolve().parent.parent
SRC = ROOT / "src"


def layers_used(folder: Path) -> Iterator[tuple[str, str]]:
    """Yields the place of each #include under `folder` that reaches into src/, and the layer it reaches."""
    for file in sorted(folder.rglob("*")):
        if file.suffix not in SOURCE_SUFFIXES:
            continue
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
            if match := INCLUDE.match(line):
                candidates = ((base / match[1]).resolve() for base in (file.parent, SRC))
                header = next((path for path in candidates if path.is_file()), None)
                if header and header.is_relative_to(SRC):
                    yield f"{file.relative_to(ROOT)}:{number}", header.relative_to(SRC).parts[0]


def faults() -> Iterator[str]:
    for folder in sorted(path for path in SRC.iterdir() if path.is_dir()):
        if folder.name not in LAYERS:
            yield f"src/{folder.name}: give this folder a place in LAYERS"
            continue
        allowed = LAYERS[: LAYERS.index(folder.name) + 1]
        for place, layer in layers_used(folder):
            if layer not in allowed:
                yield f"{place}: src/{folder.name} may not use src/{layer}, which comes after it"
    for name in PUBLIC_ONLY:
        for place, layer in layers_used(ROOT / name):
            yield f"{place}: {name}/ may use only the public API, not src/{layer}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
