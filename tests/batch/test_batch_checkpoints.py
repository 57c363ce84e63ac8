"""Batch commands that are out of time, signalled or killed, and the same command after them."""

import os
from pathlib import Path

import numpy as np
import pytest
from pausing import run_through_stops
from program import report, run
from stacks import NOT_FINITE, adjoint, assert_eig, assert_solved, assert_svd, gaussian, load

COUNT = 1500
BUDGETS = ["64KiB", "100KiB"]


def job(name, *words):
    return ["batch", name, "a.npy", *words, "-o", "out", "--device", "cpu", "--threads", 1]


@pytest.mark.parametrize("name", ["svd", "eig", "solve", "inverse"])
def test_a_stopped_job_keeps_its_items_and_its_failures(name):
    a, b = gaussian((COUNT, 6, 6)), gaussian((COUNT, 6, 2), seed=1)
    a = a + adjoint(a)
    bad = [1, 3, *range(40, COUNT, 150)]
    a[bad] = np.nan
    np.save("a.npy", a)
    np.save("b.npy", b)
    words = job(name, "b.npy", "--precision", "mixed") if name == "solve" else job(name)
    (start,) = run_through_stops(words, BUDGETS, code=3)

    good = np.isfinite(a[:, 0, 0])
    np.testing.assert_array_equal(load("status")[0], np.where(good, 0, NOT_FINITE))
    assert (report()["items"]["failed"], report()["items"]["first_failed"]) == (len(bad), bad[:10])
    assert report()["bytes"]["to_device"] == (COUNT - start) * (a[0].nbytes + (name == "solve") * b[0].nbytes)
    if name == "svd":
        assert_svd(a[good], *(result[good] for result in load("s", "u", "vh")))
    elif name == "eig":
        assert_eig(a[good], *(result[good] for result in load("values", "vectors")))
    else:
        sides = b if name == "solve" else np.broadcast_to(np.eye(6), a.shape)
        assert_solved(a[good], sides[good], load("x" if name == "solve" else "inverse")[0][good])
    checks = report()["checks"]
    run(*words, "--force", code=3)
    assert not report()["resumed"] and report()["checks"] == checks


@pytest.mark.parametrize("raw", [False, True])
def test_multiply_resumes_in_a_file_of_frames(raw):
    fixed, frames = gaussian((5, 8), "float32"), gaussian((900, 8, 60), "float32", 1)
    np.save("a.npy", fixed)
    np.save("f.npy", frames)
    frames.swapaxes(1, 2).tofile("f.raw")
    given = ["f.raw", "--shape", "8x60", "--dtype", "float32", "--order", "F"] if raw else ["f.npy"]
    run_through_stops(job("multiply", *given, "--host-memory", "160KiB"), BUDGETS)
    np.testing.assert_allclose(load("product")[0], fixed @ frames, atol=1e-5)
    assert report()["frames"]["count"] == len(frames)


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[130] ^= 1
    path.write_bytes(contents)


@pytest.mark.parametrize(
    ("name", "harm"),
    [("u", flip_a_bit), ("status", flip_a_bit), ("s", Path.unlink), ("vh", lambda path: os.truncate(path, 200))],
)
def test_finished_items_that_are_damaged_or_gone_are_made_again(name, harm):
    a = gaussian((300, 6, 5))
    np.save("a.npy", a)
    run(*job("svd", "--device-memory", "64KiB", "--time-limit", "0.000001s"), code=75)
    harm(Path(f"out/{name}.npy.partial"))
    assert "missing or damaged, and are made again" in run(*job("svd")).stderr
    assert_svd(a, *load("s", "u", "vh"))
    assert not load("status")[0].any()


def test_the_checkpoint_of_another_stack_is_refused():
    np.save("a.npy", gaussian((300, 6, 5)))
    run(*job("svd", "--device-memory", "64KiB", "--time-limit", "0.000001s"), code=75)
    np.save("a.npy", gaussian((300, 6, 5), seed=1))
    assert "is of another job" in run(*job("svd"), code=2).stderr
