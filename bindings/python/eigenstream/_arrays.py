"""From arrays, tensors and paths to the library's descriptions of them, and from its results back, without copies."""

import os
import sys
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._directory import ResultDirectory
from ._errors import UsageError


class Tensor(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


Name = str | os.PathLike[str]
Input = ArrayLike | Tensor | Name
Array = NDArray[Any]

_KIND_UNIT = 256
_BIG_ENDIAN = 65536
_DLPACK_GPUS = (2, 13)  # CUDA's own memory, and its managed memory
_BOTH, _LOWER, _UPPER = range(3)


def is_name(given: object) -> TypeGuard[Name]:
    return isinstance(given, str | os.PathLike)


def is_tensor(given: object) -> TypeGuard[Tensor]:
    return hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray)


def on_gpu(given: object) -> Tensor | None:
    return given if is_tensor(given) and given.__dlpack_device__()[0] in _DLPACK_GPUS else None


def framework_of(array: object) -> Any:
    """The module of a tensor's functions, such as torch; NumPy if it has none."""
    if namespace := getattr(array, "__array_namespace__", None):
        return namespace()
    modules = (sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(array).__mro__)
    return next((each for each in modules if hasattr(each, "from_dlpack")), np)


def _file(name: Name) -> _native.Array:
    path = os.fsencode(name)
    if b"\0" in path:
        raise UsageError(f"the name {name!r} holds a null character")
    return _native.Array.file(path)


def with_mask(given: Any) -> Any:
    """numpy.asarray would drop the mask of a netCDF4 variable or of a list of masked arrays, and show what it hides."""
    if isinstance(given, list | tuple) and any(map(np.ma.isMaskedArray, given)):
        return np.ma.stack(given)
    return np.asanyarray(given)


def describe(given: Any, floating: bool = False) -> _native.Array:
    """With `floating`, an array of another type than the four working ones is converted."""
    if is_name(given):
        return _file(given)
    if is_tensor(given):
        if getattr(given, "requires_grad", False):
            raise UsageError("a tensor needs gradients, which eigenstream does not compute; give tensor.detach()")
        # PyTorch conjugates and negates lazily, which DLPack cannot say.
        for settle in ("resolve_conj", "resolve_neg"):
            given = getattr(given, settle)() if hasattr(given, settle) else given
        return _native.Array.tensor(given.__dlpack__())
    array = with_mask(given)
    if np.ma.is_masked(array):
        raise UsageError("an array has masked entries; fill them first")
    array = np.asarray(array)
    if array.dtype.kind not in "fciub" or array.dtype.char in "gG":
        held = type(given).__name__ if array.ndim == 0 else f"an array of {array.dtype}"
        raise UsageError(f"{held} is not an input; give a dense array of at most double precision, or a path")
    if floating and (array.dtype.char not in "fdFD" or not array.dtype.isnative):
        array = array.astype(np.result_type(array.dtype, np.float32 if array.dtype.kind in "fc" else np.float64))
    if any(stride % array.itemsize for stride in array.strides) or (floating and not array.flags.aligned):
        array = array.copy()
    code = ord(array.dtype.kind) * _KIND_UNIT + array.itemsize + (0 if array.dtype.isnative else _BIG_ENDIAN)
    strides = [stride // array.itemsize for stride in array.strides]
    return _native.Array.address(array, array.ctypes.data, code, array.shape, strides)


def is_sparse(given: object) -> bool:
    return hasattr(given, "tocoo")


def sparse_order(matrix: Any) -> int:
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise UsageError(f"the sparse matrix has the shape {matrix.shape}; it must be square")
    return int(matrix.shape[0])


def describe_rows(matrix: Any) -> tuple[_native.Array, _native.Array, _native.Array]:
    """The starts, columns and values of a SciPy matrix. Those of a CSR matrix are not copied."""
    sparse_order(matrix)
    rows = matrix.tocsr()
    starts, cols = (describe(np.ascontiguousarray(indices)) for indices in (rows.indptr, rows.indices))
    return starts, cols, describe(np.ascontiguousarray(rows.data), floating=True)


def describe_hermitian(given: Any, lower: bool | None, floating: bool = False) -> _native.Array:
    described = describe(given, floating)
    described.set_triangle(_BOTH if lower is None else _LOWER if lower else _UPPER)
    return described


def describe_either(given: Any, lower: bool | None) -> tuple[_native.Array | None, _native.Array | None, _native.Array]:
    """A Hermitian matrix as describe_rows has it, with no starts and columns if it is not sparse."""
    if not is_sparse(given):
        return None, None, describe_hermitian(given, lower)
    starts, cols, values = describe_rows(given)
    values.set_triangle(_BOTH if lower is None else _LOWER if lower else _UPPER)
    return starts, cols, values


def usual_triangle(lower: bool | None, *inputs: object) -> bool | None:
    """SciPy reads the lower triangle unless told otherwise. A file or a sparse matrix may hold either, so the two are
    compared."""
    return True if lower is None and not any(is_name(each) or is_sparse(each) for each in inputs) else lower


class _Held:
    """A result in host memory, which lives as long as the NumPy arrays that view it."""

    def __init__(self, array: _native.Array) -> None:
        address, code, dimensions, shape, strides = array.describe_result()
        kind, size = divmod(code, _KIND_UNIT)
        self._array = array
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "typestr": f"={chr(kind)}{size}",
            "shape": shape[:dimensions],
            "strides": tuple(stride * size for stride in strides[:dimensions]),
        }


class _Lent:
    """A result, for another framework's from_dlpack."""

    def __init__(self, array: _native.Array, device: tuple[Any, int]) -> None:
        self._array = array
        self._device = device

    def __dlpack__(self, **_: object) -> object:
        return self._array.to_dlpack(self._device[1])

    def __dlpack_device__(self) -> tuple[Any, int]:
        return self._device


class Results:
    """A job's results by the names of the program's files: in memory, or in the directory `out`."""

    def __init__(self, out: Name | None, *inputs: object, beside: Tensor | None = None) -> None:
        """Results in memory are to be tensors on the GPU of `beside`, if it is given."""
        self.beside = beside
        self._directory = None if out is None else ResultDirectory(out, inputs)
        self._arrays: dict[str, _native.Array] = {}

    def add(self, name: str) -> _native.Array:
        self._arrays[name] = _native.Array() if self._directory is None else _file(self._directory.claim(name))
        if self._directory is None and self.beside is not None:
            self._arrays[name].ask_for_gpu()
        return self._arrays[name]

    def add_if(self, wanted: bool, name: str) -> _native.Array | None:
        return self.add(name) if wanted else None

    def take(self, name: str, like: object = None, *, rejected: bool = False) -> Any:
        """In the framework of `like`, if that is a tensor."""
        array = self._arrays.pop(name)
        like = self.beside if like is None else like
        if self._directory is not None:
            return self._directory.load(name, rejected)
        if not is_tensor(like):
            return np.asarray(_Held(array))
        return framework_of(like).from_dlpack(_Lent(array, like.__dlpack_device__()))

    def take_all(self, like: object = None) -> Any:
        """A tuple in the order of adding, or a single result itself."""
        taken = tuple(self.take(name, like) for name in list(self._arrays))
        return taken if len(taken) > 1 else taken[0]
