"""Sparse systems: many of one pattern, and one large positive definite one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import Array, Input, Name, Results, describe, describe_rows, is_sparse, sparse_order
from ._context import Keywords, figure, job
from ._errors import CheckFailed, UsageError
from ._items import run_items

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _indices(given: Any) -> _native.Array:
    return describe(np.ascontiguousarray(given, np.int64))


def _places(entries: Any) -> Array:
    """A number for the row and column of each of a COO matrix's entries."""
    return np.asarray(entries.row, np.int64) * int(entries.shape[1]) + np.asarray(entries.col, np.int64)


class SparseAnalysis:
    """The ordering and the pivots for all systems with the pattern of `a`, a SciPy matrix in CSR, CSC or COO format.

    The values of `a` serve as the typical ones. Explicit zeros are in the pattern.
    """

    def __init__(self, a: Any) -> None:
        if getattr(a, "format", None) not in ("csr", "csc", "coo"):
            raise UsageError("the pattern is not a sparse matrix in CSR, CSC or COO format; convert it with tocsr()")
        self._order = sparse_order(a)
        entries = a.tocoo()
        self._analysis = _native.Analysis(
            self._order, _indices(entries.row), _indices(entries.col), describe(entries.data)
        )
        self._original = a
        self._places = _places(entries)

    def solve(self, values: Any, b: Input, *, out: Name | None = None, **keywords: "Unpack[Keywords]") -> Any:
        """As batch.solve, for a sequence of sparse matrices; or as spsolve, for one.

        Their entries may come in any order, and those that they leave out are zero. `values` may instead be an array
        (count, nnz), each row in the order that `a.data` had when it was analysed.
        """
        if is_sparse(values):
            side = np.asanyarray(b)
            if side.ndim not in (1, 2) or out is not None:
                raise UsageError("one matrix takes an array b of the shape (n) or (n, k), and no `out`; or give a list")
            return self.solve([values], side[None], **keywords)[0]
        if isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1:
            values = list(values)
        if isinstance(values, Sequence) and any(map(is_sparse, values)):
            values = self._matched(values)
        elif not np.array_equal(_places(self._original.tocoo()), self._places):
            raise UsageError(
                "the analysed matrix has changed the order of its entries, as when SciPy sorts it in place, so the "
                "order of these values is in doubt; give the matrices themselves, or call sum_duplicates() before the "
                "analysis"
            )
        systems, sides, results = describe(values, floating=True), describe(b, floating=True), Results(out, values, b)
        x = results.add("x")
        with job(keywords) as (context, options):
            return run_items(
                results, values, lambda status: context.sparse_solve(self._analysis, systems, sides, x, status, options)
            )

    def _matched(self, matrices: Sequence[Any]) -> Array:
        """A row of values for each matrix, in the pattern's order."""
        for k, matrix in enumerate(matrices):
            if not is_sparse(matrix) or matrix.shape != (self._order, self._order):
                raise UsageError(f"matrix {k} is not a sparse matrix of the pattern's order, {self._order}")
        places, firsts = np.unique(self._places, return_index=True)
        kinds = {matrix.dtype if matrix.dtype.kind in "fc" else np.dtype(float) for matrix in matrices}
        values = np.zeros((len(matrices), len(self._places)), np.result_type(*kinds))
        for k, matrix in enumerate(matrices):
            entries = matrix.tocoo()
            kept = entries.data != 0
            given = _places(entries)[kept]
            found = np.minimum(np.searchsorted(places, given), len(places) - 1)
            if (outside := given[places[found] != given]).size:
                raise UsageError(
                    f"matrix {k} has an entry at {divmod(int(outside[0]), self._order)}, counted from 0, which the "
                    "pattern lacks; analyse a matrix that has every entry, if only as an explicit zero"
                )
            np.add.at(values[k], firsts[found], entries.data[kept])
        return values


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
    starts, cols, matrix = describe_rows(A) if is_sparse(A) else (None, None, describe(A))
    initial, results = None if x0 is None else describe(x0), Results(out, A, b, x0)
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
