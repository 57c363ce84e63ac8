"""The large dense eigenproblems, as scipy.linalg states them."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from . import _native
from ._arrays import Array, Input, Name, Results, describe_hermitian, on_gpu, usual_triangle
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


@overload
def eigh(
    a: Input,
    b: Input | Overlap | None = None,
    *,
    eigvals_only: Literal[False] = False,
    **keywords: "Unpack[EigKeywords]",
) -> tuple[Array, Array]: ...
@overload
def eigh(
    a: Input, b: Input | Overlap | None = None, *, eigvals_only: Literal[True], **keywords: "Unpack[EigKeywords]"
) -> Array: ...
def eigh(a: Input, b: Input | Overlap | None = None, *, eigvals_only: bool = False, **keywords: Any) -> Any:
    """The ascending eigenvalues of a·z = λ·z or a·z = λ·b·z, and the eigenvectors as columns.

    `a` and `b` are arrays of any layout, memory maps, tensors or paths, and are read block by block. If `a` is a
    CuPy or PyTorch tensor on a GPU, the results are tensors on that GPU.
    `subset_by_index=[lo, hi]` includes both ends, and `subset_by_value=[lo, hi]` is (lo, hi]; `smallest=k` and
    `largest=k` need no order. With `out`, a directory, the results are written there and returned as memory maps.
    The other keywords are those of Context, or `context` itself, and the command's options.
    """
    number = None
    if isinstance(b, Overlap):
        number, b = b._number, b._matrix
    lower = usual_triangle(keywords.pop("lower", None), a, b)
    matrix = describe_hermitian(a, lower)
    overlap = None if b is None else describe_hermitian(b, lower)
    subset = _take_subset(keywords)
    results = take_results(keywords, a, b)
    threshold = keywords.pop("overlap_threshold", None)
    with job(keywords, overlap_id=number, overlap_threshold=threshold) as (context, options):
        context.eig(
            matrix, overlap, results.add("values"), results.add_if(not eigvals_only, "vectors"), subset, options
        )
    return results.take_all()


def eigvalsh(a: Input, b: Input | Overlap | None = None, **keywords: "Unpack[EigKeywords]") -> Array:
    """The eigenvalues alone, which takes less time and memory than eigh."""
    return eigh(a, b, eigvals_only=True, **keywords)
