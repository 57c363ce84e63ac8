"""eigh of data in Python: kinship, Gram and kernel matrices, kept samples and projections, against NumPy."""

from pathlib import Path

import numpy as np
import pytest
from genotypes import draw_genotypes, kinship, write_bed
from library import assert_close, assert_eigenpairs, definite, es, gaussian


@pytest.mark.parametrize("rows", [50, 300])
def test_gram_and_kernel_matrices_of_arrays(rows):
    x = gaussian((rows, 20), "complex128")
    for side, a in (("rows", x @ x.conj().T), ("columns", x.conj().T @ x)):
        assert_eigenpairs(a, *es.eigh(x, gram=side), np.linalg.eigvalsh(a))
        assert es.figure("trace") == pytest.approx(np.trace(a).real)
    x = x.real[:, ::2]
    centering = np.eye(rows) - 1 / rows
    a = centering @ np.exp(-0.1 * ((x[:, None] - x) ** 2).sum(axis=2)) @ centering
    assert_eigenpairs(a, *es.eigh(x, kernel="rbf", gamma=0.1, center=True, largest=3), np.linalg.eigvalsh(a)[-3:])


def test_samples_are_kept_by_number_by_id_or_by_a_file():
    counts, kept = draw_genotypes(40, 100), [31, 2, 17, 8, 9, 25]
    Path("keep").write_text("".join(f"s{i}\n" for i in kept))
    a = kinship(counts[sorted(kept)], standardized=False)
    for keep in (kept, [f"s{i}" for i in kept], Path("keep")):
        assert_eigenpairs(a, *es.eigh(write_bed(counts), keep=keep, kinship="centered"), np.linalg.eigvalsh(a))
    for keep, cause in (([1, 40], "row 40"), ([3, 3], "row 3 twice"), (["s1", "x"], '"x"'), ([True], "mask")):
        with pytest.raises(es.UsageError, match=cause):
            es.eigh("g.bed", keep=keep)


@pytest.mark.parametrize("shape", [(70,), (70, 1), (70, 3)])
def test_projections_with_and_without_vectors(shape):
    a, y = definite(70), gaussian(shape)
    _, vectors, projected = es.eigh(a, project=y, out="out")
    assert_close(projected, vectors.T @ y, 1e-12)
    values, alone = es.eigvalsh(a, project=y, method="direct", out="out")
    assert alone.shape == shape and not Path("out/vectors.npy").exists()
    assert_close(np.atleast_2d(alone.T / values @ alone), np.atleast_2d(y.T @ np.linalg.solve(a, y)), 1e-10)
    es.eigvalsh(a, out="out")
    assert not Path("out/projected.npy").exists()


def test_data_have_no_triangle():
    with pytest.raises(es.UsageError, match="triangle"):
        es.eigh(gaussian((5, 5)), gram="rows", lower=True)
