"""The directory `out`, where a new result replaces the whole of an earlier one, and never an input."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._errors import UsageError

_VECTORS_OF = {"values.npy": ["vectors.npy", "projected.npy"], "s.npy": ["u.npy", "vh.npy", "mean.npy"]}


def _file_behind(given: object) -> Path | None:
    """Of a name, which may end in an HDF5 dataset, or of a memory map or a view of one."""
    if isinstance(given, str | os.PathLike):
        return Path(given if os.path.exists(given) else os.fspath(given).partition(":")[0])
    while isinstance(given, np.ndarray):
        if isinstance(given, np.memmap) and given.filename is not None:
            return Path(given.filename)
        given = given.base
    return None


def _reported_files(directory: Path) -> list[str]:
    """The result that the program left there, with its reports."""
    try:
        names = [Path(name).name for name in json.loads((directory / "report.json").read_bytes())["files"]]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return ["report.json", "report.html", *names]


class ResultDirectory:
    def __init__(self, path: str | os.PathLike[str], inputs: Iterable[object]) -> None:
        self._path = Path(path)
        self._path.mkdir(parents=True, exist_ok=True)
        self._inputs = [file for file in map(_file_behind, inputs) if file is not None and os.path.isfile(file)]
        self._reported = _reported_files(self._path)
        self._written: set[str] = set()
        self._earlier: set[str] = set()

    def claim(self, array: str) -> Path:
        """Before the job: the file that the array is to go to."""
        name = f"{array}.npy"
        self._written.add(name)
        if (self._path / name).exists():
            self._earlier.update(
                [name, *_VECTORS_OF.get(name, []), *(self._reported if name in self._reported else [])]
            )
        for file in (self._path / each for each in sorted(self._earlier)):
            if file.exists() and any(map(file.samefile, self._inputs)):
                raise UsageError(f"the result would overwrite the input {str(file)!r}; choose another `out`")
        return self._path / name

    def load(self, array: str, rejected: bool) -> NDArray[np.generic]:
        """After the job. A result that was not rejected has replaced the earlier one, whose other files now go."""
        if not rejected:
            for name in self._earlier - self._written:
                (self._path / name).unlink(missing_ok=True)
        mapped: NDArray[np.generic] = np.load(self._path / f"{array}{'.rejected' * rejected}.npy", mmap_mode="r")
        return mapped
