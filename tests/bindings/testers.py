"""Runs ScaLAPACK's own testers, from Debian's scalapack-mpi-test, with the drop-in preloaded and nothing forwarded.

`python tests/bindings/testers.py build/lib/libeigenstream_scalapack.so [TESTER...]` runs them on Debian's own inputs,
on four ranks.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

MPI = os.environ.get("EIGENSTREAM_TEST_MPI", "openmpi")
MPIRUN = (
    ["mpiexec.mpich"] if MPI == "mpich" else ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
)
FOLDER = Path(
    os.environ.get("SCALAPACK_TESTERS", f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/scalapack/{MPI}-tests")
)
INPUTS = (
    {f"x{kind}{name}": "SEP.dat" for name in ("sep", "gsep") for kind in "sdcz"}
    | dict.fromkeys(("xssyevr", "xdsyevr", "xcheevr", "xzheevr"), "SEPR.dat")
    | dict.fromkeys(("xssvd", "xdsvd"), "SVD.dat")
)


@dataclass
class Verdict:
    passed: int
    failed: int
    skipped: int
    solved: int  # calls that the drop-in says that it solved
    complaints: list[str]
    output: str

    def good(self) -> bool:
        return (
            self.passed > 0 and self.solved >= self.passed / 2 and not (self.failed or self.skipped or self.complaints)
        )


def run_tester(library: Path, name: str, ranks: int = 4, text: str | None = None) -> Verdict:
    settings = [f"LD_PRELOAD={library.resolve()}", "EIGENSTREAM_FORWARD_BELOW=0", "EIGENSTREAM_VERBOSE=1"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(FOLDER / INPUTS[name], folder)
        if text is not None:
            Path(folder, INPUTS[name]).write_text(text)
        command = [*MPIRUN, "-n", str(ranks), "env", *settings, str(FOLDER / name)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=3600)

    def count(pattern: str) -> int:
        return sum(map(int, re.findall(rf"(\d+) tests {pattern}", done.stdout)))

    # The SVD's tester gives no totals.
    passed = count("completed and passed") + len(re.findall(r"^ *Passed ", done.stdout, re.MULTILINE))
    failed = count("completed and failed") + len(re.findall(r"^ *Failed ", done.stdout, re.MULTILINE))
    # Writes beyond an array are reported, and not counted.
    complaints = re.findall(r".*(?:overwrite|passed on|error \().*", done.stdout + done.stderr)
    complaints += [f"exit code {done.returncode}"] * (done.returncode != 0)
    solved = done.stderr.count(": solved in ")
    return Verdict(passed, failed, count("skipped"), solved, complaints, done.stdout)


if __name__ == "__main__":
    all_good = True
    for tester in sys.argv[2:] or INPUTS:
        verdict = run_tester(Path(sys.argv[1]), tester)
        counts = f"{verdict.passed} passed, {verdict.failed} failed, {verdict.skipped} skipped"
        print(f"{tester}: {counts}, {verdict.solved} calls solved", flush=True)
        if not verdict.good():
            print(verdict.output, *verdict.complaints, sep="\n")
            all_good = False
    sys.exit(0 if all_good else 1)
