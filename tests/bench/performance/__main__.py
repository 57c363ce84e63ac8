"""Measures eigenstream beside its peers, and writes the tables and plots of docs/performance.md.

Each measurement replaces its own figures in docs/performance/figures.json, so they may be taken on several machines.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from measure import measure
from plots import draw
from rows import MEASUREMENTS
from tables import Store, fill
from workers import tables_on_workers

ROOT = Path(__file__).resolve().parents[3]


def shrunk(words: list[str], factor: int) -> list[str]:
    """Divides the sizes, which have four digits or more, but no budget."""
    return [
        re.sub(r"(?<!budget=)(?<!host=)(?<!ms=)\b\d{4,}", lambda size: str(max(int(size[0]) // factor, 8)), word)
        for word in words
    ]


def main() -> int:
    parser = argparse.ArgumentParser("performance", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"all by default, or `none`: {', '.join(MEASUREMENTS)}"
    )
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--folder", type=Path, help="for up to 60 GB of inputs, results and scratch")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="holds the performance.md to rewrite")
    parser.add_argument("--cusolver", type=Path, help="a folder with the libcusolver.so of the release to compare with")
    parser.add_argument("--shrink", type=int, default=1, help="divides the sizes, to try things out on a copy of docs")
    options = parser.parse_args()
    names = [] if options.names == ["none"] else options.names or list(MEASUREMENTS)
    if unknown := set(names) - set(MEASUREMENTS):
        parser.error(f"there is no measurement named {min(unknown)}")
    if options.shrink != 1 and options.docs.resolve() == ROOT / "docs":
        parser.error("--shrink needs --docs, so that its figures stay out of the manual")
    if options.cusolver:
        if not any(options.cusolver.glob("libcusolver.so*")):
            parser.error(f"{options.cusolver} holds no libcusolver.so")
        folders = [str(options.cusolver.resolve()), os.environ.get("LD_LIBRARY_PATH")]
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))

    page, stored = options.docs / "performance.md", options.docs / "performance/figures.json"
    store: Store = json.loads(stored.read_text()) if stored.exists() else {}
    stored.parent.mkdir(exist_ok=True)
    status = 0
    for name in names:
        print(f"== {name}", flush=True)
        try:
            store[name] = measure(
                shrunk(MEASUREMENTS[name], options.shrink), options.programs.resolve(), options.folder
            )
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"{name} failed, and keeps its figures: {error}", file=sys.stderr)
            status = 1
        lines = [f"{json.dumps(key)}: {json.dumps(store[key])}" for key in MEASUREMENTS if key in store]
        stored.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    page.write_text(fill(page.read_text(), store, tables_on_workers(store)))
    draw(store, stored.parent)
    return status


sys.exit(main())
