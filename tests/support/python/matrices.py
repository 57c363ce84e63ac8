"""Reads a file through `convert`, so that a test can compare every entry with an oracle's."""

import os
from pathlib import Path

import numpy as np
import pytest
from program import run


def public(folder):
    """A folder of the public test data; skips the test without it."""
    if "EIGENSTREAM_TEST_DATA" not in os.environ:
        pytest.skip("EIGENSTREAM_TEST_DATA is not set")
    return Path(os.environ["EIGENSTREAM_TEST_DATA"], folder)


def read(name, *words):
    for old in Path().glob("read.npy*"):
        old.unlink()
    run("convert", name, "-o", "read.npy", *words)
    return np.load("read.npy")


def labels_read():
    path = Path("read.npy.labels.txt")
    return path.read_text().splitlines() if path.exists() else None


def assert_reads(name, expected, *words):
    found = read(name, *words)
    expected = np.asarray(expected)
    assert found.shape == expected.shape
    np.testing.assert_array_equal(found, expected)


def assert_refused(name, *words, saying):
    message = run("convert", name, "-o", "refused.npy", *words, code=2).stderr
    for part in saying:
        assert part in message
    assert not list(Path().glob("refused*"))


def save(name, contents):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def sample(rows, cols, dtype="float64"):
    random = np.random.default_rng(rows * 1000 + cols)
    a = 50 * random.standard_normal((rows, cols))
    kind = np.dtype(dtype).kind
    if kind == "c":
        a = a + 1j * random.standard_normal((rows, cols))
    return (a > 0 if kind == "b" else np.abs(a) if kind == "u" else a).astype(dtype)
