"""Ranks over NCCL. One card is enough, because NCCL takes ranks with different NCCL_HOSTIDs for different hosts."""

from pathlib import Path

import numpy as np
import pytest
from program import DEVICE, MPIRUN, PROGRAM, assert_solves, hermitian, report, run

pytestmark = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU and libnccl.so.2")

NCCL_BYTES = 1 << 30
JOB = ["eig", "a.npy", "-o", "out", "--device", "cuda", "--gpus", 0, "--method", "direct", "--transport", "nccl"]


def run_ranks(count, budget, *words, last_settings=(), last_words=(), code=0):
    job = [*JOB, "--device-memory", NCCL_BYTES + budget, *words]
    hosts = [["-n", 1, "env", "NCCL_SOCKET_IFNAME=lo", f"NCCL_HOSTID=host{rank}"] for rank in range(count)]
    others = [word for host in hosts[:-1] for word in (*host, PROGRAM, *job, ":")]
    return run(*job, *last_words, launcher=[*MPIRUN, *others, *hosts[-1], *last_settings], code=code)


def only_message(done):
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("eigenstream:")]
    assert not Path("out/values.npy").exists()
    return message


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("count", "dtype"), [(2, "complex64"), (4, "float64")])
def test_ranks_solve_over_nccl(count, dtype, streamed):
    a = hermitian(1100 if streamed else 500, dtype)
    np.save("a.npy", a)
    run_ranks(count, 3 << 20 if streamed else 256 << 20, "--largest", 50)
    assert_solves(a, wanted=slice(-50, None))
    assert (report()["transport"], report()["ranks"]) == ("nccl", count)
    assert (report()["bytes"]["from_device"] > a.nbytes) == streamed


def test_a_rank_that_fails_between_exchanges_ends_all():
    np.save("a.npy", hermitian(1100))
    done = run_ranks(2, 3 << 20, "--host-memory", "1MiB", last_words=["--scratch", "a.npy/scratch"], code=1)
    assert "rank 1: cannot create a scratch file" in only_message(done)


def test_a_rank_that_nccl_cannot_connect_ends_all():
    np.save("a.npy", hermitian(500))
    done = run_ranks(2, 256 << 20, last_settings=["NCCL_SOCKET_IFNAME=missing"], code=1)
    assert "rank 1: NCCL failed to connect the workers" in only_message(done)
