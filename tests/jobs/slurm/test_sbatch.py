"""eigenstream sbatch and the example scripts: as text, in a shell, and under a real Slurm."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pausing import Pause
from program import EXAMPLES, assert_solves, hermitian, report, run, wait_until
from slurm import SEARCH_PATH, loopback_slurm, stand_in

GPU_NODES = ["--gpus-per-node", 4, "--gpu-memory", "80GB", "--node-memory", "512GiB"]
SMALL_JOB = ["--", "eig", "gallery:goe:50", "-o", "out"]


def directives(*words):
    script = run("sbatch", *words).stdout
    return dict(re.findall(r"^#SBATCH --([\w-]+)=?(.*)$", script, re.MULTILINE))


def test_allocation_holds_the_plan():
    job = ["eig", "gallery:goe:100000", "-o", "out"]
    found = directives("--nodes", 2, *GPU_NODES, "--", *job)
    plan = json.loads(run(*job, "--nodes", 2, *GPU_NODES, "--dry-run", "--json").stdout)["plan"]
    assert (found["nodes"], found["ntasks-per-node"], found["gpus-per-node"]) == ("2", "4", "4")
    assert 4 * plan["memory"]["host_peak"] < int(found["mem"].removesuffix("M")) << 20 < 512 << 30
    hours, minutes, _ = map(int, found["time"].split(":"))
    assert 0 < 3600 * hours + 60 * minutes - 2 * plan["seconds"]["total"] - plan["result_bytes"] / 500e6 < 900
    assert plan["checkpoint_bytes"] / 500e6 < int(found["signal"].removeprefix("USR1@")) <= 1800 * hours + 30 * minutes
    assert (found["requeue"], found["open-mode"]) == ("", "append")
    assert not os.listdir()


def test_time_covers_a_slow_disk():
    """The result is 320 GB, which takes 107 minutes."""
    found = directives(*GPU_NODES, "--disk-speed", "50MB/s", "--", "eig", "gallery:goe:200000", "-o", "out")
    hours, minutes, _ = map(int, found["time"].split(":"))
    assert 2 * 107 + 10 <= 60 * hours + minutes < 3 * 107


@pytest.mark.parametrize(("words", "plugin"), [([], "pmix"), (["--mpi", "cray_shasta"], "cray_shasta")])
def test_mpi_plugin(words, plugin):
    script = run("sbatch", *GPU_NODES, *words, *SMALL_JOB).stdout
    assert re.findall(r"--mpi\S*", script) == [f"--mpi={plugin}"]


def test_fewest_nodes_that_need_no_scratch():
    job = ["eig", "gallery:goe:600000", "-o", "out"]
    nodes = int(directives(*GPU_NODES, "--", *job)["nodes"])
    plans = [json.loads(run(*job, "--nodes", n, *GPU_NODES, "--dry-run", "--json").stdout) for n in (nodes - 1, nodes)]
    assert [plan["plan"]["scratch_bytes"] > 0 for plan in plans] == [True, False]


@pytest.mark.parametrize(
    ("given", "written"),
    [("90", "1:30:00"), ("4h", "4:00:00"), ("10:30", "0:11:00"), ("2:03:00", "2:03:00"), ("1-2:30", "26:30:00")],
)
def test_time(given, written):
    assert directives(*GPU_NODES, "--time", given, *SMALL_JOB)["time"] == written


def test_site_options():
    extra = ["--slurm-option=--qos=long", "--slurm-option", "--exclusive"]
    found = directives(*GPU_NODES, "--partition", "gpu", "--account", "lab_1", *extra, *SMALL_JOB)
    assert found | {"partition": "gpu", "account": "lab_1", "qos": "long", "exclusive": ""} == found


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (SMALL_JOB, "--node-memory"),
        (GPU_NODES, "the job is missing"),
        ([*GPU_NODES, "--", "devices"], "not a solving command"),
        ([*GPU_NODES, *SMALL_JOB, "--dry-run"], "--dry-run"),
        ([*GPU_NODES, *SMALL_JOB, "--smallest", 51], "50"),
        ([*GPU_NODES, "--time", "1:2:3:4", *SMALL_JOB], "--time"),
        ([*GPU_NODES, "--mpi", "none", *SMALL_JOB], "each of the 4 ranks"),
        ([*GPU_NODES, "--mpi", "pmix; true", *SMALL_JOB], "--mpi"),
        ([*GPU_NODES, "--partition", "a b", *SMALL_JOB], "--partition"),
        ([*GPU_NODES, "--slurm-option=--qos=a\nb", *SMALL_JOB], "line break"),
        ([*GPU_NODES, *SMALL_JOB, "--scratch", "a\nb"], "line break"),
    ],
)
def test_refused(words, expected):
    done = run("sbatch", *words, code=2)
    assert expected in done.stderr
    assert not done.stdout


def test_names_stay_text_and_setup_comes_first():
    name = """Ann's "run" $HOME `id` \\ *"""
    np.save(f"{name}.npy", hermitian(9))
    Path("setup.sh").write_bytes(b"export LOADED=yes\r\n")
    script = run("sbatch", "--node-memory", "8G", "--setup", "setup.sh", "--", "eig", f"{name}.npy", "-o", name).stdout
    env = stand_in("srun", '[[ $LOADED == yes ]] && shift && exec "$@"')
    subprocess.run(["bash", "-c", script], env=os.environ | env, cwd="bin", check=True)
    assert_solves(hermitian(9), name)


def test_requeued_only_after_progress():
    job = ["eig", "gallery:minij:300", "-o", "out", "--method", "direct", "--time-limit", "0.001s"]
    script = run("sbatch", "--node-memory", "8G", "--", *job).stdout
    stand_in("scontrol", 'echo "$@" >>calls')

    def start(srun):
        done = subprocess.run(["bash", "-c", script], env=os.environ | stand_in("srun", srun))
        return done.returncode, Path("calls").read_text().count("requeue 7")

    assert start('shift && exec "$@"') == (75, 1)
    assert start('shift && exec "$@"') == (75, 2)
    assert start("exit 75") == (75, 2)
    assert start("exit 1") == (1, 2)
    # KillOnBadExit hides the 75.
    assert start('shift && "$@"; exit 137') == (137, 3)
    assert start('shift && "$@"; exit 143') == (143, 4)
    # Killed before a new checkpoint, out of memory by Slurm's own account, and failed at the end.
    assert start("exit 137") == (137, 4)
    assert start('shift && "$@"; exit 253') == (253, 4)
    assert start("rm -r out/checkpoint; exit 137") == (137, 4)


def test_submit_reports_a_refusal():
    env = stand_in("sbatch", "echo no such partition >&2; exit 1")
    assert "no such partition" in run("sbatch", "--submit", *GPU_NODES, *SMALL_JOB, env=env, code=1).stderr


@pytest.mark.parametrize("script", ["mpirun.sh", "pbs.sh"])
def test_example_without_slurm(script):
    shutil.copy(EXAMPLES / "jobs.ini", ".")
    Path("nodes").write_text("localhost\nlocalhost\n")
    env = {"PATH": SEARCH_PATH, "PBS_O_WORKDIR": os.getcwd(), "PBS_NODEFILE": "nodes"}
    env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    env |= {"OMPI_MCA_rmaps_base_oversubscribe": "1"}
    subprocess.run(["bash", EXAMPLES / script], env=os.environ | env, check=True, timeout=300)
    assert (report("results/spectrum")["status"], report("results/spectrum")["ranks"]) == ("ok", 2)


def test_under_slurm_a_signalled_job_is_requeued_and_finishes_from_its_checkpoint():
    a = hermitian(200)
    np.save("a b.npy", a)
    shutil.copy(EXAMPLES / "jobs.ini", ".")
    with loopback_slurm() as slurm:
        cluster = ["--ranks-per-node", 2, "--node-memory", "8G"]
        job = ["eig", "a b.npy", "-o", "out", "--threads", 1, "--method", "direct"]
        pause = Pause("elapsed: dense_to_band")
        generated = run("sbatch", "--submit", *cluster, "--", *job, env=slurm.env | pause.env).stdout.split()[-1]
        wait_until(pause.reached)
        slurm("scancel", "--signal=USR1", generated)
        pause.release(signal.SIGUSR1)
        example = slurm("sbatch", "--parsable", EXAMPLES / "slurm.sh").strip()
        for job_id in (generated, example):
            assert slurm.wait(job_id)["JobState"] == "COMPLETED", Path(f"slurm-{job_id}.out").read_text()
        assert slurm.job(generated)["Restarts"] == "1"
    assert report()["resumed"]
    assert_solves(a)
    assert report()["ranks"] == report("results/spectrum")["ranks"] == 2
