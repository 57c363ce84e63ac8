"""The batch functions, the sparse analysis and cg against NumPy and SciPy."""

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from library import assert_close, bound, es, gaussian, wide
from program import DEVICE, TYPES, listing


def adjoint(stack):
    return stack.conj().swapaxes(1, 2)


def regular(count, n, dtype="float64"):
    return (gaussian((count, n, n), dtype) + 4 * np.sqrt(n) * np.eye(n)).astype(dtype)


def laplacian(side):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line).tocsr()


@pytest.mark.parametrize("dtype", TYPES)
def test_dense_batches_match_numpy(dtype):
    limit = 10 * bound(9, dtype)
    tall, square, sides = gaussian((33, 9, 5), dtype), regular(33, 6, dtype), gaussian((33, 6, 2), dtype, 1)
    with es.Context() as context:
        for a in tall, adjoint(tall), tall[::-2]:
            u, s, vh = es.batch.svd(a, context=context)
            assert u.dtype == dtype
            assert_close(s, np.linalg.svdvals(wide(a)), limit)
            assert_close(u * s[:, None] @ vh, a, limit)
            assert_close(es.batch.svd(a, compute_uv=False, context=context), s, limit)
        for lower in True, False:
            exact = np.linalg.eigvalsh(wide(square), "L" if lower else "U")
            assert_close(es.batch.eigh(square, lower=lower, eigvals_only=True, context=context), exact, limit)
        symmetric = square + adjoint(square)
        values, vectors = es.batch.eigh(symmetric, context=context)
        assert_close(vectors * values[:, None] @ adjoint(vectors), symmetric, 4 * limit)
        x = np.linalg.solve(wide(square), sides)
        assert_close(es.batch.solve(square, sides, context=context), x, limit)
        assert_close(es.batch.solve(square, sides[:, :, 1], context=context), x[:, :, 1], limit)
        assert_close(es.batch.inv(square, context=context), np.linalg.inv(wide(square)), limit)


def test_failed_items_raise_and_the_others_are_kept():
    a = regular(5, 3)
    a[1], a[4, 0, 0] = 0, np.nan
    np.save("a.npy", a)
    for given, out in (a, None), ("a.npy", "out"):
        with pytest.raises(np.linalg.LinAlgError, match="item 1 is singular") as raised:
            es.batch.inv(given, out=out)
        assert raised.value.status.tolist() == [0, 2, 0, 0, 1]
        assert np.isnan(raised.value.result[[1, 4]]).all()
        assert_close(raised.value.result[[0, 2, 3]], np.linalg.inv(a[[0, 2, 3]]), 1e-14)
    assert listing() == ["inverse.npy", "status.npy"]


def test_integers_are_solved_in_double_and_a_vector_is_not_a_stack():
    assert es.batch.solve([[[2, 0], [0, 4]]], [[1, 1]], precision="mixed").tolist() == [[0.5, 0.25]]
    with pytest.raises(es.UsageError, match="a stack of matrices"):
        es.batch.inv(np.ones(3))


class Tensor:
    """Another framework's array, which speaks only DLPack."""

    def __init__(self, array):
        self.array = array
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def from_dlpack(lent):
    return Tensor(np.from_dlpack(lent))


def test_tensors_come_and_go_through_dlpack():
    a = regular(7, 4, "complex64")[:, ::-1]
    inverse = es.batch.inv(Tensor(a))
    assert isinstance(inverse, Tensor)
    assert_close(inverse.array, np.linalg.inv(a), 1e-6)
    assert_close(es.eigvalsh(Tensor(a[0])), np.linalg.eigvalsh(a[0]), 1e-4)


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_gpu_tensors_are_solved_where_they_lie(library):
    module = pytest.importorskip(library)
    to_gpu = module.asarray if library == "cupy" else lambda array: module.from_numpy(array).cuda()
    a = regular(1000, 6, "float64")
    there = to_gpu(a).swapaxes(1, 2) * 2  # still queued on the library's stream, and in the other order

    def fetch(result):
        assert type(result) is type(there) and result.device == there.device
        return result.get() if library == "cupy" else result.cpu().numpy()

    a = a.swapaxes(1, 2) * 2
    assert_close(fetch(es.batch.inv(there)), np.linalg.inv(a), 1e-12)
    u, s, vh = map(fetch, es.batch.svd(there))
    assert_close(u * s[:, None] @ vh, a, 1e-12)
    assert_close(fetch(es.batch.solve(there, there[:, :, 0])), np.tile(np.eye(6)[0], (1000, 1)), 1e-12)
    there, a = there.reshape(10, 100, 6, 6), a.reshape(10, 100, 6, 6)
    assert_close(fetch(es.batch.solve(there, there[0, 0, 0])), np.linalg.solve(a, a[0, 0, 0]), 1e-12)
    assert_close(fetch(es.batch.solve(there[0, 0], there)), np.linalg.solve(a[0, 0], a), 1e-12)
    u = fetch(es.batch.svd(there[..., :2], full_matrices=True).U)
    assert_close(u @ u.swapaxes(2, 3), np.tile(np.eye(6), (10, 100, 1, 1)), 1e-12)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_multiplier_outlives_its_matrix_its_context_and_bad_frames(dtype):
    fixed = gaussian((12, 20), dtype)
    with es.Context() as context:
        multiply = es.batch.Multiplier(fixed.copy(), context=context)
    with pytest.raises(es.UsageError):
        multiply(gaussian((2, 19, 3), dtype))
    for cols in 1, 7:
        frames = gaussian((3, 20, cols), dtype, cols)
        assert_close(multiply(frames), wide(fixed) @ frames, 10 * bound(20, dtype))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_one_analysis_serves_many_calls(form):
    a = (laplacian(5) + scipy.sparse.eye_array(25, k=7)).asformat(form)
    analysis = es.SparseAnalysis(a)
    for dtype in "float64", "complex128":
        values, b = a.data * (1 + 0.05 * gaussian((6, a.nnz), dtype)), gaussian((6, 25), dtype, 1)
        for each, side, x in zip(values, b, analysis.solve(values, b), strict=True):
            system = a.copy()
            system.data = each
            assert_close(system @ x, side, 1e-11)
    with pytest.raises(es.ItemsFailed):
        analysis.solve(np.zeros((1, a.nnz)), np.ones((1, 25)))


def test_cg_returns_what_scipy_does():
    a, b = laplacian(12), gaussian((144, 2))
    exact = scipy.sparse.linalg.spsolve(a.tocsc(), b)
    scipy.io.mmwrite("a.mtx", a)
    for given, keywords in (a, {}), (a.tocoo(), {"preconditioner": "ic0"}), ("a.mtx", {"out": "out"}):
        for columns in 0, slice(None):
            x, info = es.cg(given, b[:, columns], rtol=1e-12, **keywords)
            assert info == 0
            assert_close(x, exact[:, columns], 1e-9)
    assert es.cg(a, b, exact)[1] == 0 and es.figure("iterations") == 0
    with pytest.warns(RuntimeWarning, match="did not converge"):
        x, info = es.cg(a, b[:, 0], maxiter=3)
    assert info == 3
    assert es.figure("residual") == pytest.approx(np.linalg.norm(a @ x - b[:, 0]) / np.linalg.norm(b[:, 0]))


def test_an_analysis_matches_matrices_to_its_pattern():
    a = (laplacian(5) + scipy.sparse.eye_array(25, k=7)).tocsr()
    order = np.random.default_rng(0).permutation(25)
    a, b = a[order][:, order], gaussian((4, 25))
    assert not a.has_sorted_indices
    analysis = es.SparseAnalysis(a)
    a.sort_indices()
    with pytest.raises(es.UsageError, match="give the matrices themselves"):
        analysis.solve(a.data[None], b[:1])
    halves = scipy.sparse.coo_array((np.tile(a.tocoo().data / 2, 2), np.tile(a.nonzero(), 2)))
    systems = [a, 2j * a.tocsc(), halves, scipy.sparse.triu(a)]
    exact = np.linalg.solve([system.toarray() for system in systems], b[..., None])[..., 0]
    assert_close(analysis.solve(systems, b), exact, 1e-12)
    assert_close(analysis.solve(a, b[0]), exact[0].real, 1e-12)
    with pytest.raises(es.UsageError, match="matrix 1 has an entry at"):
        analysis.solve([a, a @ a], b[:2])


def test_cg_is_not_satisfied_by_a_penalty_alone():
    a, b = laplacian(6).tolil(), np.ones(36)
    a[0, 0] = b[0] = 1e20
    scales = 1 / a.diagonal()
    exact = np.linalg.solve(scales[:, None] * a.toarray(), scales * b)
    x, info = es.cg(a, b)
    assert info == 0
    assert_close(x, exact, 1e-6)
    with pytest.warns(RuntimeWarning, match="divided by its diagonal"):
        assert es.cg(a, b, maxiter=2)[1] == 2


def test_a_stack_taken_as_matlab_pages_brings_a_warning():
    a = regular(3, 3)
    with h5py.File("a.mat", "w") as file:
        file["a"] = a.swapaxes(1, 2)
        file["a"].attrs["MATLAB_class"] = np.bytes_("double")
    with pytest.warns(RuntimeWarning, match="last axis"):
        assert_close(es.batch.inv("a.mat"), np.linalg.inv(a), 1e-14)
