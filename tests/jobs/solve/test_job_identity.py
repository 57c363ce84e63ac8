"""A job is its options and the contents of the files that it reads, on all of its ranks and for all of its time."""

import ctypes
import json
import os
import shutil
import signal
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from pausing import PausedRun
from program import MPIRUN, PROGRAM, assert_solves, eig, hermitian, listing, report, run, snapshot

A = hermitian(120)
STEPWISE = ["--device", "cpu", "--method", "direct", "--device-memory", "200KiB"]
ONE_STEP = ["--time-limit", "0.000001s"]
# Larger files are hashed in the background, and not at all while their stamps stay the same.
PADDINGS = pytest.mark.parametrize("padding", [0, 40 << 20], ids=["small", "large"])
RAW = ["--shape", "120x120", "--dtype", "float64"]


def save_raw(path, a, padding):
    """After a hole, so that the matrix is in a large file's last part. Returns the options that read it."""
    with open(path, "r+b" if os.path.exists(path) else "wb") as file:
        file.seek(padding)
        a.tofile(file)
    return [*RAW, "--offset", padding]


def keeping_times(path, change):
    """As cp -p does."""
    before = os.stat(path)
    change()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.path.getsize(path) == before.st_size


def assert_another_job(*words):
    before = snapshot("out")
    assert "input contents" in run(*words, code=2).stderr
    assert snapshot("out") == before


@PADDINGS
def test_a_result_follows_the_contents(padding):
    raw = save_raw("a.raw", A, padding)
    eig("a.raw", *raw)
    again = eig("a.raw", *raw).stderr
    assert "already" in again and "compared" not in again
    os.rename("a.raw", "b.raw")
    os.utime("b.raw", (1, 1))
    assert "already" in eig("b.raw", *raw, launcher=[*MPIRUN, "-n", 2] if padding else []).stderr
    keeping_times("b.raw", lambda: save_raw("b.raw", 2 * A, padding))
    assert_another_job("eig", "b.raw", "-o", "out", *raw)
    eig("b.raw", *raw, "--force")
    assert_solves(2 * A)


@PADDINGS
def test_a_checkpoint_follows_the_contents(padding):
    words = ["-o", "out", *STEPWISE, *save_raw("a.raw", A, padding)]
    run("eig", "a.raw", *words, *ONE_STEP, code=75)
    shutil.copy("a.raw", "b.raw")
    keeping_times("a.raw", lambda: save_raw("a.raw", 2 * A, padding))
    assert_another_job("eig", "a.raw", *words)
    run("eig", "b.raw", *words)
    assert report()["resumed"]
    assert_solves(A)


def test_force_computes_again():
    eig(A)
    np.save("out/values.npy", np.zeros(len(A)))
    assert "already" in eig("a.npy").stderr
    eig("a.npy", "--force")
    assert_solves(A)


def test_the_order_of_the_inputs_counts_and_their_names_do_not():
    for name, seed in zip("ab", (1, 2), strict=True):
        np.save(f"{name}.npy", hermitian(6, seed=seed))
    svd = ["svd", "--input-list", "list.txt", "-o", "out", "--device", "cpu"]
    Path("list.txt").write_text("a.npy\na.npy\nb.npy\n")
    run(*svd)
    os.rename("a.npy", "c.npy")
    Path("list.txt").write_text("c.npy\nc.npy\nb.npy\n")
    assert "already" in run(*svd).stderr
    Path("list.txt").write_text("c.npy\nb.npy\nb.npy\n")
    assert_another_job(*svd)


def test_sample_ids_count():
    np.array([2, 1, 3], "f4").tofile("a.grm.bin")
    Path("a.grm.id").write_text("f x\nf y\n")
    eig("a.grm.bin")
    keeping_times("a.grm.id", lambda: Path("a.grm.id").write_text("f y\nf x\n"))
    assert_another_job("eig", "a.grm.bin", "-o", "out")


@pytest.mark.parametrize("unit", [1.0, 1j])
def test_a_directory_of_systems_counts_by_its_names_and_contents(unit):
    os.mkdir("systems")
    for k in (1, 2, 3):
        scipy.io.mmwrite(f"systems/{k}.mtx", k * unit * scipy.sparse.eye(4))
    shutil.copy("systems/1.mtx", "pattern.mtx")
    np.save("b.npy", np.ones((3, 4)))

    def words(folder):
        return ["batch", "sparse-solve", "pattern.mtx", folder, "b.npy", "-o", "out", "--device", "cpu"]

    run(*words("systems"))
    os.rename("systems", "moved")
    Path("moved/notes.txt").write_text("not read")
    assert "already" in run(*words("moved/")).stderr
    os.rename("moved/3.mtx", "moved/4.mtx")
    assert_another_job(*words("moved"))


@pytest.mark.parametrize("way", ["link", "link to chunks", "virtual", "external storage"])
def test_the_files_behind_an_hdf5_file_count(way):
    def store(a):
        if way == "external storage":
            a.tofile("data")
            return
        with h5py.File("data", "w") as file:
            file.create_dataset("a", data=a, chunks=(8, 8) if way == "link to chunks" else None)

    store(A)
    with h5py.File("a.h5", "w") as file:
        if way == "external storage":
            file.create_dataset("a", A.shape, A.dtype, external=[("data", 0, A.nbytes)])
        elif way == "virtual":
            layout = h5py.VirtualLayout(A.shape, A.dtype)
            layout[:] = h5py.VirtualSource("data", "a", A.shape)
            file.create_virtual_dataset("a", layout)
        else:
            file["a"] = h5py.ExternalLink("data", "a")
    eig("a.h5:/a")
    assert_solves(A)
    store(2 * A)
    assert_another_job("eig", "a.h5:/a", "-o", "out")


def test_another_dataset_of_the_file_is_another_job():
    with h5py.File("a.h5", "w") as file:
        file["a"], file["b"] = A, 2 * A
    eig("a.h5:/a")
    assert "input dataset" in eig("a.h5:/b", code=2).stderr


@PADDINGS
@pytest.mark.parametrize("stopping", [False, True])
def test_an_input_that_changes_during_a_run_is_an_error(padding, stopping):
    words = ["eig", "a.raw", "-o", "out", *STEPWISE, *save_raw("a.raw", A, padding)]
    with PausedRun(words, ": dense_to_band") as running:
        keeping_times("a.raw", lambda: save_raw("a.raw", 2 * A, padding))
        assert running.finish(signal.SIGUSR1 if stopping else None) == 2
    assert "a.raw changed while the job was running" in running.log
    assert listing() == ["report.json"]
    run(*words)
    assert_solves(2 * A)


def test_a_change_is_named_in_place_of_the_fault_that_it_causes():
    words = ["eig", "a.raw", "-o", "out", *STEPWISE, *save_raw("a.raw", A, 0)]
    with PausedRun(words, ": load") as running:
        os.truncate("a.raw", 1000)
        assert running.finish() == 2
    assert "a.raw changed" in running.log


def test_convert_writes_no_blend():
    Path("a.csv").write_text(",x,y\nx,1,2\ny,2,3\n")
    Path("b.npy").write_text("earlier")
    with PausedRun(["convert", "a.csv", "-o", "b.npy", "--force"], "a.csv", writes=1) as running:
        Path("a.csv").write_text(",x,y\nx,1,2\ny,2,4\n")
        assert running.finish() == 2
    assert "a.csv changed" in running.log
    assert [path.read_text() for path in Path().glob("b.*")] == ["earlier"]


@pytest.mark.parametrize("harmless", [os.utime, os.remove])
def test_an_input_may_be_touched_or_removed_once_it_is_read(harmless):
    np.save("a.npy", A)
    with PausedRun(["eig", "a.npy", "-o", "out", *STEPWISE], ": dense_to_band") as running:
        harmless("a.npy")
        assert running.finish() == 0
    assert_solves(A)


def two_ranks(first, second, code=2):
    """The second rank runs in the folder `node`."""
    os.makedirs("node", exist_ok=True)
    launcher = [*MPIRUN, "-n", 1, PROGRAM, *first, ":", "-n", 1, "env", "--chdir", "node"]
    return run(*second, launcher=launcher, code=code).stderr


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("eig gallery:goe:9:1 -o /out", "eig gallery:goe:9:2 -o /out", "input is gallery:goe:9:1 on rank 0"),
        ("eig gallery:goe:9 -o out", "eig gallery:goe:9 -o out", "--output is"),
        ("eig gallery:goe:9 -o /out", "eig gallery:goe:9 -o /out --largest 2", "--largest is unset on rank 0 and 2"),
        ("eig gallery:goe:9 -o /out", "svd gallery:goe:9 -o /out", "the command is eig"),
        ("generate gallery:goe:9 -o out.npy", "generate gallery:goe:9 -o other.npy", "--output is"),
    ],
)
def test_ranks_with_different_command_lines_are_refused(first, second, difference):
    first, second = ([word.replace("/out", f"{os.getcwd()}/out") for word in line.split()] for line in (first, second))
    assert difference in two_ranks(first, second)
    assert not list(Path().glob("**/out*"))


@PADDINGS
def test_each_rank_may_have_a_copy_of_the_input_but_not_another_matrix(padding):
    os.mkdir("node")
    words = ["eig", "a.raw", "-o", Path("out").resolve(), *STEPWISE, *save_raw("a.raw", A, padding)]
    save_raw("node/a.raw", A + np.diag(np.arange(len(A)) == 77), padding)
    assert "ranks 0 and 1 see different contents" in two_ranks(words, words)
    assert not Path("out").exists()
    save_raw("node/a.raw", A, padding)
    two_ranks(words, [*words, "--threads", 1], code=0)
    assert_solves(A)
    assert "already" in run(*words).stderr


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return f"{function(data, ctypes.c_size_t(len(data))):016x}"


@pytest.mark.parametrize("stored", ["result", "checkpoint"])
def test_what_release_0_1_0_stored_is_known_by_its_inputs_place(stored):
    """The archive was made in /tmp/stored, and its jobs are readdressed here."""
    with tarfile.open(Path(__file__).with_name("jobs_of_release_0.1.0.tar.gz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            Path(member.name).parent.mkdir(parents=True, exist_ok=True)
            Path(member.name).write_bytes(archive.extractfile(member).read())
            os.utime(member.name, (member.mtime, member.mtime))
    for path in Path(stored).rglob("*.json"):
        held = json.loads(path.read_text().replace("/tmp/stored", os.getcwd()))
        if "contents" in held:
            compact = json.dumps(held["contents"], sort_keys=True, separators=(",", ":"))
            held["xxh3"] = xxh3(compact.encode())
        path.write_text(json.dumps(held))
    words = ["eig", "a.grm.bin", "-o", stored, "--device", "cpu", "--method", "direct"]
    shutil.copy2("a.grm.bin", "b.grm.bin")
    shutil.copy2("a.grm.id", "b.grm.id")
    assert "another job" in run("eig", "b.grm.bin", *words[2:], code=2).stderr
    assert {"result": "already", "checkpoint": "resuming"}[stored] in run(*words).stderr
    a = np.zeros((40, 40), "f4")
    a[np.tril_indices(40)] = np.fromfile("a.grm.bin", "f4")
    assert_solves(a + np.tril(a, -1).T, stored)
    run("verify", stored, "--device", "cpu")
