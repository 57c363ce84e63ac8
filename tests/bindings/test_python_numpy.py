"""es.batch beside numpy.linalg, over random shapes, strides and types."""

import numpy as np
import pytest
import scipy.linalg
from library import es, gaussian
from program import TYPES

DRAWS = 150


@pytest.fixture(scope="module")
def context():
    with es.Context() as made:
        yield made


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def one(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self):
        return self.one(*range(1, 8), *range(1, 8), 0, 17, 35)

    def leading(self):
        return tuple(self.one(*[1, 2, 3, 4] * 5, 0) for _ in range(self.one(0, 1, 1, 2, 2, 3)))

    def narrowed(self, leading):
        """Axes that broadcast to `leading`."""
        return tuple(self.one(n, n, 1) for n in leading[self.one(0, 0, *range(len(leading) + 1)) :])

    def array(self, shape, shift=0):
        """With `shift` added to the diagonal, and stored with gaps, backwards, in any order of axes, or repeated."""
        dtype = np.dtype(self.one(*TYPES, *TYPES, "int32", "int64", ">f8", ">c8"))
        numbers = 4 * self.random.standard_normal((2, *shape))
        numbers = numbers[0] + 1j * numbers[1] if dtype.kind == "c" else numbers[0]
        if shift:
            numbers = numbers + shift * np.eye(*shape[-2:])
        steps, order = [self.one(1, 1, 1, 2, -1, -3) for _ in shape], self.random.permutation(len(shape))
        memory = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype).transpose(np.argsort(order))
        array = memory[tuple(slice(None, None, step) for step in steps)]
        array[...] = numbers
        if len(shape) > 2 and self.one(True, False, False, False):
            return np.broadcast_to(array[:1], shape)
        return array


def assert_like(ours, numpys, compare=True):
    """In NumPy's shape and type, and near its numbers. Returns the error that the type allows."""
    assert (ours.shape, ours.dtype) == (numpys.shape, numpys.dtype)
    limit = 300 * np.finfo(ours.dtype).eps
    if compare:
        assert np.abs(ours - numpys).max(initial=0) <= limit * np.abs(numpys).max(initial=0)
    return limit


def assert_near(a, b, limit):
    assert np.abs(a - b).max(initial=0) <= limit * max(1, np.abs(b).max(initial=0))


def assert_svd_like(a, full, **keywords):
    ours, (u, s, vh) = es.batch.svd(a, full, **keywords), np.linalg.svd(a, full)
    assert_like(ours.S, s)
    assert_like(es.batch.svdvals(a, **keywords), s)
    assert_like(ours.U, u, False)
    limit, k = assert_like(ours.Vh, vh, False), s.shape[-1]
    assert_near(ours.U[..., :k] * ours.S[..., None, :] @ ours.Vh[..., :k, :], a, limit)
    for q in ours.U, adjoint(ours.Vh):
        assert_near(adjoint(q) @ q, np.eye(q.shape[-1]), limit)


def assert_eigh_like(a, *triangle, **keywords):
    ours, (values, z) = es.batch.eigh(a, *triangle, **keywords), np.linalg.eigh(a, *triangle)
    assert_like(ours.eigenvalues, values)
    assert_like(es.batch.eigvalsh(a, *triangle, **keywords), values)
    limit, ours_z = assert_like(ours.eigenvectors, z, False), ours.eigenvectors
    assert_near(ours_z * values[..., None, :] @ adjoint(ours_z), z * values[..., None, :] @ adjoint(z), limit)
    assert_near(adjoint(ours_z) @ ours_z, np.eye(a.shape[-1]), limit)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_svd(context, seed):
    draw = Draw(seed)
    a, full = draw.array((*draw.leading(), draw.size(), draw.size())), draw.one(True, False)
    if a.flags.writeable and draw.one(True, False, False):
        a[..., ::2] = a[..., :1]  # of low rank
    assert_svd_like(a, full, context=context)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_eigh(context, seed):
    draw = Draw(seed)
    a = draw.array((*draw.leading(), *[draw.size()] * 2))
    assert_eigh_like(a, *draw.one((), ("L",), ("U",), ("u",)), context=context)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_solve_and_inv(context, seed):
    draw = Draw(seed)
    leading, n = draw.leading(), draw.size()
    a = draw.array((*draw.narrowed(leading), n, n), shift=30 * np.sqrt(n))
    b = draw.array(draw.one((n,), *[(*draw.narrowed(leading), n, draw.size())] * 2, a.shape[-3:-1]))
    assert_like(es.batch.inv(a, context=context), np.linalg.inv(a))
    if b.ndim == 1 or (b.ndim == 2 and b.shape == a.shape[:-1]):
        x = np.linalg.solve(a, b[..., None])[..., 0]
    elif b.shape[-2] == n:
        x = np.linalg.solve(a, b)
    else:
        with pytest.raises(np.linalg.LinAlgError, match="give b as"):
            es.batch.solve(a, b, context=context)
        return
    assert_like(es.batch.solve(a, b, context=context), x)


@pytest.mark.parametrize("seed", range(12))
def test_large_items(context, seed):
    draw = Draw(seed)
    leading, (m, n) = draw.one((), (2,), (2, 1), (1, 3)), draw.random.integers(129, 200, 2)
    a = draw.array((*leading, m, n))
    assert_svd_like(a, draw.one(True, False), context=context, method="direct")
    assert_eigh_like(a[..., : min(m, n), : min(m, n)], draw.one("L", "U"), context=context, method="direct")


def test_an_overlap_is_broadcast(context):
    a, b = gaussian((3, 2, 9, 9), "complex128"), gaussian((2, 9, 20), seed=1)
    b = b @ adjoint(b)
    values, z = es.batch.eigh(a, "U", overlap=b, context=context)
    for k in np.ndindex(3, 2):
        assert_near(values[k], scipy.linalg.eigvalsh(a[k], b[k[1]], lower=False), 1e-13)
    assert_near(adjoint(z) @ b @ z, np.eye(9), 1e-13)


@pytest.mark.parametrize("leading", [(), (2, 3)])
@pytest.mark.parametrize("out", [None, "out"])
def test_files_and_failures_keep_the_leading_axes(context, leading, out):
    a = gaussian((*leading, 5, 2))
    np.save("a.npy", a)
    u, s, vh = es.batch.svd("a.npy", full_matrices=True, out=out, context=context)
    assert_near(u[..., :2] * s[..., None, :] @ vh, a, 1e-14)
    assert u.shape == (np.load("out/u.npy") if out else u).shape == (*leading, 5, 5)
    a.flat[-1] = np.nan
    with pytest.raises(es.ItemsFailed) as raised:
        es.batch.svd(adjoint(a), full_matrices=True, out=out, context=context)
    failed = np.isnan(raised.value.result.Vh).all(axis=(-1, -2))
    assert np.array_equal(raised.value.status.reshape(leading), failed) and np.flatnonzero(failed) == [failed.size - 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: es.batch.solve(np.ones((2, 3, 3)), np.ones((4, 3, 1))), "broadcast"),
        (lambda: es.batch.eigh(np.eye(3), "X"), "'L' or 'U'"),
        (lambda: es.batch.eigh(np.eye(3), "U", lower=True), "one of them"),
        (lambda: es.batch.eigh(np.eye(3), overlap=np.eye(2)), "for each item"),
        (lambda: es.batch.inv(np.ma.masked_equal(np.eye(3), 0)), "masked"),
    ],
)
def test_bad_operands_are_refused(call, message):
    with pytest.raises(es.UsageError, match=message):
        call()
