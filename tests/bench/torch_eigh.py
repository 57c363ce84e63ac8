"""eigenstream.eigh beside torch.linalg.eigh, each from the same NumPy array to NumPy results, in one process.

PYTHONPATH=build/python python tests/bench/torch_eigh.py [ORDER] [--dtype float32] [--device cpu]
"""

import argparse
import time

import eigenstream
import numpy as np
import torch


def by_eigenstream(a, device):
    return eigenstream.eigh(a, device=device)


def by_torch(a, device):
    values, vectors = torch.linalg.eigh(torch.from_numpy(a).to(device))
    return values.cpu().numpy(), vectors.cpu().numpy()


def errors(a, values, vectors):
    """The residual and the loss of orthogonality of 64 evenly spaced vectors."""
    chosen = np.unique(np.linspace(0, len(a) - 1, 64).astype(int))
    z = vectors[:, chosen]
    products = vectors.T @ z
    products[chosen, np.arange(len(chosen))] -= 1
    return np.linalg.norm(a @ z - z * values[chosen], axis=0).max() / np.abs(values).max(), np.abs(products).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("order", type=int, nargs="?", default=32768)
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float64")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    given = parser.parse_args()

    torch.manual_seed(0)
    a = torch.randn(given.order, given.order, dtype=getattr(torch, given.dtype), device=given.device)
    a = (a + a.T).contiguous().cpu().numpy()
    name = torch.cuda.get_device_name() if given.device == "cuda" else "CPU"
    print(
        f"{name}, order {given.order}, {given.dtype}; eigenstream {eigenstream.__version__}, torch {torch.__version__}"
    )
    for solve in by_eigenstream, by_torch:
        solve(a[:512, :512].copy(), given.device)  # loads the libraries
        torch.cuda.empty_cache()
        start = time.perf_counter()
        try:
            result = solve(a, given.device)
        except RuntimeError as error:
            print(f"{solve.__name__:15} failed: {error}")
            continue
        seconds = time.perf_counter() - start
        residual, orthogonality = errors(a, *result)
        print(f"{solve.__name__:15} {seconds:8.2f} s, residual {residual:.1e}, orthogonality {orthogonality:.1e}")
        del result


if __name__ == "__main__":
    main()
