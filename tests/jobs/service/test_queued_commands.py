"""The solving commands other than eig, from a job file, a spool and a Slurm script."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
from program import DEVICE, report, run
from slurm import stand_in

RANDOM = np.random.default_rng(0)
STACK = RANDOM.standard_normal((30, 6, 6))


def test_job_file_chains_them():
    os.mkdir("project")
    np.save("project/stack.npy", STACK)
    text = "[svd]\ncommand = batch svd\ninput = stack.npy\noutput = svd\n"
    text += "[solve]\ncommand = batch solve\ninput = stack.npy\ninput = svd/s.npy\noutput = solve\nprecision = mixed\n"
    Path("project/jobs.ini").write_text(text)
    run("run", "project/jobs.ini", "--device", DEVICE)
    expected = np.linalg.solve(STACK, np.linalg.svd(STACK)[1][..., None])[..., 0]
    np.testing.assert_allclose(np.load("project/solve/x.npy"), expected, rtol=1e-8)
    assert "batch solve" in Path("project/solve/report.html").read_text()


def test_spool_keeps_the_good_items_of_a_failed_batch():
    np.save("stack.npy", np.concatenate([STACK, np.zeros((1, 6, 6))]))
    run("submit", "spool", "--", "batch", "inverse", "stack.npy", "-o", "out")
    run("serve", Path("spool").resolve(), "--device", DEVICE, "--idle-exit", 0, cwd="spool")
    assert re.search(r"failed .*exit 3 +batch inverse", run("status", "spool").stdout)
    np.testing.assert_allclose(np.load("out/inverse.npy")[:-1] @ STACK - np.eye(6), 0, atol=1e-10)
    assert "Failed:" in Path("out/report.html").read_text()


def test_slurm_script_runs_them():
    np.save("stack.npy", STACK)
    script = run("sbatch", "--node-memory", "8G", "--", "batch", "svd", "stack.npy", "-o", "out").stdout
    assert "#SBATCH --time=0:11:00" in script
    env = stand_in("srun", 'shift && exec "$@"')
    subprocess.run(["bash", "-c", script], env=os.environ | env, cwd="bin", check=True)
    assert report()["command"] == "batch svd"
    np.testing.assert_allclose(np.load("out/s.npy"), np.linalg.svd(STACK)[1], atol=1e-13)


def test_svd_takes_inputs_from_lines_a_list_and_an_earlier_job():
    for name, block in zip("ab", STACK, strict=False):
        np.save(name, block)
    Path("list.txt").write_text("b.npy\nfirst/u.npy\n")
    first = "[first]\ncommand = svd\ninput = a.npy\ninput = b.npy\noutput = first\n"
    second = "[second]\ncommand = svd\ninput-list = list.txt\noutput = second\n"
    Path("jobs.ini").write_text(second + first)
    assert "has yet to write" in run("run", "jobs.ini", code=2).stderr
    Path("jobs.ini").write_text(first + second)
    run("run", "jobs.ini", "--device", DEVICE)
    for out, blocks in (("first", STACK[:2]), ("second", [STACK[1], np.load("first/u.npy")])):
        np.testing.assert_allclose(np.load(f"{out}/s.npy"), np.linalg.svd(np.hstack(blocks))[1], atol=1e-13)
    spectrum, explained = Path("second/report.html").read_text().split("Explained variance")
    assert (spectrum.count("<circle"), explained.count("<circle")) == (6, 12)


def test_cg_is_served_and_its_time_follows_the_size_of_its_files():
    n = 100_000
    entries = "".join(f"{i} {i} {1 + i % 3}\n" for i in range(1, n + 1))
    Path("a.mtx").write_text(f"%%MatrixMarket matrix coordinate real symmetric\n{n} {n} {n}\n{entries}")
    np.save("b.npy", np.ones(n))
    job = ["--", "cg", "a.mtx", "b.npy", "-o", "out", "--max-iterations", 10]
    assert "#SBATCH --time=0:11:00" in run("sbatch", "--node-memory", "8G", *job).stdout
    run("submit", "spool", *job)
    run("serve", "spool", "--device", DEVICE, "--idle-exit", 0)
    np.testing.assert_allclose(np.load("out/x.npy"), 1 / (1 + np.arange(1, n + 1) % 3), rtol=1e-6)
    assert "iterations" in Path("out/report.html").read_text()
