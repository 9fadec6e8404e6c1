"""ggml's operations, from the libraries that scripts/ggml builds."""

import ctypes
import itertools
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import torch

F32, Q4_0, Q8_0, I32 = 0, 2, 8, 26  # enum ggml_type
WARNING = 3  # enum ggml_log_level


class ContextOptions(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class Handle(c_void_p):
    """A subclass stays a pointer when it is returned, so passing it on needs no declaration."""


def log_warnings(level: int, text: bytes, _: int) -> None:
    if level >= WARNING:
        sys.stderr.buffer.write(text)


LOG_WARNINGS = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(log_warnings)


@cache
def library() -> ctypes.CDLL:
    script = Path(__file__).resolve().parent.parent / "scripts/ggml"
    folder = subprocess.check_output([script], text=True).strip()
    ctypes.CDLL(f"{folder}/libggml-base.so").ggml_log_set(LOG_WARNINGS, None)  # first, so the next finds it
    return ctypes.CDLL(f"{folder}/libggml-cpu.so")


def call(name: str, *arguments: Any, gives: Any = Handle) -> Any:
    function = library()[f"ggml_{name}"]
    function.restype = gives
    return function(*arguments)


def repacking_buffer_types() -> list[Handle]:
    """Those that lay weights out for this processor, in the order that llama.cpp tries them."""
    name = b"ggml_backend_dev_get_extra_bufts"
    address = call("backend_reg_get_proc_address", call("backend_cpu_reg"), name)
    listed = ctypes.CFUNCTYPE(c_void_p, Handle)(address.value)(cpu_device())
    types = ctypes.cast(listed, ctypes.POINTER(Handle))
    return list(itertools.takewhile(bool, (types[i] for i in itertools.count())))


def cpu_device() -> Any:
    return call("backend_reg_dev_get", call("backend_cpu_reg"), c_size_t(0))


def quantized(weight: torch.Tensor, code_type: int) -> torch.Tensor:
    rows, columns = map(c_int64, weight.shape)
    blocks = torch.empty(len(weight), call("row_size", code_type, columns, gives=c_size_t), dtype=torch.uint8)
    source, target = c_void_p(weight.data_ptr()), c_void_p(blocks.data_ptr())
    call("quantize_chunk", code_type, source, target, c_int64(0), rows, columns, None)
    return blocks


def upload(tensor: Handle, contents: torch.Tensor) -> None:
    call("backend_tensor_set", tensor, c_void_p(contents.data_ptr()), c_size_t(0), c_size_t(contents.nbytes))


class Planned:
    """A graph that is planned once, and whose result has its memory from the start."""

    def _plan(self, context: Handle, result: Handle, shape: Sequence[int], dtype: torch.dtype) -> None:
        graph = call("new_graph", context)
        call("build_forward_expand", graph, result)
        self.backend = call("backend_cpu_init")
        weakref.finalize(self, call, "backend_free", self.backend)
        call("backend_cpu_set_n_threads", self.backend, torch.get_num_threads())
        self.plan = call("backend_graph_plan_create", self.backend, graph)
        weakref.finalize(self, call, "backend_graph_plan_free", self.backend, self.plan)
        self.compute = library().ggml_backend_graph_plan_compute
        size = call("nbytes", result, gives=c_size_t)
        contents = (ctypes.c_char * size).from_address(call("get_data", result).value)
        self.result = torch.frombuffer(contents, dtype=dtype).view(shape)

    def __call__(self) -> torch.Tensor:
        self.compute(self.backend, self.plan)
        return self.result

    def _context(self) -> Any:
        context = call("init", ContextOptions(mem_size=1 << 20, no_alloc=True))
        weakref.finalize(self, call, "free", context)
        return context

    def _allocate(self, context: Handle, buffer_type: Handle) -> None:
        buffer = call("backend_alloc_ctx_tensors_from_buft", context, buffer_type)
        weakref.finalize(self, call, "backend_buffer_free", buffer)

    def _tensor(self, element_type: int, shape: torch.Size, buffer_type: Handle) -> Any:
        context = self._context()
        tensor = call(f"new_tensor_{len(shape)}d", context, element_type, *map(c_int64, reversed(shape)))
        self._allocate(context, buffer_type)
        return tensor


class Formula(Planned):
    """`build(context, *tensors)` makes ggml's result from inputs of f32 or indices. `like` has its shape."""

    def __init__(
        self, build: Callable[..., Handle], inputs: Sequence[torch.Tensor], like: torch.Tensor
    ) -> None:
        plain = call("backend_cpu_buffer_type")
        tensors = [self._tensor(F32 if x.is_floating_point() else I32, x.shape, plain) for x in inputs]
        for tensor, x in zip(tensors, inputs, strict=True):
            upload(tensor, x.float() if x.is_floating_point() else x.int())
        context = self._context()
        result = build(context, *tensors)
        self._allocate(context, plain)
        self._plan(context, result, like.shape, torch.float32 if like.is_floating_point() else torch.int32)


class Linear(Planned):
    """x times the transpose of a weight, planned once. With `repacks`, the weight goes where llama.cpp puts
    it: in the first repacking buffer that takes it, if any does."""

    def __init__(self, x: torch.Tensor, weight: torch.Tensor, code_type: int, repacks: bool) -> None:
        plain = call("backend_cpu_buffer_type")
        operand = self._tensor(F32, x.shape, plain)
        context = self._context()
        for buffer_type in [*(repacking_buffer_types() if repacks else []), plain]:
            codes = self._tensor(code_type, weight.shape, buffer_type)
            product = call("mul_mat", context, codes, operand)
            if call("backend_dev_supports_op", cpu_device(), product, gives=c_bool):
                break
        self._allocate(context, plain)
        upload(operand, x)
        upload(codes, quantized(weight, code_type))

        self._plan(context, product, (len(x), len(weight)), torch.float32)
