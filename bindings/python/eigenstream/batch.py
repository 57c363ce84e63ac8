"""Many small problems at once, in stacks (..., rows, columns), as numpy.linalg states them.

A stack is an array, a memory map, the path of a .npy file, or a CuPy or PyTorch tensor, which stays on its GPU and
gets tensors back. It may have any leading axes, or none, and those of two operands are broadcast. If some items fail,
ItemsFailed holds the results. `out` and the other keywords are as for eigh.
"""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._arrays import Input, Name, Results, describe, describe_hermitian, usual_triangle
from ._context import Keywords, job
from ._errors import UsageError
from ._stacks import Operand, Stacks, have_empty_items

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["EighResult", "Multiplier", "SVDResult", "eigh", "eigvalsh", "inv", "solve", "svd", "svdvals"]

Triangle = Literal["L", "U", "l", "u"]


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def svd(
    a: Input,
    full_matrices: bool = False,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    out: Name | None = None,
    **keywords: "Unpack[Keywords]",
) -> Any:
    """U, S and Vh of each item, or S alone. Unlike NumPy's, they are thin unless `full_matrices` is given.

    `hermitian` changes nothing: both triangles are read.
    """
    operand = Operand(a, "a")
    if have_empty_items(out, operand):
        empty = np.linalg.svd(operand.array, full_matrices, compute_uv)  # type: ignore[call-overload]
        return SVDResult(*empty) if compute_uv else empty
    stacks = Stacks(out, operand)
    stack, results = describe(stacks.inputs[0], floating=True), stacks.results
    u, s, vh = results.add_if(compute_uv, "u"), results.add("s"), results.add_if(compute_uv, "vh")
    with job(keywords, axes=stacks.axes, full_matrices="yes" if full_matrices else None) as (context, options):
        return stacks.run(lambda status: context.batch_svd(stack, u, s, vh, status, options), SVDResult)


def svdvals(a: Input, *, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
    """The descending singular values of each item."""
    return svd(a, compute_uv=False, out=out, **keywords)


def _is_lower(uplo: str | None, lower: bool | None) -> bool | None:
    if uplo is None:
        return lower
    if uplo not in ("L", "U", "l", "u"):
        raise UsageError(f"UPLO is {uplo!r}, and must be 'L' or 'U'")
    if lower is not None and lower != (uplo in "Ll"):
        raise UsageError("UPLO and lower name different triangles; give one of them")
    return uplo in "Ll"


def eigh(
    a: Input,
    UPLO: Triangle | None = None,
    *,
    overlap: Input | None = None,
    lower: bool | None = None,
    eigvals_only: bool = False,
    out: Name | None = None,
    **keywords: "Unpack[Keywords]",
) -> Any:
    """The ascending eigenvalues and the eigenvectors of each item, or the values alone.

    With `overlap`, whose items are positive definite, they are those of a @ z = value * overlap @ z.
    """
    operands = [Operand(a, "a"), *([] if overlap is None else [Operand(overlap, "overlap")])]
    lower = usual_triangle(_is_lower(UPLO, lower), a, overlap)
    if overlap is None and have_empty_items(out, *operands):
        empty = EighResult(*np.linalg.eigh(operands[0].array))
        return empty.eigenvalues if eigvals_only else empty
    stacks = Stacks(out, *operands)
    given = [describe_hermitian(stack, lower, floating=True) for stack in stacks.inputs]
    values, vectors = stacks.results.add("values"), stacks.results.add_if(not eigvals_only, "vectors")

    def call(status: _native.Array) -> None:
        if overlap is None:
            context.batch_eig(given[0], values, vectors, status, options)
        else:
            context.batch_eig_overlap(given[0], given[1], values, vectors, status, options)

    with job(keywords, axes=stacks.axes) as (context, options):
        return stacks.run(call, EighResult)


def eigvalsh(
    a: Input,
    UPLO: Triangle | None = None,
    *,
    overlap: Input | None = None,
    out: Name | None = None,
    **keywords: "Unpack[Keywords]",
) -> Any:
    """The ascending eigenvalues of each item."""
    return eigh(a, UPLO, overlap=overlap, eigvals_only=True, out=out, **keywords)


def solve(a: Input, b: Input, *, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
    """x with a @ x = b, where b is one vector (n) or matrices (..., n, columns).

    A b of two axes is read as PyTorch reads it: as a vector for each item if it is (count, n) and a is (count, n, n).
    """
    matrices, sides = Operand(a, "a"), Operand(b, "b")
    if matrices.shape is not None and sides.shape is not None and len(matrices.shape) > 1 and sides.shape:
        if len(sides.shape) == 1 or (len(sides.shape) == 2 and sides.shape == matrices.shape[:-1]):
            sides.item_axes = 1
        if sides.shape[-sides.item_axes] != matrices.shape[-2]:
            raise UsageError(
                f"a has the shape {matrices.shape}, and b {sides.shape}; give b as (n) or (..., n, columns), "
                "such as b[..., None] for a vector for each item"
            )
        if have_empty_items(out, matrices, sides):
            empty = np.linalg.solve(matrices.array, sides.array[..., None] if sides.item_axes == 1 else sides.array)
            return empty[..., 0] if sides.item_axes == 1 else empty
    stacks = Stacks(out, matrices, sides)
    stack, right = (describe(each, floating=True) for each in stacks.inputs)
    x = stacks.results.add("x")
    with job(keywords, axes=stacks.axes) as (context, options):
        return stacks.run(lambda status: context.batch_solve(stack, right, x, status, options))


def inv(a: Input, *, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
    """The inverse of each item."""
    operand = Operand(a, "a")
    if have_empty_items(out, operand):
        return np.linalg.inv(operand.array)
    stacks = Stacks(out, operand)
    stack, inverse = describe(stacks.inputs[0], floating=True), stacks.results.add("inverse")
    with job(keywords, axes=stacks.axes) as (context, options):
        return stacks.run(lambda status: context.batch_inverse(stack, inverse, status, options))


class Multiplier:
    """Copies `fixed` to a device, where it stays. Calling it on a stack of frames gives `fixed @ frames`."""

    def __init__(self, fixed: Input, **keywords: "Unpack[Keywords]") -> None:
        with job(keywords) as (context, options):
            self._multiplier = _native.Multiplier(context, describe(fixed), options)

    def __call__(self, frames: Input) -> Any:
        """The frames have the working type, and each is stored row by row."""
        results = Results(None)
        self._multiplier.multiply(describe(frames), results.add("product"))
        return results.take_all(frames)
