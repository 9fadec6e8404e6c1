"""Products and sampling."""

import torch
import torch.nn.functional as F
from bridge import FLOATS, NUMBERS
from compare import SUMMED, Tolerance
from row import Row, promoted
from wick import wk

EQUATIONS = [
    "ij,jk->ik",
    "bij,bjk->bik",
    "ij,kj",
    "i,i->",
    "i,j->ij",
    "ij->ji",
    "ij->",
    "ii->i",
    "ii",
    "ij,ij,j->i",
    "bhqd,bhkd->bhqk",
    "...ij,...jk->...ik",
    "i...->...i",
    "ij, jk, kl -> li",
    "aA,Ab",
    ",i->i",
]


def multiplying(d):
    shape = d.with_rank(1).shape
    columns = d.choice(0, 1, 2, 5, 17, 70)
    right = d.choice(
        (shape[-1],), *[(*d.broadcastable(shape[:-2]), shape[-1], columns)] * 3, (2, 1, shape[-1], 3)
    )
    left = (*d.broadcastable(shape[:-2]), *shape[-2:])
    return d.tensor(left), d.tensor(right, d.choice(d.dtype, d.dtype, d.dtype, d.choice(*NUMBERS)))


def crossing(d):
    dim = d.with_rank(1).dim()
    other = [
        size if each == dim % len(d.shape) else d.choice(size, 1)
        for each, size in enumerate(d.resized(dim, 3))
    ]
    return d.tensor(d.resized(dim, 3)), d.tensor(other), dim


def unsigned_einsum(equation, arrays):
    """Computed as i64. The result is widened, as a sum is, wherever PyTorch widens that of i32 operands."""
    operands = [torch.from_numpy(array).long() for array in arrays]
    widens = torch.einsum(equation, [each.int() for each in operands]).dtype == torch.int64
    result, dtype = torch.einsum(equation, operands).numpy(), arrays[0].dtype
    return result if widens and dtype.itemsize < 8 else result.astype(dtype)


def contracting(d):
    equation = d.choice(*EQUATIONS)
    sizes = {label: d.choice(1, 2, 3, 5) for label in sorted(set(equation))}
    terms = equation.replace(" ", "").replace("...", "..").partition("-")[0].split(",")
    return equation, [d.finite([sizes[label] for label in term]) for term in terms]


def sampling(mode):
    outsides = {wk.OUTSIDE_ZEROS: "zeros", wk.OUTSIDE_BORDER: "border", wk.OUTSIDE_REFLECT: "reflection"}

    def case(d):
        batch = d.between(1, 2)
        image = d.finite((batch, d.between(1, 3), d.between(1, 6), d.between(1, 7)))
        options = {
            "mode": getattr(wk, mode.upper()),
            "outside": d.choice(*outsides),
            "align_corners": d.flag(),
        }
        return image, d.finite((batch, d.between(1, 4), d.between(1, 5), 2)), options

    def peer(image, grid, options):
        return F.grid_sample(image, grid, mode, outsides[options["outside"]], options["align_corners"])

    return Row(
        "grid_sample_2d",
        peer,
        case,
        Tolerance(relative=256, overall=256),
        FLOATS,
        refuses=True,
        twice=False,
        mode=mode,
    )


ROWS = [
    Row("matmul", torch.matmul, multiplying, SUMMED, NUMBERS, promoted),
    Row("cross", lambda a, b, dim: torch.linalg.cross(a, b, dim=dim), crossing, SUMMED, NUMBERS),
    Row("einsum", torch.einsum, contracting, SUMMED, NUMBERS, numpy=unsigned_einsum),
    *(sampling(mode) for mode in ("bilinear", "nearest", "bicubic")),
]
