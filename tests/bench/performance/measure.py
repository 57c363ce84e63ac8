"""Runs one measurement. Its figures are a list of cases, each a list of solvers with eigenstream first."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

Figures = dict[str, Any]
PROGRAMS = ("eigenstream", "solver_bench", "ranks_bench")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'an unnamed processor'}"


def minij_error(values: np.ndarray) -> float:
    n = len(values)
    exact = 1 / (4 * np.sin((2 * np.arange(n, 0, -1) - 1) * np.pi / (4 * n + 2)) ** 2)
    return float(np.abs(values - exact).max() / exact[-1])


def run_solver_bench(command: list[str], folder: Path) -> Figures:
    subprocess.run([command[0], "--json", folder / "cases", *command[1:]], check=True)
    cases = [json.loads(line) for line in (folder / "cases").read_text().splitlines()]
    return {"card": "" if ",cpu" in command[1] else cases[0]["card"], "cases": [case["solvers"] for case in cases]}


def run_ranks_bench(command: list[str]) -> Figures:
    return {"card": "", "cases": [[json.loads(line) for line in output_of(*command).splitlines()]]}


def run_command(command: list[str], folder: Path) -> Figures:
    for place, word in enumerate(command):
        if word.startswith("file:"):
            command[place] = str(folder / "a.npy")
            output_of(command[0], "generate", word.replace("file:", "gallery:"), "-o", command[place])
    print(output_of(*command, "-o", folder / "out"))
    report = json.loads((folder / "out/report.json").read_text())
    plan = report["plan"]
    solver = {
        "name": "eigenstream",
        "order": report["input"]["columns"],
        "seconds": report["seconds"]["total"],
        "stages": report["seconds"]["stages"],
        "flops": plan["flops"],
        "bytes": report["bytes"],
        "planned": {"seconds": plan["seconds"]["total"], "stages": plan["seconds"]["stages"], "bytes": plan["bytes"]},
    }
    if "minij" in report["input"]["name"]:
        solver["error"] = minij_error(np.load(folder / "out/values.npy"))
    file_system = output_of("stat", "--file-system", "--format=%T", folder).strip()
    card = "" if report["device"] == "cpu" else report["device_name"]
    return {"card": card, "file_system": file_system, "cases": [[solver]]}


def measure(words: list[str], programs: Path, parent: Path | None) -> Figures:
    command = [str(programs / word) if word in PROGRAMS else word for word in words]
    with tempfile.TemporaryDirectory(dir=parent) as name:
        if "solver_bench" in words:
            figures = run_solver_bench(command, Path(name))
        else:
            figures = run_ranks_bench(command) if "ranks_bench" in words else run_command(command, Path(name))
    return {"processor": processor(), **figures}
