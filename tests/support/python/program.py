"""Runs the program as a user does, and judges its results by NumPy's."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

PROGRAM = Path(os.environ.get("EIGENSTREAM", Path(__file__).parents[3] / "build/bin/eigenstream")).resolve()
EXAMPLES = Path(__file__).parents[3] / "jobs/examples"
DEVICE = os.environ.get("EIGENSTREAM_TEST_DEVICE", "cpu")
MPICH = os.environ.get("EIGENSTREAM_TEST_MPI") == "mpich"
MPIRUN = ["mpiexec.mpich"] if MPICH else ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
TYPES = ["float32", "float64", "complex64", "complex128"]

# Holds neither the matrix nor the vectors of order STREAMED_ORDER. A GPU's libraries take more of the budget.
SMALL_BUDGET, STREAMED_ORDER = (2 << 20, 800) if DEVICE == "cpu" else (96 << 20, 5200)

# A small parent, because a child's peak starts from its parent's.
PEAK = [
    sys.executable,
    "-Sc",
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024); sys.exit(code)",
]


def run(*words, code=0, launcher=(), env=None, **options):
    command = [str(word) for word in (*launcher, PROGRAM, *words)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
    done = subprocess.run(command, env=os.environ | (env or {}), errors="replace", timeout=300, **streams)
    assert done.returncode == code, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def eig(matrix, *words, out="out", device=DEVICE, **options):
    """`matrix` is a name, or an array to save as a.npy."""
    if isinstance(matrix, np.ndarray):
        np.save("a.npy", matrix)
        matrix = "a.npy"
    return run("eig", matrix, "-o", out, "--device", device, *words, **options)


def peak_bytes(done):
    """Of the largest process."""
    return int(done.stdout.split()[-1])


def wait_until(condition, pause=0.02):
    """The deadline only turns a hang into a failure."""
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def hermitian(n, dtype="float64", seed=0):
    random = np.random.default_rng(seed)
    a = random.standard_normal((n, n))
    if np.dtype(dtype).kind == "c":
        a = a + 1j * random.standard_normal((n, n))
    return (a + a.conj().T).astype(dtype)


def minij(n):
    return np.minimum.outer(np.arange(1.0, n + 1), np.arange(1.0, n + 1))


def report(out="out"):
    return json.loads(Path(out, "report.json").read_text())


def listing(out="out"):
    return sorted(os.listdir(out))


def snapshot(folder="."):
    """Every file below the folder, with its contents and its time of change."""
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(folder).rglob("*") if path.is_file()}


def assert_solves(a, out="out", wanted=slice(None), vectors=True, dtype=None):
    """The files in `out` hold the `wanted` eigenpairs of `a`, within the documented bound."""
    dtype = np.dtype(dtype or a.dtype)
    a = a.astype(np.result_type(a.dtype, np.float64))
    exact = np.linalg.eigvalsh(a)
    bound = 50 * np.sqrt(len(a)) * np.finfo(dtype).eps
    norm = np.abs(exact).max()

    values = np.load(Path(out, "values.npy"))
    assert (values.dtype, values.shape) == (np.finfo(dtype).dtype, exact[wanted].shape)
    assert np.all(np.diff(values) >= 0)
    assert np.abs(values - exact[wanted]).max(initial=0) <= bound * norm
    assert report(out)["status"] == "ok"
    assert Path(out, "vectors.npy").exists() == vectors
    if not vectors:
        return

    z = np.load(Path(out, "vectors.npy"))
    assert (z.dtype, z.shape) == (dtype, (len(a), len(values)))
    z = z.astype(a.dtype)
    assert np.linalg.norm(a @ z - z * values, axis=0).max(initial=0) <= bound * norm
    assert np.abs(z.conj().T @ z - np.eye(len(values))).max(initial=0) <= bound
    # Entries may tie in magnitude, so any that is largest to rounding may be the real, positive one.
    positive = np.where(z.imag == 0, z.real, 0).max(axis=0)
    assert np.all(positive >= np.abs(z).max(axis=0) * (1 - 8 * np.finfo(dtype).eps))
