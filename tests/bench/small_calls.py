"""Times eigh of small arrays with no context beside NumPy's, and of GPU tensors beside PyTorch's if there is a GPU."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import eigenstream as es
import numpy as np


def milliseconds(call: Callable[[], object], repeats: int) -> float:
    """The median, after one call that is not counted."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def symmetric(n: int) -> np.ndarray:
    a = np.random.default_rng(n).standard_normal((n, n))
    return a + a.T


def time_arrays() -> None:
    for n in (10, 50, 100, 256, 384, 385):
        a = symmetric(n)
        ours = milliseconds(partial(es.eigh, a, device="cpu"), 5000 // n)
        numpy = milliseconds(partial(np.linalg.eigh, a), 5000 // n)
        print(f"n = {n:5}  eigenstream {ours:8.3f} ms  NumPy {numpy:8.3f} ms")


def time_tensors() -> None:
    import torch

    for n in (1024, 4096, 8192):
        a = torch.from_numpy(symmetric(n)).cuda()
        cold = milliseconds(partial(es.eigh, a), 1)
        with es.Context() as context:
            warm = milliseconds(partial(es.eigh, a, context=context), 2)
        moved = (es.figure("to_device") + es.figure("from_device")) / (8 * n * n)
        theirs = milliseconds(lambda a=a: torch.linalg.eigh(a)[0][0].item(), 1)
        print(
            f"n = {n:5}  eigenstream {cold:8.1f} ms, with a context {warm:8.1f} ms  PyTorch {theirs:8.1f} ms  "
            f"bytes to and from the host over the matrix's: {moved:.3f}"
        )


if __name__ == "__main__":
    time_tensors() if "--tensors" in sys.argv else time_arrays()
