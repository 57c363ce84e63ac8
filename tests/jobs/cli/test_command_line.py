"""Usage, help, --dry-run, generate and devices."""

import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from genotypes import draw_genotypes, write_bed
from program import DEVICE, assert_solves, eig, minij, run

CLUSTER = ["--gpus-per-node", 4, "--gpu-memory", "80GB", "--node-memory", "512GiB"]


def commands():
    listed = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  ([a-z]+(?: [a-z-]+)?) ", listed, re.MULTILINE)


def plan(matrix, *words):
    return json.loads(run("eig", matrix, "--dry-run", "--json", *words).stdout)


def test_version():
    """With the real CUDA libraries, where scripts/test.sh has put stand-ins before them."""
    folders = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if "cuda-stand-ins" not in folder]
    version = run("--version", env={"LD_LIBRARY_PATH": ":".join(folders)}).stdout
    assert re.fullmatch(r"eigenstream \d+\.\d+\.\d+ \(.*CUDA.*\)\n", version)
    assert "0.0.0" not in version


def test_no_command_shows_the_help():
    assert run("--help").stdout in run(code=2).stderr


def test_every_command_has_examples_and_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[3] / "docs").glob("*.md"))
    assert {"eig", "batch svd", "generate", "devices"} <= set(commands())
    for command in commands():
        options, examples = run(*command.split(), "--help").stdout.split("Examples:")
        assert f"eigenstream {command}" in examples
        assert f"eigenstream {command}" in manual or f"`{command}" in manual
        for option in re.findall(r"^  (--[\w-]+)", options, re.MULTILINE):
            assert re.search(rf"{option}(?![\w-])", manual), option


def test_examples_of_eig_are_accepted():
    examples = run("eig", "--help").stdout.split("Examples:\n")[1].replace("\\\n", "").splitlines()
    assert examples
    write_bed(draw_genotypes(20, 30))
    for example in examples:
        given = shlex.split(example.replace("cohort.bed", "g.bed"))[1:]
        words = [re.sub(r".*\.(npy|mtx)$", "gallery:goe:99", word) for word in given]
        run(*words, *([] if "--dry-run" in words else ["--dry-run", "--device", "cpu"]))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("eigs a.npy -o out", "the nearest is 'eig'"),
        ("eig -o out", "INPUT is missing"),
        ("eig gallery:goe:9", "(-o) is missing"),
        ("eig gallery:goe:9 b.npy -o out", "'b.npy' is one argument too many"),
        ("eig gallery:goe:9 -o", "--output"),
        ("eig gallery:goe:9 -o ''", "--output"),
        ("eig gallery:goe:9 -o --force", "--output needs a value"),
    ]
    + [
        (f"eig gallery:goe:9 -o out {options}", expected)
        for options, expected in [
            ("--values", "the nearest is 'values-only'"),
            ("--device-memroy 1G", "the nearest is 'device-memory'"),
            ("--force=no", "--force"),
            ("--smallest -1", "--smallest: '-1' is not a whole number of 1 or more"),
            ("--largest 0", "--largest: '0'"),
            ("--largest 2.5", "--largest: '2.5'"),
            ("--threads 99999999999999999999", "--threads"),
            ("--smallest 1 --smallest 2", "given twice"),
            ("--smallest 1 --index 0:2", "exclude one another"),
            ("--index 3:3", "--index: '3:3'"),
            ("--index -2:3", "--index: '-2:3'"),
            ("--interval 2:1", "--interval: '2:1'"),
            ("--interval nan:1", "--interval: 'nan:1'"),
            ("--method fast", "auto|direct|iterative|vendor"),
            ("--gpus 0,,1", "--gpus: '0,,1'"),
            ("--device-memory 8XB", "'8XB' is not a size"),
            ("--device-memory -1GiB", "'-1GiB' is not a size"),
            ("--host-memory 1,5GB", "'1,5GB' is not a size"),
            ("--host-memory 99999999TiB", "is not a size"),
            ("--network-speed 100Gb/s", "bits or bytes"),
            ("--nodes 2", "add --dry-run"),
            ("--nodes 2 --dry-run", "--node-memory"),
            ("--gpus-per-node 2 --node-memory 9G --dry-run", "--gpu-memory"),
        ]
    ],
)
def test_bad_usage(line, expected):
    assert expected in run(*shlex.split(line), code=2).stderr
    assert not os.listdir()


@pytest.mark.parametrize(
    ("size", "count"),
    [("64MiB", 64 << 20), ("64M", 64 << 20), ("64MB", 64e6), ("1.5G", 3 << 29), ("2 gb", 2e9), ("1TiB", 1 << 40)],
)
def test_sizes(size, count):
    assert plan("gallery:goe:9", "--device", "cpu", "--device-memory", size)["budgets"]["device"] == count


def test_dry_run_writes_nothing():
    text = eig("gallery:goe:2000", "--dry-run").stdout
    for label in ("device memory", "host memory", "scratch", "bytes moved", "estimated time"):
        assert re.search(rf"^  {label} +\d", text, re.MULTILINE)
    assert re.search(r"result +30\.5 MiB", text)
    assert not os.listdir()


def test_plan_for_a_cluster():
    one, eight = (plan("gallery:goe:400000", "--nodes", nodes, *CLUSTER) for nodes in (1, 8))
    assert (eight["device"], eight["nodes"], eight["ranks"]) == ("cuda", 8, 32)
    assert 70e9 < eight["budgets"]["device"] < 80e9
    assert 100 << 30 < eight["budgets"]["host"] < 128 << 30
    assert eight["plan"]["result_bytes"] == 400_000 * 400_001 * 8
    assert (one["plan"]["streamed"], eight["plan"]["streamed"]) == (True, False)
    assert one["plan"]["scratch_bytes"] > 0
    assert eight["plan"]["seconds"]["total"] < one["plan"]["seconds"]["total"]


@pytest.mark.parametrize(
    "slow", [["--link-speed", "10MB/s"], ["--disk-speed", "10MB"], ["--network-speed", "1MB"], ["--device-tflops", 0.1]]
)
def test_a_slow_part_lengthens_the_plan(slow):
    usual, slowed = (plan("gallery:goe:400000", *CLUSTER, *flags)["plan"]["seconds"]["total"] for flags in ([], slow))
    assert slowed > 2 * usual


def test_answer_that_cannot_be_written_exits_1():
    with open("/dev/full", "w") as full:
        assert "standard output" in eig("gallery:goe:9", "--dry-run", stdout=full, code=1).stderr


def test_generate_over_several_slabs():
    run("generate", "gallery:minij:2100", "-o", "new/a.npy")
    assert np.array_equal(np.load("new/a.npy"), minij(2100))
    assert os.listdir("new") == ["a.npy"]


def test_generate_writes_the_matrix_that_eig_solves():
    run("generate", "gallery:gue:50:7", "-o", "a.npy")
    eig("gallery:gue:50:7")
    assert_solves(np.load("a.npy"))


def test_generate_replaces_a_file_only_by_force():
    Path("a.npy").write_text("mine")
    command = ["generate", "gallery:gaussian:7x3", "-o", "a.npy", "--precision", "single"]
    assert "--force" in run(*command, code=2).stderr
    assert Path("a.npy").read_text() == "mine"
    run(*command, "--force")
    assert (np.load("a.npy").shape, np.load("a.npy").dtype) == ((7, 3), "float32")


def test_generate_with_too_little_disk():
    assert "too little disk" in run("generate", "gallery:goe:9000000", "-o", "a.npy", code=2).stderr
    assert not os.listdir()


def test_devices():
    assert f"{len(os.sched_getaffinity(0))} core" in run("devices").stdout
    assert "no GPU" in run("devices", env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    if DEVICE == "cuda":
        assert "compute capability" in run("devices").stdout
