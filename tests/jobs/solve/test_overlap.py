"""eig --overlap and eig --method iterative, against SciPy, closed forms and published values."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from program import DEVICE, MPIRUN, eig, hermitian, listing, report, run

DATA = Path(os.environ.get("EIGENSTREAM_TEST_DATA", "absent"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="EIGENSTREAM_TEST_DATA is not set")


def positive_definite(n, dtype):
    return (hermitian(n, dtype, seed=1) / n + 2 * np.eye(n)).astype(dtype)


@pytest.mark.parametrize(
    ("a_type", "b_type", "words", "wanted"),
    [
        ("float64", "float64", ["--method", "direct", "--verify", "full"], slice(None)),
        ("float32", "complex128", ["--index", "5:20"], slice(5, 20)),
    ],
)
def test_overlap_matches_scipy_and_verify_sees_a_wrong_vector(a_type, b_type, words, wanted):
    a, b = hermitian(70, a_type), positive_definite(70, b_type)
    np.save("b.npy", b)
    eig(a, "--overlap", "b.npy", *words)
    z = np.load("out/vectors.npy")
    assert z.dtype == b_type
    assert np.allclose(
        np.load("out/values.npy"), scipy.linalg.eigvalsh(a.astype(b_type), b)[wanted], rtol=0, atol=1e-12
    )
    assert np.abs(z.conj().T @ b @ z - np.eye(z.shape[1])).max() < 1e-13
    assert 0.7 < report()["overlap"]["condition"] / np.linalg.cond(b) <= 1
    run("verify", "out", "--device", DEVICE)
    z[:, 3] *= 1 + 1e-9
    np.save("out/vectors.npy", z)
    run("verify", "out", "--device", DEVICE, code=3)


def test_a_bad_overlap_is_refused_and_a_changed_one_is_another_job():
    a, b = hermitian(20), positive_definite(20, "float64")
    np.save("b.npy", b[:19, :19])
    assert "b.npy is 19 by 19" in eig(a, "--overlap", "b.npy", code=2).stderr
    np.save("b.npy", b)
    eig("a.npy", "--overlap", "b.npy")
    b[11, 11] = -1
    np.save("b.npy", b)
    assert "input contents" in eig("a.npy", "--overlap", "b.npy", code=2).stderr
    log = eig("a.npy", "--overlap", "b.npy", out="other", code=2).stderr
    assert "not positive definite" in log
    assert "pivot 11 " in log
    assert listing("other") == ["report.json"]


def diffuse_basis(count, ratio):
    """The hydrogen atom's H and S in even-tempered Gaussians, saved as h.npy and s.npy."""
    exponents = 0.01 * ratio ** np.arange(count)
    sums, products = np.add.outer(exponents, exponents), np.multiply.outer(exponents, exponents)
    s = (2 * np.sqrt(products) / sums) ** 1.5
    h = s * (3 * products / sums - 2 * np.sqrt(sums / np.pi))
    np.save("h.npy", h)
    np.save("s.npy", s)
    return h, s


def test_a_nearly_singular_overlap_needs_its_threshold():
    h, s = diffuse_basis(40, 1.32)
    assert "--overlap-threshold" in eig("h.npy", "--overlap", "s.npy", out="failed", code=3).stderr
    eig("h.npy", "--overlap", "s.npy", "--overlap-threshold", "1e-7", "--verify", "full")
    sizes, directions = np.linalg.eigh(s)
    x = directions[:, sizes > 1e-7] / np.sqrt(sizes[sizes > 1e-7])
    values, z = np.load("out/values.npy"), np.load("out/vectors.npy")
    assert (z.shape, report()["overlap"]["left_out"]) == (x.shape, 40 - x.shape[1])
    assert np.allclose(values, np.linalg.eigvalsh(x.T @ h @ x), rtol=1e-6, atol=1e-7)
    assert values[0] == pytest.approx(-0.5, abs=1e-4)
    assert np.abs(z.T @ s @ z - np.eye(len(values))).max() < 1e-7
    assert np.all(z.max(axis=0) >= -z.min(axis=0))
    run("verify", "out", "--device", DEVICE)
    np.save("out/vectors.npy", np.eye(*z.shape))
    run("verify", "out", "--device", DEVICE, code=3)


def test_verify_refuses_the_identity_for_an_ill_conditioned_overlap():
    diffuse_basis(30, 1.5)
    eig("h.npy", "--overlap", "s.npy")
    assert report()["checks"]["bound"] < 1e-5
    run("verify", "out", "--device", DEVICE)
    np.save("out/vectors.npy", np.eye(30))
    run("verify", "out", "--device", DEVICE, code=3)


def test_a_beam_gives_the_same_modes_in_any_units():
    elements, h = 30, 1 / 30
    k = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]]) / h**3
    m = np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]]) * h / 420
    pair = np.zeros((2, 2 * elements + 2, 2 * elements + 2))
    for e in range(elements):
        pair[:, 2 * e : 2 * e + 4, 2 * e : 2 * e + 4] += np.stack([k, m])
    units = np.tile([1e-3, 1e-12], elements + 1)
    pair *= np.multiply.outer(units, units)
    pair[0, [0, 1], [0, 1]] = 1e30
    np.save("m.npy", pair[1])
    eig(pair[0], "--overlap", "m.npy", "--smallest", 3)
    assert np.load("out/values.npy") == pytest.approx(np.array([1.87510407, 4.69409113, 7.85475744]) ** 4, rel=1e-5)
    run("verify", "out", "--device", DEVICE)
    np.save("out/values.npy", np.load("out/values.npy") * 1.001)
    run("verify", "out", "--device", DEVICE, code=3)


@pytest.mark.parametrize("n", [200, 1500])
def test_the_smallest_values_beside_a_penalty(n):
    a = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    a[[0, -1], [0, -1]] = 1e30
    eig(a, "--smallest", 4)
    exact = 4 * np.sin(np.arange(1, 5) * np.pi / (2 * n - 2)) ** 2
    assert np.load("out/values.npy") == pytest.approx(exact, rel=1e-8)
    assert report()["values"]["below_error"] == 0
    run("verify", "out", "--device", DEVICE)


@needs_data
def test_the_elsi_pair_gives_its_published_energy():
    budget = ["--device-memory", "512KiB"] if DEVICE == "cpu" else []
    pair = [DATA / "applications/elsi_H_real.npy", "--overlap", DATA / "applications/elsi_S_real.npy"]
    eig(*pair, "--smallest", 112, "--method", "direct", *budget, launcher=[*MPIRUN, "-n", 2])
    assert 2 * np.load("out/values.npy").sum() == pytest.approx(-2622.88214509316, abs=1e-9)


@needs_data
def test_the_lund_pair_spans_its_published_range():
    eig(DATA / "matrices/lund_a.mtx", "--overlap", DATA / "matrices/lund_b.mtx", "--method", "direct")
    assert np.load("out/values.npy")[[0, -1]] == pytest.approx([208.23665, 2.20462364e6], rel=1e-7)


def test_iterative_finds_the_largest_of_minij_in_few_passes():
    n = 3000
    budget = ["--device-memory", "32MiB"] if DEVICE == "cpu" else []
    eig(f"gallery:minij:{n}", "--largest", 20, "--method", "iterative", "--tolerance", "1e-10", *budget)
    exact = 1 / (4 * np.sin((2 * np.arange(20, 0, -1) - 1) * np.pi / (4 * n + 2)) ** 2)
    assert np.abs(np.load("out/values.npy") - exact).max() <= 1e-10 * exact[-1]
    assert report()["iteration"]["passes"] <= 8
    assert report()["values"]["first_index"] == n - 20
    run("verify", "out", "--device", DEVICE)
