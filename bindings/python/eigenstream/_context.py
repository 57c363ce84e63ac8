"""Devices, budgets and a communicator, for one call or for many; and the keywords that every function takes."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _native
from ._arrays import Name
from ._errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Settings(TypedDict, total=False):
    device: Literal["auto", "cuda", "cpu"] | None
    gpus: Sequence[int] | None
    device_memory: int | str | None
    host_memory: int | str | None
    threads: int | None
    scratch: Name | None
    fp64: Literal["native", "emulated"] | None
    transport: Literal["auto", "threads", "nccl", "mpi"] | None
    comm: Any
    progress: Callable[[str, float], object] | None


class Keywords(Settings, total=False):
    context: "Context | None"
    method: str | None
    precision: Literal["single", "double", "mixed"] | None
    verify: Literal["probe", "full", "none"] | None
    tolerance: float | None
    max_iterations: int | None
    # Of the matrix's file, for eigh, svd and cg.
    input_format: str | None
    packed: Literal["lower", "upper"] | None
    header_lines: int | None
    label_columns: int | None


_OPTIONS = Keywords.__optional_keys__ - Settings.__optional_keys__ - {"context"}


def _text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple | range):
        return ",".join(map(str, value))
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)


def _given(keywords: Mapping[str, object], known: frozenset[str]) -> dict[str, Any]:
    if unknown := keywords.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return {name: value for name, value in keywords.items() if value is not None}


class Context:
    """Keeps its devices' memory from its first job until it is closed, which spares later calls their start.

    Sizes are bytes, or text such as "8GiB". `comm` is an mpi4py communicator, over which every call is then
    collective. `progress(stage, fraction)` is called during a job, and stops it by raising an exception.
    """

    def __init__(self, **settings: "Unpack[Settings]") -> None:
        given = _given(settings, Settings.__optional_keys__)
        context = _native.Context()
        context.watch(given.pop("progress", None))
        comm = given.pop("comm", None)
        for name, value in given.items():
            context.set(name.replace("_", "-"), _text(value))
        if comm is not None:
            context.set_communicator(comm.py2f())
        self._context: _native.Context | None = context

    def cancel(self) -> None:
        """From any thread: stops the job that is running, or else the next."""
        self._open().cancel()

    def close(self) -> None:
        self._context = None

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> _native.Context:
        if self._context is None:
            raise UsageError("the context is closed")
        return self._context


def figure(name: str) -> float:
    """Of this thread's last job: "residual", "orthogonality", "device_peak" and so on. NaN if it has none."""
    return _native.figure(name)


@contextmanager
def job(keywords: Mapping[str, object], **options: object) -> Iterator[tuple[_native.Context, str]]:
    """The context to run in, and the job's options as the C interface takes them."""
    settings = _given(keywords, Keywords.__optional_keys__)
    options |= {name: settings.pop(name) for name in _OPTIONS & settings.keys()}
    words = [f"{name.replace('_', '-')}={_text(value)}" for name, value in options.items() if value is not None]
    context = settings.pop("context", None)
    if context is not None and settings:
        raise UsageError(f"{min(settings)} is a setting of the context; give it to Context()")
    yield (context or Context(**settings))._open(), " ".join(words)
    for warning in _native.message().splitlines():
        warnings.warn(warning, RuntimeWarning, stacklevel=4)
