"""Ranks under different host names, each with a scratch disk that the others cannot see."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import MPIRUN, PROGRAM, assert_solves, hermitian, listing, report, run

A = hermitian(211)
JOB = ["eig", "a.npy", "-o", "out", "--device", "cpu", "--method", "direct", "--scratch", "local"]
JOB += ["--device-memory", "180kB", "--host-memory", "40kB"]


def node(name, scratch="16m"):
    setup = f'hostname {name} && mount -t tmpfs -o size={scratch} scratch local && exec "$@"'
    return ["unshare", "--uts", "--mount", "sh", "-c", setup, "sh"]


@pytest.fixture(autouse=True)
def cluster(empty_folder):
    Path("local").mkdir()
    if subprocess.run([*node("probe"), "true"]).returncode != 0:
        pytest.skip("namespaces need root")
    np.save("a.npy", A)


def run_on(nodes, *words, code=0):
    """A rank on each of `nodes`."""
    launcher = list(MPIRUN)
    for each in nodes[:-1]:
        launcher += ["-n", 1, *each, PROGRAM, *JOB, *words, ":"]
    return run(*JOB, *words, launcher=[*launcher, "-n", 1, *nodes[-1]], code=code)


def test_a_job_stops_on_some_nodes_and_resumes_on_others():
    run_on([node("a"), node("b"), node("c"), node("d")], "--time-limit", "0.000001s", code=75)
    assert (report()["ranks"], report()["nodes"]) == (4, 4)
    run_on([node("e"), node("f"), node("e")])
    assert_solves(A)
    assert (report()["ranks"], report()["nodes"], report()["resumed"]) == (3, 2, True)
    assert report()["bytes"]["disk_written"] > 0
    assert listing() == ["report.html", "report.json", "values.npy", "vectors.npy"]


def test_a_full_scratch_disk_on_one_node_ends_all():
    log = run_on([node("a"), node("b", scratch="4k")], code=1).stderr
    (message,) = [line for line in log.splitlines() if line.startswith("eigenstream:")]
    assert "rank 1" in message and "scratch" in message
    assert listing() == ["report.json"]
