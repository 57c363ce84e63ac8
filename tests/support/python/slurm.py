"""A real one-node Slurm in a temporary folder, for one test."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from program import PROGRAM, wait_until

SEARCH_PATH = f"{PROGRAM.parent}:{os.environ['PATH']}:/usr/sbin"

# cred_expire and sched_interval cut the wait after a requeue from two minutes to seconds.
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=512
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillOnBadExit=1
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=8192
PartitionName=main Nodes=ALL Default=YES State=UP
"""


class Slurm:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": SEARCH_PATH}

    def __call__(self, *words):
        return subprocess.run(words, env=os.environ | self.env, capture_output=True, text=True, timeout=60).stdout

    def job(self, job_id):
        """The fields of `scontrol show job`."""
        return dict(word.split("=", 1) for word in self("scontrol", "show", "job", job_id).split() if "=" in word)

    def wait(self, job_id):
        wait_until(lambda: self.job(job_id)["JobState"] not in ("PENDING", "RUNNING", "COMPLETING"), pause=0.25)
        return self.job(job_id)


def free_ports(address):
    with socket.create_server((address, 0)) as first, socket.create_server((address, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@contextlib.contextmanager
def daemon(*words, env):
    with subprocess.Popen(words, env=os.environ | env, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def loopback_slurm():
    if not all(shutil.which(name, path=SEARCH_PATH) for name in ("munged", "slurmctld", "slurmd", "sbatch")):
        pytest.skip("Slurm is not installed")
    if os.geteuid() != 0:
        pytest.skip("slurmd needs root")
    host = socket.gethostname().split(".")[0]
    address = socket.gethostbyname(socket.gethostname())
    if not address.startswith("127."):
        pytest.skip("Slurm listens at the host name's address, which is not a loopback one")

    with contextlib.ExitStack() as stack:
        # Not pytest's folder, whose name is too long for a socket.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm"))
        slurm = Slurm(folder)
        for name in ("state", "spool"):
            Path(folder, name).mkdir()
        Path(folder, "key").touch(0o600)
        Path(folder, "key").write_bytes(os.urandom(128))
        settings = {"host": host, "address": address, "user": getpass.getuser(), "ports": free_ports(address)}
        Path(folder, "slurm.conf").write_text(CONFIGURATION.format(folder=folder, **settings))

        files = [f"--{name}={folder}/munge.{name}" for name in ("socket", "pid-file", "seed-file")]
        stack.enter_context(daemon("munged", "-F", "--force", f"--key-file={folder}/key", *files, env=slurm.env))
        wait_until(Path(folder, "munge.socket").exists)
        stack.enter_context(daemon("slurmctld", "-D", env=slurm.env))
        stack.enter_context(daemon("slurmd", "-D", env=slurm.env))
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%T").strip() == "idle", pause=0.25)
        stack.callback(slurm, "scancel", "--partition=main")
        yield slurm


def stand_in(name, body):
    """The environment in which the command `name` is this shell code."""
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!/bin/bash\n{body}\n")
    Path("bin", name).chmod(0o755)
    return {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}", "SLURM_CPUS_PER_TASK": "1", "SLURM_JOB_ID": "7"}
