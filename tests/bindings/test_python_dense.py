"""eigh, eigvalsh and svd against scipy.linalg, and how a job behaves in the caller's process."""

import ctypes
import signal
import subprocess
import sys
from functools import partial
from operator import methodcaller

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
from library import RANK_ENVIRONMENT, assert_close, assert_eigenpairs, bound, definite, es, gaussian, wide
from program import MPIRUN, SMALL_BUDGET, STREAMED_ORDER, TYPES, hermitian, listing

SUBSETS = [
    {},
    {"subset_by_index": [0, 0]},
    {"subset_by_index": [7, 69]},
    {"subset_by_value": [-1.5, 4]},
    {"subset_by_value": [-np.inf, 0]},
    {"subset_by_value": [1e6, np.inf]},
]


@pytest.mark.parametrize("generalized", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_every_subset_matches_scipy(dtype, generalized):
    a, b = hermitian(70, dtype), definite(70, dtype) if generalized else None
    exact = scipy.linalg.eigvalsh(wide(a), b)
    ours = [({"smallest": 3}, exact[:3]), ({"largest": 3}, exact[-3:])]
    with es.Context() as context:
        for subset, expected in [(each, scipy.linalg.eigvalsh(wide(a), b, **each)) for each in SUBSETS] + ours:
            values, vectors = es.eigh(a, b, context=context, method="direct", **subset)
            assert vectors.dtype == dtype
            assert_eigenpairs(a, values, vectors, expected, b)
            assert_close(es.eigvalsh(a, b, context=context, **subset), expected, 300 * bound(70, dtype))


@pytest.mark.parametrize("lower", [True, False])
def test_any_layout_is_read_in_place_from_one_triangle(lower):
    a = hermitian(45, "complex128")
    exact = np.linalg.eigvalsh(a)
    half = np.where(np.tri(45, dtype=bool) if lower else np.tri(45, dtype=bool).T, a, np.nan)
    spread = np.zeros((90, 140), a.dtype)
    spread[::-2, 3:138:3] = half
    half.tofile("raw")
    mapped = np.memmap("raw", a.dtype, "r", shape=a.shape)
    for given in half, np.asfortranarray(half), spread[::-2, 3:138:3], half.astype(">c16"), mapped, half.tolist():
        assert_eigenpairs(a, *es.eigh(given, lower=lower), exact)


@pytest.mark.parametrize("dtype", ["int8", "uint16", ">i8", "bool", "float16"])
def test_other_number_types_are_converted(dtype):
    a = np.abs(hermitian(30)).round().astype(dtype)
    values = es.eigvalsh(a, precision="double")
    assert_close(values, np.linalg.eigvalsh(a.astype(float)), 1e-12)


def test_an_array_is_read_from_below_but_a_file_must_be_symmetric():
    a = hermitian(20)
    np.save("upper.npy", np.triu(a))
    assert_close(es.eigvalsh(np.tril(a)), np.linalg.eigvalsh(a), 1e-12)
    assert_close(es.eigvalsh("upper.npy", lower=False), np.linalg.eigvalsh(a), 1e-12)
    with pytest.raises(es.UsageError, match="not symmetric"):
        es.eigvalsh("upper.npy")


def test_a_file_streams_to_files_within_the_budget(tmp_path):
    a = hermitian(STREAMED_ORDER)
    np.save("a.npy", a)
    values, vectors = es.eigh(tmp_path / "a.npy", out="out", device_memory=SMALL_BUDGET, verify="full")
    assert 0 < es.figure("device_peak") <= SMALL_BUDGET < a.nbytes
    assert 0 < es.figure("residual") <= es.figure("bound")
    assert isinstance(vectors, np.memmap) and listing() == ["values.npy", "vectors.npy"]
    assert_eigenpairs(a, values, vectors, np.linalg.eigvalsh(a))


def test_several_devices_share_a_text_file():
    a = hermitian(90)
    scipy.io.mmwrite("a.mtx", a)
    assert_eigenpairs(a, *es.eigh("a.mtx", gpus=[0, 0, 0], threads=3), np.linalg.eigvalsh(a))


def test_a_context_keeps_an_overlap_factor_until_it_meets_another():
    a, first, second = hermitian(60), definite(60), definite(60, seed=2)
    given = first.copy()
    kept = es.Overlap(given)
    with es.Context() as context:
        es.eigh(hermitian(60, seed=5), kept, context=context)
        given[:] = np.nan
        assert_eigenpairs(a, *es.eigh(a, kept, context=context), scipy.linalg.eigvalsh(a, first), first)
        for other in es.Overlap(second), second:
            assert_eigenpairs(a, *es.eigh(a, other, context=context), scipy.linalg.eigvalsh(a, second), second)
        with pytest.raises(es.UsageError, match="NaN"):
            es.eigh(a, kept, context=context)


def test_values_lost_in_rounding_warn_and_a_threshold_leaves_out_dependent_directions():
    with pytest.warns(RuntimeWarning, match="cannot be told from zero"):
        es.eigvalsh(np.ones((30, 30)))
    a, twice = hermitian(20), np.hstack([np.eye(20), np.eye(20)[:, :3]])
    pair = twice.T @ a @ twice, twice.T @ twice
    with pytest.raises(es.UsageError, match="overlap-threshold"):
        es.eigh(*pair)
    values, vectors = es.eigh(*pair, overlap_threshold=1e-8, verify="full")
    assert_eigenpairs(a, values, twice @ vectors, np.linalg.eigvalsh(a))


def test_the_iterative_method_meets_its_tolerance_or_raises():
    a = hermitian(300) + np.diag([400.0, 300.0] + 298 * [0.0])
    values, vectors = es.eigh(a, largest=2, method="iterative", tolerance=1e-9)
    assert es.figure("iterations") > 0
    assert_close(a @ vectors, vectors * values, 1e-9 * values[-1])
    assert_close(values, np.linalg.eigvalsh(a)[-2:], 1e-6)
    with pytest.raises(es.CheckFailed):
        es.eigh(hermitian(600), smallest=2, method="iterative", max_iterations=1, out="out")
    assert listing() == []


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(50, 50), (130, 21), (21, 60)])
def test_svd_matches_scipy(shape, dtype):
    a = gaussian(shape, dtype)
    exact = scipy.linalg.svdvals(wide(a))
    limit = bound(max(shape), dtype)
    assert_close(es.svd(a, compute_uv=False), exact, limit * exact[0])
    for k, keywords in (min(shape), {}), (3, {"largest": 3, "out": "out", "method": "direct", "verify": "full"}):
        u, s, vh = es.svd(a, **keywords)
        assert u.dtype == vh.dtype == dtype
        assert_close(s, exact[:k], limit * exact[0])
        assert_close(wide(a) @ vh.conj().T, u * s, limit * exact[0])
        for basis in wide(u), wide(vh).T:
            assert_close(basis.conj().T @ basis, np.eye(k), limit)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: es.eigh(a[:, :5]), "not square"),
        (lambda a: es.eigh(a[None]), "stack"),
        (lambda a: es.eigh(a.astype(str)), "not an input"),
        (lambda a: es.svd(scipy.sparse.csr_array(a)), "csr_array is not an input"),
        (lambda a: es.eigh(np.ma.masked_less(a, 0)), "masked"),
        (lambda a: es.eigh(a * np.nan), "NaN"),
        (lambda a: es.eigh("missing.npy"), "missing.npy"),
        (lambda a: es.eigh(a, -np.eye(9)), "not positive definite"),
        (lambda a: es.eigh(a, np.eye(8)), "8"),
        (lambda a: es.eigh(a, subset_by_index=[2, 9]), "does not fit"),
        (lambda a: es.eigh(a, subset_by_index=[-1, 3]), "does not fit"),
        (lambda a: es.eigh(a, subset_by_index=[0, 1], largest=2), "exclude"),
        (lambda a: es.eigh(a, method="fast"), "method: 'fast' is not one of"),
        (lambda a: es.eigh(a, device_memory="lots"), "device-memory: 'lots' is not a size"),
        (lambda a: es.eigh(a, device_memory=100), "too small"),
        (lambda a: es.eigh(a, context=es.Context(), threads=1), "threads is a setting"),
        (lambda a: es.svd(a[:5], full_matrices=True), "thin"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message) as raised:
        call(hermitian(9))
    assert isinstance(raised.value, es.UsageError)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="device_memroy"):
        es.eigh(np.eye(2), device_memroy=1)


def test_the_environment_gives_the_budget_that_no_keyword_does(monkeypatch):
    monkeypatch.setenv("EIGENSTREAM_DEVICE_MEMORY", "100")
    with pytest.raises(es.UsageError, match="too small"):
        es.eigvalsh(np.eye(3))
    assert es.eigvalsh(np.eye(3), device_memory="256MiB").tolist() == [1, 1, 1]


def test_progress_rises_and_nothing_is_printed(capfd):
    seen = []
    es.eigh(hermitian(150), method="direct", progress=lambda stage, done: seen.append((stage, done)))
    stages, fractions = zip(*seen, strict=True)
    assert len(set(stages)) > 3 and list(fractions) == sorted(fractions) and 0 < fractions[-1] <= 1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("gpus", [[0], [0, 0]])
def test_a_job_stops_at_any_stage_and_its_context_goes_on(gpus):
    a = hermitian(100)
    countdown = [0]

    def progress(stage, done):
        countdown[0] -= 1
        if countdown[0] == 0:
            context.cancel()

    context = es.Context(progress=progress, gpus=gpus)
    for stop_at in range(1, 7):
        countdown[0] = stop_at
        with pytest.raises(es.Cancelled):
            es.eigh(a, context=context, method="direct", out="out")
        assert listing() == []
    assert_eigenpairs(a, *es.eigh(a, context=context), np.linalg.eigvalsh(a))


def test_a_context_refuses_a_second_job_at_once():
    context = es.Context(progress=lambda stage, done: es.eigh(np.eye(2), context=context))
    with pytest.raises(es.UsageError, match="running a job"):
        es.eigh(np.eye(2), context=context)


def test_ctrl_c_stops_a_job():
    """No Python code runs between the signal and the job, so only the job can notice it."""
    values = es._native.Array()
    a, b = (None, None, es._arrays.describe(hermitian(50))), (None, None, None)
    arguments = [*a, *b, values, None, es._native.Subset.all(), "", None, None, None]
    steps = [partial(ctypes.CDLL(None)["raise"], int(signal.SIGINT)), partial(es.Context()._open().eig, *arguments)]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            list(map(methodcaller("__call__"), steps))
    finally:
        signal.signal(signal.SIGINT, handler)
    with pytest.raises(es.UsageError, match="no result"):
        values.describe_result()


def test_ranks_share_a_job_and_its_failure():
    script = """
import os, threading
import numpy as np, pytest
from library import assert_close, assert_eigenpairs, es, gaussian
from mpi4py import MPI
from program import hermitian, wait_until

world = MPI.COMM_WORLD
a = hermitian(80, "complex128")
exact = np.linalg.eigvalsh(a)
with es.Context(comm=world, threads=1) as context:
    # Rank 1 joins only once another thread of rank 0 has run, which it cannot if the job holds the interpreter.
    if world.rank == 0:
        threading.Timer(0.1, os.mkdir, ["ran"]).start()
    if world.rank == 1:
        wait_until(lambda: os.path.exists("ran"))
    assert_eigenpairs(a, *es.eigh(a, context=context, verify="full"), exact)
    assert_eigenpairs(a, *es.eigh(a, context=context, out="out", largest=9), exact[-9:])
    u, s, vh = es.svd(a[:50], context=context)
    assert_close(u * s @ vh, a[:50], 1e-11)
    stack = gaussian((11, 4, 4))
    assert_close(es.batch.inv(stack, context=context) @ stack, np.tile(np.eye(4), (11, 1, 1)), 1e-11)
    with pytest.raises(es.UsageError, match="missing.npy"):
        es.eigh("missing.npy" if world.rank == 1 else a, context=context)
group = min(world.rank, 1)
assert_close(es.eigvalsh(a + group * np.eye(80), comm=world.Split(group), threads=1), exact + group, 1e-11)
"""
    command = [*MPIRUN, "-n", "3", sys.executable, "-m", "mpi4py", "-c", script]
    subprocess.run(command, env=RANK_ENVIRONMENT, check=True, timeout=300)
