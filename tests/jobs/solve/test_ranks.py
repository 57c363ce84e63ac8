"""One problem on several ranks under mpirun: the results, the memory, and one rank's failure."""

from pathlib import Path

import numpy as np
import pytest
from program import MPIRUN, PEAK, PROGRAM, TYPES, assert_solves, eig, hermitian, listing, peak_bytes, report, run

MIB = 1 << 20
DIRECT = ["--method", "direct"]


def ranks(count):
    return [*MPIRUN, "-n", count]


@pytest.fixture(scope="module")
def allowance():
    return peak_bytes(run("--version", launcher=PEAK)) + 100e6


@pytest.mark.parametrize("spilling", [False, True])
@pytest.mark.parametrize("devices", [1, 2])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 6])
def test_ranks_and_devices_agree_within_their_budgets(count, devices, spilling, allowance):
    a = hermitian(211, TYPES[(count + devices + spilling) % 4])
    small = max(a.nbytes // 2, 110_000)  # the tree is in double precision whatever the type
    device, host = (small, devices * 40_000) if spilling else (16 * MIB, 16 * MIB)
    budgets = ["--device-memory", device, "--host-memory", host, "--gpus", "0,0"[: 2 * devices - 1]]
    done = eig(a, *DIRECT, *budgets, device="cpu", launcher=[*PEAK, *ranks(count)])
    assert_solves(a)
    assert report()["ranks"] == count
    assert (report()["bytes"]["disk_written"] > 0) == spilling
    assert report()["memory"]["device_peak"] <= device and report()["memory"]["host_peak"] <= host
    assert peak_bytes(done) <= devices * device + host + allowance
    assert listing() == ["report.html", "report.json", "values.npy", "vectors.npy"]


def test_resident_memory_stays_within_budgets_far_below_the_matrix(allowance):
    budgets = ["--device-memory", 24 * MIB, "--host-memory", 8 * MIB]
    done = eig("gallery:goe:4000", "--largest", 8, *budgets, device="cpu", launcher=PEAK)
    assert report()["bytes"]["disk_written"] > 100e6
    assert peak_bytes(done) <= 32 * MIB + allowance


@pytest.mark.parametrize("method", ["direct", "vendor", "scalapack"])
def test_more_ranks_than_tiles(method):
    a = hermitian(3)
    eig(a, "--method", method, device="cpu", launcher=ranks(5))
    assert_solves(a)


@pytest.mark.parametrize(("count", "dtype"), list(zip([0, 2, 3, 4], TYPES, strict=True)))
def test_scalapack(count, dtype):
    a = hermitian(203, dtype)
    eig(a, "--method", "scalapack", "--index", "5:190", device="auto", launcher=ranks(count) if count else ())
    assert_solves(a, wanted=slice(5, 190))
    assert (report()["method"], report()["device"]) == ("scalapack", "cpu")
    assert report()["checks"]["residual"] > 0


def test_scalapack_scales_and_reads_one_triangle():
    a = hermitian(130) * 1e300
    eig(np.triu(a), "--method", "scalapack", "--triangle", "upper", "--values-only", device="cpu", launcher=ranks(2))
    np.testing.assert_allclose(np.load("out/values.npy") / 1e300, np.linalg.eigvalsh(a / 1e300), atol=1e-12)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["gallery:goe:40000"], "beyond its 32-bit sizes; use --method direct, or 2 ranks"),
        (["gallery:goe:1000", "--host-memory", "8MiB"], "the smallest that works is --host-memory"),
        (["gallery:goe:100", "--gpus", "0,0"], "one worker in each MPI rank"),
        (["gallery:gaussian:100x100"], "--triangle"),
    ],
)
def test_scalapack_refusals(words, cause):
    assert cause in eig(*words, "--method", "scalapack", device="cpu", code=2).stderr


def with_odd_last_rank(prefix, words, code):
    """Runs three ranks, the last with `prefix` before the program and `words` after. Returns the one message."""
    job = ["eig", "a.npy", "-o", Path("out").resolve(), "--device", "cpu", *DIRECT]
    job += ["--device-memory", "300kB", "--host-memory", "40kB"]
    done = run(*job, *words, launcher=[*ranks(2), PROGRAM, *job, ":", "-n", 1, *prefix], code=code)
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("eigenstream:")]
    assert not {"values.npy", "vectors.npy"} & {path.name for path in Path().glob("out/*")}
    return message


def test_a_scratch_disk_that_fails_on_one_rank_ends_all():
    np.save("a.npy", hermitian(331))
    assert "rank 2: cannot create a scratch file" in with_odd_last_rank([], ["--scratch", "a.npy/scratch"], 1)
    assert listing() == ["report.json"]
    assert report()["status"] == "failed"


def test_an_input_that_one_rank_cannot_read_ends_all():
    np.save("a.npy", hermitian(331))
    Path("elsewhere").mkdir()
    assert "a.npy" in with_odd_last_rank(["env", "--chdir", "elsewhere"], [], 2)


def test_a_faulty_device_on_one_rank_fails_the_check_on_all():
    np.save("a.npy", hermitian(331))
    assert "failed its check" in with_odd_last_rank(["env", f"LD_PRELOAD={PROGRAM.parent}/libfaulty_gemm.so"], [], 3)
