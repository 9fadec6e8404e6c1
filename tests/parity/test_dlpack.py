"""Memory shared with NumPy and PyTorch."""

import ctypes
import sys

import numpy as np
import pytest
import torch
from bridge import ALL, DEVICES, NAMES, download, upload
from compare import assert_agree
from draw import Draw
from wick import scope, wk

PLACE = "cuda" if DEVICES[0].startswith("cuda") else "cpu"
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def python_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_function(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)
open_capsule = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
rename_capsule = python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


class Lent:
    """A Wick tensor in Python's protocol."""

    def __init__(self, handle):
        self.handle = handle

    def __dlpack__(self, **_):
        return new_capsule(wk.to_dlpack(self.handle), FRESH, None)

    def __dlpack_device__(self):
        return (2 if PLACE == "cuda" else 1, 0)


def borrow(array):
    capsule = array.__dlpack__(max_version=(1, 0))
    managed = open_capsule(capsule, FRESH)
    rename_capsule(capsule, USED)
    return wk.from_dlpack(managed)


@pytest.mark.parametrize("dtype", ALL, ids=NAMES.get)
def test_shares_with_pytorch(device, dtype):
    whole = Draw("dlpack", (4, 6), dtype, "special").tensor(extreme=True).contiguous().to(PLACE)
    for view in whole, whole.T, whole[1:, 1::2], whole[1, 1], whole[:1].expand(3, 6), whole[:0]:
        handle = borrow(view)
        back = torch.from_dlpack(Lent(handle))
        assert_agree(download(handle), view.cpu())
        assert_agree(back.cpu(), view.cpu())
        assert view.numel() == 0 or (back.data_ptr(), back.stride()) == (view.data_ptr(), view.stride())
    assert_agree(torch.from_dlpack(Lent(upload(whole.cpu(), device))).cpu(), whole.cpu())


def test_pytorch_gets_a_reversed_tensor_and_keeps_it_after_a_set(device):
    handle = upload(torch.arange(4.0), device)
    kept, flipped = torch.from_dlpack(Lent(handle)), torch.from_dlpack(Lent(wk.flip(handle, [0])))
    wk.set(handle, wk.add(handle, 1))
    assert (kept.tolist(), flipped.tolist()) == ([0, 1, 2, 3], [3, 2, 1, 0])


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_shares_with_numpy(dtype):
    whole = (np.arange(24) % 5).astype(dtype).reshape(4, 6)
    for view in whole.T[1:], whole[::-1, ::-2], np.broadcast_to(whole[0], (2, 6)):
        references = sys.getrefcount(view)
        with scope():
            back = np.from_dlpack(Lent(borrow(view)))
        assert back.dtype == view.dtype and np.array_equal(back, view) and not back.flags.writeable
        assert np.shares_memory(back, view) == (min(view.strides) >= 0)
        del back
        assert sys.getrefcount(view) == references


@pytest.mark.parametrize("offset", [1, 2, 3, 8])
@pytest.mark.usefixtures("device")
def test_computes_on_memory_at_any_offset(offset):
    size = 512 if PLACE == "cuda" else 32
    for dtype in torch.float32, torch.bfloat16:
        flat = torch.randint(-1, 2, (size * size + offset,), device=PLACE).to(dtype)
        tensor = flat[offset:].view(size, size)
        handle, wide = borrow(tensor), tensor.float().cpu()
        assert_agree(download(wk.add(handle, handle)), (wide + wide).to(dtype))
        assert torch.equal(download(wk.matmul(handle, handle)), (wide @ wide).to(dtype))
        assert torch.equal(download(wk.cumsum(handle, 1)), wide.cumsum(1).to(dtype))
        assert torch.equal(download(wk.contiguous(wk.transpose(handle))), wide.T.to(dtype))


on_cuda = pytest.mark.skipif(PLACE != "cuda", reason="only CUDA has streams: set WK_DEVICE=cuda")
DELAY = 200_000_000  # cycles


def twice(test):
    """The first round loads kernels and fills the allocators' caches, both of which wait for the GPU."""
    for value in 1.0, 2.0:
        with scope():
            test(value)


@on_cuda
def test_waits_for_what_pytorch_is_still_writing():
    def test(value):
        tensor = torch.zeros(1000, device="cuda")
        torch.cuda._sleep(DELAY)
        assert wk.item(wk.min(borrow(tensor.fill_(value)))) == value

    twice(test)


@on_cuda
def test_reuses_no_memory_that_pytorch_is_still_reading(device):
    def test(value):
        handle = wk.full([1000], value, wk.F32, device)
        lent = torch.from_dlpack(Lent(handle))
        wk.free(handle)
        torch.cuda._sleep(DELAY)
        copy = lent.clone()
        del lent
        wk.eval([wk.full([1000], -1.0, wk.F32, device)])
        assert copy.min().item() == value

    twice(test)


@on_cuda
def test_gives_back_no_memory_that_wick_is_still_reading(device):
    def test(value):
        tensor = torch.full([1000], value, device="cuda")
        handle, slow = borrow(tensor), wk.ones([8192, 8192], wk.F32, device)
        wk.eval([wk.matmul(slow, slow)])
        result = wk.neg(handle)
        wk.eval([result])
        wk.free(handle)
        tensor.zero_()
        assert wk.item(wk.max(result)) == -value

    twice(test)
