"""The batch commands and cg: operands in every format, results in every format that holds them, and verify."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from matrices import sample, save
from program import DEVICE, MPIRUN, PROGRAM, listing, run, snapshot


def solve(command, *words, code=0, **options):
    return run(*command.split(), *words, "-o", "out", "--force", "--device", DEVICE, code=code, **options)


def verify(*words, code=0, **options):
    return run("verify", "out", "--device", DEVICE, *words, code=code, **options)


def saved(**arrays):
    for name, array in arrays.items():
        np.save(name, array)
    return [f"{name}.npy" for name in arrays]


def save_hdf5(name, array, matlab=False, **options):
    with h5py.File("a.mat" if matlab else "a.h5", "a") as file:
        dataset = file.create_dataset(name, data=array.T if matlab else array, **options)
        if matlab:
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
        return f"{file.filename}:/{name}"


def save_records(name, *arrays):
    with scipy.io.FortranFile(name, "w") as file:
        for array in arrays:
            file.write_record(array.ravel("F"))
    return name


def stack(count, rows, cols, dtype="float64"):
    return sample(count, rows * cols, dtype).reshape(count, rows, cols)


def assert_frames(expected, frames, *words):
    """A product with the identity shows every entry as it was read."""
    np.save("identity.npy", np.eye(expected.shape[-2] if expected.ndim > 1 else len(expected)))
    done = solve("batch multiply identity.npy", frames, *words)
    np.testing.assert_array_equal(np.load("out/product.npy"), expected, strict=True)
    return done


# The larger items span several parts of a read, and the last has rows longer than a part.
@pytest.mark.parametrize("shape", [(700, 5, 3), (2, 300, 500), (2, 2, 140_000)])
def test_stacks_in_every_order(shape):
    a = stack(*shape)
    pages = np.moveaxis(a, 0, -1)
    chunked = {"chunks": (2, 2, shape[2] // 2), "compression": "gzip", "compression_opts": 1}
    assert_frames(a, save_hdf5("chunked", a, **chunked))
    assert "MATLAB keeps pages" in assert_frames(a, save_hdf5("pages", pages, matlab=True)).stderr
    if shape[0] == 2:
        return
    assert_frames(a, save_hdf5("plain", a.astype(">f8")))
    assert_frames(a, save_hdf5("last", pages, chunks=True), "--count-axis", "last")
    assert_frames(a, save_hdf5("packed", pages, matlab=True, compression="gzip"))
    assert "pages" not in assert_frames(a, save_hdf5("first", a, matlab=True), "--count-axis", "first").stderr
    described = ["--shape", "5x3x700", "--dtype", "float64", "--count-axis", "last"]
    assert_frames(a, save_records("one.unf", np.ones(3), pages), *described)
    assert_frames(a, save_records("each.unf", *a), *described)
    assert_frames(a, save("raw.bin", pages.tobytes("F")), *described, "--order", "F")


def test_a_matrix_of_any_format_is_one_item():
    a = sample(40, 7)
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array(a))
    np.savetxt("a.csv", a, delimiter=",")
    for name in "a.mtx", "a.csv", save_hdf5("a", a), save_hdf5("a", a, matlab=True), *saved(f=np.asfortranarray(a)):
        assert_frames(a, name)
    np.savetxt("vector.txt", a[:, 0])
    assert_frames(a[:, 0], "vector.txt")


def test_options_describe_the_input_that_they_suit():
    a, b = stack(6, 3, 3), sample(6, 3)
    expected = np.linalg.solve(a, b[..., None])[..., 0]
    np.savetxt("b.csv", b, delimiter=",", header="0,1,2", comments="")
    assert "--header-lines" in solve("batch solve", *saved(a=a), "b.csv", code=2).stderr
    for words in ["b.csv", "--header-lines", 1], [save("b.bin", b.tobytes()), "--shape", "6x3", "--dtype", "f8"]:
        solve("batch solve a.npy", *words)
        np.testing.assert_allclose(np.load("out/x.npy"), expected)
    verify()
    solve("batch solve", save_hdf5("a", np.moveaxis(a, 0, -1), matlab=True), save_hdf5("b", b.T, matlab=True))
    np.testing.assert_allclose(np.load("out/x.npy"), expected)
    solve("batch multiply b.csv a.npy --header-lines 1")
    np.testing.assert_allclose(np.load("out/product.npy"), b @ a)
    assert "does not apply" in solve("batch svd a.npy --header-lines 1", code=2).stderr


def test_several_leading_axes_are_read_from_each_format():
    a = stack(6, 5, 4).reshape(2, 3, 5, 4)
    pages = np.moveaxis(a, (2, 3), (0, 1))
    scipy.io.savemat("old.mat", {"a": pages})
    np.savez_compressed("a.npz", a=a)
    a.tofile("a.bin")
    for words in (
        [save_hdf5("a", a, chunks=(1, 2, 3, 4), compression="gzip")],
        [save_hdf5("a", pages, matlab=True)],
        ["old.mat"],
        ["a.npz"],
        ["a.bin", "--shape", "2x3x5x4", "--dtype", "float64"],
    ):
        solve("batch svd", *words)
        np.testing.assert_allclose(np.load("out/s.npy"), np.linalg.svdvals(a), atol=1e-12)


def test_stacks_that_cannot_be_read_are_refused():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("unwritten", (9, 3, 3), "f8")
        file.create_dataset("slices", (2**20, 3, 3), "f8", chunks=(2**20, 1, 1), compression="gzip")[0, 0, 0] = 1
        file["line"] = np.ones(4)
    for name, saying in ("unwritten", "never written"), ("slices", "--host-memory"), ("line", "no stack"):
        assert saying in solve(f"batch svd a.h5:/{name} --host-memory 64MiB", code=2).stderr
    assert "'/slices'" in solve("batch svd a.h5", code=2).stderr.replace('"', "'")


def test_results_in_other_formats_keep_their_labels():
    a, b = stack(5, 3, 3), sample(5, 3)
    a[2] = 0
    names = ["=one", "two", "three", "four", "five"]
    rows = [",".join([name, *map(str, row)]) for name, row in zip(names, b, strict=True)]
    inputs = [*saved(a=a), save("b.csv", "\n".join([",p,q,r", *rows]))]
    solve("batch solve", *inputs, "--output-format", "text", code=3)
    x = np.load("out/x.npy")
    table = [line.split("\t") for line in Path("out/x.txt").read_text().splitlines()[1:]]
    assert [row[0] for row in table[:2]] == ['"\'=one"', '"two"']
    np.testing.assert_array_equal(np.array([row[1:] for row in table], float), x)
    solve("batch solve", *inputs, "--output-format", "mtx", code=3)
    np.testing.assert_array_equal(scipy.io.mmread("out/x.mtx"), x)
    assert scipy.io.mmread("out/status.mtx").ravel().tolist() == [0, 0, 2, 0, 0]
    assert Path("out/labels.txt").read_text().split() == names
    assert "x.txt" not in listing()


def assert_hdf5_copy(*names):
    with h5py.File("out/result.h5") as file:
        assert sorted(file) == sorted(names)
        for name in names:
            np.testing.assert_array_equal(file[name][()], np.load(f"out/{name}.npy"), strict=True)


def test_hdf5_holds_every_result_and_text_refuses_before_the_work():
    inputs = saved(a=stack(9, 4, 3, "complex64"))
    for words, saying in (["mtx"], "three axes"), (["gcta"], "npy"):
        assert saying in solve("batch svd", *inputs, "--output-format", *words, code=2).stderr
    assert "complex" in solve("batch inverse", *saved(b=sample(3, 3, "c8")), "--output-format", "text", code=2).stderr
    assert not Path("out").exists()
    solve("batch svd", *inputs, "--output-format", "hdf5", launcher=[*MPIRUN, "-n", 2])
    assert_hdf5_copy("u", "s", "vh", "status")
    solve("batch svd", *inputs, "--output-format", "text", "--values-only")
    np.testing.assert_array_equal(np.loadtxt("out/s.txt", "float32"), np.load("out/s.npy"))
    frames = save("frames.bin", stack(4, 3, 2).tobytes())
    solve("batch multiply b.npy", frames, "--shape", "3x2", "--dtype", "f8", "--output-format", "hdf5")
    assert_hdf5_copy("product")


def assert_changes_are_found(*names, place=-1):
    """In each file: a last digit that matters, NaN, and a missing end."""
    before = snapshot()
    assert "passed" in verify().stdout
    assert snapshot() == before
    for name in names:
        path = Path(f"out/{name}.npy")
        good = np.load(path)
        for change in np.sqrt(np.finfo(good.dtype).eps) * 10 * np.nanmax(np.abs(good)), np.nan:
            bad = good.copy()
            bad.flat[place] += change
            np.save(path, bad)
            assert "FAILED" in verify(code=3).stdout
        np.save(path, good)
    save(path, path.read_bytes()[:-1])
    verify(code=3)
    np.save(path, good)


@pytest.mark.parametrize(
    ("command", "shape", "dtype", "names"),
    [
        ("svd", (30, 3, 5), "complex64", ["u", "s", "vh"]),
        ("svd --values-only", (30, 3, 5), "float64", ["s"]),
        ("eig --triangle upper", (30, 4, 4), "complex128", ["values", "vectors"]),
        ("eig --triangle lower --values-only", (30, 4, 4), "float32", ["values"]),
        ("inverse --precision mixed", (30, 4, 4), "float64", ["inverse"]),
        ("solve", (30, 4, 4), "complex128", ["x"]),
    ],
)
def test_verify_checks_every_item(command, shape, dtype, names):
    inputs = saved(a=stack(*shape, dtype), b=stack(30, 4, 2))
    solve("batch " + command, *inputs[: 2 if command == "solve" else 1])
    assert_changes_are_found(*names)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_verify_passes_items_at_the_ends_of_the_range(dtype):
    a, limits = stack(5, 4, 4, dtype) / 400, np.finfo(dtype)
    a = a + a.conj().swapaxes(1, 2)
    a *= np.array([1, limits.max / 8, limits.tiny * 8, limits.tiny / 1024, 0], limits.dtype)[:, None, None]
    for command in "svd", "eig", "eig --values-only":
        solve("batch " + command, *saved(a=a))
        verify()
    solve("batch solve a.npy a.npy", code=3)
    verify()


def test_verify_honours_the_statuses_on_any_ranks_and_budget():
    a = stack(5000, 4, 4)
    a[7], a[4000, 1, 1] = 0, np.nan
    solve("batch inverse", *saved(a=a), code=3)
    small = ["--host-memory", "200KiB"]
    assert "4998 good, 2 marked" in verify(*small, launcher=[*MPIRUN, "-n", 3]).stdout
    status, inverse = np.load("out/status.npy"), np.load("out/inverse.npy")
    for item, marked in (4000, 0), (4001, 2):
        np.save("out/status.npy", np.where(np.arange(5000) == item, marked, status).astype("int8"))
        assert f"item {item}" in verify(*small, code=3).stderr
    inverse[4001] = np.nan
    np.save("out/inverse.npy", inverse)
    assert "report counts 2" in verify(code=3).stderr
    os.rename("a.npy", "moved.npy")
    assert "--input" in verify(code=2).stderr


def test_verify_checks_every_product():
    fixed, frames = sample(150, 90), stack(7, 90, 4, "complex64")
    frames[1, 2, 3] = np.nan
    solve("batch multiply", *saved(a=fixed, b=frames), "--precision", "single")
    verify("--host-memory", "200KiB", launcher=[*MPIRUN, "-n", 2])
    assert_changes_are_found("product")

    save("frames.bin", b"".join(frame.tobytes("F") for frame in frames))
    with open("frames.bin", "rb") as stream:
        solve("batch multiply a.npy - --shape 90x4 --dtype complex64 --order F", stdin=stream)
    assert "pipe" in verify(code=2).stderr
    verify("--input", "a.npy", "--input", "frames.bin")
    save("more.bin", 2 * Path("frames.bin").read_bytes())
    verify("--input", "a.npy", "--input", "more.bin", code=3)


def laplacian(n):
    return scipy.sparse.diags_array([-1.0, 3.0, -1.0], offsets=[-1, 0, 1], shape=(n, n)).tocoo()


def test_sparse_solve_takes_hdf5_and_is_verified():
    if b"needs SuiteSparse" in PROGRAM.read_bytes():
        pytest.skip("the build is without SuiteSparse")
    scipy.io.mmwrite("p.mtx", laplacian(12), symmetry="symmetric")
    listed = np.loadtxt("p.mtx", comments="%")[1:, 2]
    scales = np.arange(6.0)
    b = stack(6, 12, 2)
    inputs = save_hdf5("values", scales[:, None] * listed, compression="gzip"), save_hdf5("b", b)
    solve("batch sparse-solve p.mtx", *inputs, "--output-format", "hdf5", code=3)
    np.testing.assert_allclose(scales[1:, None, None] * laplacian(12).toarray() @ np.load("out/x.npy")[1:], b[1:])
    assert_hdf5_copy("x", "status")
    assert_changes_are_found("x")

    os.mkdir("systems")
    for k in range(1, 7):
        scipy.io.mmwrite(f"systems/{k}.mtx", k * laplacian(12))
    np.savetxt("b.txt", b[..., 0])
    solve("batch sparse-solve p.mtx systems b.txt")
    assert_changes_are_found("x")


@pytest.mark.parametrize("shape", [(3000,), (3000, 9)])
def test_cg_is_verified_and_written_as_text(shape):
    scipy.io.mmwrite("a.mtx", laplacian(3000))
    b = np.random.default_rng(0).standard_normal(shape)
    solve("cg a.mtx", *saved(b=b), "--tolerance", "1e-12", "--output-format", "text")
    np.testing.assert_array_equal(np.loadtxt("out/x.txt"), np.load("out/x.npy"), strict=True)
    found = verify("--host-memory", "200KiB", launcher=[*MPIRUN, "-n", 2]).stdout.split("residual ")[1].split(",")[0]
    reported = json.loads(Path("out/report.json").read_text())["checks"]["residual"]
    assert float(found) == pytest.approx(reported, rel=0.1)
    assert_changes_are_found("x")
