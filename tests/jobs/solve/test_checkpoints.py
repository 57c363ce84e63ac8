"""Runs that are killed, signalled or out of time, and the same command after them."""

import functools
import itertools
import json
import os
import random
import re
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from pausing import PausedRun
from program import MPIRUN, assert_solves, eig, hermitian, listing, report, run, snapshot

A = hermitian(360)
MEMORY = "500KiB"
PHASES = ["load", "dense_to_band", "narrow_band", "band_to_tridiagonal", "vectors"]
EVERY_STEP = ["--checkpoint-every", "0.000001s"]
ONE_STEP = ["--time-limit", "0.000001s"]
# At small orders, a wide band pays only for a few vectors.
FEW = 20
RESULT = ["report.html", "report.json", "values.npy", "vectors.npy"]


def job(*words, memory=MEMORY, matrix="a.npy"):
    budgets = ["--device-memory", memory, "--host-memory", "256KiB", "--disk-speed", "100kB/s"]
    return ["eig", matrix, "-o", "out", "--device", "cpu", "--method", "direct", *budgets, *words]


@pytest.fixture(autouse=True)
def input_file(empty_folder):
    np.save("a.npy", A)


def points(log, verb="^checkpoint at"):
    """The places that the log names, as pairs that compare in the order of the work."""
    return [
        (PHASES.index(phase), int(column)) for phase, column in re.findall(verb + r" (\w+), column (\d+)", log, re.M)
    ]


def assert_resumes(log, words, launcher=(), a=A, wanted=slice(None)):
    """The run goes on from the last checkpoint in `log`, or a later one, and repeats none of the work before it."""
    resumed = run(*words, launcher=launcher).stderr
    assert_solves(a, wanted=wanted)
    assert listing() == RESULT
    if not points(log) or "already holds" in resumed:
        return
    (start,) = points(resumed, "^resuming from the checkpoint at")
    assert start >= points(log)[-1]
    assert all(point > start for point in points(resumed))
    assert report()["resumed"]
    assert not set(PHASES[: start[0]]) & set(report()["seconds"]["stages"])


@functools.cache
def size_with_a_wide_band():
    """A small order and a budget for which the plan has all the stages."""
    for order, memory in itertools.product(range(1000, 2001, 100), [f"{size}MiB" for size in range(5, 11)]):
        words = job("--largest", FEW, "--dry-run", "--json", memory=memory, matrix=f"gallery:goe:{order}")
        blocking = json.loads(run(*words).stdout)["plan"]["blocking"]
        if blocking["wide_band"] > blocking["band"]:
            return order, memory
    pytest.fail("no plan has a narrow_band stage")


@pytest.mark.parametrize("seed", range(20))
def test_kill_at_any_point(seed):
    dice = random.Random(seed)
    phase = "narrow_band" if seed < 2 else [name for name in PHASES if name != "narrow_band"][seed % 4]
    order, memory = size_with_a_wide_band() if phase == "narrow_band" else (len(A), MEMORY)
    subset, wanted = (["--largest", FEW], slice(-FEW, None)) if phase == "narrow_band" else ([], slice(None))
    a = hermitian(order, seed=seed)
    np.save("a.npy", a)
    words = job(*subset, *EVERY_STEP, memory=memory)
    launcher = [*MPIRUN, "-n", 2] if seed % 7 == 5 else []
    line = ": load" if phase == "load" else f"checkpoint at {phase}"
    with PausedRun(words, line, launcher, writes=dice.randrange(40)) as running:
        pass
    assert_resumes(running.log, words if seed % 5 == 4 else job(*subset, memory=memory), launcher, a, wanted)


def test_sigusr1_to_mpirun_and_a_resumption_with_other_ranks_and_budget():
    with PausedRun(job(*EVERY_STEP, "--scratch", "fast"), "checkpoint at", [*MPIRUN, "-n", 3]) as running:
        assert running.finish(signal.SIGUSR1) == 75
    assert running.log.count("eigenstream: stopped by a signal") == 1
    assert report()["status"] == "interrupted"
    assert not list(Path().glob("fast/*"))
    shutil.rmtree("fast", ignore_errors=True)
    assert_resumes(running.log, job(memory="20MiB"), [*MPIRUN, "-n", 2])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_stop_in_good_order(number):
    with PausedRun(job(*EVERY_STEP), "checkpoint at") as running:
        assert running.finish(number) == 75
    assert_resumes(running.log, job("--gpus", "0,0"))


def test_a_signal_does_not_wait_for_the_input_to_be_read():
    with PausedRun(job(), ": load") as running:
        assert running.finish(signal.SIGUSR1) == 75
    assert "with a checkpoint at the start" in running.log


def test_slurms_end_time_is_the_default_limit():
    slurm = {"SLURM_JOB_END_TIME": str(int(time.time()) + 3600)}
    # On so slow a device, one round of vectors is planned to take days.
    slow = job("--device-tflops", 1e-10)
    assert "ahead of the time limit" in run(*slow, env=slurm, code=75).stderr
    run(*slow)
    assert report()["resumed"]
    shutil.rmtree("out")
    run(*job(), env=slurm)
    assert_solves(A)


def test_a_budget_too_small_for_the_checkpoint_names_one_that_works():
    run(*job(*ONE_STEP), code=75)
    smallest = re.search(r"resumes it is --device-memory (\w+)", run(*job(memory="100kB"), code=2).stderr)[1]
    run(*job(memory=smallest))
    assert_solves(A)
    assert report()["resumed"]


def test_another_jobs_checkpoint_is_refused_and_kept():
    run(*job(*ONE_STEP), code=75)
    before = snapshot("out")
    assert "--largest was unset and is now 5" in run(*job("--largest", 5), code=2).stderr
    np.save("a.npy", 2 * A)
    assert "input contents was" in run(*job(), code=2).stderr
    assert snapshot("out") == before
    run(*job("--force"))
    assert_solves(2 * A)
    assert not report()["resumed"]


def flip_byte(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 20] ^= 1
    path.write_bytes(contents)


def test_a_damaged_checkpoint_is_never_used():
    run(*job(*ONE_STEP), code=75)
    run(*job(*ONE_STEP, "--force"), code=75)
    assert report()["resumed"]
    flip_byte(max(Path("out/checkpoint").iterdir(), key=os.path.getsize))
    assert "does not match its checksum" in run(*job(), code=2, launcher=[*MPIRUN, "-n", 2]).stderr
    run(*job("--force"))
    assert_solves(A)
    assert not report()["resumed"]


@pytest.mark.parametrize("harm", [flip_byte, Path.unlink])
def test_finished_vectors_that_are_damaged_or_gone_are_made_again(harm):
    with PausedRun(job(*EVERY_STEP), "checkpoint at vectors, column 1") as running:
        assert points(running.log)[-1][1] > len(A) / 10
    harm(Path("out/vectors.npy.partial"))
    assert "missing or damaged, and are made again" in run(*job()).stderr
    assert_solves(A)


def test_a_full_disk_ends_all_ranks_and_spares_the_last_checkpoint():
    launcher = [*MPIRUN, "-n", 2]
    with PausedRun(job(*EVERY_STEP), "checkpoint at", launcher) as running:
        resource.prlimit(running.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        assert running.finish() == 1
    (message,) = re.findall("^eigenstream: .*", running.log, re.M)
    assert "rank 0" in message and "File too large" in message
    assert not set(RESULT[2:]) & set(listing())
    assert_resumes(running.log, job())


def test_two_runs_cannot_share_a_directory():
    with PausedRun(job(*EVERY_STEP), "checkpoint at") as running:
        assert f"in use by another run, process {running.process.pid}" in run(*job("--force"), code=2).stderr
        assert running.finish() == 0
    assert_solves(A)


def test_checkpoints_count_in_the_disk_space():
    run(*job(*ONE_STEP), code=75)
    stored = sum(path.stat().st_size for path in Path("out/checkpoint").iterdir())
    assert 2 * stored <= report()["plan"]["checkpoint_bytes"] <= 8 * stored

    order = int((shutil.disk_usage(".").free / 4) ** 0.5)
    budgets = ["--device-memory", "100000GiB", "--host-memory", "100000GiB"]
    refusal = eig(f"gallery:goe:{order}", "--values-only", *budgets, out="large", device="cpu", code=2).stderr
    assert "too little disk for the result and the checkpoints" in refusal


def test_auto_takes_a_method_that_can_stop_when_it_will_have_to():
    eig("gallery:goe:40", *ONE_STEP, code=75)
    eig("gallery:goe:40")
    assert (report()["method"], report()["resumed"]) == ("direct", True)
