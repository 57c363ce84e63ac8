"""Checkpoints of format version 1 in the phases of the SVD, of overlap matrices and of the iterative method."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from program import minij, run

SQUARE = ["svd", "gallery:minij:72", "--method", "direct"]
PAIR = ["eig", "gallery:goe:40", "--overlap", "gallery:minij:40", "--method", "direct"]
JOBS = {
    "dense_to_band": SQUARE,
    "band_to_bidiagonal": SQUARE,
    "vectors": SQUARE,
    "factor_overlap": PAIR,
    "reduce_overlap": PAIR,
    "tall_qr": ["svd", "gallery:gaussian:1500x6", "--method", "direct"],
    "iterations": ["svd", "gallery:minij:200", "--largest", "3", "--method", "iterative"],
}


@pytest.mark.parametrize("phase", JOBS)
def test_a_stored_checkpoint_resumes(phase):
    with tarfile.open(Path(__file__).with_name("checkpoints_version_1_more.tar.gz")) as archive:
        for member in archive:
            if member.isfile() and member.name.startswith(f"{phase}/"):
                Path(member.name).parent.mkdir(parents=True, exist_ok=True)
                Path(member.name).write_bytes(archive.extractfile(member).read())
    words = JOBS[phase]
    log = run(*words, "-o", phase, "--device", "cpu").stderr
    assert f"resuming from the checkpoint at {phase}" in log
    assert "warning" not in log
    run("generate", words[1], "-o", "a.npy")
    a = np.load("a.npy")
    if words[0] == "eig":
        assert np.allclose(np.load(f"{phase}/values.npy"), scipy.linalg.eigvalsh(a, minij(40)), rtol=0, atol=1e-10)
    else:
        values = np.load(f"{phase}/s.npy")
        assert np.allclose(values, scipy.linalg.svdvals(a)[: len(values)], rtol=0, atol=1e-12 * values[0])
    run("verify", phase, "--device", "cpu")
