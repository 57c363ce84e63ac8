"""eig's results, report, summary and progress."""

import json
import os
import pty
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from program import (
    DEVICE,
    MPIRUN,
    PROGRAM,
    SMALL_BUDGET,
    STREAMED_ORDER,
    TYPES,
    assert_solves,
    eig,
    hermitian,
    listing,
    minij,
    report,
)

METHODS = ["direct", "vendor"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(dtype, method):
    a = hermitian(150, dtype)
    eig(a, "--method", method)
    assert_solves(a)
    assert listing() == ["report.html", "report.json", "values.npy", "vectors.npy"]
    assert (report()["method"], report()["dtype"], report()["device"]) == (method, dtype, DEVICE)


@pytest.mark.parametrize("seed", range(16))
def test_random_requests(seed):
    """Each kind of subset, with and without vectors, by both methods, at random orders, types and layouts."""
    random = np.random.default_rng(seed)
    n = int(random.integers(4, 200))
    a = hermitian(n, random.choice(TYPES), seed)
    i, j = sorted(random.choice(np.arange(1, n), 2, replace=False))
    exact = np.linalg.eigvalsh(a.astype(complex))
    between = (exact[:-1] + exact[1:]) / 2
    subset, wanted = [
        (["--smallest", j], slice(0, j)),
        (["--largest", j], slice(n - j, n)),
        (["--index", f"{i}:{j}"], slice(i, j)),
        (["--interval", f"{between[i - 1]}:{between[j - 1]}"], slice(i, j)),
    ][seed % 4]
    vectors = seed // 4 % 2 == 0
    stored = np.asarray(a, order=random.choice(["C", "F"]))
    eig(stored, *subset, "--method", METHODS[seed // 8], *([] if vectors else ["--values-only"]))
    assert_solves(a, wanted=wanted, vectors=vectors)
    assert report()["values"]["first_index"] == wanted.start


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("interval", "wanted"), [("-1:2", slice(1, 3)), ("-inf:0.5", slice(0, 2)), ("4:9", slice(0, 0))]
)
def test_interval_is_open_below_and_closed_above(interval, wanted, method):
    a = np.diag([4.0, -1, 2, 0.5])
    eig(a, "--interval", interval, "--method", method)
    assert_solves(a, wanted=wanted)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("a", [np.array([[-3.0]]), np.zeros((70, 70)), np.ones((70, 70))], ids=["1x1", "zero", "ones"])
def test_degenerate_matrices(a, method):
    eig(a, "--method", method)
    assert_solves(a)


@pytest.mark.parametrize(
    ("stored", "flags", "working"),
    [
        ("float32", ["--precision", "double"], "float64"),
        ("complex128", ["--precision", "single"], "complex64"),
        ("int16", [], "float64"),
    ],
)
def test_working_precision(stored, flags, working):
    a = (100 * hermitian(40, np.result_type(stored, float))).astype(stored)
    eig(a, *flags)
    assert_solves(a, dtype=working)


@pytest.mark.parametrize(("triangle", "keep"), [("lower", np.tril), ("upper", np.triu)])
def test_triangle_ignores_the_other_half(triangle, keep):
    a = hermitian(90, "complex128")
    eig(np.where(keep(np.ones(a.shape)), a, np.nan), "--triangle", triangle)
    assert_solves(a)


def test_matrix_market():
    a = np.triu(np.tril(hermitian(60), 3), -3)
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix(a), symmetry="symmetric", precision=17)
    eig("a.mtx")
    assert_solves(a)


def test_streamed_within_both_budgets():
    a = hermitian(STREAMED_ORDER)
    budgets = ["--device-memory", SMALL_BUDGET, "--host-memory", 2 * SMALL_BUDGET]
    plan = json.loads(eig(a, *budgets, "--dry-run", "--json").stdout)["plan"]
    eig("a.npy", *budgets)
    assert_solves(a)
    assert listing() == ["report.html", "report.json", "values.npy", "vectors.npy"]
    found = report()
    assert found["method"] == "direct"
    assert found["plan"] == plan
    assert plan["streamed"]
    assert 0 < found["memory"]["device_peak"] <= SMALL_BUDGET
    assert 0 < found["memory"]["host_peak"] <= 2 * SMALL_BUDGET
    assert min(found["bytes"]["to_device"], found["bytes"]["from_device"]) > a.nbytes
    assert min(found["bytes"]["disk_read"], found["bytes"]["disk_written"]) > 0
    assert list(found["seconds"]["stages"]) == list(plan["seconds"]["stages"])


@pytest.mark.parametrize(("ranks", "gpus"), [(1, "0,0"), (2, "0"), (2, "0,0")])
def test_several_devices_give_one_result_and_one_summary(ranks, gpus):
    a = hermitian(200)
    launcher = [*MPIRUN, "-n", ranks] if ranks > 1 else []
    done = eig(a, "--method", "direct", "--gpus", gpus, launcher=launcher)
    assert_solves(a)
    assert (report()["ranks"], report()["devices"]) == (ranks, ranks * len(gpus.split(",")))
    assert done.stdout.count("Done") == 1


def test_the_full_check_reports_the_true_errors():
    a = hermitian(150, "float32")
    eig(a, "--verify", "full")
    values, vectors = (np.load(f"out/{name}.npy").astype(float) for name in ("values", "vectors"))
    residual = np.linalg.norm(a @ vectors - vectors * values, axis=0).max() / np.abs(values).max()
    assert report()["checks"]["residual"] == pytest.approx(residual, rel=1e-5)
    assert report()["checks"]["orthogonality"] == pytest.approx(np.abs(vectors.T @ vectors - np.eye(150)).max())


def test_a_text_reader_and_the_solver_share_the_host_budget():
    np.savetxt("a.txt", minij(20))
    eig("a.txt", "--host-memory", "4MiB")
    assert report()["budgets"]["host"] == 3 * 2**20


def test_a_decoded_input_counts_in_memory_and_scratch():
    """Of 300 x 300 doubles, a reader with 512 KiB keeps 256 KiB in memory."""
    np.savetxt("a.txt", minij(300), "%d")
    eig("a.txt", "--method", "vendor", "--values-only", "--host-memory", "2MiB", out="text")
    eig(minij(300), "--method", "vendor", "--values-only", "--host-memory", "1536KiB")
    text, binary = report("text"), report()
    assert text["plan"]["scratch_bytes"] - binary["plan"]["scratch_bytes"] == 8 * 300 * 300 - (256 << 10)
    assert text["plan"]["memory"]["host_peak"] - binary["plan"]["memory"]["host_peak"] == 256 << 10
    assert text["memory"]["host_peak"] > 256 << 10


@pytest.mark.parametrize("verify", ["probe", "full", "none"])
def test_report(verify):
    printed = json.loads(eig("gallery:minij:100", "--verify", verify, "--json").stdout)
    found = report()
    assert printed == found
    fixed = {"format_version": 1, "status": "ok", "command": "eig", "ranks": 1, "resumed": False}
    assert found | fixed == found
    assert found["method"] in METHODS
    assert 0 < sum(found["seconds"]["stages"].values()) <= found["seconds"]["total"]
    assert found["files"] == {name: Path("out", name).stat().st_size for name in ("values.npy", "vectors.npy")}
    assert found["values"]["matrix_norm"] == pytest.approx(np.linalg.norm(minij(100), 2))
    for check in ("residual", "orthogonality"):
        if verify == "none":
            assert found["checks"][check] is None
        else:
            assert 0 < found["checks"][check] < 500 * np.finfo(float).eps


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_summary_counts_the_values_below_the_error(dtype):
    factor = np.random.default_rng(0).integers(-9, 9, (100, 7))
    a = (factor @ factor.T).astype(dtype)
    summary = eig(a).stdout
    error = float(re.search(r"about (\S+) in each value; smaller than that: 93 values", summary)[1])
    assert np.abs(np.load("out/values.npy") - np.linalg.eigvalsh(a.astype(float))).max() <= error
    assert error <= 500 * np.finfo(dtype).eps * np.linalg.norm(a, 2)
    assert ("--precision double" in summary) == (dtype == "float32")


def test_summary_gives_no_advice_when_all_values_are_resolved():
    summary = eig(np.diag([1, 2, 3]).astype("float32")).stdout
    assert "smaller than that: 0 values" in summary
    assert "--precision" not in summary


def test_progress_in_a_log_is_plain_lines():
    log = eig("gallery:goe:200", "--method", "direct").stderr
    lines = re.findall(r"^ *(\d+)%  about .* left, .* elapsed: (.+)$", log, re.MULTILINE)
    assert {stage for _, stage in lines} == set(report()["seconds"]["stages"])
    percents = [int(percent) for percent, _ in lines]
    assert percents == sorted(percents)
    assert percents[0] < percents[-1] <= 100
    assert "\033" not in log


def test_progress_on_a_terminal_is_a_bar_that_is_erased():
    reader, terminal = pty.openpty()
    eig("gallery:goe:100", "--method", "direct", stderr=terminal)
    os.write(terminal, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
    assert re.search(rb"\r\033\[K\[#+\.*\] +\d+%  about .* left", shown)
    assert shown.endswith(b"\r\033[KEND")


@pytest.mark.parametrize("flags", [[], ["--verify", "full"], ["--values-only"]], ids=["probe", "full", "values"])
def test_corrupted_result_exits_3(flags):
    a = hermitian(200)
    faulty = {"LD_PRELOAD": str(PROGRAM.parent / "libfaulty_gemm.so")}
    done = eig(a, "--method", "direct", *flags, device="cpu", env=faulty, code=3)
    assert "failed its check" in done.stderr
    assert report()["status"] == "failed"
    assert report()["checks"]["residual"] > report()["checks"]["bound"]
    assert not {"values.npy", "vectors.npy"} & set(listing())
    assert np.abs(np.load("out/values.rejected.npy") - np.linalg.eigvalsh(a)).max() > 1e-10

    eig("a.npy")
    assert_solves(a)
    assert not any("rejected" in name for name in listing())
