"""From NumPy's stacks, with any leading axes, to the library's, which have one; and the results back again."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from . import _native
from ._arrays import Name, Results, framework_of, is_name, is_tensor, with_mask
from ._errors import ItemsFailed, UsageError
from ._items import run_items

Shape = tuple[int, ...]


class Operand:
    """An input. Where its `shape` is None, the library alone can read it, or say what is wrong with it."""

    def __init__(self, given: Any, name: str) -> None:
        self.name = name
        self.given = given
        self.array: Any = None
        if is_tensor(given):
            self.array = given if hasattr(given, "shape") else None
        elif not is_name(given):
            array = with_mask(given)
            self.array = np.asarray(array) if array.dtype.kind in "fciub" and not np.ma.is_masked(array) else None
        elif os.fsdecode(given).endswith(".npy") and os.path.isfile(given):
            with suppress(OSError, ValueError, EOFError):
                self.array = np.lib.format.open_memmap(given, mode="r")
        self.shape: Shape | None = None if self.array is None else tuple(self.array.shape)
        self.item_axes = 2

    def stacked(self, leading: Shape) -> Any:
        """A copy only if no one stride leads through the items."""
        assert self.shape is not None
        item = self.shape[-self.item_axes :]
        if len(leading) == 1 and self.shape == (*leading, *item):
            return self.given
        framework = framework_of(self.array)
        return framework.reshape(framework.broadcast_to(self.array, (*leading, *item)), (math.prod(leading), *item))


def _broadcast(operands: tuple[Operand, ...]) -> Shape | None:
    shapes = []
    for operand in operands:
        if operand.shape is None:
            return None
        if len(operand.shape) < operand.item_axes:
            raise UsageError(f"{operand.name} has the shape {operand.shape}; give a matrix or a stack of matrices")
        shapes.append(operand.shape[: -operand.item_axes])
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        described = " and ".join(f"{operand.name} {operand.shape}" for operand in operands)
        raise UsageError(f"the leading axes of {described} cannot be broadcast together") from None


class Stacks:
    """A job's operands, as `inputs` with one leading axis, and its `results`."""

    def __init__(self, out: Name | None, *operands: Operand) -> None:
        leading = _broadcast(operands)
        self.inputs = [operand.given if leading is None else operand.stacked(leading) for operand in operands]
        self.results = Results(out, *(operand.given for operand in operands))
        self._leading = None if leading is None or len(leading) == 1 else leading
        self._like = operands[0].given
        self._in_files = out is not None

    @property
    def axes(self) -> Shape | str | None:
        """The option that gives result files their shape."""
        if not self._in_files or self._leading is None:
            return None
        return self._leading or "none"

    def run(self, call: Callable[[_native.Array], None], named: Callable[..., Any] | None = None) -> Any:
        """As run_items. `named` makes a tuple of several results."""

        def restore(result: Any) -> Any:
            if isinstance(result, tuple) and named is not None:
                return named(*map(restore, result))
            if self._leading is None or self._in_files:
                return result
            return framework_of(result).reshape(result, (*self._leading, *result.shape[1:]))

        try:
            return restore(run_items(self.results, self._like, call))
        except ItemsFailed as failure:
            failure.result, failure.status = restore(failure.result), restore(failure.status)
            raise


def have_empty_items(out: Name | None, *operands: Operand) -> bool:
    """The library refuses a matrix with no entries, and NumPy gives the shapes of results that take no arithmetic."""
    arrays = [operand.array for operand in operands]
    in_numpy = out is None and all(isinstance(array, np.ndarray) for array in arrays)
    return in_numpy and any(array.size == 0 for array in arrays)
