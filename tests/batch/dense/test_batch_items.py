"""batch svd, eig, solve and inverse, against NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest
from program import DEVICE, MPIRUN, SMALL_BUDGET, TYPES, listing, report, run
from stacks import (
    INACCURATE,
    NOT_FINITE,
    NOT_HERMITIAN,
    OVERFLOW,
    SINGULAR,
    adjoint,
    assert_eig,
    assert_solved,
    assert_svd,
    batch,
    gaussian,
    hard_items,
    hard_tridiagonals,
    load,
    with_spectrum,
)

METHODS = ["direct", "portable", "vendor"]


def cases(sizes):
    """Every size with the fastest kernels and every type with every method, in far fewer runs than their product."""
    fastest = [(size, TYPES[k % 4], "direct") for k, size in enumerate(sizes)]
    return fastest + [(sizes[k + 2], dtype, method) for k, dtype in enumerate(TYPES[::-1]) for method in METHODS[1:]]


# The start from AᴴA of a larger item is the CPU's portable method, and a GPU's direct one.
@pytest.mark.parametrize(
    ("shape", "dtype", "method"),
    [
        *cases([(1, 1), (9, 8), (3, 3), (8, 9), (2, 40), (33, 32), (70, 5), (7, 1), (47, 47), (2, 2)]),
        *zip([(41, 300), (125, 125), (70, 64), (50, 50)], TYPES, ["portable"] * 4, strict=True),
        # A GPU has V of these in shared memory, and A in its workspace.
        ((83, 90), "float64", "portable"),
        ((700, 45), "float32", "portable"),
    ],
)
def test_svd(shape, dtype, method):
    a = hard_items(*shape, dtype)
    batch("svd", a, words=["--method", method, "--verify", "full"])
    assert_svd(a, *load("s", "u", "vh"))
    assert not load("status")[0].any()
    assert report()["method"] == method


# A larger item's QL iteration is the CPU's portable method, and a GPU's direct one.
@pytest.mark.parametrize(
    ("n", "dtype", "method"),
    [*cases([1, 8, 3, 6, 17, 32, 2, 5, 50, 4]), (41, "complex64", "portable"), (130, "complex128", "portable")],
)
def test_eig(n, dtype, method):
    a = hard_items(n, n, dtype, hermitian=True)
    batch("eig", a, words=["--method", method])
    assert_eig(a, *load("values", "vectors"))


@pytest.mark.parametrize(("n", "dtype"), [(21, "float64"), (127, "float64"), (24, "float32"), (90, "float32")])
def test_eig_of_tridiagonals(n, dtype):
    a = hard_tridiagonals(n, dtype)
    batch("eig", a, words=["--method", "portable"])
    assert_eig(a, *load("values", "vectors"))


@pytest.mark.parametrize(("dtype", "method"), [*zip(TYPES, ["direct", "vendor", "portable", "direct"], strict=True)])
def test_values_alone(dtype, method):
    a = hard_items(*((45, 60) if method == "portable" else (7, 12)), dtype)
    batch("svd", a, words=["--values-only", "--method", method])
    assert listing() == ["report.html", "report.json", "s.npy", "status.npy"]
    assert_svd(a, *load("s"))
    a = hard_items(19, 19, dtype, hermitian=True)
    batch("eig", a, words=["--values-only", "--method", method])
    assert listing() == ["report.html", "report.json", "status.npy", "values.npy"]
    assert_eig(a, *load("values"))


@pytest.mark.parametrize(("n", "dtype"), [*zip([129, 200, 161, 144], TYPES, strict=True)])
def test_eig_in_stages(n, dtype):
    a = hard_items(n, n, dtype, hermitian=True)
    if np.dtype(dtype).kind == "f":
        a = np.concatenate([a, hard_tridiagonals(n, dtype)])
    batch("eig", a, words=["--method", "direct", "--verify", "full" if n % 2 else "probe"])
    assert_eig(a, *load("values", "vectors"))
    batch("eig", np.triu(a), words=["--method", "direct", "--values-only", "--triangle", "upper"])
    assert_eig(a, *load("values"))


@pytest.mark.parametrize(
    ("shape", "dtype"), [*zip([(130, 300), (163, 163), (190, 129), (144, 145)], TYPES, strict=True)]
)
def test_svd_in_stages(shape, dtype):
    a = hard_items(*shape, dtype)
    batch("svd", a, words=["--method", "direct", "--verify", "full" if shape[1] % 2 else "probe"])
    assert_svd(a, *load("s", "u", "vh"))
    batch("svd", a, words=["--method", "direct", "--values-only"])
    assert_svd(a, *load("s"))


@pytest.mark.skipif(DEVICE == "cpu", reason="the stages take a CPU minutes at these orders")
@pytest.mark.parametrize(("n", "dtype"), [(777, "complex128"), (1030, "float64"), (2051, "float32")])
def test_the_widest_panels_and_groups_of_the_stages(n, dtype):
    clusters = with_spectrum(n, n, np.arange(n) % 3, dtype, hermitian=True)
    a = np.array([gaussian((n, n), dtype), clusters, np.ones((n, n))], dtype)
    batch("svd", a)
    assert_svd(a, *load("s", "u", "vh"))
    a = a + adjoint(a)
    batch("eig", a)
    assert_eig(a, *load("values", "vectors"))


def test_a_bad_item_in_the_stages_spoils_no_other():
    a = gaussian((7, 130, 130))
    a += adjoint(a)
    a[1, 129, 129], a[3, 0, 100], a[4], a[6, 5, 7] = np.nan, -np.inf, 1e308, 9
    # On the CPU the items take several rounds.
    batch("eig", a, words=["--method", "direct", "--device-memory", "8MiB" if DEVICE == "cpu" else "1GiB"], code=3)
    values, vectors, status = load("values", "vectors", "status")
    assert status.tolist() == [0, NOT_FINITE, 0, NOT_FINITE, OVERFLOW, 0, NOT_HERMITIAN]
    assert np.isnan(values[status != 0]).all() and np.isnan(vectors[status != 0]).all()
    assert_eig(a[status == 0], values[status == 0], vectors[status == 0])


def systems(n, dtype):
    """Items that can be solved, and after them items that are singular."""
    limits = np.finfo(dtype)
    plain = gaussian((9, n, n), dtype) + (np.sqrt(n) * np.eye(n)).astype(dtype)
    grades = np.logspace(-12, 12, n)
    good = [
        *plain,
        np.eye(n)[::-1],
        np.diag(grades),
        plain[0] * grades,
        plain[1] * grades[:, None],
        with_spectrum(n, n, np.geomspace(1, 2000 * limits.eps, n), dtype),
        plain[2] * (limits.max / 4096),
        plain[3] * (limits.tiny * 4096),
    ]
    singular = [np.zeros((n, n)), plain[4] * (np.arange(n) > 0)]
    if n > 2:
        singular += [
            np.ones((n, n)),
            np.arange(1, n * n + 1).reshape(n, n),
            plain[5][[*range(n - 1), 0]],
            with_spectrum(n, n, np.arange(n) > 0, dtype),
        ]
    return np.array(good + singular).astype(dtype), len(good)


@pytest.mark.parametrize(("n", "dtype", "method"), cases([1, 16, 3, 8, 5, 32, 13, 2, 40, 20, 67, 19, 11, 2]))
def test_solve_and_inverse(n, dtype, method):
    a, good = systems(n, dtype)
    b = gaussian((len(a), n) if n % 2 == 0 else (len(a), n, 19), dtype, seed=3)
    identities = np.broadcast_to(np.eye(n, dtype=dtype), a.shape)
    for job, inputs, sides, name in ("solve", (a, b), b, "x"), ("inverse", (a,), identities, "inverse"):
        batch(job, *inputs, words=["--method", method], code=3)
        x, status = load(name, "status")
        assert status.tolist() == [0] * good + [SINGULAR] * (len(a) - good)
        assert_solved(a[:good], sides[:good], x[:good])
        assert np.isnan(x[good:]).all()


@pytest.mark.parametrize(("n", "dtype"), [(16, "float64"), (5, "complex128"), (70, "float64")])
def test_mixed_precision_refines_and_redoes(n, dtype):
    conditions = [1, 1e2, 1e4, 1e10, 10, 1e12, 1e3]
    a = np.array([with_spectrum(n, n, np.geomspace(1, 1 / c, n), dtype) for c in conditions])
    a[0] *= 1e200
    a[1] *= 1e-200
    a = np.concatenate([a, np.ones((1, n, n))])
    b = gaussian((len(a), n, 2), dtype)
    identities = np.broadcast_to(np.eye(n, dtype=dtype), a.shape)
    for job, inputs, sides, name in ("solve", (a, b), b, "x"), ("inverse", (a,), identities, "inverse"):
        batch(job, *inputs, words=["--precision", "mixed"], code=3)
        x, status = load(name, "status")
        assert status.tolist() == [0] * len(conditions) + [SINGULAR]
        assert_solved(a[:-1], sides[:-1], x[:-1])
        assert report()["items"]["redone_in_double"] == 2


@pytest.mark.parametrize("method", ["direct", "vendor"])
@pytest.mark.parametrize(
    ("job", "names"), [("svd", ["u", "s", "vh"]), ("eig", ["values", "vectors"]), ("inverse", ["inverse"])]
)
def test_a_bad_item_spoils_no_other(job, names, method):
    a = gaussian((40, 6, 6))
    a += adjoint(a)
    batch(job, a, words=["--method", method], out="clean")
    a[3, 5, 5], a[17, 0, 1], a[39] = np.nan, -np.inf, np.nan
    a[20] = 1e-310 * np.eye(6) if job == "inverse" else 1e308
    done = batch(job, a, words=["--method", method, "--verify", "none"], code=3)
    assert "4 of 40 items failed: item 3 holds NaN" in done.stderr
    status = load("status")[0]
    assert {k: status[k] for k in np.flatnonzero(status)} == {
        3: NOT_FINITE,
        17: NOT_FINITE,
        20: OVERFLOW,
        39: NOT_FINITE,
    }
    for result, clean in zip(load(*names), load(*names, out="clean"), strict=True):
        assert np.isnan(result[status != 0]).all()
        assert np.array_equal(result[status == 0], clean[status == 0])
    assert (report()["status"], report()["items"]["first_failed"]) == ("failed", [3, 17, 20, 39])


@pytest.mark.parametrize(("n", "sides"), [(64, 1), (40, 9)])
def test_the_check_catches_pivot_growth_and_a_bad_side_fails_its_item(n, sides):
    wilkinson = np.eye(n) - np.tril(np.ones((n, n)), -1)
    wilkinson[:, -1] = 1
    a, b = np.array([wilkinson, np.eye(n), np.eye(n)]), gaussian((3, n, sides))
    b[2, 7, -1] = np.nan
    batch("solve", a, b, code=3)
    x, status = load("x", "status")
    assert status.tolist() == [INACCURATE, 0, NOT_FINITE]
    assert np.isnan(x[[0, 2]]).all() and np.array_equal(x[1], b[1])


def test_an_item_must_be_hermitian_unless_a_triangle_is_chosen():
    a = gaussian((5, 4, 4), "complex128")
    a += adjoint(a)
    halves = a.copy()
    halves[2] = np.tril(a[2])
    assert "--triangle" in batch("eig", halves, code=3).stderr
    assert load("status")[0].tolist() == [0, 0, NOT_HERMITIAN, 0, 0]
    lower = np.where(np.tri(4) > 0, a, np.nan)
    for name, half in ("lower", lower), ("upper", adjoint(lower)):
        batch("eig", half, words=["--triangle", name])
        assert_eig(a, *load("values", "vectors"))


def test_items_beyond_single_precision_fail_there():
    a = gaussian((4, 3, 3)) * np.array([1, 1e-60, 1e60, 0])[:, None, None]
    batch("svd", a, words=["--precision", "single"], code=3)
    s, status = load("s", "status")
    assert status.tolist() == [0, NOT_FINITE, NOT_FINITE, 0]
    assert_svd(a[[0, 3]].astype("float32"), s[[0, 3]])


def test_many_items_stream_over_ranks_and_devices_within_the_budgets():
    a = gaussian((70_001, 3, 2), "float32")
    a[[5, 69_999]] = np.nan
    batch("svd", a, out="whole", code=3)
    words = ["--device-memory", SMALL_BUDGET // 8 if DEVICE == "cpu" else SMALL_BUDGET, "--host-memory", "2MiB"]
    batch("svd", a, words=[*words, "--gpus", "0,0"], launcher=[*MPIRUN, "-n", "2"], code=3)
    names = ["s", "u", "vh", "status"]
    for streamed, whole in zip(load(*names), load(*names, out="whole"), strict=True):
        assert np.array_equal(streamed, whole, equal_nan=True)
    assert_svd(a[6:-2], *(result[6:-2] for result in load(*names[:3])))
    facts = report()
    assert (facts["devices"], facts["items"]["first_failed"]) == (4, [5, 69_999])
    assert facts["memory"]["device_peak"] <= words[1] and facts["memory"]["host_peak"] <= 2 << 20
    assert facts["bytes"]["to_device"] == a.nbytes


def test_large_items_with_more_devices_than_items_and_a_small_host_budget():
    a = gaussian((2, 150, 270))
    batch("svd", a, words=["--gpus", "0,0,0", "--host-memory", "1MiB", "--device-memory", "256MiB"])
    assert_svd(a, *load("s", "u", "vh"))


def test_stacks_as_users_save_them():
    a = np.random.default_rng(0).integers(-99, 99, (300, 5, 3))
    batch("svd", a.astype("float64"), out="clean")
    clean = load("u", out="clean")[0]
    for saved in np.asfortranarray(a.astype(">f8")), a.astype("int16"):
        batch("svd", saved)
        assert np.array_equal(load("u")[0], clean)
    a.astype("int32").tofile("raw.bin")
    run("batch", "svd", "raw.bin", "-o", "raw", "--device", DEVICE, "--shape", "300x5x3", "--dtype", "int32")
    assert np.array_equal(load("u", out="raw")[0], clean)


def test_one_matrix_is_one_item_and_types_are_promoted():
    a, b = gaussian((4, 4), "float32"), gaussian(4, "complex128")
    batch("solve", a, b)
    assert_solved(a.astype("complex128")[None], b[None], load("x")[0][None])


def test_the_budget_that_the_message_names_is_enough():
    a = gaussian((3, 200, 200))
    done = batch("inverse", a, words=["--device-memory", "512KiB"], code=2)
    assert not Path("out").exists()
    words = ["--device-memory", done.stderr.split("raise --device-memory to ")[1].strip()]
    plan = json.loads(batch("inverse", a, words=[*words, "--dry-run", "--json"]).stdout)["plan"]
    batch("inverse", a, words=words)
    assert report()["memory"]["device_peak"] == plan["memory"]["device_peak"]
    assert np.allclose(load("inverse")[0], np.linalg.inv(a))


@pytest.mark.parametrize(
    ("job", "shapes", "words", "message"),
    [
        ("eig", [(4, 3, 2)], [], "must be square"),
        ("solve", [(2, 3, 4, 4), (3, 2, 4)], [], "leading axes"),
        ("svd", [(7,)], [], "no stack of matrices"),
        ("svd", [(0, 3, 3)], [], "no entries"),
        ("svd", [(4, 3, 3)], ["--precision", "mixed"], "single"),
        ("svd", [(4, 3, 3)], ["--packed", "lower"], "does not apply"),
        ("solve", [(4, 3, 3), (5, 3)], [], "(count, n) or (count, n, k)"),
        ("solve", [(4, 3, 3), (4, 2, 3)], [], "(count, n) or (count, n, k)"),
    ],
)
def test_bad_input_is_refused(job, shapes, words, message):
    assert message in batch(job, *map(np.ones, shapes), words=words, code=2).stderr
    assert not Path("out").exists()


def test_a_truncated_stack_is_refused():
    np.save("a.npy", np.ones((9, 3, 3)))
    Path("a.npy").write_bytes(Path("a.npy").read_bytes()[:-8])
    assert "truncated" in run("batch", "svd", "a.npy", "-o", "out", "--device", DEVICE, code=2).stderr


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", [16, 40, 43])
def test_the_laplacians_of_graphs_are_singular(n, dtype):
    """Their last pivot alone puts many below the limit, and a right-hand side in their range has a modest solution."""
    edges = np.triu(np.random.default_rng(n).random((500, n, n)) < np.linspace(1, 0.2, 500)[:, None, None], 1)
    edges = (edges | adjoint(edges)).astype(dtype)
    a = (np.eye(n) * edges.sum(axis=2, keepdims=True) - edges).astype(dtype)
    for job, arrays in ("inverse", [a]), ("solve", [a, a[:, :, 0]]):
        batch(job, *arrays, code=3)
        assert set(load("status")[0]) == {SINGULAR}
