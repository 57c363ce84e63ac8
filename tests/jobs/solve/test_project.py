"""--project, which gives Z^H Y with or without the vectors."""

from pathlib import Path

import numpy as np
import pytest
from genotypes import draw_genotypes, kinship, write_bed
from program import DEVICE, MPIRUN, TYPES, eig, hermitian, listing, report

TIGHT = ["--device-memory", "500KiB", "--host-memory", "256KiB"] if DEVICE == "cpu" else ["--device-memory", "96MiB"]
DIRECT = ["--values-only", "--method", "direct"]


def columns(n, k, dtype="float64"):
    y = hermitian(max(n, k), dtype, seed=5)[:n, :k] * 10.0 ** (np.arange(k) % 5 * 4 - 8)
    np.save("y.npy", y.astype(dtype))
    return y


def assert_projects(a, y, dtype="float64"):
    """Y^H f(A) Y does not depend on the signs, or on the basis of a multiple value."""
    values, projected = np.load("out/values.npy"), np.load("out/projected.npy")
    assert (projected.dtype, projected.shape) == (dtype, y.shape)
    lengths = np.linalg.norm(y.reshape(len(y), -1), axis=0)
    y, projected = y.reshape(len(y), -1) / lengths, projected.reshape(len(y), -1) / lengths
    exact, z = np.linalg.eigh(a.astype(np.result_type(a.dtype, np.float64)))
    norm = np.abs(exact).max()
    for turns in (0, 1, 7):
        found = projected.conj().T * np.exp(1j * turns * values.astype(float) / norm) @ projected
        wanted = y.conj().T @ z * np.exp(1j * turns * exact / norm) @ z.conj().T @ y
        assert np.abs(found - wanted).max() <= 50 * np.sqrt(len(a)) * np.finfo(dtype).eps
    assert report()["checks"]["orthogonality"] <= report()["checks"]["bound"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("budget", [[], TIGHT], ids=["roomy", "tight"])
def test_y_passes_through_the_factors(dtype, budget):
    a, y = hermitian(331, dtype), columns(331, 5, dtype)
    eig(a, *DIRECT, "--project", "y.npy", *budget)
    assert_projects(a, y, dtype)
    assert listing() == ["projected.npy", "report.html", "report.json", "values.npy"]
    assert not {"tridiagonal_vectors", "back_dense"} & set(report()["seconds"]["stages"])


@pytest.mark.parametrize("n", [1, 2, 3, 65])
def test_small_orders_and_a_vector(n):
    a, y = hermitian(n), columns(n, 1)[:, 0]
    np.save("y.npy", y)
    eig(a, *DIRECT, "--project", "y.npy")
    assert_projects(a, y)


def test_multiple_values_and_a_complex_y_for_a_real_matrix():
    q = np.linalg.qr(hermitian(300))[0]
    a, y = q * (np.arange(300) // 60) @ q.T, columns(300, 3, "complex128")
    eig(a, *DIRECT, "--project", "y.npy")
    assert_projects(a, y, "complex128")


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["--method", "vendor"], {}),
        (["--method", "direct", "--gpus", "0,0,0", *TIGHT], {}),
        (["--method", "direct", "--threads", 1], {"launcher": [*MPIRUN, "-n", 2], "device": "cpu"}),
        (["--method", "scalapack", "--threads", 1], {"launcher": [*MPIRUN, "-n", 2], "device": "cpu"}),
    ],
)
def test_other_methods_and_several_workers(words, options):
    a, y = hermitian(200), columns(200, 4)
    eig(a, "--values-only", "--project", "y.npy", *words, **options)
    assert_projects(a, y)
    assert not Path("out/vectors.npy").exists()


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        (["--method", "direct", "--index", "20:50"], slice(20, 50)),
        (["--method", "direct", "--interval", "1e6:2e6"], slice(0, 0)),
        (["--method", "vendor", "--interval", "1e6:2e6"], slice(0, 0)),
        (["--method", "iterative", "--largest", 4, "--tolerance", 1e-12], slice(-4, None)),
    ],
)
def test_a_subset_has_its_rows_up_to_their_signs(words, wanted):
    a, y = hermitian(200), columns(200, 3)
    eig(a, "--values-only", "--project", "y.npy", *words)
    exact = np.linalg.eigh(a)[1][:, wanted].T @ y
    found = np.load("out/projected.npy")
    assert found.shape == exact.shape
    assert np.allclose(found * np.sign(found[:, :1] * exact[:, :1]), exact, rtol=1e-6, atol=0)


@pytest.mark.parametrize("words", [[], ["--gpus", "0,0", "--method", "direct"], ["--overlap", "b.npy"]])
def test_with_the_vectors_it_has_their_signs(words):
    a, y = hermitian(150, "complex128"), columns(150, 3, "complex128")
    np.save("b.npy", hermitian(150, seed=1) + 60 * np.eye(150))
    eig(a, "--project", "y.npy", *words)
    exact = np.load("out/vectors.npy").conj().T @ y
    assert np.allclose(np.load("out/projected.npy"), exact, rtol=1e-9, atol=0)
    eig("a.npy", "--project", "y.npy", "--values-only", "--force", *words)
    assert np.allclose(np.abs(np.load("out/projected.npy")), np.abs(exact), rtol=1e-7, atol=0)


def test_every_checkpoint_resumes():
    a, y = hermitian(120), columns(120, 2)
    np.save("a.npy", a)
    words = ["a.npy", *DIRECT, "--project", "y.npy", "--device-memory", "1MiB"]
    places = set()
    while "band_to_tridiagonal" not in places:
        log = eig(*words, "--time-limit", "0.000001s", device="cpu", code=75).stderr
        places.add(log.rsplit("checkpoint at ", 1)[1].split(",")[0])
    eig(*words, device="cpu")
    assert report()["resumed"] and "dense_to_band" in places
    assert_projects(a, y)


def test_phenotypes_follow_the_kept_samples_by_place_or_by_id():
    counts, y = draw_genotypes(60, 200), columns(60, 2)
    kept = np.arange(1, 60, 2)
    Path("keep").write_text("".join(f"s{i}\n" for i in kept))
    y[0] = np.nan
    np.save("y.npy", y)
    rows = [f"s{i},{y[i, 0]!s},{y[i, 1]!s}\n" for i in range(59, 0, -1)]
    Path("y.csv").write_text("".join(["id,a,b\n", *rows]))
    words = [write_bed(counts), *DIRECT, "--keep", "keep", "--precision", "double", "--force", "--project"]
    for name in ("y.npy", "y.csv"):
        eig(*words, name)
        assert_projects(kinship(counts[kept]), y[kept])
    Path("y.csv").write_text("".join(["id,a,b\n", *rows[1:]]))
    assert "no row for the sample" in eig(*words, "y.csv", code=2).stderr


def numbered_cohort():
    """Ids that are numbers in no order, and whole phenotypes, leave a table no sign of which is which."""
    random = np.random.default_rng(4)
    counts, ids, y = draw_genotypes(40, 100), random.permutation(40) + 1, random.integers(0, 3, (40, 2))
    write_bed(counts)
    Path("g.fam").write_text("".join(f"{i} {i} 0 0 1 {a} {b}\n" for i, (a, b) in zip(ids, y, strict=True)))
    Path("keep").write_text("".join(f'"{i}","{i}"\r\n' for i in ids[2:]))
    return kinship(counts[2:]), ids, y


@pytest.mark.parametrize(
    ("header", "line", "missing"),
    [
        ("", "{0} {0} {1} {2}", "NA"),
        ("#FID\tIID\ta\tb\n", "{0}\t{0}\t{1}\t{2}", "-9"),
        ("eid,a,b\n", "{0},{1},{2}", ""),
    ],
)
def test_phenotype_files_with_numbers_for_ids_and_missing_values(header, line, missing):
    a, ids, y = numbered_cohort()
    rows = {i: line.format(i, *values) for i, values in zip(ids, y, strict=True)}
    rows |= {ids[0]: line.format(ids[0], 1, missing), ids[1]: line.format(ids[1], missing, missing)}
    Path("y.txt").write_text(header + "".join(rows[i] + "\n" for i in sorted(rows)) + line.format(77, 1, 1))
    eig("g.bed", "--values-only", "--project", "y.txt", "--keep", "keep")
    assert_projects(a, y[2:], "float32")
    assert f'for the sample "{ids[1]} {ids[1]}"' in eig("g.bed", "--project", "y.txt", "--force", code=2).stderr


def test_a_fam_file_and_covariates_without_ids():
    a, _, y = numbered_cohort()
    eig("g.bed", "--values-only", "--project", "g.fam", "--keep", "keep")
    assert_projects(a, y[2:], "float32")
    covariates = np.column_stack([np.ones(40), y[:, 0], np.sqrt(y[:, 1] + 2)])
    np.savetxt("y.txt", covariates, "%.8g")
    eig("g.bed", "--values-only", "--project", "y.txt", "--keep", "keep", "--force")
    assert_projects(a, covariates[2:], "float32")


def test_other_ids_are_not_taken_in_their_order():
    Path("y.txt").write_text("".join(f"mouse{i} {i / 7}\n" for i in range(20)))
    refusal = eig(write_bed(draw_genotypes(20, 30)), "--project", "y.txt", code=2).stderr
    assert 'no row for the sample "f0 s0"' in refusal


def test_a_y_that_does_not_fit_is_refused():
    y = columns(30, 2)
    assert "y.npy has 30 rows, and the matrix has 31" in eig(hermitian(31), "--project", "y.npy", code=2).stderr
    y[4, 1] = np.inf
    np.save("y.npy", y)
    assert "Inf at row 4, column 1" in eig(hermitian(30), "--project", "y.npy", code=2).stderr
