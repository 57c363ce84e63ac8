"""Every method, stopped again and again under other budgets and numbers of ranks, against LAPACK."""

import random
import subprocess

import numpy as np
import pytest
import scipy.linalg
from program import MPIRUN, PROGRAM, hermitian, report, run

ORDER = 260
ONE_STEP = ["--time-limit", "0.000001s"]


def with_spectrum(values, seed=0):
    q = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(values), len(values))))[0]
    a = q * values @ q.T
    return (a + a.T) / 2


def problem(kind, seed):
    """The command, and the values that it must give."""
    a = with_spectrum(100 * 0.9 ** np.arange(ORDER), seed)
    words, expected = ["eig", "a.npy"], np.linalg.eigvalsh(a)
    if kind in ("largest", "auto"):
        words, expected = [*words, "--largest", 5], expected[-5:]
    elif kind == "smallest":
        a, words, expected = -a, [*words, "--smallest", 5], -expected[:-6:-1]
    elif kind == "overlap":
        b = hermitian(ORDER, seed=seed) / ORDER + np.eye(ORDER)
        np.save("b.npy", b)
        words, expected = [*words, "--overlap", "b.npy"], scipy.linalg.eigvalsh(a, b)
    elif kind == "penalty":
        a += np.eye(ORDER)
        expected = np.append(np.linalg.eigvalsh(a[1:, 1:]), 1e30)
        a[0, 0] = 1e30
    elif "svd" in kind:
        a = np.random.default_rng(seed).standard_normal((4000, 12)) if kind == "tall svd" else a[:, :200]
        words, expected = ["svd", "a.npy"], scipy.linalg.svdvals(a)
        if kind == "iterative svd":
            words, expected = [*words, "--largest", 4], expected[:4]
    np.save("a.npy", a)
    iterates = kind in ("largest", "smallest", "iterative svd")
    return [*words, "--method", "auto" if kind == "auto" else "iterative" if iterates else "direct"], expected


KINDS = ["largest", "smallest", "auto", "direct", "overlap", "penalty", "svd", "tall svd", "iterative svd"]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)))
def test_stops_and_resumptions_give_lapacks_values(seed, kind):
    dice = random.Random(seed)
    words, expected = problem(kind, seed)
    words += ["-o", "out", "--device", "cpu"]
    stops = 0
    for limit in [ONE_STEP] * 4 + [[]]:
        # A checkpoint's band needs the budget that it was made in, so the first is the smallest.
        budget = ["--device-memory", f"{dice.choice([700, 1500, 60000]) if stops else 700}KiB"]
        launcher = [*MPIRUN, "-n", dice.randint(2, 3)] if dice.random() < 0.3 else []
        command = [str(word) for word in (*launcher, PROGRAM, *words, *budget, *limit)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, stdin=subprocess.DEVNULL)
        if done.returncode != 75:
            break
        stops += 1
    assert (done.returncode, stops > 0) == (0, True), done.stderr
    values = np.load("out/s.npy" if "svd" in kind else "out/values.npy")
    assert np.allclose(values, expected, rtol=1e-9, atol=1e-10)
    run("verify", "out", "--device", "cpu")


def test_a_narrower_block_resumes_from_the_wanted_end():
    np.save("a.npy", with_spectrum(100 * 0.9 ** np.arange(1500)))
    words = ["eig", "a.npy", "-o", "out", "--device", "cpu", "--largest", 5, "--method", "iterative"]
    run(*words, "--device-memory", "12MiB", *ONE_STEP, code=75)
    run(*words, "--device-memory", "1GiB")
    assert report()["resumed"]
    assert np.allclose(np.load("out/values.npy"), 100 * 0.9 ** np.arange(4, -1, -1), rtol=1e-9)


@pytest.mark.parametrize("words", [["eig", "--largest"], ["eig", "--smallest"], ["svd", "--largest"]])
def test_verify_refuses_true_pairs_that_are_not_the_extreme_ones(words):
    a = with_spectrum(np.linspace(1, 2, 150))
    np.save("a.npy", a)
    run(words[0], "a.npy", "-o", "out", "--device", "cpu", words[1], 3)
    run("verify", "out", "--device", "cpu")
    values, vectors = np.linalg.eigh(a)
    if words[0] == "svd":
        inner = [-1, -2, -4]
        files = {"s": values[inner], "u": vectors[:, inner], "vh": vectors[:, inner].T}
    else:
        inner = [-4, -2, -1] if words[1] == "--largest" else [1, 2, 3]
        files = {"values": values[inner], "vectors": vectors[:, inner]}
    for name, array in files.items():
        np.save(f"out/{name}.npy", array)
    assert "is missing" in run("verify", "out", "--device", "cpu", code=3).stderr
