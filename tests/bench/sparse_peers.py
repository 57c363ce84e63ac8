"""Times the sparse method and cg beside SciPy on the CPU and CuPy on a GPU, from matrices in host memory.

python tests/bench/sparse_peers.py membrane solid chain poisson
"""

import argparse
import inspect
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import eigenstream
import numpy as np
import scipy.sparse
import scipy.sparse.linalg

sys.path.insert(0, str(Path(__file__).parents[1] / "support" / "python"))
import sparse_models

TOLERANCE = 1e-8
MODES = 20
STATES = 4
MODELS: dict[str, Callable[[], Any]] = {
    "membrane": lambda: sparse_models.membrane(300)[:2],
    "solid": lambda: sparse_models.solid(200, 13, 13),
    "cube": lambda: sparse_models.solid(33, 33, 32),
    "chain": lambda: [sparse_models.heisenberg(26)],
    "open-chain": lambda: [sparse_models.heisenberg(26, periodic=False)],
    "poisson": lambda: [sparse_models.laplacian(200, 200, 200)[0]],
}


def matrices(name: str, cache: Path | None) -> list[Any]:
    kept = sorted(cache.glob(f"{name}.*.npz")) if cache else []
    if kept:
        return [scipy.sparse.load_npz(path) for path in kept]
    made = list(MODELS[name]())
    for k, matrix in enumerate(made):
        matrix.sum_duplicates()
        if cache:
            scipy.sparse.save_npz(cache / f"{name}.{k}.npz", matrix, compressed=False)
    return made


def best_of(repeats: int, work: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


class Stages:
    """A progress callback that times the stages of the last call."""

    def __init__(self) -> None:
        self.starts: list[tuple[str, float]] = []

    def __call__(self, stage: str, _fraction: float) -> None:
        if not self.starts or self.starts[-1][0] != stage:
            self.starts.append((stage, time.perf_counter()))

    def time(self, work: Callable[[], Any]) -> Any:
        self.starts = [("start", time.perf_counter())]
        result = work()
        self.starts.append(("", time.perf_counter()))
        return result

    def __str__(self) -> str:
        spans = zip(self.starts, self.starts[1:], strict=False)
        return ", ".join(f"{name} {end - begin:.3f}" for (name, begin), (_, end) in spans)


def time_ours(device: str, repeats: int, call: Callable[[Any], Any]) -> tuple[float, Any]:
    stages = Stages()
    context = eigenstream.Context(device=device, progress=stages)
    seconds, result = best_of(repeats, lambda: stages.time(lambda: call(context)))
    print(f"  eigenstream {seconds:8.3f} s ({stages})", flush=True)
    return seconds, result


def worst_residual(a: Any, values: Any, vectors: Any) -> float:
    return float(((abs(a @ vectors - vectors * values) ** 2).sum(axis=0) ** 0.5).max())


def compare_modes(k: Any, m: Any, repeats: int, alone: bool) -> None:
    ours, (values, _) = time_ours("cpu", repeats, lambda c: eigenstream.eigh(k, m, smallest=MODES, context=c))
    if alone:
        return
    k, m = k.tocsc(), m.tocsc()
    theirs, (expected, _) = best_of(1, lambda: scipy.sparse.linalg.eigsh(k, MODES, m, sigma=0))
    difference = np.abs(values / np.sort(expected) - 1).max()
    print(f"  eigsh       {theirs:8.3f} s, {theirs / ours:.2f} times as long; the values agree to {difference:.1e}")


def compare_states(h: Any, repeats: int, alone: bool) -> None:
    ours, (values, vectors) = time_ours(
        "cuda", repeats, lambda c: eigenstream.eigh(h, smallest=STATES, tolerance=TOLERANCE, context=c)
    )
    if alone:
        return
    import cupy
    import cupyx.scipy.sparse.linalg

    upload, resident = best_of(repeats, lambda: synchronized(cupyx.scipy.sparse.csr_matrix(h)))
    residual = worst_residual(resident, cupy.asarray(values), cupy.asarray(vectors))
    # CuPy's tolerance is absolute.
    theirs, (expected, found) = best_of(
        repeats, lambda: synchronized(cupyx.scipy.sparse.linalg.eigsh(resident, STATES, which="SA", tol=residual))
    )
    download, _ = best_of(repeats, lambda: found.get(order="A"))
    total = upload + theirs + download
    print(f"  CuPy        {total:8.3f} s (upload {upload:.3f}, eigsh {theirs:.3f}, download {download:.3f})", end=", ")
    print(f"{total / ours:.2f} times as long")
    print(f"  residuals {residual:.1e} and {worst_residual(resident, expected, found):.1e}")
    print(f"  values {values} and {expected}")


def compare_solutions(a: Any, repeats: int, alone: bool) -> None:
    b = np.random.default_rng(0).standard_normal(a.shape[0])
    ours, (x, _) = time_ours("cuda", repeats, lambda c: eigenstream.cg(a, b, rtol=TOLERANCE, context=c))
    if alone:
        return
    import cupy
    import cupyx.scipy.sparse.linalg

    cg = cupyx.scipy.sparse.linalg.cg
    tolerance = {"rtol" if "rtol" in inspect.signature(cg).parameters else "tol": TOLERANCE}
    theirs, (y, _) = best_of(
        repeats, lambda: synchronized(cg(cupyx.scipy.sparse.csr_matrix(a), cupy.asarray(b), **tolerance))
    )
    residuals = (np.linalg.norm(a @ each - b) / np.linalg.norm(b) for each in (x, y.get()))
    print(f"  CuPy        {theirs:8.3f} s with its upload, {theirs / ours:.2f} times as long")
    print("  residuals {:.1e} and {:.1e}".format(*residuals))


def synchronized(result: Any) -> Any:
    sys.modules["cupy"].cuda.Device().synchronize()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=MODELS)
    parser.add_argument("--cache", type=Path, help="a directory that keeps the matrices between runs")
    parser.add_argument("--repeats", type=int, default=3, help="the best time counts; 0 only makes the matrices")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    given = parser.parse_args()
    for name in given.models:
        made = matrices(name, given.cache)
        print(f"{name}: order {made[0].shape[0]:,}, {made[0].nnz:,} entries", flush=True)
        compare = compare_modes if len(made) == 2 else compare_solutions if name == "poisson" else compare_states
        if given.repeats > 0:
            compare(*made, given.repeats, given.alone)


if __name__ == "__main__":
    main()
