"""Holds the program at a line of its log, so that a signal or a fault meets it there on a machine of any speed."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from program import PROGRAM, wait_until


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
