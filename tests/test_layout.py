"""The folders of the source depend one way, and none is crowded."""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["ooc", "mpi", "solver", "batch", "jobs", "bindings"]
ENGINE_LAYERS = ["core", "device", "comm", "io", "tiles", "checkpoint", "algebra"]
C_FAMILY = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}
MOST_FILES = 30

# The solver's own folder holds both its drivers, which are above its stages, and these, which are below them.
OWN_LAYERS = {"solver/types.hpp"}


def sources(folders, endings):
    return [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in endings]


def unit_of(name):
    """The file's folder, where a cpu/ or cuda/ folder counts as its parent."""
    if name in OWN_LAYERS:
        return name
    return "/".join(part for part in Path(name).parts[:-1] if part not in ("cpu", "cuda"))


def includes():
    """Each file, and a file of the project that it includes."""
    found = [
        (path.relative_to(ROOT).as_posix(), name)
        for path in sources(LAYERS, C_FAMILY)
        for name in re.findall(r'^\s*#\s*include "([^"]+)"', path.read_text(), re.MULTILINE)
        if (ROOT / name).is_file()
    ]
    assert found
    return found


def test_no_folders_include_one_another():
    needs = defaultdict(dict)
    for file, included in includes():
        if unit_of(file) != unit_of(included):
            needs[unit_of(file)][unit_of(included)] = f"{file} includes {included}"
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise AssertionError([needs[user][used] for used, user in zip(cycle, cycle[1:], strict=False)]) from None


def test_no_file_includes_one_of_a_higher_layer():
    def height(name):
        top, below = name.split("/")[:2]
        return LAYERS.index(top), ENGINE_LAYERS.index(below) if top == "ooc" else 0

    assert [(file, included) for file, included in includes() if height(included) > height(file)] == []


def test_no_folder_is_crowded():
    counts = Counter(path.parent for path in sources([*LAYERS, "tests"], C_FAMILY | {".py", ".f90"}))
    assert {str(folder): count for folder, count in counts.items() if count > MOST_FILES} == {}
