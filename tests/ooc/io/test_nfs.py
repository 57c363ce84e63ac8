"""Ranks, servers and clients as nodes that share a folder over NFS, by the model in nfs_client.cpp."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from program import DEVICE, MPIRUN, PROGRAM, assert_solves, eig, hermitian, report, run, wait_until

RANKS = [*MPIRUN, "-n", 3]
SMALL = ["--device", DEVICE, "--host-memory", "16MiB", "--threads", 1]


def nfs(locks=""):
    return {"LD_PRELOAD": str(PROGRAM.parent / "libnfs_client.so"), "NFS_ROOT": os.getcwd(), "NFS_LOCKS": locks}


def on_nodes(*words, **arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    run(*words, "-o", "out", *SMALL, launcher=RANKS, env=nfs())
    return lambda name: np.load(f"out/{name}.npy")


def test_the_model_spoils_a_result_whose_writes_are_not_locked():
    a = hermitian(90)
    eig(a, "--method", "direct", launcher=RANKS, env=nfs("ignored"))
    z = np.load("out/vectors.npy")
    assert np.abs(a @ z - z * np.load("out/values.npy")).max() > 0.01


@pytest.mark.parametrize("locks", ["", "none"])
def test_eigenvectors_are_written_and_read_back_whole(locks):
    a = hermitian(90)
    eig(a, "--method", "direct", "--verify", "full", "--output-format", "mtx", launcher=RANKS, env=nfs(locks))
    assert_solves(a)
    np.testing.assert_array_equal(scipy.io.mmread("out/vectors.mtx"), np.load("out/vectors.npy"))


def test_a_run_is_stopped_and_resumed():
    a = hermitian(90)
    eig(a, "--method", "direct", "--time-limit", "0.001s", launcher=RANKS, env=nfs(), code=75)
    eig("a.npy", "--method", "direct", launcher=RANKS, env=nfs())
    assert report()["resumed"]
    assert_solves(a)


@pytest.mark.parametrize("shape", [(70, 90), (3001, 7)])
def test_singular_vectors(shape):
    a = np.random.default_rng(0).standard_normal(shape)
    result = on_nodes("svd", "a.npy", "--method", "direct", a=a)
    np.testing.assert_allclose(result("u") * result("s") @ result("vh"), a, atol=1e-11)


def test_a_batch_and_its_statuses():
    a = np.random.default_rng(0).standard_normal((101, 5, 5)) + 6 * np.eye(5)
    a[[0, 50, 100]] = np.nan
    np.save("a.npy", a)
    run("batch", "inverse", "a.npy", "-o", "out", *SMALL, launcher=RANKS, env=nfs(), code=3)
    good = np.isfinite(a[:, 0, 0])
    np.testing.assert_array_equal(np.load("out/status.npy") == 0, good)
    np.testing.assert_allclose(np.load("out/inverse.npy")[good], np.linalg.inv(a[good]), atol=1e-12)


@pytest.mark.parametrize("shape", [(300,), (300, 2)])
def test_conjugate_gradients(shape):
    a = scipy.sparse.diags([-1.0, 4, -1], [-1, 0, 1], (300, 300))
    scipy.io.mmwrite("a.mtx", a)
    b = np.random.default_rng(0).standard_normal(shape)
    np.testing.assert_allclose(a @ on_nodes("cg", "a.mtx", "b.npy", b=b)("x"), b, atol=1e-5)


def test_a_job_reads_the_result_of_the_one_before_it():
    np.save("a.npy", hermitian(40))
    Path("jobs.ini").write_text(
        "[first]\ncommand = eig\ninput = a.npy\noutput = one\nvalues-only = true\n"
        "[second]\ncommand = svd\ninput = one/values.npy\noutput = two\n"
    )
    run("run", "jobs.ini", *SMALL, launcher=RANKS, env=nfs())
    np.testing.assert_allclose(np.load("two/s.npy"), [np.linalg.norm(hermitian(40))])


def test_a_waiting_client_sees_its_job_end():
    np.save("a.npy", hermitian(20))
    words = [PROGRAM, "submit", "spool", "--wait", "--", "eig", "a.npy", "-o", "out"]
    with subprocess.Popen(words, env=os.environ | nfs(), stderr=subprocess.PIPE, text=True) as client:
        try:
            assert "waits for a server" in client.stderr.readline()
            run("serve", "spool", "--idle-exit", 0, *SMALL, env=nfs())
            wait_until(lambda: client.poll() is not None)
        finally:
            client.kill()
    assert client.returncode == 0
    assert_solves(hermitian(20))
