"""Text whose numbers may be names, or that says what it holds: the right matrix, or a refusal that names the cause."""

import gzip
import struct

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from matrices import assert_reads, assert_refused, labels_read, sample, save
from program import eig, hermitian, run

X = sample(7, 4).round(3)
COUNTS = np.abs(sample(7, 4)).astype(int) % 4
S = hermitian(5).round(4)
NAMES = [f"jar{k}" for k in range(7)]
YEARS = range(1994, 2001)
IDS = [7157, 672, 3105, 1956, 4609, 207, 5728]


def table(rows, header=None, labels=None, delimiter=","):
    if labels is not None:
        rows = [[label, *row] for label, row in zip(labels, rows, strict=False)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in ([header] if header else []) + list(rows))


def entries(a):
    return [(i + 1, j + 1, a[i, j]) for j in range(a.shape[1]) for i in range(a.shape[0]) if a[i, j]]


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        (table(X, ["specimen", 1510.5, 1522.25, 1534.0, 1546.75], NAMES, ";"), "--header-lines 1", X),
        (table(X, ["dose", 0.1, 0.3, 1.0, 3.0], NAMES), "--header-lines 1", X),
        (table(COUNTS, ["id", 0, 1, 2, 3], NAMES), "--header-lines 1", COUNTS),
        (table(COUNTS, ["gene", *IDS[:4]], NAMES), "--header-lines 1", COUNTS),
        (table(X[:3], ["land", *YEARS[:4]], NAMES), "--header-lines 1", X[:3]),
        (table(X, ["", *YEARS[:4]], NAMES), "--header-lines 1", X),
        (table(X, [1510.5, 1522.25, 1534.0, 1546.75]), "--header-lines 1", X),
        (table(COUNTS, [*YEARS[:4]]), "--header-lines 1", COUNTS),
        (table(X, ["year", *"abcd"], YEARS), "--label-columns 1", X),
        (table(X[:5], ["year", *"abcd"], YEARS), "--label-columns 1", X[:5]),
        (table(COUNTS, ["year", *"abcd"], YEARS), "--label-columns 1", COUNTS),
        (table(COUNTS, ["GeneID", *"abcd"], IDS), "--label-columns 1", COUNTS),
        (table(X, ["land", "year", *"abcd"], [f"{name},2020" for name in NAMES]), "--label-columns 2", X),
        (table(X, None, IDS), "--label-columns 1", X),
        (table(COUNTS, [*"abcd"], IDS, " "), "--label-columns 1", COUNTS),
        (table(X[:5], [*"abcd"], IDS, "\t"), "--label-columns 1", X[:5]),
        (table(X[:2], ["id", *"abcd"], ["x", "#y"]), "--label-columns 1", X[:2]),
        (table(X, ["a", "b", "c", *"defg"], [f"{name},p,q" for name in NAMES]), "--label-columns 3", X),
        (table(X, ["class", 0, 0, 1, 1], NAMES), "--header-lines 1", X),
        (table(np.eye(3, 4), ["dose", 10, 1, 0.1, 0], NAMES), "--header-lines 1", np.eye(3, 4)),
        (table(X[:4], ["nm", *"abcd"], [400.1, 400.2, 400.3, 400.4]), "--label-columns 1", X[:4]),
        (table(X, None, [f"{k % 2} {k}" for k in IDS], " "), "--label-columns 2", X),
        ("id\ta\tb\nAl\t2.155\t187\nBo\t1.585\t1.371\n", "--decimal point", [[2.155, 187], [1.585, 1.371]]),
        ("id;a;b\nAl;2,155;187\nBo;1,585;1,371\n", "--decimal comma", [[2.155, 187], [1.585, 1.371]]),
        (table(entries(S), delimiter=" "), "--input-format triplets", S),
        (table(entries(COUNTS), ["i", "j", "x"]), "--input-format triplets", COUNTS),
    ],
)
def test_numbers_that_may_be_names_are_settled_by_an_option(text, option, expected):
    assert_refused(save("a.txt", text), saying=[option])
    assert_reads("a.txt", expected, *option.split())


@pytest.mark.parametrize(
    ("text", "expected", "labels"),
    [
        (table(X, [f'"{k}"' for k in IDS[:4]], [f'"{k}"' for k in IDS], " "), X, [str(k) for k in IDS]),
        (table(X, [f'"{k}"' for k in IDS[:4]]), X, None),
        (table(X, [*"abcd"], NAMES, " "), X, NAMES),
        (table(X, [*"abcd"]).replace("\n", "\n,kg,m,s\n", 1), X, None),
        (table(X, ["id", *"abcd"], NAMES).replace("jar3", "# Bob,9,9,9,9\njar3"), X, NAMES),
        (table(X[:2], ["day", *"abcd"], ["2024-01-05", "05.02.2024"]), X[:2], ["2024-01-05", "05.02.2024"]),
        (table(np.arange(20).reshape(5, 4)), np.arange(20).reshape(5, 4), None),
        (table(COUNTS), COUNTS, None),
        ("2.125 0\n0 3.375\n", [[2.125, 0], [0, 3.375]], None),
        (table(X, ["#FID", "IID", *"abcd"], [f"0,{k}" for k in IDS]), X, [f"0\t{k}" for k in IDS]),
        (
            table(COUNTS, ["FID IID PAT MAT SEX PHENOTYPE a b c d"], [f"1 {k} dad 0 2 NA" for k in IDS], " "),
            COUNTS,
            [f"1\t{k}" for k in IDS],
        ),
    ],
)
def test_plain_tables_need_no_option(text, expected, labels):
    assert_reads(save("a.txt", text), expected)
    assert labels_read() == labels


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("id,a,b,c\nAl,1.5,,\nBo,1,2,3\nCy,4,5,6\n", ["line 2", "cell 3 is empty"]),
        ("id,a,b,c\nAl,,,\nBo,1,2,3\nCy,4,5,6\n", ["line 2", "cell 2 is empty"]),
        ("id,a,b\nAl,n.d.,n.d.\nBo,1,2\nCy,4,5\n", ["line 2", "n.d."]),
        ('a,b\n"1,234.5","2,000.5"\n3,4\n5,6\n', ["line 2", "1,234.5", "thousands"]),
        ("a;b;c\n1.234,5;1;2\n2.345,6;3;4\n", ["line 2", "1.234,5", "thousands"]),
        ("a,b,c\n$5,1,2\n$6,3,4\n", ["line 2", "currency"]),
        ("a,b,c\n\u22125.5,1,2\n\u22126.5,3,4\n", ["line 2", "cell 1"]),
        ("a,b,kind\n1.5,2,treated\n2.5,3,control\n", ["cell 3", "control", "last column"]),
        ("a,kind,b\n1.5,treated,2\n2.5,control,3\n", ["cell 2", "treated"]),
        ("a,kind,b\n1,treated,2\n2,treated,3\n", ["cell 2", "treated"]),
        ("1.5+2i,3-1i\n3+1i,4+0i\n", ["complex numbers", "1.5+2i"]),
        (" (1.0,0.0) (2.0,1.0)\n (2.0,-1.0) (3.0,0.0)\n", ["complex numbers"]),
        ("1.0 + 0.0im\t2.0 + 1.0im\n2.0 - 1.0im\t3.0 + 0.0im\n", ["real numbers"]),
        ("1.0E-01-2.0E-01 3.0E-01\n2.0E-01-4.0E-01 5.0E-01\n", ["touch", "1.0E-01-2.0E-01"]),
        ("100.00000200.00000 1.0\n300.00000400.00000 2.0\n", ["touch"]),
        (" 1.0E+00-2.0E+00 3.0E+00\n-2.0E+00 4.0E+00-5.0E+00\n 3.0E+00-5.0E+00 6.0E+00\n", ["touch"]),
        ("0.15-105 1.0\n0.25-107 2.0\n", ["without its E", "0.15-105"]),
        ("1.0 ********\n2.0 3.0\n", ["overflowed"]),
        ("{{1.5, 2},\n {2, 3}}\n", ["Mathematica"]),
        ("[[1.5 2. ]\n [2.  3. ]]\n", ["brackets"]),
        ("a b 0.5\na c 0.25\nb c 0.75\n", ["list of pairs"]),
        ("1,1, 1,1, 7.5e-01\n1,2, 1,1, 3.5e-01\n1,2, 1,2, 1.5e+00\n", ["Abaqus"]),
        (b"\0\x12\x7b\x50" + struct.pack(">5i", 1, 1, 1, 1, 0) + struct.pack(">d", 2), ["PETSc"]),
        (struct.pack("<16q", 170915, *[-910910] * 15), ["ELSI"]),
    ],
)
def test_refusals_name_the_cause(text, saying):
    assert_refused(save("a.txt", text), saying=saying)


def test_plink_pedigree_is_named():
    rows = np.array([[1, k, 0, 0, 1, 2, 1, 1 + k % 2, 2, 1 + k // 2] for k in range(4)])
    for name in "a.ped", "A.PED", "a.ped.gz":
        np.savetxt(name, rows, fmt="%d")
        assert_refused(name, saying=["PLINK", "--recode A", "--input-format text"])
    assert_reads("a.ped", rows, "--input-format", "text", "--header-lines", 0, "--label-columns", 0)


def test_harwell_boeing_is_named():
    scipy.io.hb_write("a.rua", scipy.sparse.csc_array(S))
    assert_refused("a.rua", saying=["Harwell-Boeing"])


def test_the_log_says_what_was_taken_as_labels():
    save("a.csv", "Title\n" + table(S, ["id", *"abcde"], NAMES) + "# old,1,2,3,4,5\n")
    for log in eig("a.csv").stderr, run("inspect", "a.csv").stderr:
        assert "a.csv: 5 x 5 numbers, with lines 1 to 2 as header and column 1 as labels" in log
        assert "1 row(s) left out as comments, from line 8" in log


def octave(kind, body, **sizes):
    keys = "".join(f"# {key}: {value}\n" for key, value in sizes.items())
    return f"# Created by Octave 9.4.0, Tue 10:00:00\n# name: A\n# type: {kind}\n{keys}{body}\n\n"


def test_octave_headers():
    by_year = np.c_[YEARS, X]
    dense = octave("matrix", table(X, None, YEARS, " "), rows=7, columns=5)
    assert_reads(save("a.txt", dense), by_year)
    assert_refused(save("a.txt", dense + dense.replace("name: A", "name: B")), saying=["Octave", "several", '"B"'])
    assert_refused(save("a.txt", dense.replace("rows: 7", "rows: 8")), saying=["8 x 5"])
    sparse = octave("sparse matrix", "2 1 5\n1 2 -1.5\n", nnz=2, rows=3, columns=4)
    assert_reads(save("a.txt", sparse), [[0, -1.5, 0, 0], [5, 0, 0, 0], [0, 0, 0, 0]])
    assert_refused(save("a.txt", sparse.replace("nnz: 2", "nnz: 3")), saying=["promises 3"])
    assert_refused(save("a.txt", octave("diagonal matrix", "1\n2\n", rows=2, columns=2)), saying=["diagonal matrix"])
    assert_refused(save("a.txt", octave("matrix", " 1 1 2\n 5\n 6\n", ndims=3)), saying=["Octave", "two axes"])


@pytest.mark.parametrize(("ending", "diagonal"), [("rel", None), ("mdist", 0), ("mibs", 1), ("king", 0.5)])
def test_plink_text_with_its_samples(ending, diagonal):
    a, name = S.copy(), f"a.{ending}"
    if diagonal is not None:
        np.fill_diagonal(a, diagonal)
    ids = [f"f\t{k}" for k in range(5)]
    save(f"{name}.id", "\n".join(ids))
    triangle = [row[: k + (diagonal is None)] for k, row in enumerate(a)]
    for rows in a, np.tril(a), triangle:
        assert_reads(save(name, table(rows, delimiter="\t")), a)
        assert labels_read() == ids
    assert_reads(save(f"{name}.gz", gzip.compress(table(triangle, delimiter="\t").encode())), a)
    assert_reads(save(f"{name}.bin", a.tobytes()), a)
    assert_refused(save(name, table(a[:4, :4])), saying=["5 samples"])


def test_triangles_without_a_diagonal():
    strict = [row[:k] for k, row in enumerate(S)]
    save("a.mdist", table(strict))
    assert_refused("a.mdist", "--packed", "lower", saying=["diagonal", ".id"])
    save("a.phy", table(strict, [5], NAMES, "\t"))
    assert_refused("a.phy", "--packed", "lower", saying=["--header-lines 1"])
    assert_refused("a.phy", "--packed", "lower", "--header-lines", 1, saying=["no diagonal"])
    save("a.txt", table([row[k + 1 :] for k, row in enumerate(S)], None, NAMES))
    assert_refused("a.txt", "--packed", "upper", saying=["no diagonal"])
    save("a.king.id", "\n".join(NAMES[:5]))
    assert_refused(save("a.king.bin", np.concatenate(strict).tobytes()), saying=["without its diagonal"])


TRIPLETS = ["--input-format", "triplets"]


def test_triplets():
    np.savetxt("a.txt.gz", entries(X))
    assert_reads("a.txt.gz", X, *TRIPLETS)
    assert_reads("a.txt.gz", np.pad(X, [(0, 1), (0, 2)]), *TRIPLETS, "--shape", "8x6")
    save("a.txt", table(entries(np.triu(S))))
    assert_reads("a.txt", np.triu(S), *TRIPLETS)
    assert_reads("a.txt", S, *TRIPLETS, "--packed", "upper")
    assert_refused("a.txt", *TRIPLETS, "--packed", "lower", saying=["line 2", "triangle"])
    assert_refused("a.txt", *TRIPLETS, "--shape", "4", saying=["outside the 4 x 4"])
    assert_reads(save("a.txt", "% note\n1 2 2\n\n1 2 .5D0\n"), [[0, 2.5]], *TRIPLETS)
    for text, saying in ("0 1 5\n", "from 1"), ("1.5 1 5\n", "whole"), ("1 1 5 6\n", "VALUE"), ("#\n", "no entries"):
        assert_refused(save("a.txt", text), *TRIPLETS, saying=[saying])
    assert_refused(save("a.txt", "2 2 2\n1 1 5\n2 2 6\n"), *TRIPLETS, saying=["--header-lines"])
    assert_reads("a.txt", [[5, 0], [0, 6]], *TRIPLETS, "--header-lines", 1)


@pytest.mark.parametrize("form", ["%.18e", "%.9g", "%.12f"])
def test_single_precision_saved_as_text_may_be_asymmetric_by_its_rounding(form):
    a = hermitian(20, "float32")
    a[3, 1] = np.nextafter(a[3, 1], np.float32(9))
    np.savetxt("a.txt", a, form)
    eig("a.txt", "--verify", "full")
    np.testing.assert_allclose(np.load("out/values.npy"), np.linalg.eigvalsh(a.astype(float)), atol=1e-6)


def test_cg_allows_the_same_rounding():
    a = np.array([[2.1, 1.3], [1.3, 2.2]], "float32")
    a[1, 0] = np.nextafter(a[1, 0], np.float32(9))
    np.savetxt("a.txt", a)
    run("cg", "a.txt", save("b.txt", "1\n2\n"), "-o", "out", "--device", "cpu")
    np.testing.assert_allclose(np.load("out/x.npy").ravel(), np.linalg.solve(a.astype(float), [1, 2]), atol=1e-6)


def test_other_asymmetry_in_text_is_refused():
    double, penalty = hermitian(20), hermitian(20, "float32")
    double[3, 1] += 1e-7
    penalty[0, 0], penalty[3, 1] = 1e8, 5
    for a in double, penalty:
        np.savetxt("a.txt", a)
        assert "not symmetric" in eig("a.txt", code=2).stderr


@pytest.mark.parametrize("cols", [900, 700])
def test_inspect_gives_a_sparse_file_the_figures_of_its_dense_form(cols):
    a = scipy.sparse.random_array((900, cols), density=0.01, rng=1).toarray()
    a[:60, :60] = sample(60, 60)
    a[5, 80] = np.inf
    np.save("a.npy", a)
    save("a.txt", table([(i, j, value / 2) for i, j, value in entries(a)] * 2))
    dense = run("inspect", "a.npy").stdout.partition("norm")[2]
    for budget in "64KiB", "1GiB":
        found = run("inspect", "a.txt", *TRIPLETS, "--shape", f"900x{cols}", "--host-memory", budget)
        assert found.stdout.partition("norm")[2] == dense


def test_inspect_of_one_entry_at_the_largest_order():
    save("a.mtx", "%% MatrixMarket matrix coordinate real general\n200000000 200000000 1\n7 3 -2\n")
    assert "at row 7, column 3" in run("inspect", "a.mtx").stdout
