"""What is in the output directory before a run decides what the run may do, and nothing is lost."""

import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from program import PROGRAM, assert_solves, eig, hermitian, listing, report, run, snapshot


@pytest.fixture
def a():
    """Saved as a.npy and solved into out."""
    matrix = hermitian(30)
    eig(matrix)
    return matrix


@pytest.mark.parametrize("flags", [[], ["--threads", 1, "--device-memory", "1GiB", "--verify", "probe"]])
def test_same_job_finished_does_no_work(a, flags):
    before = snapshot()
    assert "already" in eig(Path("a.npy").resolve(), *flags).stderr
    assert snapshot() == before


@pytest.mark.parametrize("flags", [["--values-only"], ["--largest", 3], ["--verify", "full"], ["--method", "direct"]])
def test_other_options_make_another_job(a, flags):
    before = snapshot()
    message = eig("a.npy", *flags, code=2).stderr
    assert f"differs in: {flags[0]}" in message
    assert "--force" in message
    assert snapshot() == before


def test_edited_input_makes_another_job(a):
    assert "--force" in eig(2 * a, code=2).stderr
    assert_solves(a)


def test_force_replaces_the_whole_result_and_nothing_else(a):
    Path("out/notes.txt").write_text("mine")
    eig(2 * a, "--values-only", "--force")
    assert_solves(2 * a, vectors=False)
    assert Path("out/notes.txt").read_text() == "mine"


def test_force_keeps_the_earlier_result_when_the_new_input_is_bad(a):
    before = snapshot("out")
    eig(a * np.nan, "--force", code=2)
    assert snapshot("out") == before


@pytest.mark.parametrize("factor", [1, 2], ids=["the same job", "another job"])
def test_a_forced_run_that_fails_its_check_leaves_the_earlier_result(factor):
    a = hermitian(200)
    eig(a, "--method", "direct")
    before = snapshot("out")
    faulty = {"LD_PRELOAD": str(PROGRAM.parent / "libfaulty_gemm.so")}
    eig(factor * a, "--method", "direct", "--force", device="cpu", env=faulty, code=3)
    assert before.items() <= snapshot("out").items()
    assert json.loads(Path("out/report.rejected.json").read_text())["files"].keys() <= set(listing())
    eig(a, "--values-only", "--force")
    assert listing() == ["report.html", "report.json", "values.npy"]


def limit_file_size(size=20_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_report_that_cannot_be_written_costs_no_result():
    eig("gallery:goe:5:1")
    before = snapshot("out")
    eig("gallery:goe:5:2", "--force", device="cpu", preexec_fn=lambda: limit_file_size(1000), code=1)
    assert snapshot("out") == before


def test_a_batch_with_a_failed_item_is_a_result():
    stack = np.tile(np.eye(8), (1000, 1, 1))
    stack[7] = 0
    np.save("stack.npy", stack)
    words = ["batch", "inverse", "stack.npy", "-o", "out", "--device", "cpu"]
    run(*words, code=3)
    before = snapshot("out")
    assert "--force" in eig("gallery:goe:5", code=2).stderr
    run(*words, preexec_fn=limit_file_size, code=1)
    assert snapshot("out") == before
    eig("gallery:goe:5", "--force")
    assert listing() == ["report.html", "report.json", "values.npy", "vectors.npy"]


def test_force_leaves_no_vectors_of_a_result_without_a_report(a):
    os.remove("out/report.json")
    eig(2 * a, "--values-only", "--force")
    assert_solves(2 * a, vectors=False)


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 200)], ids=["removed", "cut"])
def test_damaged_result_is_computed_again(a, damage):
    damage("out/vectors.npy")
    eig("a.npy")
    assert_solves(a)


@pytest.mark.parametrize("name", ["values.npy", "report.json"])
def test_another_programs_file_is_kept(name):
    os.mkdir("out")
    Path("out", name).write_text("{}")
    assert name in eig("gallery:goe:5", code=2).stderr
    assert (listing(), Path("out", name).read_text()) == ([name], "{}")


def test_edited_report_cannot_remove_files_elsewhere(a):
    Path("mine.txt").write_text("mine")
    Path("out/report.json").write_text(json.dumps(report() | {"files": {"../mine.txt": 4}}))
    eig("gallery:goe:5", "--force")
    assert Path("mine.txt").exists()


@pytest.mark.parametrize("link", [None, os.link, os.symlink], ids=["itself", "hard link", "symbolic link"])
@pytest.mark.parametrize("name", ["vectors.npy", "values.npy.partial"])
def test_output_never_overwrites_the_input(name, link):
    os.mkdir("out")
    path = Path("out", name).resolve()
    with path.open("wb") as file:
        np.save(file, hermitian(8))
    if link:
        link(path, "a.npy")
    before = snapshot()
    assert "overwrite the input" in eig("a.npy" if link else path, "--force", code=2).stderr
    assert snapshot() == before


def test_output_never_overwrites_a_file_that_goes_with_the_input():
    np.array([2, 1, 3], "f4").tofile("a.grm.bin")
    os.mkdir("out")
    Path("out/labels.txt").write_text("f x 1\nf y 2\n")
    os.symlink("out/labels.txt", "a.grm.id")
    before = snapshot()
    assert "overwrite the input" in eig("a.grm.bin", "--force", code=2).stderr
    assert (
        "overwrite the input"
        in run("convert", "a.grm.bin", "-o", "a.grm.dat", "--output-format", "gcta", "--force", code=2).stderr
    )
    assert snapshot() == before


def test_force_never_discards_the_input(a):
    before = snapshot()
    eig("out/vectors.npy", "--values-only", "--triangle", "lower", "--force", code=2)
    assert snapshot() == before


def test_input_in_the_output_directory_is_left_alone():
    np.save("a.npy", hermitian(8))
    before = snapshot()
    eig("a.npy", out=".")
    assert before.items() <= snapshot().items()


def test_output_that_is_a_file():
    Path("out").write_text("mine")
    assert "cannot use out" in eig("gallery:goe:5", code=2).stderr
    assert Path("out").read_text() == "mine"


def test_failed_write_exits_1_and_leaves_no_result():
    a = hermitian(100)
    assert "vectors.npy" in eig(a, preexec_fn=limit_file_size, code=1).stderr
    assert (listing(), report()["status"]) == (["report.json"], "failed")
    eig("a.npy")
    assert_solves(a)


@pytest.mark.parametrize("name", ['a "b" $c {d}\n.npy', os.fsdecode(b"caf\xe9.npy")], ids=["punctuation", "latin-1"])
def test_unusual_names(name):
    np.save(name, hermitian(8))
    eig(name, out=f"new/{name}")
    assert_solves(hermitian(8), out=f"new/{name}")
    assert "already" in eig(name, out=f"new/{name}").stderr


def test_control_characters_in_names_are_spelled_out():
    name = "\u00e9\x1b]0;title\x07\r\x7f\u009b" + os.fsdecode(b"\x9b.npy")
    shown = r"\u001b]0;title\u0007\u000d\u007f\u009b\x9b.npy"
    np.save(name, hermitian(8))
    missing = eig(f"missing\nDone: {name}", code=2)
    assert "\nDone" not in missing.stderr
    for done in (eig(name, out=f"new/{name}"), run("inspect", name), missing):
        assert "\u00e9" + shown in done.stdout + done.stderr
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    printed = eig(name, "--json").stdout
    assert json.loads(printed) == report() and printed.replace("\n", "").isprintable()


def test_convert_leaves_no_labels_of_an_earlier_matrix():
    Path("a.csv").write_text(",x,y\nx,1,2\ny,2,3\n")
    run("convert", "a.csv", "-o", "out/a.npy")
    assert listing() == ["a.npy", "a.npy.labels.txt"]
    run("generate", "gallery:goe:2", "-o", "out/a.npy", "--force")
    assert listing() == ["a.npy"]
