"""Sparse systems: many of one pattern, and one large positive definite one."""

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import Array, Input, Name, Results, describe
from ._context import Keywords, figure, job
from ._errors import CheckFailed, UsageError
from ._items import run_items

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _indices(given: Any) -> _native.Array:
    return describe(np.ascontiguousarray(given, np.int64))


def _order(matrix: Any) -> int:
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise UsageError(f"the sparse matrix has the shape {matrix.shape}; it must be square")
    return int(matrix.shape[0])


class SparseAnalysis:
    """The ordering and the pivots for all systems with the pattern of `a`, a SciPy matrix in CSR, CSC or COO format.

    A system's values are in the order of `a.data`, which serves as the typical one. Explicit zeros are in the pattern.
    """

    def __init__(self, a: Any) -> None:
        if getattr(a, "format", None) not in ("csr", "csc", "coo"):
            raise UsageError("the pattern is not a sparse matrix in CSR, CSC or COO format; convert it with tocsr()")
        places = a.tocoo()
        self._analysis = _native.Analysis(_order(a), _indices(places.row), _indices(places.col), describe(places.data))

    def solve(self, values: Input, b: Input, *, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
        """As batch.solve, for `values` of the shape (count, nnz)."""
        systems, sides, results = describe(values, floating=True), describe(b, floating=True), Results(out, values, b)
        x = results.add("x")
        with job(keywords) as (context, options):
            return run_items(
                results, values, lambda status: context.sparse_solve(self._analysis, systems, sides, x, status, options)
            )


def cg(
    A: Any,
    b: Input,
    x0: Input | None = None,
    *,
    rtol: float | None = None,
    maxiter: int | None = None,
    preconditioner: str | None = None,
    storage: str | None = None,
    out: Name | None = None,
    **keywords: "Unpack[Keywords]",
) -> tuple[Array, int]:
    """x and info, as scipy.sparse.linalg.cg: info is 0 on convergence, and otherwise, with a warning, the iterations.

    `A` is a SciPy sparse matrix, an array or a path. `b` is a vector, or has a column for each system. `rtol` is 1e-8
    by default, or 1e-4 in single precision.
    """
    starts = cols = None
    if hasattr(A, "tocsr"):
        _order(A)
        rows = A.tocsr()
        starts, cols, A = _indices(rows.indptr), _indices(rows.indices), np.ascontiguousarray(rows.data)
    matrix, initial, results = (
        describe(A, floating=starts is not None),
        None if x0 is None else describe(x0),
        Results(out, A, b, x0),
    )
    chosen = {"tolerance": rtol, "max_iterations": maxiter, "preconditioner": preconditioner, "storage": storage}
    info = 0
    with job(keywords, **chosen) as (context, options):
        try:
            context.cg(starts, cols, matrix, describe(b), initial, results.add("x"), options)
        except CheckFailed:
            if not figure("failed") > 0:
                raise
            info = max(1, int(figure("iterations")))
    return results.take("x", rejected=info > 0), info
