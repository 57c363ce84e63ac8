"""Files that describe themselves, against the tools that wrote them: netCDF4, h5py, SciPy and NumPy."""

import os
import resource
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from matrices import assert_reads, assert_refused, read, sample
from program import hermitian, run

NETCDF_FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"]


def save_netcdf(name, stored, kind="NETCDF4", attributes=None, rows=None, **storage):
    """The variable `v` holds `stored` as it is, in the first of its `rows`."""
    with netCDF4.Dataset(name, "w", format=kind) as file:
        file.title = "a test"
        lengths = (rows or len(stored), *stored.shape[1:])
        axes = [file.createDimension(f"d{axis}", length) for axis, length in enumerate(lengths)]
        variable = file.createVariable("v", stored.dtype, axes, **storage)
        for key, value in (attributes or {}).items():
            variable.setncattr(key, value)
        variable.set_auto_maskandscale(False)
        variable[: len(stored)] = stored
    return name


def as_netcdf4_reads(name):
    with netCDF4.Dataset(name) as file:
        return file["v"][...].astype(float).filled(np.nan)


def cut_short(name, count):
    os.truncate(name, os.path.getsize(name) - count)
    return name


@pytest.mark.parametrize("kind", NETCDF_FORMATS)
@pytest.mark.parametrize(
    ("dtype", "attributes", "storage", "missing"),
    [
        ("i2", {"scale_factor": 0.01, "add_offset": 280.0}, {"fill_value": 3}, 1),
        ("f4", {"missing_value": np.float32([-4, 7])}, {}, 2),
        ("i4", {"valid_range": np.int32([-10, 10]), "scale_factor": -0.5}, {}, 9),
        ("f8", {"valid_min": -14.0, "valid_max": 12.0, "add_offset": 1.0}, {}, 3),
        ("i1", {"_Unsigned": "true", "scale_factor": 0.25}, {"fill_value": -1}, 1),
    ],
)
def test_netcdf_attributes_are_obeyed(kind, dtype, attributes, storage, missing):
    name = save_netcdf("a.data", np.arange(-15, 15, dtype=dtype).reshape(6, 5), kind, attributes, **storage)
    expected = as_netcdf4_reads(name)
    assert np.isnan(expected).sum() == missing
    np.testing.assert_allclose(read(name), expected, rtol=1e-15)
    if kind == "NETCDF4":
        np.testing.assert_allclose(read(name, "--input-format", "hdf5"), expected, rtol=1e-15)


def test_netcdf_attributes_of_another_type():
    stored = np.float32([[1, 1e20], [3, 4]])
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", data=stored, compression="gzip").attrs["missing_value"] = 1e20
    assert_reads("a.h5", [[1, np.nan], [3, 4]])
    in_kelvin = {"scale_factor": 0.5, "add_offset": 300.0, "valid_range": [299.0, 301.0]}
    assert_reads(
        save_netcdf("a.nc", np.int16([[-3, -2], [2, 3]]), attributes=in_kelvin), [[np.nan, 299], [301, np.nan]]
    )
    assert_refused(save_netcdf("b.nc", stored, attributes={"scale_factor": "big"}), saying=["scale_factor"])


@pytest.mark.parametrize(
    ("kind", "storage"),
    [("NETCDF3_CLASSIC", {}), ("NETCDF4", {}), ("NETCDF4", {"fill_value": False, "chunksizes": (2, 3)})],
)
def test_unwritten_parts_are_missing(kind, storage):
    a = sample(4, 6)
    name = save_netcdf("a.nc", a, kind, rows=6, **storage)
    assert_reads(name, np.vstack([a, np.full((2, 6), np.nan)]))
    assert "NaN" in run("eig", name, "-o", "out", code=2).stderr


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_records_that_only_another_variable_has_are_missing(kind):
    with netCDF4.Dataset("a.nc", "w", format=kind) as file:
        axes = file.createDimension("time"), file.createDimension("site", 3)
        file.createVariable("time", "i2", axes[:1])[:] = range(5)
        file.createVariable("v", "i2", axes)[:4] = np.ones((4, 3))
    assert_reads("a.nc", np.vstack([np.ones((4, 3)), np.full((1, 3), np.nan)]))
    assert_refused(cut_short("a.nc", 4), saying=["a.nc"])


@pytest.mark.parametrize("kind", NETCDF_FORMATS[:3])
def test_a_truncated_classic_file_is_refused(kind):
    assert_refused(cut_short(save_netcdf("a.nc", sample(7, 5), kind, {"units": "K"}), 4), saying=["truncated"])


def test_netcdf_variables_are_chosen_by_name():
    a = sample(4, 2)
    with netCDF4.Dataset(save_netcdf("a.nc", a, attributes={"coordinates": "lat"}), "a") as file:
        file.createVariable("lat", "f8", ("d0", "d1"))[:] = 2 * a
    assert_reads("a.nc", a)
    assert_reads("a.nc:lat", 2 * a)
    with netCDF4.Dataset("a.nc", "a") as file:
        file.createGroup("deep").createVariable("w", "f8", ("d0", "d1"))[:] = 3 * a
    assert_reads("a.nc:/deep/w", 3 * a)
    assert_refused("a.nc", saying=["2 matrices", "/deep/w", "/v"])
    assert_refused("a.nc:/x", saying=["no variable", "/deep/w"])


def test_a_name_like_a_url_is_a_local_file():
    """With this scheme, the library would look for a Zarr store on this machine."""
    a = sample(3, 2)
    Path("file:").mkdir()
    Path(save_netcdf("a.nc", a, "NETCDF3_CLASSIC")).rename("file:/a.nc#mode=nczarr,file")
    assert_reads("file:///a.nc#mode=nczarr,file", a)


@pytest.mark.parametrize("seed", range(6))
def test_chunks_of_any_shape_under_a_small_budget(seed):
    random = np.random.default_rng(seed)
    a = random.integers(-999, 999, random.integers(150, 400, 2)).astype("f8")
    chunks = [int(random.choice([1, 7, 64, length])) for length in a.shape]
    assert_reads(
        save_netcdf("a.nc", a, zlib=seed % 2 == 0, complevel=1, chunksizes=chunks), a, "--host-memory", "512KiB"
    )


def save_octave(file, name, kind, value):
    group = file.create_group(name)
    group.attrs["OCTAVE_NEW_FORMAT"] = np.uint8(1)
    group["type"] = np.bytes_(kind)
    if not scipy.sparse.issparse(value):
        group["value"] = value.T
        return
    parts = {"nr": value.shape[0], "nc": value.shape[1], "nz": value.nnz}
    for key, part in (parts | {"cidx": value.indptr, "ridx": value.indices, "data": value.data}).items():
        group[f"value/{key}"] = part if key in parts else part[:, None]


def test_octave_hdf5():
    a = sample(5, 3)
    sparse = scipy.sparse.csc_array(np.triu(a))
    for kind, value in ("matrix", a), ("sparse matrix", sparse):
        with h5py.File("a.h5", "w") as file:
            save_octave(file, "M", kind, value)
            save_octave(file, "note", "string", np.ones((2, 9), "i1"))
        for name in "a.h5", "a.h5:/M", "a.h5:/M/value":
            assert_reads(name, a if kind == "matrix" else sparse.toarray())
    assert_refused("a.h5:/note", saying=["not a matrix"])


def test_a_virtual_dataset_needs_all_its_sources():
    a = sample(4, 3)
    Path("data").mkdir()
    layout = h5py.VirtualLayout(a.shape, a.dtype)
    for k, row in enumerate(a):
        with h5py.File(f"data/part{k}.h5", "w") as file:
            file["row"] = row
        layout[k] = h5py.VirtualSource(f"part{k}.h5", "row", row.shape)
    with h5py.File("data/a.h5", "w") as file:
        file.create_virtual_dataset("a", layout)
    assert_reads("data/a.h5", a)
    with h5py.File("data/part3.h5", "w") as file:
        file.create_dataset("row", (3,), "f8")
    assert_refused("data/a.h5", saying=["part3.h5", "never written"])
    h5py.File("data/part2.h5", "w").close()
    assert_refused("data/a.h5", saying=["part2.h5", "missing"])
    os.remove("data/part1.h5")
    assert_refused("data/a.h5", saying=["part1.h5", "missing"])


def test_a_missing_filter_is_named():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=np.ones((50, 50)), compression="lzf")
    message = run("inspect", "a.h5", code=2, env={"HDF5_PLUGIN_PATH": os.getcwd()}).stderr
    assert "lzf" in message
    assert "HDF5_PLUGIN_PATH" in message


@pytest.mark.parametrize("name", ["a.h5", "a.mat"])
@pytest.mark.parametrize("limit", [64, 4096, 60000])
def test_a_failed_hdf5_write_is_an_error(name, limit):
    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "cannot write" in run("generate", "gallery:goe:100", "-o", name, code=1, preexec_fn=restrict).stderr
    assert not os.listdir()


@pytest.mark.parametrize("compressed", [False, True])
def test_mat_and_npz_arrays(compressed):
    arrays = {
        dtype: sample(70, 90, dtype) for dtype in ["float64", "float32", "complex128", "complex64", "int16", "bool"]
    }
    scipy.io.savemat("a.mat", arrays | {"note": "words"}, do_compression=compressed)
    save_npz = np.savez_compressed if compressed else np.savez
    save_npz("a.npz", **arrays, note=np.array([["a", "b"]]), columns=np.asfortranarray(arrays["float64"]))
    for dtype, a in arrays.items():
        assert_reads(f"a.mat:{dtype}", a)
        assert_reads(f"a.npz:/{dtype}", a)
    assert_reads("a.npz:columns", arrays["float64"])
    assert_refused("a.mat", saying=["6 matrices", "/int16"])
    assert_refused("a.npz", saying=["7 matrices", "/int16"])
    assert_refused(cut_short("a.mat", 9) + ":float64", saying=["truncated"])
    assert_refused(cut_short("a.npz", 9) + ":float64", saying=["truncated"])


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "complex128", "bool"])
def test_sparse_mat_variables_and_fields_of_structures(compressed, dtype):
    for rows in 4, 150:
        a = np.triu(sample(rows, 120, dtype))
        problem = {"title": "words", "A": scipy.sparse.csc_array(a), "b": sample(rows, 50)}
        scipy.io.savemat("a.mat", {"A": problem["A"], "Problem": problem}, do_compression=compressed)
        assert_reads("a.mat:A", a)
        assert_reads("a.mat:/Problem/A", a)
        assert_reads("a.mat:/Problem/b", problem["b"])


def test_what_can_only_be_loaded_whole_must_fit_the_budget():
    a = np.ones((500, 400))
    scipy.io.savemat("plain.mat", {"a": a, "s": scipy.sparse.csc_array(a)})
    scipy.io.savemat("packed.mat", {"a": a}, do_compression=True)
    np.savez_compressed("packed.npz", a)
    for name in "plain.mat:a", "packed.npz":
        assert_reads(name, a, "--host-memory", "1MiB")
    assert_refused("packed.mat", "--host-memory", "1MiB", saying=["-v7.3", "numpy.save"])
    assert_refused("plain.mat:s", "--host-memory", "1MiB", saying=["-v7.3", "mmwrite"])


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "dia", "bsr"])
def test_scipy_sparse_npz(kind):
    for a, compressed in (np.triu(sample(6, 9, "complex128"), -1), True), (np.tril(sample(8, 6)), False):
        matrix = scipy.sparse.csr_array(a)
        scipy.sparse.save_npz("a.npz", matrix.tobsr((2, 3)) if kind == "bsr" else matrix.asformat(kind), compressed)
        assert_reads("a.npz", a)


def test_damaged_archives_are_refused():
    np.savez("index.npz", format=b"csr", shape=[2, 2], data=[1.0], indices=[2], indptr=[0, 1, 1])
    assert_refused("index.npz", saying=["indices"])
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("sheet.xml", "<sheet/>")
    assert_refused("book.xlsx", saying=["CSV"])
    np.savez_compressed("a.npz", sample(40, 40))
    scipy.io.savemat("a.mat", {"a": sample(40, 40)}, do_compression=True)
    for path in Path("a.npz"), Path("a.mat"):
        contents = bytearray(path.read_bytes())
        contents[5000] ^= 16
        path.write_bytes(contents)
        assert_refused(path, saying=[path.name])


def test_stacks_and_sparse_systems():
    stack = np.stack([hermitian(4, seed=seed) + 9 * np.eye(4) + np.tri(4) for seed in range(5)])
    scipy.io.savemat("a.mat", {"pages": np.moveaxis(stack, 0, 2)})
    np.savez_compressed("a.npz", stack)
    for name in "a.mat", "a.npz", save_netcdf("a.nc", stack / 2, attributes={"scale_factor": 2.0}, zlib=True):
        run("batch", "inverse", name, "-o", f"{name}.out", "--device", "cpu")
        np.testing.assert_allclose(np.load(f"{name}.out/inverse.npy"), np.linalg.inv(stack), atol=1e-13)

    rod = scipy.sparse.diags_array([-1.0, 3, -1], offsets=[-1, 0, 1], shape=(50, 50))
    scipy.sparse.save_npz("rod.npz", rod)
    scipy.io.savemat("rod.mat", {"K": rod.tocsc(), "f": np.ones((50, 1))})
    for name in "rod.npz", "rod.mat:K":
        run("cg", name, "rod.mat:f", "-o", f"{name}.out", "--device", "cpu")
        np.testing.assert_allclose(rod @ np.load(f"{name}.out/x.npy"), 1, rtol=1e-6)
