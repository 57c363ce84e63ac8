"""Binary inputs, against NumPy, SciPy and h5py."""

import gzip
import io
import pickle
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from matrices import assert_reads, assert_refused, labels_read, public, read, sample, save
from program import hermitian, run

ELEMENTS = ["<f2", ">f4", "<f8", ">f8", "<c8", ">c16", "i1", ">i2", "<i4", "<i8", "u1", "<u2", ">u4", "<u8", "?"]


def npy(header, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("dtype", ELEMENTS)
def test_every_element_type(dtype):
    a = sample(5, 3, dtype)
    np.save("a.npy", np.asfortranarray(a))
    assert_reads("a.npy", a)
    with h5py.File("a.h5", "w") as file:
        file["a"] = a
    assert_reads("a.h5", a)
    a.tofile("a.bin")
    assert_reads("a.bin", a, "--shape", "5x3", "--dtype", a.dtype.str)


def test_every_half_precision_number():
    a = np.arange(1 << 16, dtype="u2").view("f2").reshape(64, -1)
    np.save("a.npy", a)
    assert_reads("a.npy", a)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_npy_versions_and_shapes(version):
    for a, shape in [(sample(4, 1)[:, 0], (4, 1)), (sample(4, 3)[:, None, :], (4, 3))]:
        with open("a.npy", "wb") as file:
            np.lib.format.write_array(file, a, (version, 0))
        assert_reads("a.npy", a.reshape(shape))


def test_npy_header_from_another_writer():
    a = sample(2, 3)
    assert_reads(save("a", npy('{"shape":(2L, 3L),"fortran_order" : False,"descr":"<f8"}\n', a.tobytes())), a)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("(3, 3)", "truncated"),
        ("(100000000, 100000000)", "truncated"),
        ("(4294967296, 4294967296)", "beyond the limits"),
        ("(99999999999999999999, 1)", "no valid 'shape'"),
        ("(-1, 1)", "no valid 'shape'"),
        ("(0, 3)", "no entries"),
        ("(2, 2, 2)", "not a matrix"),
    ],
)
def test_npy_header_that_cannot_be_right(shape, cause):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}"
    assert_refused(save("a.npy", npy(header, bytes(64))), saying=[cause])


def test_formats_that_are_not_read_say_how_to_convert_them():
    a = sample(3, 3)
    assert_refused(save("a.pkl", pickle.dumps(a)), saying=["pickle", "numpy.save"])
    np.save("objects.npy", a.astype(object))
    assert_refused("objects.npy", saying=["pickled", "astype"])
    np.save("strings.npy", np.array([["1.5", "2"]], "U8"))
    assert_refused("strings.npy", saying=["<U8"])
    stream = io.BytesIO()
    np.save(stream, a)
    assert_refused(save("a.npy.gz", gzip.compress(stream.getvalue())), saying=["gunzip"])
    assert_refused(save("a.bin", a.tobytes()), saying=["--shape", "--dtype"])
    assert_refused(save("empty.npy", ""), saying=["empty"])


def test_raw_order_offset_and_size():
    a = sample(4, 6, "float32")
    save("a.bin", b"header" + a.tobytes("F"))
    described = ["--shape", "4x6", "--dtype", "float32", "--order", "F"]
    assert_reads("a.bin", a, *described, "--offset", 6)
    assert_refused("a.bin", *described, saying=["102 bytes", "takes 96"])
    assert_refused("a.bin", *described, "--offset", 2**63 - 1, saying=["takes 96"])
    np.save("a.npy", a)
    assert_refused("a.npy", *described, saying=["--shape", "npy"])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("part", ["lower", "upper"])
def test_packed_triangles(part, order):
    a = hermitian(5, "complex128")
    kept = np.tri(5, dtype=bool) if part == "lower" else np.tri(5, dtype=bool).T
    a.ravel(order)[kept.ravel(order)].tofile("a.bin")
    described = ["--shape", 5, "--dtype", "complex128", "--packed", part]
    assert_reads("a.bin", a, *described, "--order", order)
    assert_refused("a.bin", *described, saying=["--order"])


def write_records(*arrays, marker="<u4"):
    with scipy.io.FortranFile("a.dat", "w", marker) as file:
        for array in arrays:
            file.write_record(array)
    return "a.dat"


def test_fortran_records():
    a = sample(4, 3)
    size = np.array([4], "i4")
    described = ["--shape", "4x3", "--dtype", "float64"]
    assert_reads(write_records(a.T), a, *described)
    assert_refused("a.dat", saying=["--shape"])
    assert_reads(write_records(*a.T), a, *described)
    assert_reads(write_records(a.T.astype(">f8"), marker=">u4"), a, *described)
    assert_reads(write_records(size, a.T, size), a, *described)
    assert_refused(write_records(size, *a.T), *described, saying=["--offset 12"])
    assert_reads("a.dat", a, *described, "--offset", 12)
    assert_refused(write_records(-a.T, a.T), *described, saying=["--offset 0", "--offset 104"])
    assert_reads("a.dat", -a, *described, "--offset", 0)
    assert_refused(save("a.dat", Path("a.dat").read_bytes()[:-1]), *described, saying=["truncated"])


def test_fortran_record_in_three_pieces():
    a = sample(4, 3)
    data = a.tobytes("F")
    pieces = [(-43, data[:43], 43), (-43, data[43:86], -43), (10, data[86:], -10)]
    save(
        "a.dat",
        b"".join(struct.pack("<i", before) + piece + struct.pack("<i", after) for before, piece, after in pieces),
    )
    assert_reads("a.dat", a, "--shape", "4x3", "--dtype", "float64")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_plink_encodings(dtype):
    a = hermitian(3, dtype)
    save("a.rel.id", "\ufeff#FID\tIID\r\n007\tx\r\n007 y\r\n\r\nf\t1e5\r\n")
    for stored in (a, np.tril(a), a[np.tril_indices(3)]):
        assert_reads(save("a.rel.bin", stored.tobytes()), a)
    assert labels_read() == ["007\tx", "007\ty", "f\t1e5"]
    lopsided = np.tril(a)
    lopsided[1, 2] = 9
    assert_reads(save("a.rel.bin", lopsided.tobytes()), lopsided)
    save("a.rel.id", "#IID\nx\ny\nz\n")
    read("a.rel.bin")
    assert labels_read() == ["0\tx", "0\ty", "0\tz"]


def test_gcta_files_must_belong_together():
    save("a.grm.bin", bytes(24))
    assert_refused("a.grm.bin", saying=["a.grm.id"])
    save("a.grm.id", "a a\nb b\n")
    assert_refused("a.grm.bin", saying=["24 bytes", "2 samples"])


@pytest.mark.parametrize(
    ("shape", "storage"),
    [
        ((600, 70), {"chunks": (64, 32)}),
        ((600, 70), {"chunks": (50, 9), "compression": "gzip", "shuffle": True, "fletcher32": True}),
        ((2100, 5), {"chunks": (2100, 1), "compression": "gzip"}),
        ((5, 2100), {"chunks": (1, 2100), "compression": "gzip"}),
        ((1, 6, 1, 5), {"chunks": (1, 2, 1, 2)}),
        ((6, 5), {"external": [("outside.bin", 0, h5py.h5f.UNLIMITED)]}),
    ],
)
def test_hdf5_storage(shape, storage):
    a = sample(*(length for length in shape if length > 1), "complex64")
    with h5py.File("a.h5", "w", userblock_size=1024) as file:
        file.create_dataset("group/a", data=a.reshape(shape), **storage)
        file["group/axis"] = np.arange(5)
    assert_reads("a.h5", a, "--host-memory", "64KiB")
    with h5py.File("a.h5", "a") as file:
        file["group/a"].attrs["MATLAB_class"] = np.bytes_("single")
    assert_reads("a.h5:/group/a", a.T)


@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 20, 50), "compression": "gzip"}])
def test_hdf5_arrays_are_flattened_as_numpy_does(storage):
    """Larger than one box of the reader. The left vector of a single column is that column."""
    a = sample(3, 70 * 130).reshape(3, 70, 130)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=a, **storage)
        file.create_dataset("m", data=a.T, chunks=bool(storage) or None).attrs["MATLAB_class"] = np.bytes_("double")
    for name in "am":
        run("svd", f"a.h5:/{name}", "--flatten", "-o", name, "--device", "cpu", "--host-memory", "2MiB")
        column = np.load(f"{name}/u.npy") * np.load(f"{name}/s.npy") @ np.load(f"{name}/vh.npy")
        np.testing.assert_allclose(column[:, 0], a.ravel(), atol=1e-9)


def test_hdf5_choice_of_dataset():
    a = sample(3, 3)
    with h5py.File("other.h5", "w") as file:
        file["padding"], file["c"] = sample(9, 9), 3 * a
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file["a"], file["b"], file["text"], file["link"] = a, 2 * a, "words", h5py.ExternalLink("other.h5", "c")
        file.create_dataset("unwritten", (10**8, 10**8), "f8", chunks=(8, 8))
    assert_reads("a.h5:/b", 2 * a)
    assert_reads("a.h5:link", 3 * a)
    assert_refused("a.h5", saying=['"/a" "/b"'])
    assert_refused("a.h5:/missing/x", saying=["no dataset", '"/a"'])
    assert_refused("a.h5:/text", saying=["not a matrix"])
    assert_refused("a.h5:/unwritten", saying=["never written"])
    assert_refused(save("cut.h5", Path("a.h5").read_bytes()[:-9]) + ":/a", saying=["truncated"])


def test_sparse_mat_variable():
    a = scipy.sparse.csc_array(np.where(sample(300, 7) > 40, sample(300, 7, "complex128"), 0))
    with h5py.File("a.mat", "w") as file:
        group = file.create_group("a")
        group.attrs["MATLAB_sparse"] = np.uint64(300)
        group["data"] = a.data.view([("real", "f8"), ("imag", "f8")])
        group["ir"], group["jc"] = a.indices.astype("u8"), a.indptr.astype("u8")
    assert_reads("a.mat", a.toarray())
    with h5py.File("a.mat", "a") as file:
        file["a/ir"][3] = 300
    assert_refused("a.mat", saying=["/a/ir"])


def test_public_npy_files():
    for path in sorted(public("formats/npy").iterdir()):
        a = np.load(path)
        if a.ndim > 2:
            assert_refused(path, saying=["not a matrix"])
        else:
            assert_reads(path, a.reshape(len(a), -1))


def test_public_fortran_files():
    for path in sorted(public("formats/fortran").iterdir()):
        shape = path.stem.split("-")[-1]
        lengths = [int(length) for length in shape.split("x")]
        if 1 not in lengths:
            assert_refused(path, "--shape", shape, "--dtype", "float64", saying=["not a matrix"])
            continue
        lengths.remove(1)
        with scipy.io.FortranFile(path) as file:
            assert_reads(path, file.read_reals().reshape(lengths, order="F"), "--shape", shape, "--dtype", "float64")


def test_public_mat_files():
    for path in sorted(public("formats/mat73").iterdir()):
        with h5py.File(path) as file:
            for name, dataset in file.items():
                if name in ("a2x2x2", "empty", "string"):
                    assert_refused(f"{path}:/{name}", saying=["not a matrix"])
                else:
                    assert_reads(f"{path}:/{name}", dataset[()].view("c16" if dataset.dtype.names else "f8").T)


def test_public_plink_encodings_agree():
    folder = public("formats/plink")
    exact = np.fromfile(folder / "m20.ss8.rel.bin").reshape(10, 10)
    paths = sorted(folder.glob("*.bin"))
    assert len(paths) == 5
    for path in paths:
        assert_reads(path, exact if "8" in path.name else exact.astype("float32"))
