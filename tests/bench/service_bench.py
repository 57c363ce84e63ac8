"""How soon a server answers a small batch during a large eig, and how much a batch a second slows the large one."""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np


class Bench:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.stack = np.random.default_rng(0).standard_normal((1000, 9, 8))
        np.save(folder / "stack.npy", self.stack)

    def submit(self, *job: str) -> subprocess.Popen[bytes]:
        command = [self.program, "submit", "spool", "--wait", "--", *job]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)

    def small(self) -> float:
        """Seconds from the start of `submit --wait` to its exit."""
        start = time.monotonic()
        if self.submit("batch", "svd", "stack.npy", "-o", "small").wait() != 0:
            raise SystemExit("the batch failed")
        seconds = time.monotonic() - start
        np.testing.assert_allclose(np.load(self.folder / "small/s.npy"), np.linalg.svd(self.stack)[1], atol=1e-13)
        shutil.rmtree(self.folder / "small")
        return seconds

    def large(self, order: int, disturbed: bool) -> tuple[float, list[float]]:
        """The job's own seconds, and those of each batch that was submitted while it ran."""
        job = self.submit("eig", f"gallery:goe:{order}", "--method", "direct", "-o", "large")
        latencies = []
        due = time.monotonic() + 1
        while True:
            try:
                job.wait(max(0, due - time.monotonic()) if disturbed else None)
                break
            except subprocess.TimeoutExpired:
                due = time.monotonic() + 1
                latencies.append(self.small())
        if job.returncode != 0:
            raise SystemExit("the large job failed")
        seconds = json.loads((self.folder / "large/report.json").read_text())["seconds"]["total"]
        shutil.rmtree(self.folder / "large")
        return seconds, latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `eigenstream serve`.")
    parser.add_argument("--program", default="build/bin/eigenstream", type=Path)
    parser.add_argument("--order", default=50_000, type=int, help="of the large matrix")
    parser.add_argument("--repeats", default=2, type=int, help="pairs of runs, after a smaller one")
    parser.add_argument("--folder", help="for the spool and the results, which take 8 bytes an entry")
    options, for_server = parser.parse_known_args()
    program = str(options.program.resolve())

    with tempfile.TemporaryDirectory(dir=options.folder) as name, open(Path(name, "log"), "w") as log:
        bench = Bench(program, Path(name))
        with subprocess.Popen([program, "serve", "spool", *for_server], cwd=name, stdout=log, stderr=log) as server:
            try:
                while "serving" not in Path(name, "log").read_text():
                    if server.poll() is not None:
                        raise SystemExit(Path(name, "log").read_text())
                    time.sleep(0.1)
                bench.large(options.order // 4, disturbed=True)
                # Whatever is still cold counts against the run with the batches.
                pairs = [[bench.large(options.order, each) for each in (True, False)] for _ in range(options.repeats)]
            finally:
                server.terminate()

    beside, alone = (min(pair[which][0] for pair in pairs) for which in (0, 1))
    latencies = [seconds for (_, each), _ in pairs for seconds in each]
    if not latencies:
        raise SystemExit("the large job took less than a second; raise --order")
    print(f"eig of order {options.order}: {alone:.2f} s alone, {beside:.2f} s with batches ({beside / alone - 1:+.1%})")
    print(f"{len(latencies)} batches: median {statistics.median(latencies):.3f} s, longest {max(latencies):.3f} s")


if __name__ == "__main__":
    main()
