"""Bad input exits 2 with its cause, and leaves no result."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from program import MPIRUN, assert_solves, eig, hermitian, listing, report, run

METHODS = ["direct", "vendor"]


def refused(matrix, *words, **options):
    """The message of a run that is refused before it makes its directory."""
    message = eig(matrix, *words, code=2, **options).stderr.splitlines()[-1]
    assert not Path("out").exists()
    return message


def numbers(message):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?", message)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("value", "name"), [(np.nan, "nan"), (-np.inf, "inf")])
@pytest.mark.parametrize(("row", "column"), [(71, 13), (13, 71)])
def test_entry_that_is_not_finite(value, name, row, column, method):
    a = hermitian(90)
    a[row, column] = value
    message = eig(a, "--method", method, code=2).stderr.splitlines()[-1]
    assert name in message.lower()
    assert re.search(rf"\b{row}\b\D+\b{column}\b", message)
    assert listing() == ["report.json"]
    assert (report()["status"], report()["exit_code"]) == ("failed", 2)
    assert report()["error"] in message


@pytest.mark.parametrize("method", METHODS)
def test_asymmetric(method):
    a = hermitian(90)
    a[71, 13], a[13, 71] = 1.0, 1.375
    message = eig(a, "--method", method, code=2).stderr.splitlines()[-1]
    assert {71, 13, 0.375} <= set(numbers(message))
    assert "--triangle" in message

    eig("a.npy", "--triangle", "lower")
    a[13, 71] = 1.0
    assert_solves(a)


def test_complex_symmetric_is_not_hermitian():
    assert "--triangle" in eig(hermitian(20) * (1 + 1j), code=2).stderr


def test_asymmetry_at_rounding_level_is_accepted():
    q = np.linalg.qr(hermitian(90))[0]
    a = (q * np.arange(90)) @ q.T
    assert np.any(a != a.T)
    eig(a)
    assert_solves(a)


def test_all_ranks_stop_with_one_message():
    a = hermitian(200)
    a[199, 150] = np.nan
    assert eig(a, launcher=[*MPIRUN, "-n", 2], code=2).stderr.count("eigenstream:") == 1


def test_not_square():
    message = refused(np.ones((30, 20)))
    assert "square" in message
    assert {30, 20} <= set(numbers(message))


def test_truncated_file():
    np.save("a.npy", hermitian(50))
    os.truncate("a.npy", 10_000)
    assert "truncated" in refused("a.npy")


@pytest.mark.parametrize("name", ["missing.npy", ".", "gallery:nothing:5", "gallery:goe:-5"])
def test_input_that_is_no_matrix(name):
    message = eig(name, code=2).stderr
    assert name.removeprefix("gallery:").removesuffix(":5") in message
    assert not Path("out").exists()


@pytest.mark.parametrize("subset", [["--smallest", 11], ["--largest", 11], ["--index", "5:11"]])
def test_subset_beyond_the_matrix(subset):
    assert 10 in numbers(refused("gallery:goe:10", *subset))


@pytest.mark.parametrize("method", METHODS)
def test_budget_too_small_names_one_that_works(method):
    a = hermitian(400)
    message = refused(a, "--method", method, "--device-memory", "16KiB")
    eig("a.npy", "--method", method, "--device-memory", re.search(r"--device-memory (\d+\w+)", message)[1])
    assert_solves(a)


def test_too_little_disk_for_the_result():
    """The vectors would take 262 TiB. The budgets are only caps, so nothing of their size is allocated."""
    budgets = ["--device-memory", "64GiB", "--host-memory", "64GiB"]
    message = eig("gallery:goe:6000000", *budgets, device="cpu", code=2).stderr
    assert re.search(r"too little disk for the result: 262 TiB needed, and .* free at out", message)
    assert listing() == ["report.json"]

    message = eig("gallery:goe:6000000", *budgets, "--values-only", device="cpu", code=2).stderr
    assert "too little disk" in message
    assert "--scratch" in message


def test_cuda_without_a_gpu():
    assert "--device cpu" in refused("gallery:goe:10", device="cuda", env={"CUDA_VISIBLE_DEVICES": ""})


def test_auto_without_a_gpu_logs_its_choice():
    assert "CPU" in run("eig", "gallery:goe:10", "-o", "out", env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    assert report()["device"] == "cpu"
