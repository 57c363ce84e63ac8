"""Times whole commands that start from data: python tests/bench/data_bench.py FOLDER CASE...

components  the 10 largest pairs of the kinship of 100,000 samples and 100,000 markers, on a GPU
spectrum    all its eigenvalues, with 10 projected columns
project     --values-only with and without 100 projected columns, at order 50,000
plink2      10 components of 5,000 samples and 20,000 markers on the CPU, beside plink2 --pca if it is installed
inputs      only writes the inputs, which stay in FOLDER for later runs
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

PROGRAM = os.environ.get("EIGENSTREAM", "eigenstream")
POPULATIONS = 6
FST = 0.01
MISSING = 0.005
LEVELS = 256
CORES = len(os.sched_getaffinity(0))


@cache
def quantiles(level: int) -> NDArray[np.uint8]:
    """Of a byte of four samples, at the allele frequency level / LEVELS."""
    p = level / LEVELS
    codes = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
    chances = np.array([p * p, MISSING / (1 - MISSING), 2 * p * (1 - p), (1 - p) ** 2]) * (1 - MISSING)
    ends = np.rint(np.cumsum(chances[codes].prod(axis=1)) * 65536).astype(int)
    return np.repeat(np.arange(256, dtype=np.uint8), np.diff(ends, prepend=0))


def draw_markers(seed: int, markers: int, sizes: list[int]) -> bytes:
    """Balding and Nichols' model. `sizes` are the populations' bytes."""
    random = np.random.default_rng(seed)
    ancestral = random.uniform(0.1, 0.9, (markers, 1))
    frequencies = random.beta(ancestral * (1 / FST - 1), (1 - ancestral) * (1 / FST - 1), (markers, len(sizes)))
    draws = random.integers(0, 65536, (markers, sum(sizes)), np.uint16)
    ends = np.cumsum(sizes).tolist()
    return b"".join(
        quantiles(round(p * LEVELS)).take(row[end - size : end]).tobytes()
        for row, of_marker in zip(draws, frequencies.tolist(), strict=True)
        for p, size, end in zip(of_marker, sizes, ends, strict=True)
    )


def cohort(samples: int, markers: int) -> str:
    """Of six populations, so that five of ten components stand out and five lie at the edge of the noise."""
    stem = f"cohort_{samples}x{markers}"
    if not Path(f"{stem}.fam").exists():
        ends = np.cumsum(np.arange(1, POPULATIONS + 1)) * (samples // 4) // sum(range(POPULATIONS + 1))
        sizes = np.diff(ends, prepend=0).tolist()
        with ProcessPoolExecutor(CORES) as pool, open(f"{stem}.bed", "wb") as bed:
            bed.write(b"\x6c\x1b\x01")
            bed.writelines(pool.map(draw_markers, range(markers // 500), repeat(500), repeat(sizes)))
        Path(f"{stem}.bim").write_text("".join(f"1\trs{j}\t0\t{j + 1}\tA\tG\n" for j in range(markers)))
        Path(f"{stem}.fam").write_text("".join(f"f{i} s{i} 0 0 0 -9\n" for i in range(samples)))
    return stem


def columns(n: int, k: int) -> str:
    name = f"y_{n}x{k}.npy"
    if not Path(name).exists():
        np.save(name, np.random.default_rng(0).standard_normal((n, k)))
    return name


def timed(*command: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout)
    return time.perf_counter() - start


def eig(*words: str) -> float:
    seconds = timed(PROGRAM, "eig", *words, "-o", "out", "--force")
    report = json.loads(Path("out/report.json").read_text())
    stages = ", ".join(f"{name} {time:.2f}" for name, time in report["seconds"]["stages"].items())
    passes = report.get("iteration", {}).get("passes")
    print(f"{seconds:6.2f} s  eig {' '.join(words)}")
    print(
        f"          {report['method']}{f' in {passes} passes' if passes else ''}: {stages}; {report['checks']}",
        flush=True,
    )
    return seconds


def components() -> None:
    eig(cohort(100_000, 100_000) + ".bed", "--largest", "10", "--device", "cuda")
    print("         ", np.load("out/values.npy"))


def spectrum() -> None:
    eig(cohort(100_000, 100_000) + ".bed", "--values-only", "--project", columns(100_000, 10), "--device", "cuda")
    print("         ", np.load("out/values.npy")[-10:])


def project() -> None:
    words = ["gallery:goe:50000", "--values-only", "--device", "cuda"]
    alone = eig(*words)
    print(f"ratio {eig(*words, '--project', columns(50_000, 100)) / alone:.3f}")


def plink2() -> None:
    stem = cohort(5000, 20_000)
    eig(stem + ".bed", "--largest", "10", "--device", "cpu")
    if shutil.which("plink2"):
        seconds = timed("plink2", "--bfile", stem, "--pca", "10", "meanimpute", "--threads", str(CORES))
        print(f"{seconds:6.2f} s  plink2 --pca 10 meanimpute --threads {CORES}")
        theirs = np.loadtxt("plink2.eigenvec", usecols=range(2, 12))[:, ::-1]
        print("          values' ratios ", np.load("out/values.npy") / np.loadtxt("plink2.eigenval")[::-1])
        print("          vectors' cosines", np.abs((np.load("out/vectors.npy") * theirs).sum(axis=0)))


def inputs() -> None:
    cohort(100_000, 100_000)
    cohort(5000, 20_000)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (components, spectrum, project, plink2, inputs)}
    if len(sys.argv) < 3 or not set(sys.argv[2:]) <= set(cases):
        sys.exit(__doc__)
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    for name in sys.argv[2:]:
        cases[name]()
