"""batch multiply, on files and pipes."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import DEVICE, MPIRUN, PROGRAM, TYPES, report, run
from stacks import batch, gaussian, load

PIPED = ["batch", "multiply", "a.npy", "-", "--device", DEVICE]


def assert_product(found, fixed, frames):
    exact = fixed.astype(np.complex128) @ frames
    assert (found.shape, found.dtype) == (exact.shape, np.result_type(fixed, frames))
    assert np.abs(found - exact).max() <= 10 * fixed.shape[1] * np.finfo(found.dtype).eps


@pytest.mark.parametrize(
    ("types", "shape"),
    [
        *(((dtype, dtype), (9, 7, 4)) for dtype in TYPES),
        (("float32", "complex128"), (7, 3)),
        (("float64", "float32"), (7,)),
    ],
)
def test_a_stack_of_frames(types, shape):
    fixed, frames = gaussian((5, 7), types[0]), gaussian(shape, types[1], seed=1)
    batch("multiply", fixed, frames, words=["--verify", "full"])
    assert_product(load("product")[0], fixed, frames)
    figures = report()["frames"]
    assert figures["count"] == (shape[0] if len(shape) == 3 else 1)
    assert 0 < figures["latency_median"] <= figures["latency_p99"] and figures["gflops"] > 0


def test_ranks_share_the_frames():
    fixed, frames = gaussian((40, 30)), gaussian((101, 30, 20), seed=1)
    batch("multiply", fixed, frames, words=["--host-memory", "128KiB"], launcher=[*MPIRUN, "-n", "2"])
    assert_product(load("product")[0], fixed, frames)
    assert report()["frames"]["count"] == 101


@pytest.mark.parametrize("order", ["C", "F"])
def test_each_frame_is_answered_before_the_next_is_sent(order):
    fixed, frames = gaussian((3, 6), "complex64"), gaussian((4, 6, 5), "complex64", seed=1)
    np.save("a.npy", fixed)
    command = [PROGRAM, *PIPED, "-o", "-", "--shape", "6x5", "--dtype", "complex64", "--order", order]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # The limit only turns a hang into a failure.
    with subprocess.Popen(["timeout", "300", *command], **pipes) as process:
        for frame in frames:
            process.stdin.write(frame.tobytes(order))
            process.stdin.flush()
            product = np.frombuffer(process.stdout.read(3 * 5 * 8), "complex64").reshape((3, 5), order=order)
            assert_product(product, fixed, frame)
        rest, log = process.communicate()
    assert (process.returncode, rest) == (0, b"")
    assert b"99th percentile" in log and b"GFLOP/s" in log
    assert not Path("-").exists()


def test_a_stream_goes_to_a_file_and_keeps_what_came_before_a_broken_frame():
    fixed, frames = gaussian((3, 6)), np.arange(4 * 6 * 5).reshape(4, 6, 5) % 7
    np.save("a.npy", fixed)
    raw = b"".join(frame.astype(">i2").tobytes("F") for frame in frames)
    words = [*PIPED, "--shape", "6x5", "--dtype", ">i2", "--order", "F"]

    def feed(data, *more, **options):
        Path("raw").write_bytes(data)
        with open("raw", "rb") as stream:
            return run(*words, *more, stdin=stream, **options)

    feed(raw, "-o", "out")
    assert_product(load("product")[0], fixed, frames)
    # Another stream is another job, though the command is the same.
    assert "--force" in feed(raw[:60], "-o", "out", code=2).stderr
    assert "59 bytes into frame 3" in feed(raw[:-1], "-o", "out", "--force", code=3).stderr
    assert_product(load("product")[0], fixed, frames[:3])
    assert "59 bytes into frame 3" in feed(raw[:-1], "-o", "-", code=2).stderr


def test_a_frame_with_nan_spoils_only_its_own_column():
    fixed, frames = gaussian((4, 4)), gaussian((3, 4, 2), seed=1)
    frames[1, 2, 0] = np.nan
    batch("multiply", fixed, frames, words=["--verify", "full"])
    assert np.allclose(load("product")[0], fixed @ frames, equal_nan=True)


def test_bad_input_is_refused():
    assert "has 4 columns" in batch("multiply", np.ones((3, 4)), np.ones((2, 3, 4)), code=2).stderr
    assert "--shape and --dtype" in run(*PIPED, "-o", "-", code=2).stderr
    assert "NaN" in batch("multiply", np.full((3, 3), np.nan), np.ones((2, 3, 4)), code=2).stderr
    assert (
        "--device-memory"
        in batch("multiply", np.ones((400, 400)), np.ones(400), words=["--device-memory", "1MiB"], code=2).stderr
    )


@pytest.mark.skipif(DEVICE != "cpu", reason="the fault is put into OpenBLAS")
def test_a_wrong_product_is_caught():
    faulty = {"LD_PRELOAD": str(PROGRAM.parent / "libfaulty_gemm.so")}
    done = batch("multiply", gaussian((4, 4)), gaussian((3, 4, 1), seed=1), env=faulty, code=3)
    assert "failed its check" in done.stderr
    assert not Path("out/product.npy").exists()
