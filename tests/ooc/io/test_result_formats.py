"""What convert and --output-format write, as the next tool reads it; and inspect and verify."""

import csv
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from matrices import assert_reads, assert_refused, labels_read, public, read, sample, save
from program import DEVICE, MPIRUN, assert_solves, eig, hermitian, listing, run, snapshot

LABELS = ["007", "=SUM(A1)", 'gene "x", 2', "1e5"]


def labelled_table():
    a = hermitian(4)
    with open("a.csv", "w", newline="") as file:
        csv.writer(file).writerows([["", *"abcd"], *([label, *row] for label, row in zip(LABELS, a, strict=True))])
    return a


def from_hdf5(name, dataset):
    with h5py.File(name) as file:
        return file[dataset][()]


def from_records(name):
    with scipy.io.FortranFile(name) as file:
        return np.column_stack([file.read_reals() for _ in range(3)])


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("b.mtx.gz", scipy.io.mmread),
        ("b.csv", lambda name: np.loadtxt(name, delimiter=",")),
        ("b.txt.gz", np.loadtxt),
        ("b.h5", lambda name: from_hdf5(name, "matrix")),
        ("b.mat", lambda name: from_hdf5(name, "matrix").T),
        ("b.raw", lambda name: np.fromfile(name).reshape(5, 3)),
        ("b.unf", from_records),
    ],
)
def test_converted_file_reads_back_exactly(name, oracle):
    a = sample(5, 3)
    np.save("a.npy", a)
    run("convert", "a.npy", "-o", name)
    assert np.array_equal(oracle(name), a)
    assert listing(".") == ["a.npy", name]


def test_mat_file_has_matlabs_header():
    run("generate", "gallery:gue:3", "-o", "a.mat")
    assert scipy.io.matlab.matfile_version("a.mat") == (2, 0)
    assert from_hdf5("a.mat", "matrix").dtype.names == ("real", "imag")


def test_convert_to_gcta():
    a = labelled_table()
    run("convert", "a.csv", "-o", "b.grm.bin")
    assert np.array_equal(np.fromfile("b.grm.bin", "f4"), a[np.tril_indices(4)].astype("f4"))
    assert Path("b.grm.id").read_text().splitlines()[::2] == ["007\t007", 'gene_"x",_2\tgene_"x",_2']


def test_convert_refuses_to_lose_anything():
    np.save("a.npy", sample(3, 3))
    np.save("z.npy", hermitian(3, "complex64"))
    save("b.rel.id", "mine")
    before = snapshot()
    assert "not symmetric" in run("convert", "a.npy", "-o", "c.rel.bin", code=2).stderr
    assert "complex" in run("convert", "z.npy", "-o", "c.csv", code=2).stderr
    assert "b.rel.id exists" in run("convert", "a.npy", "-o", "b.rel.bin", code=2).stderr
    assert "overwrite the input" in run("convert", "a.npy", "-o", "a.npy", "--force", code=2).stderr
    assert "--output-format" in run("convert", "a.npy", "-o", "c", code=2).stderr
    assert snapshot() == before


def test_convert_refuses_what_single_precision_cannot_hold():
    largest = float(np.finfo("f4").max)
    single = ["--precision", "single"]
    np.save("a.npy", [[largest, np.inf], [1e-60, -1]])
    assert_reads("a.npy", [[largest, np.inf], [0, -1]], *single)
    np.save("a.npy", [[1, 2, 3], [4, 5, 6 - 1e39j]])
    assert_refused("a.npy", *single, saying=["-1e+39 at row 2, column 3", "single precision"])
    np.save("a.npy", 1e-50 * np.eye(2))
    assert "single precision" in run("convert", "a.npy", "-o", "b.grm.bin", code=2).stderr


@pytest.mark.parametrize("name", ["b.csv", "b.tsv", "b.h5"])
def test_labels_survive_conversion(name):
    a = labelled_table()
    run("convert", "a.csv", "-o", name)
    assert_reads(name, a)
    assert labels_read() == LABELS


def test_two_ids_survive_conversion():
    save("a.grm.id", "1 007\n1 x\n")
    np.array([1, 2, 3], "f4").tofile("a.grm.bin")
    run("convert", "a.grm.bin", "-o", "b.csv")
    assert_reads("b.csv", [[1, 2], [2, 3]])
    assert labels_read() == ["1\t007", "1\tx"]


def solved(output_format, *words):
    a = labelled_table()
    eig("a.csv", "--output-format", output_format, "--largest", 3, *words)
    assert_solves(a, wanted=slice(1, None))
    assert Path("out/labels.txt").read_text().splitlines() == LABELS
    return np.load("out/values.npy"), np.load("out/vectors.npy")


def test_result_as_hdf5():
    values, vectors = solved("hdf5")
    assert np.array_equal(from_hdf5("out/result.h5", "values"), values)
    assert np.array_equal(from_hdf5("out/result.h5", "vectors"), vectors)
    assert [label.decode() for label in from_hdf5("out/result.h5", "row_labels")] == LABELS


def test_result_as_matrix_market():
    values, vectors = solved("mtx")
    assert np.array_equal(scipy.io.mmread("out/values.mtx")[:, 0], values)
    assert np.array_equal(scipy.io.mmread("out/vectors.mtx"), vectors)


def test_result_as_text_keeps_labels_from_being_evaluated():
    values, vectors = solved("text")
    assert np.array_equal(np.loadtxt("out/values.txt"), values)
    header, *rows = csv.reader(Path("out/vectors.txt").read_text().splitlines(), delimiter="\t")
    assert header == ["", "V1", "V2", "V3"]
    assert [row[0] for row in rows] == ["007", "'=SUM(A1)", *LABELS[2:]]
    assert np.array_equal(np.array([row[1:] for row in rows], float), vectors)


def relationships(*ids):
    Path("a.grm.id").write_text("".join(f"{pair}\n" for pair in ids))
    np.array([4, 1, 3, 0, 1, 2], "f4").tofile("a.grm.bin")
    return "a.grm.bin"


@pytest.mark.parametrize("pair", ["f =1+1", "@SUM(A1) x", "f -2+3", "f +cmd"])
def test_an_id_that_is_a_formula_is_refused_for_gcta(pair):
    name = relationships("-9 a", "- b", pair)
    assert "in row 3" in eig(name, "--output-format", "gcta", code=2).stderr
    assert not Path("out").exists()
    eig(name, "--output-format", "gcta", "--values-only")


def test_result_for_gcta_descends():
    labelled_table()
    save("a.csv", Path("a.csv").read_text().replace("=SUM", "SUM"))
    eig("a.csv", "--output-format", "gcta", "--largest", 3)
    values, vectors = np.load("out/values.npy"), np.load("out/vectors.npy")
    assert np.array_equal(np.loadtxt("out/result.eigenval"), values[::-1])
    table = np.loadtxt("out/result.eigenvec", str)
    assert table[0, :2].tolist() == ["007", "007"]
    assert np.array_equal(table[:, 2:].astype(float), vectors[:, ::-1])


@pytest.mark.parametrize("subset", ["--largest=3", "--smallest=3", "--index=1:4", "--interval=0:inf"])
def test_gemma_takes_no_subset(subset):
    assert "GEMMA needs all" in eig("gallery:goe:5", "--output-format", "gemma", subset, code=2).stderr


def test_result_for_gemma():
    eig("gallery:goe:5", "--output-format", "gemma")
    values, vectors = np.load("out/values.npy"), np.load("out/vectors.npy")
    assert np.array_equal(np.loadtxt("out/result.eigenD.txt"), values)
    assert np.array_equal(np.loadtxt("out/result.eigenU.txt", delimiter="\t"), vectors)


@pytest.mark.parametrize("output_format", ["hdf5", "mtx", "text", "gcta"])
def test_results_without_vectors(output_format):
    eig("gallery:minij:5", "--output-format", output_format, "--interval", "100:200", out="none")
    eig("gallery:minij:5", "--output-format", output_format, "--values-only")
    assert len(set(listing()) - {"values.npy", "report.json", "report.html"}) == 1


def test_complex_vectors_are_refused_as_text_before_the_solve():
    assert "complex" in eig("gallery:gue:5", "--output-format", "text", code=2).stderr
    assert not os.listdir()


def test_public_genio10_matches_gcta_and_plink():
    folder = public("applications")
    eig(folder / "genio10.grm.bin", "--largest", 3, "--output-format", "gcta")
    ours = np.loadtxt("out/result.eigenvec", str)
    for tool in ("gcta", "plink2"):
        theirs = np.genfromtxt(folder / f"genio10.{tool}.eigenvec", str)
        assert np.array_equal(ours[:, :2], theirs[:, :2])
        z, reference = ours[:, 2:].astype(float), theirs[:, 2:].astype(float)
        assert np.abs(z * np.sign(z[0] * reference[0]) - reference).max() < 5e-6


def test_several_ranks_read_text_and_write_one_export():
    a = hermitian(150)
    np.savetxt("a.csv", a, delimiter=",")
    eig("a.csv", "--output-format", "gemma", "--method", "direct", launcher=[*MPIRUN, "-n", 3])
    assert_solves(a)
    assert np.array_equal(np.loadtxt("out/result.eigenU.txt"), np.load("out/vectors.npy"))
    assert "passed" in run("verify", "out", "--device", DEVICE, launcher=[*MPIRUN, "-n", 2]).stdout


def inspected(*words):
    return dict(re.split(" +", line, maxsplit=1) for line in run("inspect", *words).stdout.splitlines())


def test_inspect():
    a = 1e200 * hermitian(700, "complex128")
    a[650, 3] += 5e200j
    a[600, 20], a[5, 640] = np.inf, np.nan
    np.save("a.npy", a)
    found = inspected("a.npy")
    assert (found["format"].split()[0], found["shape"], found["type"].split()[0]) == ("npy", "700 x 700", "complex128")
    assert float(found["norm"].split()[0]) == pytest.approx(1e200 * np.linalg.norm(a[np.isfinite(a)] / 1e200), 1e-11)
    assert re.match(r"5e\+200 .* row 651, column 4", found["asymmetry"])
    assert found["non-finite"].startswith("2, the first at row 601, column 21")
    found = inspected("gallery:gaussian:600x3")
    assert (found["asymmetry"], found["non-finite"], found["nonzero"]) == ("not square", "0", "1800")
    assert float(found["largest"]) == pytest.approx(np.abs(read("gallery:gaussian:600x3")).max(), 1e-11)


def verify(*words, code=0):
    return run("verify", "out", "--device", DEVICE, *words, code=code)


def test_verify_reads_the_input_as_the_run_did():
    np.triu(hermitian(60, "float32")).tofile("a.bin")
    eig("a.bin", "--shape", 60, "--dtype", "float32", "--triangle", "upper", "--smallest", 7)
    before = snapshot()
    assert "passed" in verify().stdout
    assert snapshot() == before
    os.rename("a.bin", "moved.bin")
    assert "--input" in verify(code=2).stderr
    verify("--input", "moved.bin")
    hermitian(60, "float32", seed=1).tofile("other.bin")
    verify("--input", "other.bin", code=3)


@pytest.mark.parametrize("flags", [[], ["--values-only"]])
def test_verify_finds_a_changed_result(flags):
    eig(hermitian(60), *flags)
    verify()
    name = "out/values.npy" if flags else "out/vectors.npy"
    good = np.load(name)
    for change in (1e-9, np.nan):
        bad = good.copy()
        bad.flat[17] += change
        np.save(name, bad)
        verify(code=3)


def test_verify_needs_a_finished_result():
    assert "no finished result" in verify(code=2).stderr
