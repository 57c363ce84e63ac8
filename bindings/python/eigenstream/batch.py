"""Many small problems at once, in stacks (count, rows, columns), as numpy.linalg states them.

A stack is an array, a memory map, the path of a .npy file, or a CuPy or PyTorch tensor, which stays on its GPU and
gets tensors back. If some items fail, ItemsFailed holds the results. `out` and the other keywords are as for eigh.
"""

from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import Input, Name, Results, describe, describe_hermitian, usual_triangle
from ._context import Keywords, job
from ._items import run_items

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Multiplier", "eigh", "inv", "solve", "svd"]


def svd(a: Input, *, compute_uv: bool = True, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
    """The thin u, s and vh of each item, or s alone."""
    stack, results = describe(a, floating=True), Results(out, a)
    u, s, vh = results.add_if(compute_uv, "u"), results.add("s"), results.add_if(compute_uv, "vh")
    with job(keywords) as (context, options):
        return run_items(results, a, lambda status: context.batch_svd(stack, u, s, vh, status, options))


def eigh(
    a: Input,
    *,
    lower: bool | None = None,
    eigvals_only: bool = False,
    out: Name | None = None,
    **keywords: "Unpack[Keywords]",
) -> Any:
    """The ascending eigenvalues and the eigenvectors of each item, or the values alone."""
    stack, results = describe_hermitian(a, usual_triangle(lower, a), floating=True), Results(out, a)
    values, vectors = results.add("values"), results.add_if(not eigvals_only, "vectors")
    with job(keywords) as (context, options):
        return run_items(results, a, lambda status: context.batch_eig(stack, values, vectors, status, options))


def solve(a: Input, b: Input, *, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
    """x with a[k] @ x[k] = b[k], where b is (count, n) or (count, n, columns)."""
    stack, sides, results = describe(a, floating=True), describe(b, floating=True), Results(out, a, b)
    x = results.add("x")
    with job(keywords) as (context, options):
        return run_items(results, a, lambda status: context.batch_solve(stack, sides, x, status, options))


def inv(a: Input, *, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
    """The inverse of each item."""
    stack, results = describe(a, floating=True), Results(out, a)
    inverse = results.add("inverse")
    with job(keywords) as (context, options):
        return run_items(results, a, lambda status: context.batch_inverse(stack, inverse, status, options))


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
