"""A small network trained by Wick and by PyTorch, compared after every step."""

import ctypes
import functools

import pytest
import torch
import torch.nn.functional as F
from bridge import NAMES, download, upload
from compare import Tolerance, assert_agree, assert_gradients_agree
from wick import wk

SHAPES = {"hidden.weight": (16, 5), "hidden.bias": (16,), "gain": (), "out.weight": (3, 16)}
SLOTS = ("exp_avg", "exp_avg_sq")
DRIFTED = Tolerance(relative=256, overall=256)

OPTIMIZERS = {
    "sgd": (lambda params: wk.sgd(params, 0.0), torch.optim.SGD),
    "momentum": (lambda params: wk.sgd(params, 0.9), functools.partial(torch.optim.SGD, momentum=0.9)),
    "adamw": (
        lambda params: wk.adamw(params, 0.8, 0.99, 1e-4),
        functools.partial(torch.optim.AdamW, betas=(0.8, 0.99), eps=1e-4),
    ),
}


def torch_loss(params, inputs, labels):
    hidden = F.gelu(F.linear(inputs, params["hidden.weight"], params["hidden.bias"])) * params["gain"]
    return F.cross_entropy(F.linear(hidden, params["out.weight"]), labels)


def wick_loss(params, inputs, labels):
    get = functools.partial(wk.dict_get, params)
    hidden = wk.mul(wk.gelu(wk.linear(inputs, get("hidden.weight"), get("hidden.bias"))), get("gain"))
    return wk.mean(wk.cross_entropy(wk.linear(hidden, get("out.weight"), None), labels))


def tracked_copies(tensors, device):
    ours = wk.dict_new()
    for name, value in tensors.items():
        wk.dict_put(ours, name, wk.require_grad(upload(value, device)))
    return ours


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=NAMES.get)
@pytest.mark.parametrize(("decay", "max_norm"), [(0.0, 1e9), (0.1, 0.5)], ids=["plain", "decayed-clipped"])
@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_optimizers_take_pytorchs_steps(device, kind, decay, max_norm, dtype):
    torch.manual_seed(0)
    theirs = {name: torch.randn(shape, dtype=dtype, requires_grad=True) for name, shape in SHAPES.items()}
    ours = tracked_copies(theirs, device)
    optimizer, peer = OPTIMIZERS[kind][0](ours), OPTIMIZERS[kind][1](theirs.values(), weight_decay=decay)

    for step in range(12):
        rate = peer.param_groups[0]["lr"] = 0.05 / (1 + step)
        batch = torch.randn(8, 5, dtype=dtype), torch.randint(3, (8,))
        peer.zero_grad()
        torch_loss(theirs, *batch).backward()
        their_norm = torch.nn.utils.clip_grad_norm_(theirs.values(), max_norm)
        peer.step()

        grads, norm = (
            wk.dict_grad(wick_loss(ours, *(upload(t, device) for t in batch)), ours, 0),
            ctypes.c_double(),
        )
        wk.clip_grad_norm(grads, max_norm, ctypes.byref(norm))
        wk.optim_step(optimizer, grads, rate, decay)
        wk.dict_free(grads)

        assert_agree(torch.tensor(norm.value, dtype=dtype), their_norm, DRIFTED, f"norm at step {step}")
        for name, value in theirs.items():
            assert_agree(download(wk.dict_get(ours, name)), value, DRIFTED, f"{name} after step {step}")
    wk.optim_free(optimizer)
    wk.dict_free(ours)


def test_training_goes_on_from_pytorchs_state(device):
    """One parameter has missed steps, so the counts differ."""
    torch.manual_seed(0)
    theirs = {name: torch.randn(shape, requires_grad=True) for name, shape in SHAPES.items()}
    peer = OPTIMIZERS["adamw"][1](theirs.values(), lr=0.05, weight_decay=0)
    for step in range(5):
        for name, value in theirs.items():
            value.grad = None if name == "hidden.bias" and step < 3 else torch.randn_like(value)
        peer.step()

    def their_state():
        state = {
            f"{name}.{slot}": peer.state[value][slot] for name, value in theirs.items() for slot in SLOTS
        }
        return {
            **state,
            "step": torch.stack([peer.state[theirs[name]]["step"] for name in sorted(theirs)]).int(),
        }

    ours, state = tracked_copies(theirs, device), wk.dict_new()
    grads = tracked_copies({name: value.grad for name, value in theirs.items()}, device)
    for name, value in their_state().items():
        wk.dict_put(state, name, upload(value, device))
    optimizer = OPTIMIZERS["adamw"][0](ours)
    wk.optim_restore(optimizer, state)
    wk.optim_step(optimizer, grads, 0.05, 0.0)
    peer.step()

    for entries, wanted in ((ours, theirs), (wk.optim_state(optimizer), their_state())):
        assert wk.dict_count(entries) == len(wanted)
        for name, value in wanted.items():
            assert_agree(download(wk.dict_get(entries, name)), value, DRIFTED, name)
    wk.optim_free(optimizer)
    for each in (ours, state, grads):
        wk.dict_free(each)


def test_bf16_compute_gives_f32_weights_the_gradients_of_autocast(device):
    torch.manual_seed(0)
    theirs = {name: torch.randn(shape, requires_grad=True) for name, shape in SHAPES.items()}
    inputs, labels = torch.randn(64, 5), torch.randint(3, (64,))
    with torch.autocast("cpu", torch.bfloat16):
        torch_loss(theirs, inputs, labels).backward()

    ours, halves = tracked_copies(theirs, device), wk.dict_new()
    for name in theirs:
        wk.dict_put(halves, name, wk.cast(wk.dict_get(ours, name), wk.BF16))
    grads = wk.dict_grad(
        wick_loss(halves, upload(inputs.bfloat16(), device), upload(labels, device)), ours, 0
    )
    for name, value in theirs.items():
        assert_gradients_agree(download(wk.dict_get(grads, name)), value.grad, 0.02, name)
    for each in (ours, halves, grads):
        wk.dict_free(each)
