"""The large dense eigenproblems, as scipy.linalg states them."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array, Input, Name, Results, describe, describe_either, is_name, on_gpu, usual_triangle
from ._context import Keywords, job
from ._errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Overlap:
    """A `b` that will not change. A context keeps its factor for as long as eigh is given this same object."""

    _numbers = itertools.count(1)

    def __init__(self, b: Input) -> None:
        self._matrix = b
        self._number = next(self._numbers)


class DenseKeywords(Keywords, total=False):
    out: Name | None
    # SciPy's, which change nothing here: inputs are never overwritten, and always checked.
    overwrite_a: bool
    check_finite: bool


class EigKeywords(DenseKeywords, total=False):
    lower: bool | None
    subset_by_index: Sequence[int] | None
    subset_by_value: Sequence[float] | None
    smallest: int | None
    largest: int | None
    overlap_threshold: float | None
    overwrite_b: bool
    gram: Literal["rows", "columns"] | None
    kernel: Literal["rbf"] | None
    gamma: float | None
    kinship: Literal["standardized", "centered"] | None
    keep: ArrayLike | Name | None
    center: bool


def take_results(keywords: dict[str, Any], *inputs: object) -> Results:
    for name in ("overwrite_a", "overwrite_b", "check_finite"):
        keywords.pop(name, None)
    return Results(keywords.pop("out", None), *inputs, beside=on_gpu(inputs[0]))


def _take_subset(keywords: dict[str, Any]) -> _native.Subset:
    makers = {
        "subset_by_index": lambda ends: _native.Subset.index(int(ends[0]), int(ends[1]) + 1),
        "subset_by_value": lambda ends: _native.Subset.interval(float(ends[0]), float(ends[1])),
        "smallest": _native.Subset.smallest,
        "largest": _native.Subset.largest,
    }
    given = {name: value for name in makers if (value := keywords.pop(name, None)) is not None}
    if len(given) > 1:
        raise UsageError(f"{' and '.join(given)} exclude one another; keep one")
    for name, value in given.items():
        if name.startswith("subset") and np.shape(value) != (2,):
            raise UsageError(f"{name} is not a pair of numbers")
        return makers[name](value)
    return _native.Subset.all()


@contextmanager
def _kept(keep: Any) -> Iterator[_native.Array | None]:
    """The library takes the numbers of rows, or a file of ids."""
    if keep is None or is_name(keep):
        yield None if keep is None else describe(keep)
        return
    rows = np.asarray(keep)
    if rows.ndim != 1 or (rows.size > 0 and rows.dtype.kind not in "iuUO"):
        raise UsageError("keep is not a list of ids or of row numbers; for a mask, give numpy.flatnonzero of it")
    if rows.size == 0 or rows.dtype.kind in "iu":
        yield describe(rows.astype(np.int64))
        return
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="keep-") as listed:
        listed.writelines(f"{name}\n" for name in rows)
        listed.flush()
        yield describe(listed.name)


@overload
def eigh(
    a: Input,
    b: Input | Overlap | None = None,
    *,
    eigvals_only: Literal[False] = False,
    project: None = None,
    **keywords: "Unpack[EigKeywords]",
) -> tuple[Array, Array]: ...
@overload
def eigh(
    a: Input,
    b: Input | Overlap | None = None,
    *,
    eigvals_only: Literal[True],
    project: None = None,
    **keywords: "Unpack[EigKeywords]",
) -> Array: ...
@overload
def eigh(
    a: Input,
    b: Input | Overlap | None = None,
    *,
    eigvals_only: Literal[False] = False,
    project: Input,
    **keywords: "Unpack[EigKeywords]",
) -> tuple[Array, Array, Array]: ...
@overload
def eigh(
    a: Input,
    b: Input | Overlap | None = None,
    *,
    eigvals_only: Literal[True],
    project: Input,
    **keywords: "Unpack[EigKeywords]",
) -> tuple[Array, Array]: ...
def eigh(
    a: Input,
    b: Input | Overlap | None = None,
    *,
    eigvals_only: bool = False,
    project: Input | None = None,
    **keywords: Any,
) -> Any:
    """The ascending eigenvalues of a·z = λ·z or a·z = λ·b·z, and the eigenvectors as columns.

    `a` and `b` are arrays of any layout, memory maps, tensors or paths, and are read block by block. If `a` is a
    CuPy or PyTorch tensor on a GPU, the results are tensors on that GPU.
    They may also be SciPy's sparse matrices, which stay sparse for a few `smallest` or `largest` values.
    `subset_by_index=[lo, hi]` includes both ends, and `subset_by_value=[lo, hi]` is (lo, hi]; `smallest=k` and
    `largest=k` need no order. With `out`, a directory, the results are written there and returned as memory maps.
    With `gram` or `kernel`, or as a PLINK .bed file, `a` is data that the matrix is formed from. `keep` is a list of
    ids or of row numbers from 0, or a file of ids. With `project=y`, the last result is the vectors' adjoint times y.
    The other keywords are those of Context, or `context` itself, and the command's options.
    """
    number = None
    if isinstance(b, Overlap):
        number, b = b._number, b._matrix
    chosen = {name: keywords.pop(name, None) for name in ("overlap_threshold", "gram", "kernel", "gamma", "kinship")}
    chosen["center"] = "yes" if keywords.pop("center", False) else None
    lower = keywords.pop("lower", None)
    if chosen["gram"] is None and chosen["kernel"] is None:
        lower = usual_triangle(lower, a, b)
    matrix = describe_either(a, lower)
    b_starts, b_cols, overlap = (None, None, None) if b is None else describe_either(b, lower)
    subset = _take_subset(keywords)
    keep, y = keywords.pop("keep", None), None if project is None else describe(project)
    results = take_results(keywords, a, b, project)
    values, vectors = results.add("values"), results.add_if(not eigvals_only, "vectors")
    projected = results.add_if(y is not None, "projected")
    with _kept(keep) as kept, job(keywords, overlap_id=number, **chosen) as (context, options):
        context.eig(*matrix, b_starts, b_cols, overlap, values, vectors, subset, options, kept, y, projected)
    return results.take_all()


@overload
def eigvalsh(
    a: Input, b: Input | Overlap | None = None, *, project: None = None, **keywords: "Unpack[EigKeywords]"
) -> Array: ...
@overload
def eigvalsh(
    a: Input, b: Input | Overlap | None = None, *, project: Input, **keywords: "Unpack[EigKeywords]"
) -> tuple[Array, Array]: ...
def eigvalsh(a: Input, b: Input | Overlap | None = None, *, project: Any = None, **keywords: Any) -> Any:
    """The eigenvalues alone, which takes less time and memory than eigh. With `project`, as eigh has it."""
    return eigh(a, b, eigvals_only=True, project=project, **keywords)
