"""The large SVD, of a matrix or of a field as it is held: snapshots along an axis, with weights and land."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from ._arrays import Array, Input, Name, Results, describe, is_name, is_sparse, is_tensor, with_mask
from ._context import job
from ._dense import DenseKeywords, take_results
from ._errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SvdKeywords(DenseKeywords, total=False):
    largest: int | None
    vectors: Literal["left", "right", "both"]
    center: Literal["rows", "columns"] | None
    snapshot_axis: int | None
    variable: str | None
    flatten: bool
    weights: Input | None


class SvdResult(tuple[Array, Array, Array]):
    """(u, s, vh), with the `mean` that was subtracted, if any, and the share of the variance that each term has."""

    mean: Array | None
    explained: Array


def _missing_as_nan(given: Any) -> Any:
    if given is None or is_name(given) or is_tensor(given) or is_sparse(given):
        return given
    array = with_mask(given)
    return np.where(array.mask, np.nan, array.data) if np.ma.is_masked(array) else array


def _inputs(a: Any) -> list[Any]:
    if not isinstance(a, list | tuple) or not any(map(is_name, a)):
        return [_missing_as_nan(a)]
    if not all(map(is_name, a)):
        raise UsageError("of several inputs, each must be a path; join arrays with numpy.concatenate")
    return list(a)


def _with_flat_snapshots(a: Array, axis: int, weights: Any) -> tuple[Array, Any]:
    """The library's arrays have at most three dimensions."""
    if not -a.ndim <= axis < a.ndim:
        raise UsageError(f"a has the shape {a.shape}, and so no axis {axis}")
    snapshots = np.moveaxis(a, axis, 0)
    if weights is not None and np.ndim(weights) > 1:
        try:
            weights = np.broadcast_to(weights, snapshots.shape[1:]).ravel()
        except ValueError as error:
            shapes = f"the shape {np.shape(weights)}, and a snapshot has {snapshots.shape[1:]}"
            raise UsageError(f"the weights have {shapes}") from error
    return snapshots.reshape(len(snapshots), -1), weights


@overload
def svd(
    a: Input | Sequence[Name],
    full_matrices: bool = False,
    compute_uv: Literal[True] = True,
    **keywords: "Unpack[SvdKeywords]",
) -> SvdResult: ...
@overload
def svd(
    a: Input | Sequence[Name],
    full_matrices: bool = False,
    *,
    compute_uv: Literal[False],
    **keywords: "Unpack[SvdKeywords]",
) -> Array: ...
def svd(a: Input | Sequence[Name], full_matrices: bool = False, compute_uv: bool = True, **keywords: Any) -> Any:
    """u, s and vh of the thin a = u·diag(s)·vh, with s descending; or its `largest` terms. Otherwise like eigh.

    A list of paths gives blocks of columns. `center`, `snapshot_axis`, `variable`, `flatten` and `weights` are the
    command's options. With `vectors="left"` or `"right"`, the other side is None. A row that is NaN or masked in
    every column is left out, and is NaN in u and in the result's `mean`.
    """
    inputs, weights = _inputs(a), _missing_as_nan(keywords.pop("weights", None))
    if full_matrices and compute_uv and (is_name(inputs[0]) or len(set(np.shape(inputs[0]))) > 1):
        raise UsageError("only the thin decomposition is computed; give full_matrices=False")
    vectors = keywords.pop("vectors", "both")
    if vectors not in ("left", "right", "both"):
        raise UsageError(f"vectors: {vectors!r} is not one of 'left', 'right' and 'both'")
    left, right = compute_uv and vectors != "right", compute_uv and vectors != "left"
    options = {name: keywords.pop(name, None) for name in ("largest", "center", "snapshot_axis", "variable")}
    options["flatten"] = "yes" if keywords.pop("flatten", False) else None
    centred = options["center"] is not None

    results = take_results(keywords, *inputs, weights)
    if isinstance(inputs[0], np.ndarray) and inputs[0].ndim > 3 and options["snapshot_axis"] is not None:
        inputs[0], weights = _with_flat_snapshots(inputs[0], options["snapshot_axis"], weights)
        options["snapshot_axis"] = 0
    blocks, factors = [describe(each) for each in inputs], None if weights is None else describe(weights)
    u, s, vh = results.add_if(left, "u"), results.add("s"), results.add_if(right, "vh")
    shares = Results(None, beside=results.beside)
    mean, explained = results.add_if(centred, "mean"), shares.add("explained")
    with job(keywords, **options) as (context, text):
        context.svd_field(blocks, factors, u, s, vh, mean, explained, text)
    if not compute_uv:
        return results.take("s")
    result = SvdResult((results.take("u") if left else None, results.take("s"), results.take("vh") if right else None))  # type: ignore[arg-type]
    result.mean = results.take("mean") if centred else None
    result.explained = shares.take("explained")
    return result
