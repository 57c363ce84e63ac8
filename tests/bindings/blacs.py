"""Calls Fortran routines of a shared library, and makes BLACS grids with those of ScaLAPACK, which it loads."""

import ctypes
import sys

import numpy as np
from mpi4py import MPI
from program import TYPES

library = ctypes.CDLL(sys.argv[1])
library.eigenstream_message.restype = ctypes.c_char_p
WORLD = MPI.COMM_WORLD


def call(name, *arguments):
    """By reference, as Fortran does. Returns the last argument."""
    held = [np.array(each, np.int32) if isinstance(each, int) else np.asarray(each) for each in arguments]
    getattr(library, name)(*(ctypes.c_void_p(each.ctypes.data) for each in held))
    return held[-1]


class Grid:
    def __init__(self, ranks):
        ranks = np.array(ranks, np.int32, order="F")
        self.shape = ranks.shape
        self.context = call("blacs_get_", -1, 0, 0)
        call("blacs_gridmap_", self.context, ranks, len(ranks), *ranks.shape)
        self.ranks = WORLD.Split(int(WORLD.rank in ranks))
        self.place = np.argwhere(ranks == WORLD.rank)[0] if WORLD.rank in ranks else None


def name_of(dtype, name):
    prefix = dict(zip(TYPES, ["pssy", "pdsy", "pche", "pzhe"], strict=True))[dtype]
    return f"{prefix[:2] if name == 'gesvd' else prefix}{name}"
