"""Matrices that are formed from data, cut down or centred, against NumPy's."""

from pathlib import Path

import numpy as np
import pytest
from genotypes import draw_genotypes, kinship, write_bed
from program import (
    DEVICE,
    MPIRUN,
    SMALL_BUDGET,
    STREAMED_ORDER,
    TYPES,
    assert_solves,
    eig,
    hermitian,
    listing,
    report,
    run,
)

TIGHT = ["--device-memory", "400KiB", "--host-memory", "256KiB"] if DEVICE == "cpu" else ["--device-memory", "96MiB"]
WORKERS = ["--gpus", "0,0,0,0"]
WAYS = {
    "direct": ["--method", "direct"],
    "vendor": ["--method", "vendor"],
    "tight": ["--method", "direct", *TIGHT],
    "workers": ["--method", "direct", *WORKERS, *TIGHT],
    "full": ["--verify", "full"],
}


def data(rows, cols, dtype="float64", seed=1):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, cols)) * 0.8 ** np.minimum(np.arange(cols), 10) + 3
    if np.dtype(dtype).kind == "c":
        x = x + 1j * random.standard_normal((rows, cols))
    return x.astype(dtype)


def wide(x):
    return x.astype(np.result_type(x.dtype, np.float64))


def centered(a):
    a = a - a.mean(axis=0)
    return a - a.mean(axis=1, keepdims=True)


def rbf(x, gamma, less_one=False):
    power = -gamma * (np.abs(wide(x)[:, None] - wide(x)) ** 2).sum(axis=2)
    return (np.expm1(power) if less_one else np.exp(power)).astype(wide(x).dtype)


def assert_explained(a):
    values = np.load("out/values.npy")
    assert np.allclose(report()["values"]["explained"], values / np.trace(a).real, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("way", WAYS)
def test_a_bed_file_gives_its_kinship_in_single_precision(way):
    counts = draw_genotypes(203, 2500)
    counts[:, 5] = 2
    counts[:, 6] = np.where(np.isnan(counts[:, 6]), np.nan, 1)
    eig(write_bed(counts), *WAYS[way])
    assert_solves(kinship(counts), dtype="float32")
    assert_explained(kinship(counts))
    found = report()["input"]
    assert (found["markers"], found["constant_markers"]) == (2498, 2)
    assert found["missing_genotypes"] == np.isnan(np.delete(counts, [5, 6], axis=1)).sum()
    assert Path("out/labels.txt").read_text().splitlines()[3] == "f1\ts3"


def test_kept_samples_have_frequencies_of_their_own_and_stay_in_the_files_order():
    counts = draw_genotypes(150, 400)
    kept = np.random.default_rng(0).permutation(150)[:77]
    counts[kept, 9] = 0
    Path("keep").write_text("#FID IID\n" + "".join(f"s{i}\n" if i % 2 else f"f{i // 2} s{i} 0 0\n" for i in kept))
    eig(write_bed(counts), "--keep", "keep", "--kinship", "centered", "--center", "--precision", "double")
    assert_solves(kinship(counts[np.sort(kept)], standardized=False))
    assert report()["input"]["constant_markers"] == 1
    assert Path("out/labels.txt").read_text().split()[1::2] == [f"s{i}" for i in np.sort(kept)]
    run("verify", "out", "--device", DEVICE)
    Path("other").write_text("".join(f"s{i}\n" for i in range(77)))
    run("verify", "out", "--device", DEVICE, "--keep", "other", code=3)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("side", ["rows", "columns"])
def test_gram_matrices_of_data_beyond_the_budgets(dtype, side):
    x = data(130, 1100, dtype)
    eig(x if side == "rows" else x.conj().T, "--gram", side, *WAYS["tight"])
    assert_solves(wide(x) @ wide(x).conj().T, dtype=dtype)
    assert_explained(wide(x) @ wide(x).conj().T)
    assert listing() == ["report.html", "report.json", "values.npy", "vectors.npy"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("matrix", ["gram", "kernel", "stored"])
def test_keep_and_then_center(matrix, way):
    x = data(260, 40, "complex128" if way == "workers" else "float64")
    kept = np.flatnonzero(np.random.default_rng(2).random(260) < 0.7)
    np.savetxt("keep", kept[::-1] + 1, fmt="%d")
    a = rbf(x, 0.2) if matrix == "kernel" else x @ x.conj().T
    words = {"gram": ["--gram", "rows"], "kernel": ["--kernel", "rbf", "--gamma", 0.2], "stored": []}[matrix]
    eig(a if matrix == "stored" else x, *words, "--keep", "keep", "--center", *WAYS[way])
    assert_solves(centered(a[np.ix_(kept, kept)]))
    if words:
        assert_explained(centered(a[np.ix_(kept, kept)]))


@pytest.mark.parametrize("matrix", ["kinship", "gram", "kernel"])
def test_a_matrix_beyond_the_device_keeps_its_moments(matrix):
    n = STREAMED_ORDER + 3
    if matrix == "kinship":
        counts = draw_genotypes(n, 1100)
        a, words = kinship(counts), [write_bed(counts)]
    elif matrix == "gram":
        x = data(n, 700, "complex64") - 3
        a, words = wide(x) @ wide(x).conj().T, [x, "--gram", "rows"]
    else:
        x = data(n, 1)
        a, words = centered(rbf(x, 2)), [x, "--kernel", "rbf", "--gamma", 2, "--center"]
    np.save("y.npy", y := data(n, 3, seed=2) - 3)
    eig(*words, "--values-only", "--project", "y.npy", "--device-memory", SMALL_BUDGET)
    values, projected = np.load("out/values.npy").astype(float), np.load("out/projected.npy")
    for power, exact in enumerate([y.T @ y, y.T @ a @ y, (y.T @ a) @ (a @ y)]):
        found = projected.conj().T * values**power @ projected
        assert np.abs(found - exact).max() <= report()["checks"]["bound"] * np.abs(exact).max()


def test_only_zeros_that_the_shape_does_not_force_are_counted():
    eig(write_bed(draw_genotypes(30, 100)))
    assert report()["values"]["below_error"] == 0
    eig(np.tile(data(30, 4), 2), "--gram", "rows", "--force")
    assert report()["values"]["below_error"] == 4


def test_a_sparse_matrix_stays_sparse_when_it_is_cut_down_and_projected():
    n = 1300
    diagonal, kept = 1.01 ** np.arange(n), np.flatnonzero(np.arange(n) % 7)
    entries = [f"{i + 1} {i + 1} {diagonal[i]}\n" for i in range(n)] + [f"{i + 1} {i} 900\n" for i in range(1, n)]
    Path("a.mtx").write_text(
        f"%%MatrixMarket matrix coordinate real symmetric\n{n} {n} {2 * n - 1}\n" + "".join(entries)
    )
    np.savetxt("keep", kept + 1, fmt="%d")
    np.save("y.npy", y := data(n, 2))
    eig("a.mtx", "--keep", "keep", "--largest", 3, "--values-only", "--project", "y.npy", device="cpu")
    values, vectors = np.linalg.eigh((np.diag(diagonal) + 900 * np.eye(n, k=-1))[np.ix_(kept, kept)])
    assert report()["method"] == "sparse"
    assert np.allclose(np.load("out/values.npy"), values[-3:], rtol=1e-12)
    assert np.allclose(np.abs(np.load("out/projected.npy")), np.abs(vectors[:, -3:].T @ y[kept]), rtol=1e-7)


def test_center_reads_only_the_trusted_triangle():
    a = hermitian(300, "complex128") + 100
    eig(np.triu(a) + np.tril(np.full(a.shape, np.nan), -1), "--center", "--triangle", "upper")
    assert_solves(centered(a))
    assert "is not Hermitian" in eig(np.triu(a), "--center", "--force", code=2).stderr


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_kernel_keeps_its_digits_at_any_length_scale(dtype):
    series = (1e4 + np.cumsum(np.random.default_rng(3).random((300, 2)), axis=0)).astype(dtype)
    eig(series, "--kernel", "rbf", "--gamma", 3)
    assert_solves(rbf(series, 3), dtype=dtype)
    eig(series, "--kernel", "rbf", "--gamma", 1e-12, "--center", "--force")
    assert_solves(centered(rbf(series, 1e-12, less_one=True)), dtype=dtype)


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_a_gram_matrix_of_any_size_of_entries(factor):
    x = data(40, 30)
    eig(x * factor, "--gram", "columns")
    assert np.allclose(np.load("out/values.npy") / factor**2, np.linalg.eigvalsh(x.T @ x), rtol=1e-9)


@pytest.mark.parametrize("words", [[], TIGHT, WORKERS], ids=["held", "streamed", "workers"])
def test_a_few_pairs_come_from_the_data_alone(words):
    counts = draw_genotypes(400, 3000)
    eig(write_bed(counts), "--largest", 3, *words)
    assert_solves(kinship(counts), wanted=slice(-3, None), dtype="float32")
    assert report()["method"] == "iterative" and "load" not in report()["seconds"]["stages"]
    assert report()["bytes"]["disk_written"] == 0

    x = data(400, 200)
    eig(x, "--gram", "rows", "--center", "--largest", 3, "--force", *words)
    assert_solves(centered(x @ x.T), wanted=slice(-3, None))
    assert report()["method"] == "iterative" and "load" not in report()["seconds"]["stages"]


def test_a_kernel_is_formed_for_its_iteration():
    x = data(400, 5)
    eig(x, "--kernel", "rbf", "--gamma", 0.3, "--center", "--largest", 4, "--method", "iterative", "--tolerance", 1e-13)
    assert_solves(centered(rbf(x, 0.3)), wanted=slice(-4, None))


@pytest.mark.parametrize("method", ["direct", "scalapack", "iterative"])
def test_ranks(method):
    counts = draw_genotypes(170, 300)
    few = ["--largest", 3, "--tolerance", 1e-5] if method == "iterative" else []
    eig(write_bed(counts), "--method", method, *few, "--threads", 1, device="cpu", launcher=[*MPIRUN, "-n", 2])
    assert_solves(kinship(counts), wanted=slice(-3 if few else 0, None), dtype="float32")


@pytest.mark.parametrize("method", ["direct", "iterative"])
def test_a_stopped_run_resumes(method):
    counts = draw_genotypes(150, 300)
    few = ["--largest", 3, "--tolerance", 1e-5] if method == "iterative" else []
    words = [write_bed(counts), "--method", method, *few, "--device-memory", "400KiB"]
    eig(*words, "--time-limit", "0.000001s", device="cpu", code=75)
    eig(*words, device="cpu")
    assert report()["resumed"]
    assert_solves(kinship(counts), wanted=slice(-3 if few else 0, None), dtype="float32")


def test_a_changed_companion_makes_another_job():
    eig(write_bed(draw_genotypes(20, 30)))
    Path("g.fam").write_text(Path("g.fam").read_text().replace("s1 ", "t1 "))
    eig("g.bed", code=2)


def lines_of(name, change):
    Path(name).write_text("".join(change(Path(name).read_text().splitlines(keepends=True))))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: Path("g.bed").write_bytes(Path("g.bed").read_bytes()[:-1]), "truncated"),
        (lambda: Path("g.bed").write_bytes(b"\x6c\x1b\x00" + Path("g.bed").read_bytes()[3:]), "marker by marker"),
        (lambda: Path("g.bed").write_bytes(b"chr1\t10\t20\n"), "does not begin as a PLINK"),
        (lambda: Path("g.bim").unlink(), "needs g.bim"),
        (lambda: lines_of("g.bim", lambda lines: lines[:-1]), "299 markers"),
        (lambda: lines_of("g.fam", lambda lines: lines[:-4]), "18 samples"),
        (lambda: lines_of("g.fam", lambda lines: lines[:-1]), "more than the 21 samples"),
        (lambda: lines_of("g.fam", lambda lines: [*lines, "f x 0 0 1 -9\n"]), "fewer than the 23 samples"),
        (lambda: lines_of("g.fam", lambda lines: [*lines[:-1], "f10 s"]), "g.fam, line 22"),
        (lambda: write_bed(np.ones((22, 10))), "no marker of g.bed varies"),
    ],
)
def test_damaged_genotypes_are_refused(damage, cause):
    write_bed(draw_genotypes(22, 300))
    damage()
    assert cause in eig("g.bed", code=2).stderr


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ("s1\nnobody\n", 'line 2: g.bed has no sample "nobody"'),
        ("f1 s1\n", 'no sample "f1 s1"'),
        ("s1\ns2\nf0 s1\n", 'line 3: the sample "f0 s1" is already listed in line 1'),
        ("\n", "lists no sample"),
    ],
)
def test_a_bad_list_is_refused_by_name(listed, cause):
    Path("keep").write_text(listed)
    assert cause in eig(write_bed(draw_genotypes(22, 30)), "--keep", "keep", code=2).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--gram", "rows", "--kernel", "rbf", "--gamma", 1], "exclude one another"),
        (["--kernel", "rbf"], "go together"),
        (["--gamma", 1], "go together"),
        (["--kinship", "centered"], "PLINK .bed"),
        (["--gram", "rows", "--triangle", "lower"], "stored matrix"),
        (["--center", "--overlap", "a.npy"], "as it is stored"),
        (["--gram", "columns"], "NaN at row 7, column 2"),
    ],
)
def test_bad_options_and_data_are_refused(words, cause):
    x = data(9, 9)
    x[7, 2] = np.nan
    assert cause in eig(x, *words, code=2).stderr
