"""Writes a first corpus for each fuzz target: python3 seeds.py DIR."""

import gzip
import io
import struct
import sys
from pathlib import Path

import numpy as np


def npy(array: np.ndarray, version: int) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, (version, 0))
    return stream.getvalue()


def record(data: bytes, before: int = 1, after: int = 1) -> bytes:
    return struct.pack("<i", before * len(data)) + data + struct.pack("<i", after * len(data))


MATRIX = np.arange(9.0).reshape(3, 3)
MARKET = [
    b"%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 3\n1 1 1.5D0\n3 1 -2\n2 3 4\n",
    b"%%MatrixMarket matrix coordinate pattern general\r\n900 700 2\r\n1 1\r\n900 699\r\n",
    b"%%MatrixMarket matrix array complex hermitian\n2 2\n1 0\n2 1\n3 0\n",
    b"%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n2\n3\n",
]
TABLES = [
    b"1 2\n3 4\n",
    b',0,1\n0,1.5,2\n1,"3",NA\n',
    b'\xef\xbb\xbfTitle\r\n;a;b\r\n"x ""1""";1,5;2\r\n#y;3;4,500\r\n;;\r\n',
    b'"V1" "V2"\n"1" 1D3 2\n"2" 3 4\n',
    b"i,j,x\n1,1,2.5\n2,1,-1\n2,2,3\n3,3,1\n",
    b"# name: S\n# type: sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 3\n2 1 0.5\n",
    b"FID IID PAT MAT SEX PHENOTYPE a b\nf x 0 0 1 -9 1 2\nf y 0 0 2 NA 0 1\n",
    b"{{1.0E-01-2.0E-01, (1+2j)},\n {0.1-105, 1,234.5}}\n",
    b"1\n2\t3\n4\t5\t6\n",
]
# The last bytes of these seeds choose the options, from the last byte back.
THREE_BY_THREE = bytes([1, 0, 0, 0, 0, 3, 3])
SEEDS = {
    "npy": [npy(MATRIX, 1), npy(MATRIX.T.astype(">c8"), 2), npy(MATRIX.astype("f2")[None], 3)],
    "matrix_market": [*MARKET, gzip.compress(MARKET[0])],
    "text": [
        table + hints for table in [*TABLES, gzip.compress(TABLES[0])] for hints in (b"\0", b"\2", b"\4\4\2\5\1\1")
    ],
    "fortran": [
        record(b"head") + record(MATRIX.tobytes()) + THREE_BY_THREE,
        record(MATRIX.tobytes()[:13], before=-1) + record(MATRIX.tobytes()[13:], after=-1) + THREE_BY_THREE,
    ],
    "genetics": [b"a 1\nb 2\n\1\6\0", b"#IID\nx\ny\n\0\x10\1"],
    "gallery": [b"goe:50:7", b"gaussian:100x3", b"wilkinson:21", b"gue:5"],
}

if __name__ == "__main__":
    for parser, seeds in SEEDS.items():
        folder = Path(sys.argv[1]) / parser
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)
