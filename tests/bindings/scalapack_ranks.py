"""Run on five ranks: every ScaLAPACK-shaped routine against NumPy, on a grid of four of them in another order."""

import itertools

import numpy as np
from blacs import Grid, call, library, name_of
from library import assert_close, assert_eigenpairs, bound, definite, gaussian, wide
from program import TYPES, hermitian

N = 31
UNTOUCHED = 77


class Distributed:
    """Holds `part` from (3, 5) on, in unequal blocks that start on the grid's last process."""

    def __init__(self, grid, part, blocks=(4, 7)):
        self.grid = grid
        whole = np.pad(part, ((2, 1), (4, 2)), constant_values=UNTOUCHED)
        axes = zip(whole.shape, blocks, grid.shape, grid.place, strict=True)
        self.mine = np.ix_(*((np.arange(size) // block - 1) % count == place for size, block, count, place in axes))
        self.local = np.asfortranarray(np.pad(whole[self.mine], ((0, 1), (0, 0))))
        self.shape = whole.shape
        first = [count - 1 for count in grid.shape]
        self.descriptor = np.array([1, grid.context, *whole.shape, *blocks, *first, len(self.local)], np.int32)
        self.arguments = [self.local, 3, 5, self.descriptor]

    def gather(self, cols=None):
        whole = np.zeros(self.shape, self.local.dtype)
        whole[self.mine] = self.local[:-1]
        whole = self.grid.ranks.allreduce(whole)
        part = whole[2:-1, 4:-2][:, :cols]
        taken = part.copy()
        part[:] = UNTOUCHED
        assert (whole == UNTOUCHED).all()
        return taken


def routine(dtype, name):
    return f"eigenstream_{name_of(dtype, name)}"


def workspaces(dtype, length=1):
    real = [np.zeros(1, np.finfo(dtype).dtype), length] if dtype.startswith("complex") else []
    return [np.zeros(1, dtype), length, *real, np.zeros(1, np.int32), length]


def one_triangle(grid, a, uplo):
    return Distributed(grid, np.where(np.tri(N, dtype=bool) if uplo == b"L" else np.tri(N, dtype=bool).T, a, np.nan))


def evd(grid, a, uplo=b"L", n=N, change=lambda arguments: None):
    dtype = a.dtype.name
    w, z = np.zeros(N, np.finfo(dtype).dtype), Distributed(grid, np.full_like(a, UNTOUCHED), (6, 3))
    arguments = [b"V", uplo, n, *one_triangle(grid, a, uplo).arguments, w, *z.arguments, *workspaces(dtype), 9]
    change(arguments)
    return call(routine(dtype, "evd"), *arguments), w, z


def expert(grid, a, b, jobz, kind, uplo=b"U", ibtype=1, il=3):
    dtype = a.dtype.name
    real = np.finfo(dtype).dtype.type
    w, z = np.zeros(N, real), Distributed(grid, np.full_like(a, UNTOUCHED))
    m, nz, ifail, iclustr = (np.full(size, -9, np.int32) for size in (1, 1, N, 8))
    head = [jobz, kind, uplo, N, *one_triangle(grid, a, uplo).arguments]
    if b is not None:
        head = [ibtype, *head, *one_triangle(grid, b, uplo).arguments]
    tail = [real(-1), real(2.5), il, 11, real(0), m, nz, w, real(0), *z.arguments, *workspaces(dtype)]
    info = call(routine(dtype, "evx" if b is None else "gvx"), *head, *tail, ifail, iclustr, np.zeros(4, real), 9)
    if info == 0 and jobz == b"V":
        assert nz == m and not ifail.any() and not iclustr.any()
    return info, w[: m[0]], z.gather(m[0] if jobz == b"V" else 0), ifail


def check_eigenproblems(grid, dtype, uplo):
    a, b = hermitian(N, dtype), definite(N, dtype)
    info, w, z = evd(grid, a, uplo)
    assert info == 0, library.eigenstream_message()
    assert_eigenpairs(a, w, z.gather(), np.linalg.eigvalsh(wide(a)))
    for overlap, kind in itertools.product((None, b), (b"A", b"v", b"I")):
        inverse = np.linalg.inv(np.linalg.cholesky(wide(b))) if overlap is not None else np.eye(N)
        exact = np.linalg.eigvalsh(inverse @ a @ inverse.conj().T)
        exact = {b"A": exact, b"v": exact[(exact > -1) & (exact <= 2.5)], b"I": exact[2:11]}[kind]
        jobz = b"N" if kind == b"A" and uplo == b"U" else b"V"
        info, w, z, _ = expert(grid, a, overlap, jobz, kind, uplo)
        assert info == 0, library.eigenstream_message()
        if jobz == b"V":
            assert_eigenpairs(a, w, z, exact, overlap)
        assert_close(w, exact, 100 * bound(N, dtype))


def check_svd(grid, dtype, shape):
    a, k = gaussian(shape, dtype), min(shape)
    s = np.zeros(k, np.finfo(dtype).dtype)
    u, vt = Distributed(grid, np.zeros((shape[0], k), dtype)), Distributed(grid, np.zeros((k, shape[1]), dtype))
    work = [np.zeros(1, dtype), 1, *([s[:1].copy()] if dtype.startswith("complex") else [])]
    given = [b"V", b"V", *shape, *Distributed(grid, a).arguments, s, *u.arguments, *vt.arguments, *work, 9]
    assert call(routine(dtype, "gesvd"), *given) == 0, library.eigenstream_message()
    assert_close(s, np.linalg.svdvals(wide(a)), 20 * bound(N, dtype))
    assert_close(u.gather() * s @ vt.gather(), a, 20 * bound(N, dtype))


def check_failures(grid):
    a = hermitian(N)
    last = grid.ranks.rank == grid.ranks.size - 1

    def shorten_on_one_rank(arguments):
        arguments[11][8] *= not last

    assert evd(grid, a, n=0)[0] == 0
    assert evd(grid, a, uplo=b"X")[0] == -2
    assert evd(grid, a, n=-1)[0] == -3
    assert evd(grid, a, n=N + 2)[0] == -5
    assert evd(grid, a, change=shorten_on_one_rank)[0] == -1209
    assert b"argument 12" in library.eigenstream_message()
    assert evd(grid, a, uplo=b"U" if last else b"L")[0] == -2
    assert evd(grid, a, n=N - last)[0] == -3
    assert b"differs between the ranks" in library.eigenstream_message()
    assert expert(grid, a, None, b"V", b"I", il=3 + last)[0] == -11
    assert expert(grid, a, None, b"V", b"I", il=0)[0] == -11
    assert expert(grid, a, a, b"V", b"I", il=12)[0] == -17
    assert expert(grid, a, a, b"V", b"A", ibtype=2)[0] == -1
    info, _, _, ifail = expert(grid, a, np.diag(1 - 2.0 * (np.arange(N) == 6)), b"V", b"A")
    assert (info, ifail[0]) == (16, 7)

    query = workspaces("complex128", -1)
    matrix = Distributed(grid, a + 0j).arguments
    assert call("eigenstream_pzheevd", b"V", b"L", N, *matrix, np.zeros(N), *matrix, *query, 9) == 0
    assert all(answer[0].real >= 1 for answer in query[::2])

    assert library.eigenstream_set(None, b"device-memory", b"100" if grid.ranks.rank == 0 else b"256MiB") == 0
    assert evd(grid, a)[0] == 1 and b"too small" in library.eigenstream_message()


square, line = Grid([[4, 1], [0, 3]]), Grid([[3, 0, 4, 1]])
if square.place is None:
    outside = np.array([1, -1, 0, 0, 1, 1, 0, 0, 1], np.int32)
    nothing = [np.zeros(1), 1, 1, outside]
    assert (
        call("eigenstream_pdsyevd_", b"V", b"L", N, *nothing, np.zeros(N), *nothing, *workspaces("float64"), 9) == -702
    )
else:
    for dtype, grid, uplo in zip(TYPES, [square, line, line, square], [b"L", b"U", b"L", b"U"], strict=True):
        check_eigenproblems(grid, dtype, uplo)
        check_svd(grid, dtype, (N, 12) if uplo == b"L" else (12, N))
    check_failures(square)
