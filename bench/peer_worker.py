"""Runs the peers' side of the workloads for run.py. workers.py lists the requests."""

import ctypes
import gc
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from areas import all_workloads
from limits import probes
from workload import DTYPES, Compiled, Context, Function, Native, Prepared

Message = dict[str, Any]


def unchanged(function: Function) -> Function:
    return function


class Peers:
    def __init__(self, device: str) -> None:
        self.device = device
        self.calls: dict[str, Callable[[], Any]] = {}
        # NumPy takes a large array with a single reference for a temporary, and overwrites it.
        self.inputs: dict[str, list[Any]] = {}

    def describe(self, _: Message) -> str:
        return f"PyTorch {torch.__version__}, NumPy {np.__version__}"

    def trim(self, _: Message) -> Message:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        if self.device != "cpu":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self.device)
        return {}

    def memory(self, _: Message) -> Message:
        return {
            "in_use": torch.cuda.memory_allocated(self.device),
            "peak": torch.cuda.max_memory_allocated(self.device),
        }

    def unload(self, request: Message) -> Message:
        self.calls.clear()
        self.inputs.clear()
        return self.trim(request)

    def load(self, request: Message) -> Message:
        known = [*all_workloads(), *probes(self.device)]
        workload = next(each for each in known if each.name == request["workload"])
        peer = request["contestant"]
        sides = {"torch": workload.torch, "compile": Compiled("default"), "numpy": workload.numpy}
        side = {**sides, **workload.rivals}[peer]
        compiled: Callable[[Function], Function] = unchanged
        if isinstance(side, Compiled):
            torch.compiler.reset()  # or a formula's second shape would be compiled as a dynamic one
            compiled, side = partial(torch.compile, mode=side.mode), workload.torch
        assert side is not None and not isinstance(side, Native)

        # Each library gets the inputs in memory from its own allocator.
        stored = load_file(request["inputs"])
        inputs = [stored[str(i)] for i in range(len(stored))]
        inputs = [np.array(x.numpy()) if peer == "numpy" else x.to(self.device, copy=True) for x in inputs]
        self.inputs[peer] = inputs
        if isinstance(side, Prepared):
            context = Context(self.device, DTYPES[request["dtype"]], request["model_folder"], compiled)
            self.calls[peer] = side.make(context, *inputs, *workload.settings)
        else:
            self.calls[peer] = partial(compiled(side), *inputs, *workload.settings)
        return {}

    def time(self, request: Message) -> Message:
        call = self.calls[request["contestant"]]
        started = time.perf_counter()
        for _ in range(request["calls"]):
            call()
        if self.device != "cpu":
            torch.accelerator.synchronize(self.device)
        return {"seconds": time.perf_counter() - started}

    def result(self, request: Message) -> Message:
        result = torch.as_tensor(self.calls[request["contestant"]]()).cpu()
        result.contiguous().view(-1).view(torch.uint8).numpy().tofile(request["path"])
        dtype = next(name for name, each in DTYPES.items() if each == result.dtype)
        return {"dtype": dtype, "shape": list(result.shape)}


def serve(device: str) -> None:
    # What the libraries print must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    torch.set_grad_enabled(False)
    peers = Peers(device)
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(getattr(peers, request["action"])(request)), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
