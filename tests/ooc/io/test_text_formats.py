"""Matrix Market and delimited text as programs and people write them: the clean file's matrix, or a message."""

import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from matrices import assert_reads, assert_refused, labels_read, public, sample, save

A = [[4.5, -1.0], [-1.0, 2000.0]]
BANNER = "%%MatrixMarket matrix coordinate real symmetric\n"
ARRAY = "%%MatrixMarket matrix array real general\n"


@pytest.mark.parametrize(
    "text",
    [
        BANNER + "2 2 3\n1 1 4.5\n2 1 -1\n2 2 2000",
        BANNER + "2 2 3\n1 1 4.5\n1 2 -1\n2 2 2000\n",
        BANNER + "2 2 4\n1 1 4\n2 1 -1\n2 2 2000\n1 1 .5\n",
        "\ufeff" + BANNER.upper() + "% note\r\n\r\n 2\t2  3\r\n1 1 +4.5\r\n\r\n% more\r\n2 1 -1.\r\n2 2 2.0D+03 \r\n",
        (ARRAY + "2 2\n4.5\n-1\n-1\n2d3\n").replace("\n", "\r"),
    ],
)
def test_matrix_market_spellings(text):
    assert_reads(save("a", text), A)
    assert_reads(save("a.gz", gzip.compress(text.encode())), A)


def test_symmetric_entries_may_come_from_either_triangle_once():
    assert_reads(save("a.mtx", BANNER + "3 3 2\n2 1 5\n2 3 6\n"), [[0, 5, 0], [5, 0, 6], [0, 6, 0]])


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        (BANNER + "2 2 2\n2 1 5\n1 2 5\n", ["line 4", "(2, 1)", "general"]),
        (BANNER + "2 2 2\n1 1 5\n", ["promise 2", "holds 1"]),
        (BANNER + "2 2 1\n1 1 5\n2 2 5\n", ["promise 1", "holds 2"]),
        (BANNER + "2 2 1\n0 1 5\n", ["line 3", "from 1"]),
        (BANNER + "2 2 1\n1 1 4,5\n", ["line 3", "decimal point"]),
        (BANNER + "2 2 1\n1 1 4 5\n", ["line 3", "ROW COLUMN VALUE"]),
        (BANNER + "2 2 1\n1 1.5\n", ["line 3"]),
        (BANNER + "2 3 0\n", ["square"]),
        (BANNER + "2 2 9000000000000000000\n", ["too short"]),
        (BANNER + "4294967296 4294967296 0\n", ["beyond the limits"]),
        (ARRAY + "200000000 200000000\n1\n", ["too short"]),
        (ARRAY, ["truncated"]),
        ("2 2 1\n1 1 5\n", ["line 1", "%%MatrixMarket"]),
    ],
)
def test_matrix_market_mistakes(text, saying):
    assert_refused(save("a.mtx", text), saying=saying)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "hermitian", "skew-symmetric"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
def test_matrix_market_from_scipy(form, symmetry):
    a = sample(7, 7, "complex128")
    a += {"general": 0, "symmetric": a.T, "hermitian": a.conj().T, "skew-symmetric": -a.T}[symmetry]
    scipy.io.mmwrite("a.mtx", form(a), symmetry=symmetry, precision=17)
    assert_reads("a.mtx", a)


def test_public_matrix_market_files():
    for path in sorted(public("formats/mm").iterdir()):
        assert_reads(path, scipy.sparse.coo_array(scipy.io.mmread(path)).toarray())


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("4.5,-1\n-1,2000", None),
        ("  4.5 \t -1\n\n -1   2D+3  \n", None),
        ("4.5\t-1\t\r-1\t+2E3\t\r", None),
        ("\ufeff4,5;-1\r\n;\r\n-1;2000\r\n", None),
        ("4,5 -1\n-1 2000\n", None),
        ('"4,5","-1",""\n"-1","2000",""\n', None),
        ("4.5, -1,\n-1, 2000,\n", None),
        ('title\n""\n"",""\n4.5,-1\n-1,2000\n', None),
        ("4.5|-1\n-1|2000\n", None),
        (",4.5,-1\n,-1,2000\n", None),
        ("# 1 2\n4.5 -1\n#3 4 5\n% note\n-1 2000\n", None),
        ("Stiffness; run 3, 2024\n\na,b\n4.5,-1\n-1,2000\n", None),
        ("Run 3\nsep=,\n4.5,-1\n-1,2000\n", None),
        (",a,b\na,4.5,-1\nb,-1,2000\n", ["a", "b"]),
        (",0,1\n0,4.5,-1\n1,-1,2000\n", ["0", "1"]),
        ("id,007,12\n007,4.5,-1\n12,-1,2000\n", ["007", "12"]),
        ('"V1" "V2"\n"1" 4.5 -1\n"2" -1 2000\n', ["1", "2"]),
        ('"";"a";"b"\n"x; ""y""";4,5;-1\n"Müller";-1;2000\n', ['x; "y"', "Müller"]),
        ("gene\tp\tq\ngene 1\t4.5\t-1\n#2\t-1\t2000\n", ["gene 1", "#2"]),
        ('id,"mass\n(kg)",b\nx,4.5,-1\n5",-1,2000\n', ["x", '5"']),
        ("f x 4.5 -1\nf y -1 2000\n", ["f\tx", "f\ty"]),
    ],
)
def test_table_spellings(text, labels):
    assert_reads(save("a.txt", text), A)
    assert labels_read() == labels


@pytest.mark.parametrize(
    ("text", "saying", "words", "expected"),
    [
        ("0,1\n4.5,-1\n-1,2e3\n0.5,1\n", ["line 1", "--header-lines 1"], ["--header-lines", 1], [*A, [0.5, 1]]),
        ("0,1\n5,6\n7,8\n", ["line 1", "--header-lines 0"], ["--header-lines", 0], [[0, 1], [5, 6], [7, 8]]),
        ("i,a,b\n1,4.5,-1\n2,-1,2000.0\n", ["line 2", "--label-columns 1"], ["--label-columns", 1], A),
        ("2\n4.5 -1\n-1 2000\n", ["line 1", "--header-lines 1"], ["--header-lines", 1], A),
        ("1,500\t2\n3\t4\n", ["line 1", "1,500", "--decimal comma"], ["--decimal", "comma"], [[1.5, 2], [3, 4]]),
        ("1;2\n3;4.500\n", ["line 2", "4.500", "--decimal point"], ["--decimal", "point"], [[1, 2], [3, 4.5]]),
        ("4.5\t\t-1\n-1\t\t2000\n", ["line 1", "--delimiter space"], ["--delimiter", "space"], A),
        (
            "4.5,-1,\n-1,2000,\n7,8,\n",
            ["line 1", "column 3", "--delimiter comma"],
            ["--delimiter", "comma"],
            [*A, [7, 8]],
        ),
        ("4.5\n-1 2000\n", ["line 1", "--packed"], ["--packed", "lower"], A),
        ("4.5 -1\n2000\n", ["--packed"], ["--packed", "upper"], A),
        ('id,a,b\n"x\ny",4.5,-1\nz,-1,2000\n', ["line 3", "line break"], ["--header-lines", 2], A),
        ("7,4.5,-1\nX,-1,2000\n", ["line 2", "--label-columns 1"], ["--label-columns", 1], A),
    ],
)
def test_an_option_settles_an_ambiguous_table(text, saying, words, expected):
    assert_refused(save("a.txt", text), saying=saying)
    assert_reads("a.txt", expected, *words)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("1,2,3\n4,5\n7,8,9\n", ["line 2", "2 numbers"]),
        ("1,2,3\n4,,6\n7,8,9\n", ["line 2", "cell 2"]),
        ("1,NA,3\n4,5,6\n7,8,9\n", ["line 1", "cell 2"]),
        ("NA,NA\n4,5\n7,8\n", ["line 1"]),
        (",2,3\n4,5,6\n7,8,9\n", ["line 1"]),
        ("1,2\n#N/A,5\n7,8\n", ["line 2"]),
        ("1,2.o,3\n4,5,6\n7,8,9\n", ["line 1"]),
        ("1.o,2,3\n4,5,6\n7,8,9\n", ["line 1"]),
        (",2,3\n2,5,6\n3,6,9\n", ["line 1"]),
        ("about 1,2.5,3\n2.5,5,6\n3,6,9\n", ["line 1"]),
        ("a,b,c\n1,2,\n4,5,\n", ["line 1", "3 columns"]),
        (",a,b\na,1,2\nb,2,5\nTotal,3,7\n", ["line 4", "Total"]),
        ("1,5;2\n1.234,5;4\n", ["line 2", "1.234,5"]),
        (',1\nx\n ""', ["line"]),
        ("1,2\n3,4\nend of table\n", ["line 3"]),
        ("1,2\n3,\x1b[2J\n", ["line 2", "\\x1b"]),
        ("(1+2j) (3+0j)\n", ["real numbers"]),
        ("1,2\n3,4\n".encode("utf-16"), ["UTF-16", "UTF-8"]),
        (gzip.compress(b"1,2\n" * 999, mtime=0)[:-9], ["truncated"]),
    ],
)
def test_table_mistakes(text, saying):
    assert_refused(save("a.txt", text), saying=saying)


def test_endless_line():
    assert_refused(save("a.txt.gz", gzip.compress(b"1 " * (9 << 20), 1)), saying=["line 1", "longer than"])


def test_large_table_with_threads_and_a_small_budget():
    a = sample(300, 200)
    np.savetxt("a.txt", a, newline="\r\n")
    small = ["--threads", 3, "--host-memory", "64KiB"]
    assert_reads("a.txt", a, *small)
    with open("a.txt", "a") as file:
        file.write("1 2\n")
    assert_refused("a.txt", *small, saying=["line 301"])


def test_single_rows_and_columns():
    assert_reads(save("a.txt", "values\n1\n2.5\n"), [[1], [2.5]])
    assert_reads(save("a.txt", "1 2 3\n"), [[1, 2, 3]])
    assert_reads(save("a.txt", "nan,-Inf,1e999\n"), [[np.nan, -np.inf, np.inf]])
