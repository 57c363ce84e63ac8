"""eig --method sparse, judged by closed forms and by dense solvers in SciPy."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
from matrices import public
from pausing import run_through_stops
from program import DEVICE, MPIRUN, eig, report, run
from sparse_models import beam, heisenberg, laplacian, membrane, solid, string, with_phases


def save(name, matrix):
    if not scipy.sparse.issparse(matrix):
        return matrix
    scipy.sparse.save_npz(name, matrix.tocsr(), compressed=False)
    return name


def modes(a, b, *words, method="sparse", ranks=1, **options):
    pair = [] if b is None else ["--overlap", save("b.npz", b)]
    launcher = [*MPIRUN, "-n", ranks] if ranks > 1 else []
    return eig(
        save("a.npz", a), *pair, "--method", method, "--force", "--threads", 1, *words, launcher=launcher, **options
    )


def assert_modes(a, b, expected, floor=0.0, tolerance=1e-8):
    """Each value is right relative to itself or to `floor`, and the vectors are those of the user's pair."""
    values, z = np.load("out/values.npy"), np.load("out/vectors.npy")
    assert values.shape == expected.shape
    assert np.all(np.abs(values - expected) <= tolerance * np.maximum(np.abs(expected), floor))
    z = z.astype(np.result_type(z.dtype, np.float64))
    b = scipy.sparse.identity(len(z)) if b is None else b
    assert np.abs(z.conj().T @ (b @ z) - np.eye(len(values))).max() <= tolerance
    sizes = (abs(a).sum(axis=1).max() + np.abs(values) * abs(b).sum(axis=1).max()) * np.linalg.norm(z, axis=0)
    assert np.all(np.linalg.norm(a @ z - (b @ z) * values, axis=0) <= tolerance * sizes)
    assert np.all(np.where(z.imag == 0, z.real, 0).max(axis=0) >= np.abs(z).max(axis=0) * (1 - 1e-6))
    assert report()["status"] == "ok"


def lowest_by_lapack(a, b, count, shift=0.0):
    """Through the factor of A + shift B, which keeps the small values accurate."""
    b = np.eye(a.shape[0]) if b is None else b.toarray()
    return 1 / scipy.linalg.eigh(b, a.toarray() + shift * b, eigvals_only=True)[: -count - 1 : -1] - shift


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_a_membrane_and_a_spin_chain_on_any_ranks(ranks):
    k, m, exact = membrane(20)
    h = heisenberg(10)
    states = np.linalg.eigvalsh(h.toarray())[:7]
    if ranks % 2 == 0:
        (k, m), (h,) = with_phases(k, m), with_phases(h)
    modes(k, m, "--smallest", 20, ranks=ranks)
    assert_modes(k, m, exact[:20])
    assert report()["sparse"]["factor_bytes"] > 0
    modes(h, None, "--smallest", 7, ranks=ranks)
    assert_modes(h, None, states)
    assert "storage" in report()["sparse"]


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_public_stiffness_matrices(ranks):
    folder = public("matrices")
    for first, second in ("lund_a.mtx", "lund_b.mtx"), ("bcsstk13.mtx", None):
        a, b = (name and scipy.io.mmread(folder / name).tocsr() for name in (first, second))
        modes(folder / first, second and folder / second, "--smallest", 10, ranks=ranks)
        # Rayleigh quotients in extended precision, of vectors that SciPy finds.
        z = scipy.sparse.linalg.eigsh(a, 10, b, sigma=0, v0=np.ones(a.shape[0]))[1].astype(np.longdouble)
        weighted = z if b is None else b.astype(np.longdouble) @ z
        assert_modes(a, b, np.sort((z * (a.astype(np.longdouble) @ z)).sum(axis=0) / (z * weighted).sum(axis=0)))


def test_rigid_modes():
    k, m = solid(6, 3, 3, clamped=False)
    exact = lowest_by_lapack(k, m, 12, shift=0.01)
    exact[:6] = 0
    for count in 3, 12:
        modes(k, m, "--smallest", count)
        assert_modes(k, m, exact[:count], floor=exact[6])
    k, m, exact = string(3000, free=True)
    modes(k, m, "--smallest", 4)
    assert_modes(k, m, exact[:4], floor=exact[1])


def test_massless_unknowns():
    k, _, _ = string(201)
    m = scipy.sparse.diags(np.arange(201) % 2.0)
    modes(k, m, "--smallest", 9)
    assert_modes(k, m, lowest_by_lapack(k, m, 9))
    assert "100 rows" in modes(k, m, "--smallest", 101, code=2).stderr
    assert "no largest" in modes(k, m, "--largest", 2, code=2).stderr
    of_rank_one = scipy.sparse.csr_matrix(np.ones((201, 201)))
    assert "all but 1 of the 3" in modes(k, of_rank_one, "--smallest", 3, code=2).stderr


@pytest.mark.parametrize("unit", [1.0, 1e-30])
def test_penalty_constraints(unit):
    k, m, _ = string(402, free=True)
    k = k + scipy.sparse.diags([1e25] + [0.0] * 400 + [1e25])
    modes(k, unit * m, "--smallest", 5)
    assert_modes(k, unit * m, string(400)[2][:5] / unit)
    modes(unit * k, None, "--smallest", 5)
    assert_modes(unit * k, None, unit * laplacian(400)[1][:5])


@pytest.mark.parametrize("clamped", [True, False])
def test_a_slender_beam_whose_lowest_modes_are_below_the_factors_rounding(clamped):
    k, m, exact = beam(8000, clamped)
    if clamped:
        turns = scipy.sparse.diags(np.array([1, 1j, -1])[np.arange(k.shape[0]) % 3])
        k, m = (turns @ part @ turns.conj() for part in (k, m))
    modes(k, m, "--smallest", 6, ranks=1 if clamped else 2)
    assert_modes(k, m, exact, floor=exact[0 if clamped else 2])


def test_a_penalty_that_ties_two_bodies_together():
    k, m, _ = string(301, free=True)
    link = scipy.sparse.csr_matrix(([1.0, -1.0], [300, 301], [0, 2]), (1, 602))
    k, m = scipy.sparse.block_diag([k, k]) + 1e13 * link.T @ link, scipy.sparse.block_diag([m, m])
    exact = string(601, free=True)[2]
    modes(k, m, "--smallest", 5)
    assert_modes(k, m, exact[:5], floor=exact[1])


@pytest.mark.parametrize(("first", "spacing"), [(-2, 0), (-2, 1e-8), (-2, 1e-4), (-2, 0.05), (-1e6, 0.05)])
def test_products_beside_a_cluster_or_an_outlier(first, spacing):
    random = np.random.default_rng(0)
    # Long enough for the kernels of thin blocks.
    n = 1200 if DEVICE == "cpu" else 80_000
    exact = np.r_[first, -1 + spacing * np.arange(14), random.uniform(0, 10, n - 15)]
    turn = scipy.sparse.kron([[0.6, 0.8], [-0.8, 0.6]], scipy.sparse.identity(n // 2), "csr")
    turn = turn @ turn[random.permutation(n)]
    a = turn @ scipy.sparse.diags(exact) @ turn.T
    modes(a, None, "--smallest", 4)
    assert_modes(a, None, exact[:4])


def test_values_that_repeat_more_often_than_a_block_is_wide():
    k, m, exact = string(30)
    k, m = (scipy.sparse.block_diag([part] * 11) for part in (k, m))
    modes(k, m, "--smallest", 14)
    assert_modes(k, m, np.repeat(exact, 11)[:14])
    modes(k, None, "--largest", 14)
    assert_modes(k, None, np.repeat(laplacian(30)[1], 11)[-14:])
    for value in 0.0, 3.0:
        same = value * scipy.sparse.identity(50)
        modes(same, None, "--smallest", 6)
        assert_modes(same, None, np.full(6, value))


def test_either_end_of_an_indefinite_pair_and_of_a_crowded_spectrum():
    k, m, exact = membrane(12)
    modes(k - 2 * m, m, "--smallest", 5)
    assert_modes(k - 2 * m, m, exact[:5] - 2)
    modes(k, m, "--largest", 5)
    assert_modes(k, m, exact[-5:])
    a, exact = laplacian(4000)
    modes(a, None, "--largest", 3)
    assert_modes(a, None, exact[-3:], tolerance=1e-12 if "factor_bytes" in report()["sparse"] else 0)


@pytest.mark.parametrize("n", [1, 2, 5, 13])
def test_every_value_of_a_tiny_matrix(n):
    k, m, exact = string(n)
    workers = ["--gpus", "0,0,0"]
    modes(k, m, "--smallest", n, *workers)
    assert_modes(k, m, exact)
    modes(k, None, "--largest", n, *workers)
    assert_modes(k, None, laplacian(n)[1])


def test_single_precision_values_alone_and_one_triangle():
    k, m, exact = membrane(15)
    modes(scipy.sparse.tril(k), scipy.sparse.tril(m), "--smallest", 4, "--precision", "single", "--triangle", "lower")
    assert_modes(k, m, exact[:4], tolerance=1e-5)
    assert np.load("out/vectors.npy").dtype == np.float32
    a, exact = laplacian(12, 13)
    (a,) = with_phases(a)
    modes(scipy.sparse.triu(a), None, "--largest", 3, "--precision", "single", "--triangle", "upper")
    assert_modes(a, None, exact[-3:], tolerance=1e-4)
    modes(a, None, "--largest", 3, "--values-only")
    assert np.load("out/values.npy") == pytest.approx(exact[-3:], rel=1e-8)
    assert not Path("out/vectors.npy").exists()


def test_the_full_check_agrees_and_notices_a_wrong_vector():
    k, m, _ = membrane(14)
    for a, b, end in (k, m, "--smallest"), (k, m, "--largest"), (heisenberg(10), None, "--smallest"):
        modes(a, b, end, 4, "--verify", "full")
        run("verify", "out", "--device", DEVICE)
    z = np.load("out/vectors.npy")
    z[7, 2] += 1e-4
    np.save("out/vectors.npy", z)
    run("verify", "out", "--device", DEVICE, code=3)


def test_bad_input_is_named():
    k, m, _ = string(40)
    assert "--triangle" in modes(scipy.sparse.tril(k), None, "--smallest", 2, code=2).stderr
    assert "NaN" in modes(k, m * np.nan, "--smallest", 2, code=2).stderr
    assert "not positive definite" in modes(k, -m, "--smallest", 2, code=2).stderr
    indefinite = m - 3.5 * scipy.sparse.identity(40)
    assert "not positive definite" in modes(k, indefinite, "--smallest", 20, code=2).stderr
    assert "--smallest K" in modes(k, m, code=2).stderr
    assert "did not converge" in modes(heisenberg(10), None, "--smallest", 2, "--max-iterations", 2, code=3).stderr


def test_a_factor_that_does_not_fit_is_refused_with_a_budget_that_serves():
    k, m, exact = membrane(110)
    message = modes(k, m, "--smallest", 2, "--host-memory", "2MiB", code=2).stderr
    (budget,) = re.findall(r"the sparse factor .* needs .* raise --host-memory to (\w+)", message)
    modes(k, m, "--smallest", 2, "--host-memory", budget)
    assert_modes(k, m, exact[:2])
    assert (
        report()["sparse"]["factor_bytes"] <= report()["memory"]["host_peak"] <= int(budget.removesuffix("MiB")) << 20
    )


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU's libraries need a budget that holds this matrix")
def test_strips_are_streamed_in_a_small_budget():
    n = 1500
    a = scipy.sparse.random(n, n, 0.04, random_state=0)
    a = a + a.T + scipy.sparse.diags(np.r_[200.0, 150.0, np.zeros(n - 2)])
    modes(a, None, "--largest", 2, "--device-memory", "2MiB")
    assert_modes(a, None, np.sort(scipy.sparse.linalg.eigsh(a, 2, which="LA", v0=np.ones(n))[0]))
    assert report()["bytes"]["to_device"] > 10 * 12 * a.nnz


def test_auto_keeps_a_large_input_sparse_and_says_why_it_makes_one_dense():
    k, m, exact = string(40_000)
    modes(k, m, "--smallest", 3, method="auto")
    assert_modes(k, m, exact[:3])
    assert report()["method"] == "sparse"
    plan = ["eig", "a.npz", "--overlap", "b.npz", "--dry-run", "--device", DEVICE]
    assert "dense" not in run(*plan, "--smallest", 3).stdout
    assert "made dense, since the sparse method finds only a few" in run(*plan).stdout
    centered = ["eig", "a.npz", "--smallest", 3, "--center", "--dry-run", "--device", DEVICE]
    assert "made dense, since --center" in run(*centered).stdout
    assert "no --center" in run(*centered, "--method", "sparse", code=2).stderr
    assert "made dense, since svd" in run("svd", "a.npz", "--dry-run", "--device", DEVICE).stdout
    assert "a tenth" in json.dumps(json.loads(run(*plan, "--smallest", 9000, "--json").stdout))
    assert "the sparse input is made dense" in modes(*string(20)[:2], "--smallest", 3, method="auto").stderr


@pytest.mark.parametrize("pair", [False, True])
def test_a_stopped_run_goes_on_with_other_workers(pair):
    a, b, exact = membrane(16) if pair else (-laplacian(19, 20)[0], None, -laplacian(19, 20)[1][::-1])
    job = ["eig", save("a.npz", a), "-o", "out", "--device", "cpu", "--threads", 1, "--method", "sparse"]
    run_through_stops([*job, "--smallest", 12, *(["--overlap", save("b.npz", b)] if pair else [])], ["8MiB", "16MiB"])
    assert_modes(a, b, exact[:12])


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_iterative_method_takes_a_dense_pair(ranks):
    k, m, exact = membrane(12)
    k, m = with_phases(k, m) if ranks > 1 else (k, m)
    np.save("k.npy", k.toarray())
    np.save("m.npy", m.toarray())
    for end, wanted in ("--smallest", exact[:5]), ("--largest", exact[-5:]):
        modes("k.npy", "m.npy", end, 5, "--verify", "full", method="iterative", ranks=ranks)
        assert_modes(k, m, wanted)
        assert (report()["method"], report()["iteration"]["count"] > 1) == ("iterative", True)
    failed = modes("k.npy", "m.npy", "--largest", 5, "--max-iterations", 1, method="iterative", out="bad", code=3)
    assert "did not converge" in failed.stderr
