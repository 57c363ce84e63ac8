"""cg, judged by residuals that SciPy computes and by the iterations that SciPy takes."""

import inspect
import shutil

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
from matrices import public
from pausing import run_through_stops
from program import DEVICE, MPIRUN, listing, report, run

FORMATS = ["csr", "ell", "sell", "hyb"]


def cg(matrix, rhs, *words, out="out", **options):
    if not isinstance(matrix, str):
        scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix(matrix), precision=17)
        matrix = "a.mtx"
    np.save("b.npy", rhs)
    return run("cg", matrix, "b.npy", "-o", out, "--device", DEVICE, "--force", *words, **options)


def assert_converged(a, b, tolerance=1e-8, dtype="float64"):
    x = np.load("out/x.npy")
    assert (x.shape, x.dtype) == (b.shape, dtype)
    size = np.abs(b).max()
    residual = np.max(np.linalg.norm((a @ x - b) / size, axis=0) / np.linalg.norm(b / size, axis=0))
    assert residual <= 1.01 * tolerance
    assert report()["checks"]["residual"] == pytest.approx(residual, rel=0.01, abs=1e-14)
    details = report()["cg"]
    assert len(details["residual_history"]) == details["iterations"] + 1
    return details["iterations"]


def scipy_iterations(a, b, precondition):
    steps = []
    tolerance = "rtol" if "rtol" in inspect.signature(scipy.sparse.linalg.cg).parameters else "tol"
    inverse = scipy.sparse.linalg.LinearOperator(a.shape, precondition, dtype=a.dtype)
    assert scipy.sparse.linalg.cg(a, b, M=inverse, atol=0, callback=steps.append, **{tolerance: 1e-8})[1] == 0
    return len(steps)


def mesh(side, phases=False):
    """The 5-point Laplacian with uneven rows, and with `phases` a complex one of the same spectrum."""
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    random = np.random.default_rng(side)
    scales = random.uniform(1, 3, side**2) * (np.exp(6j * random.random(side**2)) if phases else 1)
    a = scipy.sparse.diags(scales) @ scipy.sparse.kronsum(line, line) @ scipy.sparse.diags(scales.conj())
    return ((a + a.conj().T) / 2).tocsr(), random.standard_normal(side**2)


@pytest.mark.parametrize("name", ["bcsstk13", "1138_bus", "nos5"])
def test_public_matrices_in_every_format(name):
    path = str(public("matrices") / f"{name}.mtx")
    a = scipy.io.mmread(path).tocsr()
    b, diagonal = a @ np.random.default_rng(0).standard_normal(a.shape[0]), a.diagonal()
    expected = scipy_iterations(a, b, lambda r: r / diagonal)
    for storage in FORMATS:
        cg(path, b, "--storage", storage)
        assert assert_converged(a, b) == pytest.approx(expected, rel=0.15)
        assert report()["cg"]["storage"] == storage
    cg(path, b, "--preconditioner", "ic0", "--precision", "mixed")
    assert assert_converged(a, b) < expected


def reference_preconditioner(name, a):
    dense = a.toarray()
    n = len(dense)
    if name == "none":
        return np.eye(n)
    if name == "block-jacobi":
        return np.linalg.inv(np.where(np.equal.outer(np.arange(n) // 8, np.arange(n) // 8), dense, 0))
    if name == "ic0":
        factor = np.tril(dense)
        for k in range(n):
            factor[k:, k] /= np.sqrt(factor[k, k])
            below = factor[k + 1 :, k]
            factor[k + 1 :, k + 1 :] -= np.outer(below, below.conj()) * (np.tril(dense)[k + 1 :, k + 1 :] != 0)
        return np.linalg.inv(factor @ factor.conj().T)
    # (1 − R(λ)) / λ, where R is the Chebyshev polynomial of degree 5 on [2/50, 2], scaled to R(0) = 1.
    values, vectors = scipy.linalg.eigh(dense, np.diag(np.diag(dense)))
    polynomial = np.polynomial.Chebyshev.basis(5, [2 / 50, 2])
    return vectors * (1 - polynomial(values) / polynomial(0)) / values @ vectors.conj().T


@pytest.mark.parametrize("name", ["none", "block-jacobi", "chebyshev", "ic0"])
def test_preconditioners_take_the_iterations_of_their_definitions(name):
    a, b = mesh(13, phases=True)
    inverse = reference_preconditioner(name, a)
    cg(a, b, "--preconditioner", name)
    assert assert_converged(a, b, dtype="complex128") == pytest.approx(scipy_iterations(a, b, inverse.dot), abs=2)


def test_ic0_with_levels_of_thousands_of_rows():
    """With the red points before the black, L has two levels, and IC(0) changes only the black points' diagonal."""
    a, b = mesh(71)
    order = np.argsort(np.arange(len(b)) % 2, kind="stable")
    a = a[order][:, order]
    lower = scipy.sparse.tril(a, -1)
    pivots = a.diagonal() - lower.power(2) @ (1 / a.diagonal())
    factor = (lower + scipy.sparse.diags(pivots)).tocsc()
    inverse = scipy.sparse.linalg.splu((factor @ scipy.sparse.diags(1 / pivots) @ factor.T).tocsc())
    cg(a, b, "--preconditioner", "ic0")
    assert assert_converged(a, b) == pytest.approx(scipy_iterations(a, b, inverse.solve), abs=2)


def test_auto_times_nothing_and_repeats_bit_for_bit():
    a, b = mesh(20)
    assert "ms a product" not in cg(a, b).stdout
    assert list(report()["cg"]["formats"]) == [report()["cg"]["storage"]]
    first = np.load("out/x.npy")
    cg(a, b)
    assert_converged(a, b)
    assert np.array_equal(np.load("out/x.npy"), first)


def test_compare_prints_the_comparison_and_takes_the_fastest():
    a, b = mesh(20)
    printed = cg(a, b, "--storage", "compare").stdout
    assert_converged(a, b)
    assert printed.count("ms a product") == 4
    times = {name: trial["seconds"] for name, trial in report()["cg"]["formats"].items()}
    assert (list(times), times[report()["cg"]["storage"]]) == (FORMATS, min(times.values()))


def test_one_full_row_does_not_make_the_matrix_dense():
    n = 3000
    a = scipy.sparse.lil_matrix(scipy.sparse.diags(np.linspace(2, 3, n)))
    a[0, 1:] = a[1:, 0] = 0.01
    for storage in "csr", "hyb", "auto", "compare":
        cg(a, np.ones(n), "--storage", storage)
        assert_converged(a, np.ones(n))
    assert "padding" in report()["cg"]["formats"]["ell"]["left_out"]
    assert "--storage auto" in cg("a.mtx", np.ones(n), "--storage", "ell", code=2).stderr


def test_single_and_mixed_precision():
    a, b = mesh(20)
    cg(a, b, "--precision", "single")
    assert_converged(a, b, 1e-4, "float32")
    assert "--precision mixed" in cg(a, b, "--precision", "single", "--tolerance", 1e-10, code=3).stderr
    cg(a * 1e120, b * 1e-150, "--precision", "mixed", "--tolerance", 1e-12)
    assert assert_converged(a * 1e120, b * 1e-150, 1e-12) == report()["cg"]["single_iterations"]
    assert "range" in cg("a.mtx", b, "--precision", "single", code=3).stderr


def test_mixed_precision_turns_to_double_where_single_cannot_tell():
    a, b = np.array([[1, 1 - 1e-9], [1 - 1e-9, 1]]), np.array([1.0, -1.0])
    cg(a, b, "--precision", "mixed", "--tolerance", 1e-6)
    assert assert_converged(a, b, 1e-6) > report()["cg"]["single_iterations"]


def test_several_sides_and_going_on_from_an_unconverged_result():
    a, b = mesh(12)
    b = np.column_stack([b, 0 * b, b[::-1]])
    assert "did not converge" in cg(a, b, "--max-iterations", 30, code=3).stderr
    assert "x.npy" not in listing()
    assert report()["cg"]["columns"]["iterations"] == [30, 0, 30]
    reached = report()["cg"]["columns"]["residuals"]
    shutil.copy("out/x.rejected.npy", "x0.npy")
    cg(a, b, "--initial", "x0.npy")
    np.testing.assert_allclose(np.load("out/x.npy"), np.linalg.solve(a.toarray(), b), atol=1e-6)
    assert pytest.approx(report()["cg"]["residual_history"][0]) in reached


def test_a_sparse_matlab_variable_streamed_from_disk_over_ranks():
    a, b = mesh(90)
    a = (a @ a + 20 * scipy.sparse.identity(len(b))).tocsc()
    with h5py.File("a.mat", "w") as file:
        group = file.create_group("a")
        group.attrs["MATLAB_sparse"] = np.uint64(len(b))
        group["data"], group["ir"], group["jc"] = a.data, a.indices.astype("u8"), a.indptr.astype("u8")
    device = 640 << 10 if DEVICE == "cpu" else 96 << 20
    cg("a.mat", b, "--device-memory", device, "--host-memory", "512KiB", launcher=[*MPIRUN, "-np", 2])
    assert assert_converged(a, b) == pytest.approx(scipy_iterations(a, b, lambda r: r / a.diagonal()), abs=2)
    assert report()["memory"]["device_peak"] <= device
    assert report()["memory"]["host_peak"] <= 512 << 10
    assert (report()["plan"]["streamed"] and report()["bytes"]["disk_read"] > 0) or DEVICE != "cpu"


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU's libraries need a larger budget")
def test_vectors_beyond_both_budgets():
    line = scipy.sparse.diags([-1.0, 4.0, -1.0], [-1, 0, 1], (150, 150))
    a, b = scipy.sparse.kronsum(line, line).tocsr(), np.random.default_rng(0).standard_normal(150**2)
    cg(a, b, "--device-memory", "256KiB", "--host-memory", "512KiB", launcher=[*MPIRUN, "-np", 3])
    assert assert_converged(a, b) == pytest.approx(scipy_iterations(a, b, lambda r: r / 8), abs=1)
    assert report()["memory"]["device_peak"] <= 256 << 10
    assert report()["memory"]["host_peak"] <= 512 << 10


@pytest.mark.parametrize(
    ("matrix", "rhs", "words", "saying"),
    [
        ([[2, 1], [0.5, 2]], [1, 1], [], "not symmetric: entry (1, 2) is 1, and (2, 1) is 0.5"),
        ([[2, 1j], [1j, 2]], [1, 1], [], "not Hermitian"),
        ([[2, 1], [1, 0]], [1, 1], [], "not positive definite: its diagonal entry 2"),
        ([[1, 2], [2, 1]], [1, 0], [], "not positive definite: iteration 2"),
        ([[1, 2], [2, 1]], [1, 0], ["--precision", "mixed"], "not positive definite: iteration"),
        ([[1, 2], [2, 1]], [1, 0], ["--preconditioner", "block-jacobi"], "not positive definite"),
        ([[1, 0], [0, np.inf]], [1, 1], [], "Inf at row 1, column 1 (counting from 0)"),
        ([[1, 0], [0, 1]], [1, np.nan], [], "NaN at row 1, column 0"),
        ([[1, 0], [0, 1]], [1, 1, 1], [], "(2) or (2, k)"),
        ([[1, 0], [0, 1]], [1, 1], ["--degree", 3], "--preconditioner chebyshev"),
    ],
)
def test_bad_input_is_said_plainly(matrix, rhs, words, saying):
    assert saying in cg(np.multiply(matrix, 1.0), rhs, *words, code=2).stderr


def rod(penalty, n=40):
    """Held at 1 on the left by a penalty, whose load is nearly all of ‖b‖, and pulled on the right."""
    a = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n)).tolil()
    a[0, 0], a[-1, -1] = 1 + penalty, 1
    b = np.zeros(n)
    b[0], b[-1] = penalty, 0.25
    return a, b, 1 + 0.25 / penalty + 0.25 * np.arange(n)


@pytest.mark.parametrize(
    ("penalty", "words", "ranks"),
    [(1e9, ["--preconditioner", "none"], 1), (1e30, ["--precision", "mixed"], 2), (1e100, [], 1)]
    + [(1e30, ["--preconditioner", name], 1 + k % 2) for k, name in enumerate(["block-jacobi", "ic0", "chebyshev"])],
)
def test_a_penalty_hides_no_other_row(penalty, words, ranks):
    a, b, exact = rod(penalty)
    cg(a, b, *words, launcher=[*MPIRUN, "-np", ranks] if ranks > 1 else [])
    np.testing.assert_allclose(np.load("out/x.npy"), exact, rtol=1e-6)
    assert report()["cg"]["columns"]["scaled_residuals"][0] <= 1e-7
    run("verify", "out")


def test_a_solution_that_meets_only_the_penalty_fails():
    a, b, exact = rod(1e12)
    assert "divided by its diagonal" in cg(a, b, "--max-iterations", 2, code=3).stderr
    assert report()["cg"]["columns"]["residuals"][0] < 1e-8
    cg(a, b)
    np.save("out/x.npy", np.where(np.arange(len(b)) == 0, exact, 0))
    assert "divided by its diagonal" in run("verify", "out", code=3).stderr


@pytest.mark.parametrize(
    ("sides", "words", "extra"),
    [((), [], 1.02), ((3,), ["--precision", "mixed"], 1.1), ((4,), ["--preconditioner", "ic0"], 2)],
)
def test_a_stopped_run_goes_on_along_its_direction(sides, words, extra):
    """`extra` bounds the iterations by those of a run that never stops. The small budget streams the vectors."""
    a, _ = mesh(56 if not sides else 32)
    b = np.random.default_rng(0).standard_normal((a.shape[0], *sides))
    cg(a, b, *words, out="whole")
    job = ["cg", "a.mtx", "b.npy", "-o", "out", "--device", "cpu", "--threads", 1, "--storage", "csr", *words]
    side, _ = run_through_stops(job, ["64KiB", "8MiB"])
    assert (side > 0) == bool(sides)
    assert assert_converged(a, b) <= extra * report("whole")["cg"]["iterations"]
