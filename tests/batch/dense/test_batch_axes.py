"""Stacks with several leading axes, and batch eig --overlap."""

import h5py
import numpy as np
import pytest
import scipy.linalg
from program import DEVICE, TYPES, report, run
from stacks import (
    INACCURATE,
    NOT_DEFINITE,
    NOT_FINITE,
    NOT_HERMITIAN,
    adjoint,
    assert_phases,
    assert_svd,
    batch,
    bound_of,
    gaussian,
    load,
    with_spectrum,
)


@pytest.mark.parametrize("leading", [(3, 4), (1, 5), (5, 1), (2, 3, 2)])
def test_results_keep_the_leading_axes_in_any_order_of_storage(leading):
    a = gaussian((*leading, 3, 2))
    pages = np.moveaxis(a, (-2, -1), (0, 1))
    for saved, axis in (a, "first"), (pages, "last"):
        for order in "CF":
            batch("svd", np.array(saved, order=order), words=["--count-axis", axis])
            s, u, vh, status = load("s", "u", "vh", "status")
            assert (s.shape, u.shape, status.shape) == ((*leading, 2), a.shape, leading)
            assert_svd(*(x.reshape(-1, *x.shape[len(leading) :]) for x in (a, s, u, vh)))
    run("verify", "out")


@pytest.mark.parametrize("sides", [(), (2,)])
def test_solutions_have_the_shape_of_their_sides(sides):
    a, b = gaussian((2, 3, 4, 4)), gaussian((2, 3, 4, *sides), seed=1)
    a[1, 0] = 0
    batch("solve", a, np.asfortranarray(b), words=["--output-format", "hdf5"], code=3)
    x, status = load("x", "status")
    assert status.tolist() == [[0, 0, 0], [2, 0, 0]] and report()["items"]["first_failed"] == [3]
    assert np.allclose(x[0], np.linalg.solve(a[0], b[0].reshape(3, 4, -1)).reshape(b[0].shape))
    with h5py.File("out/result.h5") as file:
        assert np.array_equal(file["x"], x, equal_nan=True)
    run("verify", "out")


def pencils(n, dtype):
    """With overlaps that are well and badly conditioned, and in units that differ widely."""
    worst = 1e3 if np.finfo(dtype).bits == 32 else 1e8
    b = np.array([with_spectrum(n, n, np.geomspace(1, 1 / c, n), dtype, True) for c in (1, 30, worst, 30, 30, 30)])
    a = gaussian(b.shape, b.dtype)
    a += adjoint(a)
    units = np.outer(*[np.exp2(np.linspace(-30, 30, n).round())] * 2)
    a[3], b[3], a[4], b[5] = a[3] * units, b[3] * units, 0, b[5] * 1e-20
    return a.astype(dtype), (b / 2 + adjoint(b) / 2).astype(dtype), np.array([1, 30, worst, 30, 30, 30])


def eig_overlap(a, b, words=(), **options):
    np.save("b.npy", b)
    return batch("eig", a, words=["--overlap", "b.npy", *words], **options)


@pytest.mark.parametrize(
    ("n", "dtype", "method"),
    [*zip([1, 7, 33, 131], TYPES, ["auto", "direct", "vendor", "direct"], strict=True), (40, "float32", "portable")],
)
def test_an_overlap_gives_scipys_pairs(n, dtype, method):
    a, b, conditions = pencils(n, dtype)
    eig_overlap(a, b, ["--method", method])
    values, z = load("values", "vectors")
    run("verify", "out")
    eig_overlap(np.triu(a), np.triu(b), ["--method", method, "--values-only", "--triangle", "upper"])
    run("verify", "out")
    assert z.dtype == dtype
    assert_phases(z)
    bounds = bound_of(a) * conditions
    for k, (ak, bk, zk) in enumerate(zip(*(x.astype("complex128") for x in (a, b, z)), strict=True)):
        exact = scipy.linalg.eigvalsh(ak, bk)
        limit = bounds[k] * np.abs(exact).max()
        assert np.abs(values[k] - exact).max() <= limit and np.abs(load("values")[0][k] - exact).max() <= limit
        assert np.abs(adjoint(zk) @ bk @ zk - np.eye(n)).max() <= bounds[k]
        assert np.abs(adjoint(zk) @ ak @ zk - np.diag(values[k])).max() <= limit


def test_a_bad_overlap_fails_its_item_alone():
    n = 12
    a, b = gaussian((2, 4, n, n)), np.tile(np.eye(n), (2, 4, 1, 1))
    a += adjoint(a)
    b[0, 1, 3, 3], b[0, 2, 5, 1], b[0, 3, 0, 0] = -1, 0.5, np.nan
    b[1, 0] = np.ones((n, n))
    b[1, 1, 0, 1] = b[1, 1, 1, 0] = 2
    b[1, 2] = with_spectrum(n, n, np.geomspace(1, 1e-13, n), "float64", True)
    assert "not positive definite" in eig_overlap(a, b, code=3).stderr
    values, z, status = load("values", "vectors", "status")
    assert status.tolist() == [
        [0, NOT_DEFINITE, NOT_HERMITIAN, NOT_FINITE],
        [NOT_DEFINITE, NOT_DEFINITE, INACCURATE, 0],
    ]
    assert np.isnan(values[status != 0]).all() and np.isnan(z[status != 0]).all()
    assert np.allclose(values[status == 0], np.linalg.eigvalsh(a[status == 0]))
    run("verify", "out")
    b[1, 3, 0, 0] += 1e-9
    np.save("other.npy", b)
    assert "item 7" in run("verify", "out", "--overlap", "other.npy", code=3).stderr
    assert "for each item" in eig_overlap(a, b[0], code=2).stderr


def test_pencils_stream_within_a_budget():
    a, b = gaussian((300, 20, 20)), gaussian((300, 20, 40), seed=1)
    a, b = a + adjoint(a), b @ adjoint(b)
    eig_overlap(a, b, ["--gpus", "0,0", "--device-memory", "1MiB" if DEVICE == "cpu" else "256MiB"])
    assert np.allclose(load("values")[0], [scipy.linalg.eigvalsh(*pair) for pair in zip(a, b, strict=True)])
