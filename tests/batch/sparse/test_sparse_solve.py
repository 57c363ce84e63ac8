"""batch sparse-solve, judged by residuals that SciPy computes. EIGENSTREAM_TEST_SYSTEMS=1000 runs it at full size."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from matrices import public
from pausing import run_through_stops
from program import DEVICE, MPIRUN, PROGRAM, listing, report, run

NOT_FINITE, SINGULAR = 1, 2


@pytest.fixture(autouse=True)
def needs_suitesparse():
    if b"needs SuiteSparse" in PROGRAM.read_bytes():
        pytest.skip("the build is without SuiteSparse")


def write_entries(path, n, rows, cols, values=None, symmetry="general"):
    """Keeps the order, the zeros and the repeats."""
    field = "pattern" if values is None else "complex" if np.iscomplexobj(values) else "real"
    numbers = {"pattern": [], "real": [values], "complex": [np.real(values), np.imag(values)]}[field]
    header = f"%%MatrixMarket matrix coordinate {field} {symmetry}\n{n} {n} {len(rows)}"
    table = np.column_stack([np.add(rows, 1), np.add(cols, 1), *numbers])
    np.savetxt(path, table, "%.17g", header=header, comments="")


def solve(values, rhs, *words, pattern="p.mtx", out="out", **options):
    if isinstance(values, np.ndarray):
        np.save("v.npy", values)
        values = "v.npy"
    np.save("b.npy", rhs)
    return run("batch", "sparse-solve", pattern, values, "b.npy", "-o", out, "--device", DEVICE, *words, **options)


def assert_solved(rows, cols, values, rhs, statuses=0, dtype="float64", out="out"):
    x, status = np.load(Path(out, "x.npy")), np.load(Path(out, "status.npy"))
    assert (x.shape, x.dtype) == (rhs.shape, dtype)
    np.testing.assert_array_equal(status, np.broadcast_to(statuses, len(rhs)))
    assert np.isnan(x[status != 0]).all()
    n = rhs.shape[1]
    errors = []
    for k in np.flatnonzero(status == 0):
        a = scipy.sparse.csr_array((values[k].astype(complex), (rows, cols)), (n, n))
        scale = abs(a).sum(axis=1).max() * np.abs(x[k]).max(axis=0) + np.abs(rhs[k]).max(axis=0)
        errors.append(np.max(np.abs(a @ x[k] - rhs[k]).max(axis=0) / scale))
    checks = report(out)["checks"]
    assert max(errors) <= checks["residual"] + np.finfo(dtype).eps
    assert checks["residual"] <= checks["bound"] == pytest.approx(50 * np.sqrt(n) * np.finfo(dtype).eps)


def random_systems(n=40, count=9, dtype="float64", sides=()):
    """The large entries lie on a cycle, so the diagonal is empty or weak. Some places come twice."""
    random = np.random.default_rng(n)
    rows = np.concatenate([np.arange(n), random.integers(n, size=3 * n)])
    cols = np.concatenate([np.roll(np.arange(n), 3), random.integers(n, size=3 * n)])
    draw = lambda *shape: random.uniform(-1, 1, shape) + 1j * random.uniform(-1, 1, shape)  # noqa: E731
    values, rhs = draw(count, 4 * n), draw(count, n, *sides)
    values[:, :n] += 9
    if np.dtype(dtype).kind != "c":
        values, rhs = values.real, rhs.real
    write_entries("p.mtx", n, rows, cols)
    return rows, cols, values.astype(dtype), rhs.astype(dtype)


@pytest.mark.parametrize("buses", [14, 30, 118, 300, 1354, 2869])
def test_power_flow_with_outages(buses):
    count = int(os.environ.get("EIGENSTREAM_TEST_SYSTEMS", "12"))
    path = public("powerflow") / f"case{buses}_jacobian.mtx"
    base = scipy.io.mmread(path)
    rows, cols, n = base.row, base.col, base.shape[0]
    random = np.random.default_rng(buses)
    values = base.data * random.uniform(0.95, 1.05, (count, base.nnz))
    statuses = np.zeros(count)
    for k in range(0, count, 2):
        e = random.choice(np.flatnonzero(rows != cols))
        ends = [rows[e], cols[e]]
        values[k, np.isin(rows, ends) & np.isin(cols, ends) & (rows != cols)] = 0
        if k % 10 == 0:
            values[k, (rows == ends[0]) | (cols == ends[0])] = 0
            statuses[k] = SINGULAR
    rhs = random.standard_normal((count, n))
    assert "singular" in solve(values, rhs, pattern=path, code=3).stderr
    assert_solved(rows, cols, values, rhs, statuses)
    assert report()["items"]["redone"] == report()["items"]["failed"] == np.count_nonzero(statuses)
    exact = scipy.sparse.linalg.spsolve(scipy.sparse.csc_matrix((values[1], (rows, cols))), rhs[1])
    np.testing.assert_allclose(np.load("out/x.npy")[1], exact, atol=1e-8 * np.abs(exact).max())


@pytest.mark.parametrize(("precision", "result"), [("double", "c16"), ("mixed", "c16"), ("single", "c8")])
def test_complex_factors_beyond_shared_memory(precision, result):
    line = scipy.sparse.diags([-1.0, 3.0, -1.0], [-1, 0, 1], (40, 40))
    a = scipy.sparse.kronsum(line, line).tocoo()
    random = np.random.default_rng(0)
    values = (a.data * np.exp(6j * random.random((3, a.nnz)))).astype(result)
    rhs = random.standard_normal((3, 1600)).astype(result)
    write_entries("p.mtx", 1600, a.row, a.col)
    solve(values, rhs, "--precision", precision)
    assert_solved(a.row, a.col, values, rhs, dtype=result)
    assert report()["items"]["redone"] == 0
    assert report()["factors"]["entries"] * 8 > 256 << 10


def test_a_matching_of_large_entries_undoes_shuffled_rows():
    """The pattern alone would put weak entries on the diagonal, and the pivots would then leave AMD's order."""
    line = scipy.sparse.diags([-1.0, 9.0, -1.0], [-1, 0, 1], (20, 20))
    a = scipy.sparse.kronsum(line, line).tocoo()
    values, rhs, entries = a.data[None], np.ones((1, 400)), []
    for rows in a.row, np.random.default_rng(0).permutation(400)[a.row]:
        write_entries("p.mtx", 400, rows, a.col)
        solve(values, rhs, "--force")
        assert_solved(rows, a.col, values, rhs)
        entries.append(report()["factors"]["entries"])
    assert entries[1] <= 1.05 * entries[0]


@pytest.mark.parametrize(
    ("given", "words", "result"),
    [
        ("float32", [], "float32"),
        ("complex64", [], "complex64"),
        ("complex128", [], "complex128"),
        ("float64", ["--precision", "mixed"], "float64"),
        ("complex64", ["--precision", "mixed"], "complex128"),
    ],
)
def test_precisions(given, words, result):
    rows, cols, values, rhs = random_systems(dtype=given, sides=(3,))
    solve(np.asfortranarray(values), rhs, *words)
    assert_solved(rows, cols, values, rhs, dtype=result)
    assert report()["items"]["redone"] == 0


def test_systems_that_need_other_pivots_or_are_bad_spoil_no_other():
    rows, cols = np.divmod(np.arange(9), 3)
    write_entries("p.mtx", 3, rows, cols)
    good = np.eye(3) + 0.1
    systems = [good, np.eye(3)[::-1], [[1e-14, 1, 1], [1, 1, 2], [1, 2, 1]], good * [1e-150, 1, 1e150], good * 1e-200]
    systems += [good * np.nan, np.arange(9).reshape(3, 3) / 7]
    values, rhs = np.reshape(systems, (-1, 9)), np.ones((7, 3))
    solve(values, rhs, code=3)
    assert_solved(rows, cols, values, rhs, [0, 0, 0, 0, 0, NOT_FINITE, SINGULAR])
    np.testing.assert_allclose(np.load("out/x.npy")[3], np.linalg.solve(good, rhs[3]) / [1e-150, 1, 1e150])


def test_numbers_that_single_precision_loses_give_no_wrong_answer():
    rows, cols, values, rhs = random_systems(count=4)
    values[1] *= 1e-43
    rhs[1] *= 1e-43
    rhs[2] *= 1e-60
    values[3] *= 1e-60
    solve(values, rhs, "--precision", "single", code=3)
    assert_solved(rows, cols, values, rhs, [0, 0, 4, 5], "float32")


@pytest.mark.parametrize("precision", ["single", "double", "mixed"])
def test_an_island_of_several_buses_is_singular(precision):
    """No pivot is exactly zero, and a huge solution would pass the residual check."""
    n = 30
    k = np.arange(n - 1)
    rows, cols = np.concatenate([k, k + 1, k, k + 1, [0]]), np.concatenate([k, k + 1, k + 1, k, [0]])
    branches = np.random.default_rng(0).uniform(1, 5, (n, n - 1))
    branches[k + 1, k] = 0
    values, rhs = np.hstack([branches, branches, -branches, -branches, np.ones((n, 1))]), np.ones((n, n))
    write_entries("p.mtx", n, rows, cols)
    solve(values, rhs, "--precision", precision, code=3)
    assert_solved(rows, cols, values, rhs, [0] + [SINGULAR] * (n - 1), "f4" if precision == "single" else "f8")


@pytest.mark.parametrize(("symmetry", "mirror"), [("symmetric", np.positive), ("hermitian", np.conj)])
def test_a_pattern_of_one_triangle(symmetry, mirror):
    rows, cols = np.array([1, 0, 2, 2]), np.array([0, 0, 1, 2])
    write_entries("p.mtx", 3, rows, cols, np.ones(4, complex), symmetry)
    values, rhs = np.array([[1 + 2j, 3, 1j, 5], [2, 1, 1 - 1j, 1]]), np.ones((2, 3))
    solve(values, rhs)
    whole = np.hstack([values, mirror(values[:, [0, 2]])])
    assert_solved([*rows, 0, 1], [*cols, 1, 2], whole, rhs, dtype="complex128")


def test_a_directory_of_files():
    rows, cols, values, rhs = random_systems(count=11)
    Path("cases").mkdir()
    names = [f"case{k}.mtx" for k in range(11)]
    for name, system in zip(names, values, strict=True):
        order = np.random.default_rng(len(name)).permutation(len(rows))
        write_entries(f"cases/{name}", 40, rows[order], cols[order], system[order])
    assert "case9.mtx is taken before case10.mtx" in solve("cases", rhs).stderr
    assert_solved(rows, cols, values, rhs)
    assert Path("out/systems.txt").read_text().split() == names

    kept = (rows != rows[-1]) | (cols != cols[-1])
    write_entries("cases/case7.mtx", 40, rows[kept], cols[kept], values[7, kept])
    message = solve("cases", rhs, out="less", code=2).stderr
    assert "case7.mtx" in message
    assert f"({rows[-1] + 1}, {cols[-1] + 1})" in message
    solve("cases", rhs, "--missing-as-zero", out="less")
    values[7, ~kept] = 0
    assert_solved(rows, cols, values, rhs, out="less")

    write_entries("cases/case3.mtx", 40, rows, cols[::-1], values[3])
    assert "case3.mtx" in solve("cases", rhs, "--missing-as-zero", out="more", code=2).stderr
    assert "x.npy" not in listing("more")


def test_ranks_and_budgets():
    rows, cols, values, rhs = random_systems(n=60, count=700)
    values[[5, 699]] = 0
    statuses = SINGULAR * ~values.any(axis=1)
    budget = 1 << 20 if DEVICE == "cpu" else 96 << 20
    solve(values, rhs, "--device-memory", budget, "--host-memory", "4MiB", launcher=[*MPIRUN, "-np", 3], code=3)
    assert_solved(rows, cols, values, rhs, statuses)
    assert (report()["method"], report()["items"]["first_failed"]) == ("direct", [5, 699])
    assert report()["memory"]["device_peak"] <= budget
    assert report()["memory"]["host_peak"] <= 4 << 20


def test_a_schedule_beyond_the_budget_leaves_all_to_klu():
    rows, cols, values, rhs = random_systems(n=400, count=3)
    solve(values, rhs, "--host-memory", "2MiB")
    assert_solved(rows, cols, values, rhs)
    assert report()["method"] == "klu"


def test_inputs_that_do_not_go_together():
    _, _, values, rhs = random_systems()
    assert "159 values for each system" in solve(values[:, 1:], rhs, code=2).stderr
    assert "(9, 40)" in solve(values, rhs[1:], code=2).stderr
    write_entries("p.mtx", 2, [0, 1], [1, 0], symmetry="symmetric")
    assert "one triangle" in solve(np.ones((1, 2)), np.ones((1, 2)), code=2).stderr
    write_entries("p.mtx", 2, [0, 1], [0, 0])
    assert "structural rank" in solve(np.ones((1, 2)), np.ones((1, 2)), code=3).stderr
    assert np.load("out/status.npy").tolist() == [SINGULAR]


@pytest.mark.parametrize(("words", "side"), [([], "f4"), ([], "f8"), (["--precision", "mixed"], "f4")])
def test_singularity_is_judged_at_the_precision_of_the_values(words, side):
    """Rounded to single precision, a ring without a ground has a condition number of only 10⁸ or so."""
    n = 50
    k = np.arange(n)
    rows, cols = np.concatenate([k, k, (k + 1) % n]), np.concatenate([k, (k + 1) % n, k])
    branches = np.random.default_rng(0).uniform(1, 5, (20, n))
    values = np.hstack([branches + np.roll(branches, 1, axis=1), -branches, -branches]).astype("f4")
    values[::2, 0] += 1
    rhs = np.ones((20, n), side)
    write_entries("p.mtx", n, rows, cols)
    solve(values, rhs, *words, code=3)
    assert_solved(rows, cols, values, rhs, [0, SINGULAR] * 10, "f8" if words else side)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("below", [0, 1])
def test_a_singular_system_need_have_no_small_pivot(dtype, below):
    """The inverse of a bidiagonal matrix grows along its diagonals. A right-hand side of zero does not show it."""
    n = 120
    k = np.arange(n)
    rows, cols = np.concatenate([k, k[:-1] + below]), np.concatenate([k, k[1:] - below])
    ratios = (np.logspace(-6, 3, 19) / np.finfo(dtype).eps) ** (1 / n)
    turns = np.exp(6j * np.random.default_rng(0).random((19, n - 1)))
    turns = turns if np.dtype(dtype).kind == "c" else np.sign(turns.real)
    values = np.hstack([np.ones((19, n)), ratios[:, None] * turns]).astype(dtype)
    write_entries("p.mtx", n, rows, cols)
    solve(values, np.zeros((19, n), dtype), code=3)
    multiples = (1 + ratios) * (ratios**n - 1) / (ratios - 1) * np.finfo(dtype).eps
    status = np.load("out/status.npy")
    assert set(status[multiples > 3]) == {SINGULAR}
    assert set(status[multiples < 1 / 3]) == {0}


def test_a_system_beyond_the_host_budget_is_refused_with_the_size_that_serves():
    n = 100_000
    a = scipy.sparse.diags([-1.0, 4.0, -1.0], [-1, 0, 1], (n, n)).tocoo()
    rhs = np.ones((2, n))
    scipy.io.mmwrite("p.mtx", a, symmetry="general")
    values = np.tile(scipy.io.mmread("p.mtx").data, (2, 1))
    budgets = ["--device-memory", "16MiB" if DEVICE == "cpu" else "96MiB", "--host-memory"]
    needed = re.search(r"--host-memory to (\d+)MiB", solve(values, rhs, *budgets, "16MiB", code=2).stderr)[1]
    solve(values, rhs, *budgets, f"{needed}MiB")
    np.testing.assert_allclose(a @ np.load("out/x.npy")[1], 1)


def test_a_stopped_job_keeps_its_systems_and_those_that_klu_redid():
    rows, cols, values, rhs = random_systems(count=400)
    values[::7] = 0
    np.save("v.npy", values)
    np.save("b.npy", rhs)
    words = ["batch", "sparse-solve", "p.mtx", "v.npy", "b.npy", "-o", "out", "--device", "cpu", "--threads", 1]
    run_through_stops(words, ["96KiB", "128KiB"], code=3)
    assert_solved(rows, cols, values, rhs, np.where(np.arange(400) % 7, 0, SINGULAR))
    assert (report()["method"], report()["items"]["failed"], report()["items"]["redone"]) == ("direct", 58, 58)
