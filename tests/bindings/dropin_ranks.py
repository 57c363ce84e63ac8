"""Run on four ranks: the drop-in against NumPy and against the real ScaLAPACK, to which it forwards when told to."""

import itertools
import os
import tempfile
from contextlib import contextmanager

import numpy as np
from blacs import WORLD, Grid, call, name_of
from library import assert_close, assert_eigenpairs, bound, definite, gaussian, wide
from program import DEVICE, TYPES, hermitian

N = 23
BLOCK = 3
ALL_ORDERS = 10**6


def forward_below(order):
    os.environ["EIGENSTREAM_FORWARD_BELOW"] = str(order)


@contextmanager
def printed(grid):
    """The lines of eigenstream that the grid's ranks print meanwhile."""
    lines = []
    with tempfile.TemporaryFile() as file:
        saved = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        file.seek(0)
        mine = [line for line in file.read().decode().splitlines() if line.startswith("eigenstream")]
    lines += grid.ranks.allreduce(mine)


class Aligned:
    """A whole matrix in square blocks, as ScaLAPACK's own routines need it."""

    def __init__(self, grid, whole):
        self.grid, self.shape = grid, whole.shape
        axes = zip(whole.shape, grid.shape, grid.place, strict=True)
        self.mine = np.ix_(*(np.arange(size) // BLOCK % count == place for size, count, place in axes))
        self.local = np.asfortranarray(whole[self.mine])
        self.descriptor = np.array([1, grid.context, *whole.shape, BLOCK, BLOCK, 0, 0, len(self.local)], np.int32)
        self.arguments = [self.local, 1, 1, self.descriptor]

    def gather(self):
        whole = np.zeros(self.shape, self.local.dtype)
        whole[self.mine] = self.local
        return self.grid.ranks.allreduce(whole)


class Problem:
    """A call of an eigensolver, with its arguments by name."""

    def __init__(self, grid, form, a, b=None, **given):
        dtype, n = a.dtype.name, len(a)
        real = np.finfo(dtype).dtype.type
        self.name = name_of(dtype, form) + "_"
        self.b, self.z = Aligned(grid, a if b is None else b), Aligned(grid, np.zeros_like(a))
        selects, expert = form in ("evr", "evx", "gvx"), form in ("evx", "gvx")

        def matrix(name, distributed):
            return dict(zip([name, f"i{name}", f"j{name}", f"desc{name}"], distributed.arguments, strict=True))

        def counter(size=1):
            return np.zeros(size, np.int32)

        parts = [
            (form == "gvx", {"ibtype": 1}),
            (True, {"jobz": b"V"}),
            (selects, {"range": b"A"}),
            (True, {"uplo": b"L", "n": n} | matrix("a", Aligned(grid, a))),
            (form == "gvx", matrix("b", self.b)),
            (selects, {"vl": real(0), "vu": real(1), "il": 1, "iu": n}),
            (expert, {"abstol": real(0)}),
            (selects, {"m": counter(), "nz": counter()}),
            (True, {"w": np.zeros(n, real)}),
            (expert, {"orfac": real(0)}),
            (True, matrix("z", self.z) | {"work": np.zeros(3, dtype), "lwork": -1}),
            (a.dtype.kind == "c", {"rwork": np.zeros(3, real), "lrwork": -1}),
            (form != "ev", {"iwork": counter(), "liwork": -1}),
            (expert, {"ifail": counter(n), "iclustr": counter(8), "gap": np.zeros(4, real)}),
        ]
        self.arguments = {name: value for used, part in parts if used for name, value in part.items()} | given

    def __getitem__(self, name):
        return self.arguments[name]

    def call(self, **changed):
        return int(call(self.name, *(self.arguments | changed).values(), 99))

    def workspaces(self):
        """As the routine asks for them."""
        assert self.call() == 0
        lengths = {name: int(self[name][0].real) for name in ("work", "rwork", "iwork") if name in self.arguments}
        arrays = {name: np.zeros(length, self[name].dtype) for name, length in lengths.items()}
        return arrays | {f"l{name}": length for name, length in lengths.items()}

    def solve(self):
        return self.call(**self.workspaces())


def check_what_is_not_read(grid):
    """Programs leave anything in the other triangle, and in the imaginary part of the diagonal."""
    forms = ["ev", "evd", "evr", "evx", "gvx"]
    for form, dtype in [*((form, "complex128") for form in forms), ("ev", "complex64")]:
        a, b = hermitian(N, dtype), np.eye(N, dtype=dtype)
        given = [np.where(np.tri(N, dtype=bool), each + 3j * b, np.nan).astype(dtype) for each in (a, b)]
        problem = Problem(grid, form, *given)
        assert problem.solve() == 0, form
        assert_eigenpairs(a, problem["w"], problem.z.gather(), np.linalg.eigvalsh(wide(a)))


def check_pencil(grid, dtype, ibtype, uplo, grading=1):
    """B's factor replaces its triangle, and the other triangle is neither read nor written."""
    scales = grading ** -np.arange(N, dtype=float)
    a, b = hermitian(N, dtype), definite(N, dtype)
    a, b = ((scales[:, None] * each * scales).astype(dtype) for each in (a, b))
    triangle = np.tri(N, dtype=bool) if uplo == b"L" else np.tri(N, dtype=bool).T
    given = [np.where(triangle, each, 77).astype(dtype) for each in (a, b)]
    problem = Problem(grid, "gvx", *given, ibtype=ibtype, uplo=uplo, range=b"I", il=2, iu=9)
    assert problem.solve() == 0 and problem["m"] == problem["nz"] == 8

    a, b, limit = wide(a), wide(b), 10 * bound(N, dtype)
    lower = np.linalg.cholesky(b)
    stored = problem.b.gather()
    assert (stored[~triangle] == 77).all()
    assert_close(np.tril(stored if uplo == b"L" else stored.conj().T) / scales[:, None], lower / scales[:, None], limit)
    half = np.linalg.inv(lower) if ibtype == 1 else lower.conj().T
    standard = half @ a @ half.conj().T
    w, z = problem["w"][:8], wide(problem.z.gather()[:, :8])
    y = np.linalg.solve(lower, z) if ibtype == 3 else lower.conj().T @ z
    norm = np.linalg.norm(standard, 2)
    assert_close(w, np.linalg.eigvalsh(standard)[1:9], limit * norm)
    assert_close(standard @ y, y * w, limit * norm)
    assert_close(y.conj().T @ y, np.eye(8), limit)


def check_pencils(grid):
    for dtype, (ibtype, uplo) in zip(itertools.cycle(TYPES[::-1]), itertools.product((1, 2, 3), (b"U", b"L"))):
        check_pencil(grid, dtype, ibtype, uplo)
    check_pencil(grid, "float64", 1, b"U", grading=3)
    for ibtype in 1, 2:
        problem = Problem(grid, "gvx", hermitian(N), np.diag(1 - 2.0 * (np.arange(N) == 6)), ibtype=ibtype)
        with printed(grid) as lines:
            assert (problem.solve(), problem["ifail"][0]) == (16, 7)
        assert "not positive definite" in lines[0] and "--" not in lines[0]


def check_bad_arguments(grid):
    """Each gets the info that the real routine gives. The real pdsyev crashes on some."""
    changes = [{"uplo": b"X"}, {"n": -1}, {"n": N + 1}, {"ia": 0}, {"ja": N + 1}, {"lwork": 4}, {"liwork": 4}]
    changes += [{"jobz": b"X"}, {"range": b"X"}, {"ibtype": 4}, {"ib": 0}]
    changes += [{"range": b"I", "il": 0}, {"range": b"I", "iu": N + 1}, {"range": b"V", "vu": np.float64(-1)}]
    for form in "evd", "evx", "gvx":
        problem = Problem(grid, form, hermitian(N), definite(N))
        forward_below(ALL_ORDERS)
        workspaces = problem.workspaces()
        short = problem["desca"].copy()
        short[8] = 1
        for change in filter(lambda change: change.keys() <= problem.arguments.keys(), [*changes, {"desca": short}]):
            infos = []
            for order in ALL_ORDERS, 0:
                forward_below(order)
                with printed(grid) as lines:
                    infos.append(problem.call(**workspaces | change))
            if form == "gvx" and "n" in change:
                infos[0] -= 1  # the real routine gives n the place 4, and it has 5
            assert infos[0] == infos[1] < 0, (form, change, infos)
            assert len(lines) == 1 and f"info = {infos[1]}" in lines[0], lines


def check_forwarding(grid):
    """A workspace from a query for a large problem serves a small one that ScaLAPACK solves."""
    os.environ["EIGENSTREAM_VERBOSE"] = "1"
    forward_below(N + 1)
    for form, dtype in itertools.product(("ev", "evd", "evr", "evx", "gvx"), ("float64", "complex128")):
        large = Problem(grid, form, hermitian(N + 1, dtype), definite(N + 1, dtype))
        small = Problem(grid, form, hermitian(N, dtype), np.eye(N, dtype=dtype))
        with printed(grid) as lines:
            assert small.call(**large.workspaces()) == 0
        assert lines == [f"eigenstream: {small.name[:-1]}, n = {N}: passed on to ScaLAPACK"]
        assert_close(small["w"], np.linalg.eigvalsh(hermitian(N, dtype)), 1e-11)
    with printed(grid) as lines:
        assert large.solve() == 0
    assert "solved in" in lines[0] and "100% of the node" in lines[0]
    del os.environ["EIGENSTREAM_VERBOSE"]
    forward_below("many")
    with printed(grid) as lines:
        assert small.call() == 1
    assert len(lines) == 1 and "EIGENSTREAM_FORWARD_BELOW" in lines[0]
    forward_below(0)


def check_default_crossover(grid):
    """Only on GPUs is a large order taken. A query shows who has it: ScaLAPACK's answer grows with the square."""
    n = 4096
    problem = Problem(grid, "evd", hermitian(N), n=n)
    for descriptor in problem["desca"], problem["descz"]:
        descriptor[[2, 3, 8]] = n
    answers = []
    for order in ALL_ORDERS, "":
        forward_below(order)
        assert problem.call() == 0
        answers.append(problem["work"][0])
    assert answers[1] == answers[0] if DEVICE == "cpu" else answers[1] < answers[0] / 2
    forward_below(0)


def check_one_side_of_an_svd(grid):
    """Two calls that each give one side compose, as ScaLAPACK's do."""
    a = gaussian((N, 10), "complex128")
    s, u, vt = np.zeros(10), Aligned(grid, np.zeros_like(a)), Aligned(grid, np.zeros_like(a[:10]))
    for jobs in (b"V", b"N"), (b"N", b"V"):
        work = [np.zeros(1000, a.dtype), 1000, np.zeros(100)]
        matrices = [*Aligned(grid, a).arguments, s, *u.arguments, *vt.arguments]
        assert call("pzgesvd_", *jobs, *a.shape, *matrices, *work, 99) == 0
    assert_close(u.gather() * s @ vt.gather(), a, 1e-12)


def check_failure_is_printed_once(grid):
    with printed(grid) as lines:
        assert Problem(grid, "evd", hermitian(N)).solve() == 0
        assert Problem(grid, "evd", np.diag(np.where(np.arange(N) == 20, np.nan, 1))).solve() == 1
    assert len(lines) == 1 and "pdsyevd" in lines[0] and "NaN at row 20" in lines[0]
    os.environ["EIGENSTREAM_DEVICE_MEMORY"] = "100"
    with printed(grid) as lines:
        assert Problem(grid, "evd", hermitian(N)).solve() == 1
    assert len(lines) == 1 and "works is EIGENSTREAM_DEVICE_MEMORY=1MiB" in lines[0]
    del os.environ["EIGENSTREAM_DEVICE_MEMORY"]


def check_devices_stay_warm(grid):
    """A CPU device has threads of its own, by which it is known again."""

    def threads_after_a_call():
        assert Problem(grid, "evd", hermitian(N)).solve() == 0
        return set(os.listdir("/proc/self/task"))

    os.environ |= {"EIGENSTREAM_DEVICE": "cpu", "EIGENSTREAM_KEEP_DEVICES": "0"}
    cold = threads_after_a_call()
    del os.environ["EIGENSTREAM_KEEP_DEVICES"]
    first, second = (threads_after_a_call() - cold for _ in range(2))
    assert len(first & second) >= 4


def check_pools(pool):
    os.environ["EIGENSTREAM_VERBOSE"] = "1"
    a = hermitian(N + WORLD.rank % 2)
    problem = Problem(pool, "evd", a)
    with printed(pool) as lines:
        assert problem.solve() == 0
    assert "50% of the node" in lines[0]
    assert_close(a @ problem.z.gather(), problem.z.gather() * problem["w"], 1e-12)
    del os.environ["EIGENSTREAM_VERBOSE"]


square = Grid([[0, 1], [2, 3]])
pools = [Grid([[0, 2]]), Grid([[1], [3]])]
forward_below(0)
check_what_is_not_read(square)
check_pencils(square)
check_pools(pools[WORLD.rank % 2])
check_bad_arguments(square)
check_forwarding(square)
check_default_crossover(square)
check_one_side_of_an_svd(square)
check_failure_is_printed_once(square)
check_devices_stay_warm(square)
