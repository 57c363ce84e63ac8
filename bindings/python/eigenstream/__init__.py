"""Eigenproblems and SVDs of matrices larger than GPU memory or RAM, with SciPy's argument names."""

from . import _native, batch
from ._context import Context, figure
from ._dense import Overlap, eigh, eigvalsh
from ._errors import Cancelled, CheckFailed, Error, ItemsFailed, MachineError, UsageError
from ._sparse import SparseAnalysis, cg
from ._svd import SvdResult, svd

__version__ = _native.version()

__all__ = [
    "Cancelled",
    "CheckFailed",
    "Context",
    "Error",
    "ItemsFailed",
    "MachineError",
    "Overlap",
    "SparseAnalysis",
    "SvdResult",
    "UsageError",
    "batch",
    "cg",
    "eigh",
    "eigvalsh",
    "figure",
    "svd",
]
