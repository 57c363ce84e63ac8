"""The kinship and its eigenpairs against PLINK 2 and GEMMA, on drawn genotypes and on GEMMA's own mice."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from genotypes import draw_genotypes, write_bed
from program import assert_solves, eig, report

EXAMPLES = Path("/usr/share/doc/gemma/example")


def tool(command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    subprocess.run(command.split(), check=True, capture_output=True, timeout=300)


def test_plink2_has_the_same_kinship_and_components():
    write_bed(draw_genotypes(301, 1500), chromosomes=["1"] * 1400 + ["XY"] * 20 + ["X"] * 50 + ["26"] * 30)
    Path("g.bim").write_text(Path("g.bim").read_text().replace("rs7\t0\t8", "rs7\t0\t-9"))
    Path("keep").write_text("".join(f"f{i // 2} s{i}\n" for i in range(301) if i % 5))
    tool("plink2 --bfile g --keep keep --make-rel meanimpute square bin --pca 3 meanimpute --threads 1 --memory 640")
    eig("g.bed", "--keep", "keep", "--precision", "double")
    assert_solves(np.fromfile("plink2.rel.bin").reshape(240, 240))
    assert (report()["input"]["markers"], report()["input"]["non_autosomal_markers"]) == (1419, 81)

    eig("g.bed", "--keep", "keep", "--largest", 3, "--output-format", "gcta", "--force")
    assert np.allclose(np.loadtxt("out/result.eigenval"), np.loadtxt("plink2.eigenval"), rtol=2e-5)
    ours, theirs = (np.genfromtxt(name, str) for name in ("out/result.eigenvec", "plink2.eigenvec"))
    assert np.array_equal(ours[:, :2], theirs[:, :2])
    assert np.abs(np.abs(ours[:, 2:].astype(float)) - np.abs(theirs[:, 2:].astype(float))).max() < 1e-4


def test_gemma_has_the_same_p_values_for_its_mice():
    if not (EXAMPLES / "mouse_hs1940.bed.gz").exists():
        pytest.skip("gemma-doc is not installed")
    for ending in ("bed", "bim", "fam"):
        Path(f"m.{ending}").write_bytes(gzip.decompress((EXAMPLES / f"mouse_hs1940.{ending}.gz").read_bytes()))
    # Every tenth marker, since GEMMA's own runs are most of the time.
    markers = np.fromfile("m.bed", np.uint8, offset=3).reshape(-1, 1940 // 4)
    Path("m.bed").write_bytes(b"\x6c\x1b\x01" + markers[::10].tobytes())
    Path("m.bim").write_text("".join(Path("m.bim").read_text().splitlines(keepends=True)[::10]))
    mice = Path("m.fam").read_text().splitlines(keepends=True)
    Path("keep").write_text("".join(line for line in mice if line.split()[5] not in ("NA", "-9")))

    tool("gemma -bfile m -gk 1 -maf 0 -o m")
    tool("gemma -bfile m -k output/m.cXX.txt -lmm 1 -o own")
    eig("m.bed", "--kinship", "centered", "--keep", "keep", "--center", "--output-format", "gemma")
    tool("gemma -bfile m -d out/result.eigenD.txt -u out/result.eigenU.txt -lmm 1 -o ours")
    own, ours = (np.loadtxt(f"output/{name}.assoc.txt", skiprows=1, usecols=-1) for name in ("own", "ours"))
    assert len(own) > 1000 and own.min() < 1e-6
    assert np.abs(np.log10(ours / own)).max() < 1e-3
