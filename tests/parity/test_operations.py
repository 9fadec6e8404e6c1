"""Every row of the table, on every dtype: values, gradients and second derivatives."""

import dataclasses
import itertools

import headers
import pytest
import torch
from bridge import ALL, DEVICES, NAMES, TO_WICK, download, upload, upload_as_view
from compare import GRADIENT_ERROR, assert_agree, assert_gradients_agree
from draw import FLAVORS, SHAPES, Draw, Indices
from row import DEVICE, each_tensor, tensors_in
from rows import ROWS
from wick import WickError, outputs, scope, wk

torch.set_num_threads(1)
torch.backends.mkldnn.enabled = False  # it refuses some strides
pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")

# Functions that give tensors but have no row: other tests here judge them, or PyTorch has no peer.
WITHOUT_A_ROW = """
    num int uint none keep scope_return scope_return_all expect from_data from_buffer empty to
    require_grad detach grad vjp checkpoint dict_put dict_get dict_getf dict_at dropout
    random_uniform random_normal random_bernoulli random_int random_permutation random_categorical
    custom graph_run transaction_finish from_dlpack reader_load reader_map
"""


def test_every_operation_has_a_row():
    giving_tensors = {
        name.removeprefix("wk_")
        for name, (result, parameters) in headers.FUNCTIONS.items()
        if result in ("wk_tensor*", "wk_indexed") or any(each.type == "wk_tensor**" for each in parameters)
    }
    assert giving_tensors - {row.name for row in ROWS} == set(WITHOUT_A_ROW.split())


def draws(row, dtype):
    """Every shape: in every flavor for f32, and with the flavors in turn for the other dtypes."""
    turn = ALL.index(dtype)
    for (place, shape), flavor in itertools.product(enumerate(SHAPES), FLAVORS):
        if dtype == torch.float32 or flavor == FLAVORS[(place + turn) % len(FLAVORS)]:
            yield Draw(row.name + row.mode, shape, dtype, flavor)


def call(row, arguments, device, rng):
    """Wick's results as a list, and the handles of the arguments that are tracked."""
    tracked = []

    def convert(item):
        if isinstance(item, list):
            return [convert(each) for each in item]
        if isinstance(item, Indices):
            return upload_as_view(item.values.to(item.dtype), device, rng)
        if isinstance(item, torch.dtype):
            return TO_WICK[item]
        if not torch.is_tensor(item):
            return device if item is DEVICE else item
        handle = upload_as_view(item, device, rng)
        if item.requires_grad:
            handle = wk.require_grad(handle)
            tracked.append(handle)
        return handle

    results = (row.call or getattr(wk, row.name))(*convert(list(arguments)))
    return list(results) if isinstance(results, tuple | list) else [results], tracked


def torch_vjp(result, seed, wrt, again):
    if not result.requires_grad:
        return [torch.zeros_like(each) for each in wrt]
    return torch.autograd.grad(
        result, wrt, seed, retain_graph=True, create_graph=again, materialize_grads=True
    )


def wick_vjp(result, seed, wrt, again):
    if not wk.requires_grad(result):
        return [wk.zeros_like(each) for each in wrt]
    grads = outputs(len(wrt))
    wk.vjp(result, seed, wrt, grads, wk.GRAD_ALLOW_UNUSED | (wk.GRAD_DIFFERENTIABLE if again else 0))
    return list(grads)


def derivatives(vjp, result, wrt, seed, directions):
    """The gradients; then, for each one that is given a direction, its gradients for `wrt` and the seed."""
    grads = vjp(result, seed, wrt, bool(directions))
    for place, grad in enumerate(grads):
        yield f"gradient {place}", grad
    for place, direction in enumerate(directions):
        for other, grad in enumerate(vjp(grads[place], direction, [*wrt, seed], False)):
            yield f"second derivative {place}, {other}", grad


class Case:
    """One set of arguments, with PyTorch's answers."""

    def __init__(self, row, draw):
        self.row, self.draw = row, draw
        self.arguments = each_tensor(self._sometimes_tracked, row.case(draw))
        self.wrt = [tensor for tensor in tensors_in(self.arguments) if tensor.requires_grad]
        self.refusal, self.derivatives = None, {}
        try:
            self.results = row.expected(self.arguments)
        except (RuntimeError, IndexError, TypeError) as error:
            self.refusal = error
            return
        result = self.results[0]
        defined = result.numel() == 0 or result.isfinite().any()  # not so the mean of nothing
        if self.wrt and result.is_floating_point() and defined:
            self._differentiate(result)

    def _sometimes_tracked(self, tensor):
        wanted = tensor.is_floating_point() and self.draw.flavor != "special" and self.draw.between(0, 5) > 0
        return tensor.detach().requires_grad_(wanted)

    def _differentiate(self, result):
        self.error = max(GRADIENT_ERROR[each.dtype] for each in [result, *self.wrt])
        smooth = Draw(self.draw.rng.random(), (), result.dtype, "spread")
        self.seed = smooth.tensor(result.shape).detach().requires_grad_()
        twice = self.row.twice and self.error <= GRADIENT_ERROR[torch.float32] and result.numel() < 1000
        self.directions = [smooth.tensor(each.shape, each.dtype) for each in self.wrt] if twice else []
        self.derivatives = dict(derivatives(torch_vjp, result, self.wrt, self.seed, self.directions))

    def check(self, device):
        if self.refusal:
            return self._check_refused(device)
        results, wrt = call(self.row, self.arguments, device, self.draw.rng)
        for got, want in zip(results, self.results, strict=True):
            assert_agree(download(got), want, self.row.tolerance)
        if self.derivatives:
            seed = wk.require_grad(upload_as_view(self.seed, device, self.draw.rng))
            directions = [upload(each, device) for each in self.directions]
            for what, got in derivatives(wick_vjp, results[0], wrt, seed, directions):
                assert_gradients_agree(download(got), self.derivatives[what], self.error, what)

    def _check_refused(self, device):
        try:
            download(call(self.row, self.arguments, device, self.draw.rng)[0][0])
        except WickError:
            return
        raise AssertionError(f"no error, where PyTorch says: {self.refusal}")

    def __str__(self):
        def described(tensor):
            values = tensor.tolist() if tensor.numel() <= 24 else self.draw.flavor
            return f"{NAMES[tensor.dtype]}{list(tensor.shape)} {values}"

        return f"wk_{self.row.name}{tuple(each_tensor(described, self.arguments))}"


def pairs(taken):
    return [
        pytest.param(row, dtype, id="-".join(filter(None, [row.name, row.mode, NAMES[dtype]])))
        for row, dtype in itertools.product(ROWS, ALL)
        if (dtype in row.dtypes) == taken and (taken or row.refuses)
    ]


@pytest.mark.parametrize(("row", "dtype"), pairs(taken=True))
def test_agrees_with_pytorch(row, dtype):
    cases = [Case(row, draw) for draw in draws(row, dtype)]
    refusals = [case.refusal for case in cases if case.refusal]
    assert len(refusals) <= len(cases) / 2, f"PyTorch refuses most cases: {refusals[-1]}"
    for case, name in itertools.product(cases, DEVICES):
        with scope():
            try:
                case.check(wk.device_get(name))
            except (AssertionError, WickError) as error:
                raise pytest.fail.Exception(f"{error}\non {name}, in {case}", pytrace=False) from None


def test_every_pair_of_dtypes_is_promoted(device):
    add = next(row for row in ROWS if row.name == "add")
    for first, second in itertools.product(ALL, ALL):
        row = dataclasses.replace(add, case=lambda d, other=second: (d.tensor(), d.tensor(None, other)))
        Case(row, Draw("pairs", (7,), first, "spread")).check(device)


@pytest.mark.parametrize(("row", "dtype"), pairs(taken=False))
def test_refuses_other_dtypes(row, dtype):
    draw = Draw(row.name, (3, 4), dtype, "ties")
    arguments = each_tensor(lambda t: t if t.dtype == torch.bool else t.to(dtype), row.case(draw))
    with scope(), pytest.raises(WickError) as raised:
        call(row, arguments, wk.device_get(DEVICES[0]), draw.rng)
    assert raised.value.status == wk.ERR_DTYPE, raised.value
