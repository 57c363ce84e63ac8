"""eigh on SciPy's sparse matrices."""

import numpy as np
import pytest
import scipy.sparse
from library import es
from sparse_models import heisenberg, membrane, string, with_phases


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia"])
def test_a_pair_in_any_format(form):
    k, m, exact = membrane(10)
    k, m = with_phases(k, m) if form == "csc" else (k, m)
    values, z = es.eigh(k.asformat(form), m.asformat(form), smallest=6, method="sparse")
    assert values == pytest.approx(exact[:6], rel=1e-8)
    assert np.abs(k @ z - m @ z * values).max() < 1e-8


def test_threads_share_the_solves_of_unconnected_bodies():
    bodies = [membrane(75), membrane(50), string(900)]
    k, m = with_phases(*(scipy.sparse.block_diag([body[which] for body in bodies]) for which in (0, 1)))
    exact = np.sort(np.concatenate([body[2] for body in bodies]))
    values = es.eigvalsh(k, m, smallest=16, method="sparse", threads=3, host_memory="256MiB")
    assert values == pytest.approx(exact[:16], rel=1e-8, abs=0)


def test_a_matrix_too_large_to_be_dense_with_wide_indices():
    k, m, exact = string(60_000)
    k.indices, k.indptr = k.indices.astype(np.int64), k.indptr.astype(np.int64)
    assert es.eigvalsh(k, m, smallest=2, host_memory="256MiB") == pytest.approx(exact[:2], rel=1e-8, abs=0)


def test_any_subset_a_dense_partner_and_one_triangle():
    h = heisenberg(8)
    exact = np.linalg.eigvalsh(h.toarray())
    assert es.eigvalsh(h) == pytest.approx(exact, abs=1e-12)
    assert es.eigvalsh(h, 2 * np.eye(len(exact)), largest=3, method="sparse") == pytest.approx(exact[-3:] / 2)
    assert es.eigvalsh(scipy.sparse.tril(h), smallest=3, lower=True, method="sparse") == pytest.approx(exact[:3])
    with pytest.raises(es.UsageError, match="not symmetric"):
        es.eigh(scipy.sparse.tril(h), smallest=3, method="sparse")
    with pytest.raises(es.UsageError, match="square"):
        es.eigh(h[:5], smallest=3)
