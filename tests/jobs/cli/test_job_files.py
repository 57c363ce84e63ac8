"""eigenstream run."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from program import DEVICE, EXAMPLES, MPIRUN, assert_solves, hermitian, minij, report, run, snapshot


def section(name, source="gallery:minij:20", extra=""):
    return f"[{name}]\ncommand = eig\ninput = {source}\noutput = {name}\n{extra}\n"


def run_jobs(text, *words, path="jobs.ini", **options):
    Path(path).write_bytes(text.encode())
    return run("run", path, "--device", DEVICE, *words, **options)


def outcomes(done):
    table = done.stdout.split("outcome\n")[1]
    return dict(re.findall(r"^(\w+) +(ok|failed|skipped|not started|interrupted)", table, re.MULTILINE))


@pytest.mark.parametrize("launcher", [[], [*MPIRUN, "-n", 2]], ids=["alone", "two ranks"])
def test_a_failed_job_stops_no_other_and_a_second_run_does_only_what_is_left(launcher):
    a = hermitian(30)
    np.save("a.npy", a * np.nan)
    text = section("first", extra="largest = 3") + section("bad", "a.npy") + section("last", extra="values-only = yes")
    assert outcomes(run_jobs(text, launcher=launcher, code=2)) == {"first": "ok", "bad": "failed", "last": "ok"}
    assert_solves(minij(20), "first", wanted=slice(17, 20))
    assert_solves(minij(20), "last", vectors=False)

    np.save("a.npy", a)
    before = snapshot("first")
    assert outcomes(run_jobs(text, launcher=launcher)) == {"first": "skipped", "bad": "ok", "last": "skipped"}
    assert snapshot("first") == before
    assert_solves(a, "bad")


def test_file_as_people_write_it():
    os.mkdir("project")
    a = hermitian(20)
    np.save("project/run #1; x=2.npy", a)
    lines = ["\ufeff; note", "", " [ one ] ", "\tOutput='my out'", "  # note", "input\t=  run #1; x=2.npy "]
    run_jobs("\r\n".join([*lines, "values-only = False", "force", "command=eig"]), path="project/jobs.ini")
    assert_solves(a, "project/my out")


@pytest.mark.parametrize(
    ("rest", "line", "expected"),
    [
        (section("b", extra="smalest = 3"), 10, "the nearest is 'smallest'"),
        (section("b", extra="device_memory = 1G"), 10, "the nearest is 'device-memory'"),
        (section("b").replace("input", "inptu"), 8, "the nearest is 'input'"),
        (section("b").replace("command", "comand"), 7, "the nearest is 'command'"),
        (section("b").replace("command = eig", ""), 6, "has no command"),
        (section("b").replace("eig", "devices"), 7, "not a solving command"),
        (section("b").replace("output = b", ""), 6, "output"),
        (section("b").replace("output = b", "output = ~/b"), 9, "home directory"),
        (section("b").replace("output = b", "output = ./x/../a/"), 6, "has the output of [a]"),
        (section("b", extra="smallest = 3 # few"), 10, "not a whole number"),
        (section("b", extra="smallest: 3"), 10, "key = value"),
        (section("b", extra="smallest ="), 10, "has no value"),
        (section("b", extra="force = no\nforce = yes"), 11, "given twice"),
        (section("b", extra="values-only = maybe"), 10, "true|false"),
        (section("b", "a/vectors.npy", "smallest = 1\nlargest = 1"), 6, "exclude one another"),
        (section("b", extra="smallest = 21"), 6, "20"),
        (section("b", "-"), 6, "pipe"),
        (section("b", "missing.npy"), 6, "missing.npy"),
        (section("b", "c/vectors.npy") + section("c"), 6, "has yet to write"),
        (section("a"), 6, "repeated from line 1"),
        ("[b] # second", 6, "not a heading"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_anywhere_starts_no_job(rest, line, expected):
    message = run_jobs(section("a") + rest, code=2).stderr
    assert f"jobs.ini, line {line}: " in message
    assert expected in message
    assert os.listdir() == ["jobs.ini"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# empty", "no job"),
        ("threads = 1\n[a]", "in no section"),
        ("format-version = 2\n[a]", '"format-version = 2" is not format-version 1'),
        ("format-version = 1 # checked\n[a]", '"format-version = 1 # checked" is not format-version 1'),
    ],
)
def test_fault_before_the_first_job(text, expected):
    assert expected in run_jobs(text, code=2).stderr


def test_input_from_an_earlier_job():
    np.save("a.npy", hermitian(20))
    text = section("one", "a.npy") + section("two", "one/vectors.npy", "triangle = lower")
    run_jobs(text)
    lower = np.tril(np.load("one/vectors.npy"))
    assert_solves(lower + np.tril(lower, -1).T, "two")

    np.save("a.npy", hermitian(20) * np.nan)
    assert outcomes(run_jobs(text, "--force", code=2)) == {"one": "failed", "two": "not started"}


def test_interrupted_file_exits_75_and_resumes():
    text = section("quick", extra="method = vendor") + section("long", "gallery:minij:300", "method = direct")
    text += section("last")
    stopped = run_jobs(text, "--time-limit", "0.001s", code=75)
    assert outcomes(stopped) == {"quick": "ok", "long": "interrupted", "last": "not started"}
    assert outcomes(run_jobs(text)) == {"quick": "skipped", "long": "ok", "last": "ok"}
    assert_solves(minij(300), "long")
    assert report("long")["resumed"]


def test_command_line_gives_defaults():
    run_jobs(section("a") + section("b", extra="device-memory = 2GiB"), "--device-memory", "1GiB")
    assert [report(name)["budgets"]["device"] for name in "ab"] == [1 << 30, 2 << 30]


def test_dry_run():
    assert run_jobs(section("a") + section("b"), "--dry-run").stdout.count("Plan:") == 2
    assert os.listdir() == ["jobs.ini"]


def test_example():
    shutil.copy(EXAMPLES / "jobs.ini", ".")
    run("run", "jobs.ini", "--device", DEVICE)
    assert_solves(2 * np.eye(600) - np.eye(600, k=1) - np.eye(600, k=-1), "results/lowest", wanted=slice(0, 10))
