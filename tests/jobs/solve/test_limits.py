"""The limits that a shell, a scheduler or OpenMP sets for a process, and budgets on long thin data."""

import json
import os

import numpy as np
import pytest
from program import DEVICE, PEAK, assert_solves, eig, hermitian, peak_bytes, report, run

MIB = 1 << 20


def under_limit(flag, kibibytes):
    return ["bash", "-c", f'ulimit {flag} {kibibytes}; exec "$@"', "bash"]


@pytest.mark.parametrize("flag", ["-v", "-d"])
@pytest.mark.parametrize("budgets", [[], ["--device-memory", "64GiB", "--host-memory", "64GiB"]])
def test_budgets_stay_within_ulimit(flag, budgets):
    limit = 3 << 30
    a = hermitian(300)
    launcher = under_limit(flag, limit >> 10)
    done = eig(a, "--method", "direct", *budgets, device="cpu", launcher=launcher, env={"OMP_NUM_THREADS": "2"})
    assert_solves(a)
    assert report()["budgets"]["device"] + report()["budgets"]["host"] < limit - 1024 * MIB
    assert ("ulimit" in done.stderr) == bool(budgets)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core is all that there is")
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_binding_threads_keeps_their_number(binding):
    def threads(env):
        done = eig("gallery:minij:10", "--dry-run", "--json", env=env | {"OMP_NUM_THREADS": "2"})
        return json.loads(done.stdout)["budgets"]["threads"]

    assert threads(binding) == threads({})


@pytest.mark.parametrize(("center", "dtype"), [("rows", "float64"), ("columns", "complex64")])
def test_the_means_of_many_short_lines_are_not_held(center, dtype):
    a = np.random.default_rng(0).standard_normal((1_000_000, 3)).astype(dtype) + 5
    a += 1j * a[::-1] if a.dtype.kind == "c" else 0
    mean = a.mean(axis=1, dtype="complex128")
    exact = np.linalg.svd(a - mean[:, None], compute_uv=False)
    np.save("a.npy", a if center == "rows" else a.T)
    words = ["svd", "a.npy", "--values-only", "--device", DEVICE, "--host-memory", "4MiB"]
    words += ["--device-memory", "4MiB" if DEVICE == "cpu" else "64MiB"]
    plain = peak_bytes(run(*words, "-o", "plain", launcher=PEAK))
    centered = peak_bytes(run(*words, "-o", "out", "--center", center, launcher=PEAK))
    assert centered < plain + 7 * MIB
    tolerance = 1000 * np.finfo(dtype).eps
    np.testing.assert_allclose(np.load("out/mean.npy"), mean if a.dtype.kind == "c" else mean.real, atol=tolerance)
    np.testing.assert_allclose(np.load("out/s.npy"), exact, atol=tolerance * exact[0])
