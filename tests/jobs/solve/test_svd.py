"""The svd command, against NumPy and the public matrices."""

import os
import resource
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from program import DEVICE, MPIRUN, listing, report, run

DATA = Path(os.environ.get("EIGENSTREAM_TEST_DATA", "absent"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="EIGENSTREAM_TEST_DATA is not set")


def svd(*words, out="out", **options):
    return run("svd", *words, "-o", out, "--device", DEVICE, **options)


def gaussian(rows, cols, dtype="float64", seed=0):
    random = np.random.default_rng(seed)
    a = random.standard_normal((rows, cols))
    return (a + 1j * random.standard_normal((rows, cols)) if np.dtype(dtype).kind == "c" else a).astype(dtype)


def assert_decomposes(a, out="out", count=None, tolerance=0):
    bound = 50 * np.sqrt(max(a.shape)) * np.finfo(a.dtype).eps
    wide = a.astype(np.result_type(a.dtype, np.float64))
    exact = np.linalg.svd(wide, compute_uv=False)[:count]
    u, s, vh = (np.load(Path(out, f"{name}.npy")) for name in ("u", "s", "vh"))
    assert (u.shape, s.shape, vh.shape) == ((len(a), len(exact)), exact.shape, (len(exact), a.shape[1]))
    assert (u.dtype, s.dtype, vh.dtype) == (a.dtype, np.finfo(a.dtype).dtype, a.dtype)
    u, v = u.astype(wide.dtype), vh.astype(wide.dtype).conj().T
    limit = max(bound, tolerance) * exact[0]
    assert np.abs(s - exact).max() <= limit
    assert np.linalg.norm(wide @ v - u * s, axis=0).max() <= limit
    assert np.linalg.norm(wide.conj().T @ u - v * s, axis=0).max() <= limit
    for z in u, v:
        assert np.abs(z.conj().T @ z - np.eye(len(s))).max() <= bound
    assert np.all(np.where(u.imag == 0, u.real, 0).max(axis=0) >= np.abs(u).max(axis=0) * (1 - bound))


@pytest.mark.parametrize(
    ("shape", "dtype", "words", "ranks"),
    [
        ((90, 90), "float64", [], 1),
        ((40, 130), "complex64", ["--method", "direct", "--verify", "full"], 1),
        ((3000, 30), "complex128", ["--method", "direct", "--device-memory", "1MiB", "--host-memory", "256KiB"], 3),
        ((20, 5000), "float32", ["--method", "direct", "--gpus", "0,0"], 2),
        ((300, 260), "float64", ["--method", "direct", "--device-memory", "512KiB"], 4),
    ],
)
def test_matches_numpy_and_passes_verify(shape, dtype, words, ranks):
    if DEVICE != "cpu":
        words = [word for word in words if "iB" not in word and "memory" not in word]
    a = gaussian(*shape, dtype)
    np.save("a.npy", a)
    svd("a.npy", *words, launcher=[*MPIRUN, "-n", ranks] if ranks > 1 else [])
    assert listing() == ["report.html", "report.json", "s.npy", "u.npy", "vh.npy"]
    assert_decomposes(a)
    run("verify", "out", "--device", DEVICE)


@pytest.mark.parametrize("shape", [(50, 30), (30, 50)])
@pytest.mark.parametrize(
    ("words", "name"), [(["--vectors=left"], "u"), (["--vectors=right"], "vh"), (["--values-only"], "s")]
)
def test_one_side_or_none_is_written_and_verified(shape, words, name):
    a = gaussian(*shape)
    np.save("a.npy", a)
    svd("a.npy", *words)
    assert set(listing()) == {"report.html", "report.json", "s.npy", f"{name}.npy"}
    exact = dict(zip(("u", "s", "vh"), np.linalg.svd(a, full_matrices=False), strict=True))
    found = np.load(f"out/{name}.npy")
    assert np.allclose(np.abs(found), np.abs(exact[name]), atol=1e-11)
    run("verify", "out", "--device", DEVICE)
    found.flat[5] += 1e-6
    np.save(f"out/{name}.npy", found)
    assert "FAILED" in run("verify", "out", "--device", DEVICE, code=3).stdout


@pytest.mark.parametrize(("center", "axis", "dtype"), [("rows", 1, "float32"), ("columns", 0, "complex128")])
def test_center_subtracts_the_mean_and_writes_it(center, axis, dtype):
    a = gaussian(300, 280, dtype) + 100
    np.save("a.npy", a)
    svd("a.npy", "--center", center, "--largest", 5, "--verify", "full", "--output-format", "mtx")
    mean = a.astype(np.result_type(dtype, np.float64)).mean(axis=axis, keepdims=True)
    assert np.load("out/mean.npy").dtype == dtype
    assert np.allclose(np.load("out/mean.npy"), mean.ravel(), rtol=8 * np.finfo(dtype).eps, atol=0)
    assert_decomposes((a - mean).astype(dtype), count=5, tolerance=1e-13)
    assert np.array_equal(scipy.io.mmread("out/vh.mtx").astype(dtype), np.load("out/vh.npy"))
    run("verify", "out", "--device", DEVICE)


@pytest.mark.parametrize(
    ("center", "rank", "words", "lost"),
    [
        ("rows", 8, [], 0),
        ("columns", 8, [], 0),
        ("rows", 5, [], 2),
        ("columns", 5, [], 3),
        ("rows", 5, ["--largest", 7], 2),
    ],
)
def test_the_value_that_centring_makes_zero_is_not_counted_as_lost(center, rank, words, lost):
    np.save("a.npy", gaussian(40, rank) @ gaussian(rank, 8, seed=1))
    summary = svd("a.npy", "--center", center, *words).stdout
    assert report()["values"]["below_error"] == lost
    assert ("cannot be told from zero" in summary) == (lost > 0)


def test_4000_snapshots_with_256_descriptors():
    a = gaussian(24, 4000)
    os.mkdir("flow")
    for j in range(a.shape[1]):
        np.save(f"flow/s{j}.npy", a[:, j].reshape(2, 3, 4))
    Path("flow/list.txt").write_bytes(b"\xef\xbb\xbf# in time\r" + b"".join(b"s%d.npy\r\n" % j for j in range(4000)))
    done = svd(
        "--input-list",
        "flow/list.txt",
        "--flatten",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    assert "warning" not in done.stderr
    assert_decomposes(a)


def test_inputs_out_of_numeric_order_get_a_warning_and_keep_their_order():
    a = gaussian(12, 4)
    for name, part in ("s1", a[:, 0]), ("s10", a[:, 1:3]), ("s2", a[:, 3]):
        np.save(name, part)
    assert "numeric order" in svd("s1.npy", "s10.npy", "s2.npy").stderr
    assert_decomposes(a)
    np.save("s2", a[:5, 3])
    assert "s2.npy" in svd("s1.npy", "s2.npy", out="other", code=2).stderr


def test_iterative_reports_its_residuals_or_says_that_it_did_not_converge():
    a = gaussian(400, 150) * 0.9 ** np.arange(150)
    np.save("a.npy", a)
    words = ["a.npy", "--largest", 6, "--method", "iterative", "--tolerance", "1e-9"]
    svd(*words)
    assert_decomposes(a, count=6, tolerance=1e-9)
    iteration = report()["iteration"]
    assert (report()["method"], len(iteration["residuals"])) == ("iterative", 6)
    assert max(iteration["residuals"]) == report()["checks"]["residual"] <= 1e-9
    run("verify", "out", "--device", DEVICE)
    assert "did not converge" in svd(*words, "--max-iterations", 2, out="short", code=3).stderr
    assert "s.rejected.npy" in listing("short")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["--largest", 9], "ask for 1 to 8"),
        (["--method", "iterative"], "give --largest"),
        (["--values-only", "--vectors", "left"], "exclude one another"),
        (["--input-list", "absent.txt"], "absent.txt"),
    ],
)
def test_bad_usage_writes_nothing(words, says):
    assert says in svd("gallery:gaussian:20x8", *words, code=2).stderr
    assert not Path("out").exists()


@needs_data
def test_the_published_singular_values_of_1138_bus():
    svd(DATA / "matrices/1138_bus.mtx", "--values-only", "--method", "direct")
    published = np.sort(np.loadtxt(DATA / "matrices/1138_bus.sv").ravel())[::-1]
    assert np.abs(np.load("out/s.npy") - published).max() <= 50 * np.sqrt(1138) * np.finfo(float).eps * published[0]
