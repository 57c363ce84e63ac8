"""Where eigh and svd run: on the GPU that holds a tensor, and on the calling thread for a small array."""

import os

import numpy as np
import pytest
from library import assert_close, assert_eigenpairs, bound, definite, es, gaussian
from program import DEVICE

needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")


class Framework:
    def __init__(self, name):
        self.module = pytest.importorskip(name)
        self.is_cupy = name == "cupy"

    def put(self, array):
        return self.module.asarray(array) if self.is_cupy else self.module.from_numpy(array).cuda()

    def get(self, result, like):
        assert type(result) is type(like) and result.device == like.device
        return result.get() if self.is_cupy else result.cpu().numpy()


@pytest.fixture(params=["torch", "cupy"])
def framework(request):
    return Framework(request.param)


def assert_stayed_on_the_gpu(a):
    """The values, the tree's data and the check's sums do travel, and grow like n log n. No matrix fits beside them."""
    assert es.figure("gpus") == 1
    assert es.figure("to_device") + es.figure("from_device") < a.nbytes / 2


@needs_gpu
@pytest.mark.parametrize(
    "dtype, order, lower", [("float64", "C", True), ("complex128", "C", False), ("complex64", "F", True)]
)
def test_eigh_of_a_tensor_stays_on_its_gpu(framework, dtype, order, lower):
    n = 1500
    a = gaussian((n, n), dtype)
    a += a.conj().T
    there = framework.put(np.asarray(np.tril(a) if lower else np.triu(a), order=order))
    values, vectors = (framework.get(each, there) for each in es.eigh(there, lower=lower))
    assert_stayed_on_the_gpu(a)
    assert_eigenpairs(a, values, vectors, np.linalg.eigvalsh(a))


@needs_gpu
def test_a_pencil_of_tensors_and_its_subsets(framework):
    n = 300
    a, b = definite(n, seed=2) - 2 * np.eye(n), definite(n)
    root = np.linalg.inv(np.linalg.cholesky(b))
    exact = np.linalg.eigvalsh(root @ a @ root.T)
    there, metric = framework.put(a), framework.put(b)
    values, vectors = (framework.get(each, there) for each in es.eigh(there, metric, smallest=7))
    assert_eigenpairs(a, values, vectors, exact[:7], b)
    assert_close(framework.get(es.eigvalsh(there, b, device="cpu"), there), exact, 1e-12)
    values, vectors = es.eigh(there, subset_by_value=[100, 200])
    assert framework.get(values, there).shape == (0,) and framework.get(vectors, there).shape == (n, 0)


@needs_gpu
@pytest.mark.parametrize(
    "shape, dtype", [((1600, 1500), "float64"), ((100, 20000), "complex128"), ((20000, 100), "float32")]
)
def test_svd_of_a_tensor_stays_on_its_gpu(framework, shape, dtype):
    a = gaussian(shape, dtype)
    there = framework.put(a)
    result = es.svd(there)
    assert_stayed_on_the_gpu(a)
    u, s, vh = (framework.get(each, there) for each in result)
    limit = bound(min(shape), dtype)
    assert_close(u * s @ vh, a, limit * s[0])
    assert_close(u.conj().T @ u, np.eye(len(s)), limit)
    assert_close(framework.get(result.explained, there), s**2 / np.sum(s**2), limit)


@needs_gpu
def test_a_tensor_that_the_host_must_read_still_gives_tensors_or_names_its_fault(framework, tmp_path):
    a = np.arange(12).reshape(4, 3) ** 2
    there = framework.put(a)
    result = es.svd(there, center="rows", largest=2)
    assert_close(framework.get(result.mean, there), a.mean(axis=1), 1e-12)
    exact = np.linalg.svd(a - a.mean(axis=1, keepdims=True), compute_uv=False)
    assert_close(framework.get(result[1], there), exact[:2], 1e-12)
    assert isinstance(es.svd(there, out=tmp_path)[0], np.memmap)
    with pytest.raises(es.UsageError, match="NaN at row 2, column 2"):
        es.eigh(framework.put(np.diag([1, 2, np.nan, 4])))


@pytest.mark.parametrize("n, small", [(50, True), (384, True), (385, False)])
def test_a_small_array_starts_no_thread(n, small):
    def threads():
        return set(os.listdir("/proc/self/task"))

    a, before, during = definite(n), threads(), set()
    values, vectors = es.eigh(a, device="cpu", host_memory="1GiB", progress=lambda *_: during.update(threads()))
    assert_eigenpairs(a, values, vectors, np.linalg.eigvalsh(a))
    assert during and (during <= before) == small


@pytest.mark.parametrize("method", ["auto", "direct", "iterative"])
@pytest.mark.parametrize("n", [1, 2, 30, 256])
def test_a_small_array_has_room_for_every_method(n, method):
    a, b = definite(n, "complex128"), definite(n, "complex128", seed=2)
    settings = {"device": "cpu", "host_memory": "1GiB", "method": method, "verify": "full"}
    assert_close(es.eigh(a, largest=1, **settings)[0], np.linalg.eigvalsh(a)[-1:], 1e-7)
    assert_close(es.svd(a[:, : n // 4 + 1], largest=1, **settings)[1], np.linalg.svd(a[:, : n // 4 + 1])[1][:1], 1e-7)
    if method != "iterative":
        values, vectors = es.eigh(a, b, **settings)
        assert_eigenpairs(a, values, vectors, np.sort(np.linalg.eigvals(np.linalg.solve(b, a)).real), b)
        assert es.figure("disk_written") == 0


@needs_gpu
@pytest.mark.parametrize("rows", [60, 900])
def test_data_and_columns_to_project_may_be_tensors(framework, rows):
    x, y = gaussian((rows, 30)), gaussian((rows, 2), seed=1)
    there, kept = framework.put(x), np.arange(0, rows, 2)
    found = es.eigh(there, gram="rows", center=True, keep=kept, largest=3, project=framework.put(y))
    values, vectors, projected = (framework.get(each, there) for each in found)
    centered = x[kept] - x[kept].mean(axis=0)
    assert_eigenpairs(centered @ centered.T, values, vectors, np.linalg.eigvalsh(centered @ centered.T)[-3:])
    assert_close(projected, vectors.T @ y[kept], 1e-12)
