"""The keywords that describe a text file."""

from pathlib import Path

import numpy as np
import pytest
from library import es


def test_triplets_with_one_triangle():
    Path("a.txt").write_text("1 1 2\n1 2 1\n2 2 2\n")
    described = {"input_format": "triplets", "packed": "upper"}
    np.testing.assert_allclose(es.eigvalsh("a.txt", **described), [1, 3])
    np.testing.assert_allclose(es.svd("a.txt", compute_uv=False, **described), [3, 1])
    np.testing.assert_allclose(es.cg("a.txt", np.array([3.0, 3.0]), **described)[0], [1, 1])


def test_a_keyword_settles_numbers_that_may_be_labels():
    Path("a.csv").write_text("1994,1.5,0\n1995,0,2.5\n")
    with pytest.raises(es.UsageError, match="label-columns"):
        es.svd("a.csv", compute_uv=False)
    np.testing.assert_allclose(es.svd("a.csv", compute_uv=False, label_columns=1, header_lines=0), [2.5, 1.5])
