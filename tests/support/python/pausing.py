"""Holds the program at a line of its log, so that a signal or a fault meets it there on a machine of any speed."""

import contextlib
import itertools
import os
import re
import signal
import subprocess
from pathlib import Path

from program import MPIRUN, PROGRAM, report, run, wait_until


class Pause:
    """The first process that is run with `env` and logs `text` stops, after `writes` more writes or syncs of files."""

    def __init__(self, text, writes=0):
        self.file = Path("paused.pid").resolve()
        self.file.unlink(missing_ok=True)
        self.env = {"LD_PRELOAD": str(PROGRAM.parent / "libpausing.so"), "PAUSE_FILE": str(self.file)}
        self.env |= {"PAUSE_AT": text, "PAUSE_WRITES": str(writes)}

    @property
    def pid(self):
        return int(self.file.read_text())

    def status(self, field):
        return re.search(rf"^{field}:\s*(\S+)", Path(f"/proc/{self.pid}/status").read_text(), re.MULTILINE)[1]

    def reached(self):
        return self.file.exists() and self.file.read_text().endswith("\n") and self.status("State") == "T"

    def release(self, pending=None):
        """Lets the process go on. A launcher takes its time to pass on a signal, so `pending` is waited for."""
        if pending:
            wait_until(lambda: int(self.status("ShdPnd"), 16) >> (pending - 1) & 1)
        os.kill(self.pid, signal.SIGCONT)


def kill_session(session):
    """Kills a launcher and its ranks, which have process groups of their own. Returns whether none was left."""
    gone = True
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            state, _, _, its_session = (process / "stat").read_bytes().rsplit(b")")[-1].split()[:4]
            if int(its_session) == session and state != b"Z":
                os.kill(int(process.name), signal.SIGKILL)
                gone = False
    return gone


class PausedRun(Pause):
    """A run that waits at its pause. What is left of it is killed at the end of a `with` block."""

    def __init__(self, words, text, launcher=(), writes=0):
        super().__init__(text, writes)
        command = [str(word) for word in (*launcher, PROGRAM, *words)]
        with open("paused.log", "w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=log, env=os.environ | self.env, start_new_session=True
            )
        wait_until(lambda: self.process.poll() is not None or self.reached(), pause=0.005)
        assert self.process.poll() is None, self.log

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.returncode is None:
            wait_until(lambda: kill_session(self.process.pid))
            self.process.wait()

    @property
    def log(self):
        return Path("paused.log").read_text()

    def finish(self, sending=None):
        """The exit code, after a signal to the launcher if one is given."""
        if sending:
            self.process.send_signal(sending)
        self.release(sending)
        return self.process.wait(timeout=300)


def run_through_stops(words, budgets, code=0):
    """Stops a job by a time limit, a signal and kill -9, and then finishes it, each time on other workers and with the
    other of two device budgets. Each run must go on from where the last had come. Returns the last such place."""

    def places(log, verb):
        return [[int(n) for n in re.findall(r"\d+", place)] for place in re.findall(f"^{verb} at ([^(\n]*)", log, re.M)]

    small, large = ([*words, "--device-memory", budget] for budget in budgets)
    every_step = ["--checkpoint-every", "0.000001s"]
    saved = " s)"  # ends the line of a checkpoint that was written, and not that of one that is resumed
    logs = [run(*small, "--time-limit", "0.000001s", code=75).stderr]
    with PausedRun([*large, *every_step], saved, [*MPIRUN, "-n", 2]) as running:
        assert running.finish(signal.SIGUSR1) == 75
    logs.append(running.log)
    with PausedRun([*small, *every_step], saved, writes=11) as running:
        pass
    logs += [running.log, run(*large, "--gpus", "0,0,0", code=code).stderr]
    for before, after in itertools.pairwise(logs):
        (start,) = places(after, "resuming from the checkpoint")
        assert start >= places(before, "checkpoint")[-1]
        assert all(place > start for place in places(after, "checkpoint"))
        assert "made again" not in after
    assert report()["resumed"] and not Path("out/checkpoint").exists()
    return start
