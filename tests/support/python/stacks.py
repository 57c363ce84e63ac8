"""Stacks of the kinds that break solvers, and the judging of batch results by NumPy's."""

from pathlib import Path

import numpy as np
from program import DEVICE, run

NOT_FINITE, SINGULAR, INACCURATE, OVERFLOW, NOT_HERMITIAN, NOT_DEFINITE = 1, 2, 4, 5, 6, 7


def batch(job, *arrays, words=(), out="out", **options):
    names = [f"{name}.npy" for name in "ab"[: len(arrays)]]
    for name, array in zip(names, arrays, strict=True):
        np.save(name, array)
    return run("batch", job, *names, "-o", out, "--device", DEVICE, "--force", *words, **options)


def load(*names, out="out"):
    return [np.load(Path(out, f"{name}.npy")) for name in names]


def gaussian(shape, dtype="float64", seed=0):
    random = np.random.default_rng(seed)
    a = random.standard_normal(shape)
    return (a + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else a).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def with_spectrum(m, n, values, dtype, hermitian=False):
    wide = np.result_type(dtype, np.float64)
    u = np.linalg.qr(gaussian((m, len(values)), wide, 1))[0]
    v = u if hermitian else np.linalg.qr(gaussian((n, len(values)), wide, 2))[0]
    return (u * values) @ adjoint(v)


def hard_items(m, n, dtype, hermitian=False):
    """Every one has a decomposition within the range of the type."""
    k, limits = min(m, n), np.finfo(dtype)
    plain = gaussian((12, m, n), np.result_type(dtype, np.float64))
    spectra = [
        np.logspace(0, -20, k),
        np.arange(k) < 1,
        np.arange(k) < (k + 1) // 2,
        np.ones(k),
        1 + limits.eps * np.arange(k),
        (-1.0) ** np.arange(k),
    ]
    grades = np.logspace(0, -30, n)
    items = [
        *plain,
        *(with_spectrum(m, n, values, dtype, hermitian) for values in spectra),
        np.zeros((m, n)),
        np.ones((m, n)),
        3 * np.eye(m, n),
        np.eye(m, n) * np.arange(n),
        np.eye(m, n) + 1e-9 * plain[0],
        np.eye(m, n) + 1e-25 * plain[0],
        np.outer(np.arange(m), np.arange(n)),
        plain[1] * grades,
        plain[2] * np.logspace(-15, 0, m)[:, None] * np.logspace(-15, 0, n),
        plain[3] * (np.arange(n) % 2),
        plain[4] * (float(limits.max) / (8 * (m + n))),
        plain[5] * float(limits.tiny) * 8,
    ]
    stack = np.array(items)
    return (stack / 2 + adjoint(stack) / 2 if hermitian else stack).astype(dtype)


def hard_tridiagonals(n, dtype, randoms=20):
    """The reduction leaves these as they are, so that the QL iteration meets their pivots of zero and their grading."""
    random, k, eps = np.random.default_rng(n), np.arange(n), np.finfo(dtype).eps
    ones, grades = np.ones(n), np.geomspace(1, eps**2, n)
    bands = [
        (0 * ones, ones),
        (2 * ones, -ones),
        (ones, 2 * eps * ones),
        (0 * ones, np.sqrt(k * (n - k))),
        (0 * ones, np.where(k % 2, 1, 3 * eps)),
        (np.abs(k - n // 2), ones),
        (np.abs(k % 7 - 3), np.where(k % 7, 1, 100 * eps)),
        (grades, grades),
        (grades[::-1], grades[::-1]),
        (0 * ones, grades[::-1]),
        *(random.integers(-1, 2, (2, n)) for _ in range(randoms)),
        *(random.standard_normal((2, n)) * eps ** random.random((2, n)) for _ in range(randoms)),
    ]
    return np.array([np.diag(d) + np.diag(e[1:], 1) + np.diag(e[1:], -1) for d, e in bands], dtype)


def scaled(a, *others):
    """In double precision, and divided by each item's largest entry, so that the judging cannot overflow."""
    largest = np.abs(a).max(axis=(1, 2)).astype(np.float64)
    exponents = np.frexp(largest)[1]
    halves = np.ldexp(1.0, -(exponents // 2)), np.ldexp(1.0, exponents // 2 - exponents)
    return [(x.T.astype(np.result_type(x, np.float64)) * halves[0] * halves[1]).T for x in (a, *others)]


def bound_of(a):
    return 50 * np.sqrt(max(a.shape[1:])) * np.finfo(a.dtype).eps


def assert_orthonormal(z, bound):
    z = z.astype(np.complex128)
    assert np.abs(adjoint(z) @ z - np.eye(z.shape[-1])).max() <= bound


def assert_phases(z):
    positive = np.where(z.imag == 0, z.real, 0).max(axis=1)
    assert np.all(positive >= np.abs(z).max(axis=1) * (1 - 8 * np.finfo(z.dtype).eps))


def assert_svd(a, s, u=None, vh=None):
    bound, (count, m, n) = bound_of(a), a.shape
    assert (s.dtype, s.shape) == (np.finfo(a.dtype).dtype, (count, min(m, n)))
    assert np.all(np.diff(s) <= 0) and np.all(s >= 0)
    wide, s = scaled(a, s)
    exact = np.linalg.svd(wide, compute_uv=False)
    assert np.all(np.abs(s - exact) <= bound * exact[:, :1])
    if u is None:
        return
    assert (u.dtype, u.shape, vh.dtype, vh.shape) == (a.dtype, (count, m, min(m, n)), a.dtype, (count, min(m, n), n))
    assert np.all(np.linalg.norm(wide @ adjoint(vh) - u * s[:, None], axis=1) <= bound * exact[:, :1])
    assert np.all(np.linalg.norm(adjoint(u) @ wide - s[..., None] * vh, axis=2) <= bound * exact[:, :1])
    assert_orthonormal(u, bound)
    assert_orthonormal(adjoint(vh), bound)
    assert_phases(u)


def assert_eig(a, values, z=None):
    bound = bound_of(a)
    assert (values.dtype, values.shape) == (np.finfo(a.dtype).dtype, a.shape[:2])
    assert np.all(np.diff(values) >= 0)
    wide, values = scaled(a, values)
    exact = np.linalg.eigvalsh(wide)
    norms = np.abs(exact).max(axis=1, keepdims=True)
    assert np.all(np.abs(values - exact) <= bound * norms)
    if z is None:
        return
    assert (z.dtype, z.shape) == (a.dtype, a.shape)
    assert np.all(np.linalg.norm(wide @ z - z * values[:, None], axis=1) <= bound * norms)
    assert_orthonormal(z, bound)
    assert_phases(z)


def assert_solved(a, b, x):
    """Column by column, in extended precision, whose range holds every product."""
    assert (x.dtype, x.shape) == (a.dtype, b.shape)
    bound = bound_of(a)
    a, b, x = (array.astype(np.clongdouble).reshape(*a.shape[:2], -1) for array in (a, b, x))
    size = np.abs(a).sum(axis=2).max(axis=1)[:, None] * np.abs(x).max(axis=1) + np.abs(b).max(axis=1)
    assert np.all(np.abs(a @ x - b).max(axis=1) <= bound * size)
