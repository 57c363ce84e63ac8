"""The times that a plan gives to files and to threads, against the rates that the manual defines."""

import json

import numpy as np
import pytest
from program import run

GPUS = ["--gpus-per-node", 4, "--gpu-memory", "80GB", "--node-memory", "512GiB"]
CPUS = ["--ranks-per-node", 4, "--node-memory", "64GiB"]


def plan(*words):
    return json.loads(run(*words, "--dry-run", "--json").stdout)["plan"]


def hollow(name, *shape):
    """A file of zeros that takes no room. Returns the bytes of its entries."""
    return np.lib.format.open_memmap(name, "w+", shape=shape).nbytes


@pytest.mark.parametrize("nodes", [1, 8])
def test_all_ranks_together_write_at_the_disk_speed(nodes):
    job = ["eig", "gallery:goe:200000", "--nodes", nodes, *GPUS, "--disk-speed"]
    slow, free = (plan(*job, rate)["seconds"]["total"] for rate in ("50MB/s", "1000TB/s"))
    assert 6400 <= slow <= 6401 + 1.2 * free


@pytest.mark.parametrize("words", [[], ["--method", "scalapack"], ["--method", "vendor"], ["--output-format", "hdf5"]])
def test_reading_and_writing_add_up(words):
    size = hollow("a.npy", 2000, 2000)
    seconds = plan("eig", "a.npy", "--nodes", 2, *CPUS, "--disk-speed", "1kB/s", *words)["seconds"]
    assert seconds["stages"]["load"] == pytest.approx(size / 1e3, rel=0.01)
    assert seconds["total"] == pytest.approx((3 if "hdf5" in words else 2) * size / 1e3, rel=0.01)


@pytest.mark.parametrize(
    ("command", "shape", "written"),
    [
        ("eig --largest 20 --method iterative", (2000, 2000), 0.01),
        ("svd", (400_000, 10), 1),
        ("batch inverse", (10_000, 20, 20), 1),
    ],
)
def test_other_jobs_count_their_files(command, shape, written):
    size = hollow("a.npy", *shape)
    seconds = plan(*command.split(), "a.npy", *CPUS, "--disk-speed", "1kB/s")["seconds"]["total"]
    assert seconds == pytest.approx((1 + written) * size / 1e3, rel=0.005)


def test_each_node_reads_at_the_default_rate():
    size = hollow("a.npy", 20_000, 20_000)
    seconds = plan("eig", "a.npy", "--nodes", 2, *CPUS, "--threads", 64)["seconds"]
    assert seconds["stages"]["load"] == pytest.approx(size / 3e9, rel=0.01)


def test_scratch_is_shared_unless_it_is_placed():
    job = ["eig", "gallery:goe:20000", "--values-only", "--nodes", 4, *CPUS, "--disk-speed", "1kB/s"]
    job += ["--device-memory", "64MiB", "--host-memory", "16MiB"]
    for disks, words in (1, []), (4, ["--scratch", "local"]):
        found = plan(*job, *words)
        moved = found["bytes"]["disk_read"] + found["bytes"]["disk_written"]
        assert found["seconds"]["total"] == pytest.approx(moved / 1e3 / disks, rel=0.01)


@pytest.mark.parametrize(("threads", "speedup"), [(16, 13.9), (128, 56.4)])
def test_threads_follow_amdahls_law(threads, speedup):
    job = ["eig", "gallery:goe:100000", "--values-only", "--node-memory", "1TiB", "--threads"]
    one, many = (plan(*job, count)["seconds"]["total"] for count in (1, threads))
    assert 0.9 * speedup < one / many < 1.01 * speedup
