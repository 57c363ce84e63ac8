"""Draws the plots of docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from rows import CPU_COMPARISONS, GPU_COMPARISONS, SMALL_ORDERS
from tables import Store, is_measured, sides, staged

matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "eigenstream", "font.size": 9})
OURS = "#2563a8"


def peers_plot(store: Store) -> Figure:
    rows = [(row, *sides(store, row)) for row in GPU_COMPARISONS + CPU_COMPARISONS if is_measured(store, row)]
    figure = Figure((8, 0.9 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names = [f"{row.title}: {peer['name'].removeprefix('cusolverDn')}" for row, _, peer in rows]
    ratios = [peer["seconds"] / ours["seconds"] for _, ours, peer in rows]
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=OURS)
    axes.set(xscale="log", xlim=(0.5, 1.2 * max(ratios, default=1)), xlabel="times as fast as the peer")
    axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.invert_yaxis()
    return figure


def auto_plot(store: Store) -> Figure:
    figure = Figure((6, 2.8), layout="constrained")
    axes = figure.subplots()
    ratios = [peer["seconds"] / ours["seconds"] for ours, peer in store["auto"]["cases"]]
    axes.semilogx(SMALL_ORDERS, ratios, "o-", color=OURS)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(xlabel="n", ylabel="times as fast as Xsyevd", ylim=(0, None))
    return figure


def stages_plot(store: Store) -> Figure:
    solvers = staged(store)
    shares: dict[str, list[float]] = {}
    for place, solver in enumerate(solvers.values()):
        for stage, seconds in solver["stages"].items():
            name = stage.replace("bidiagonal", "tridiagonal")
            shares.setdefault(name, [0.0] * len(solvers))[place] = 100 * seconds / solver["seconds"]
    figure = Figure((9, 2.8), layout="constrained")
    axes = figure.subplots()
    left = [0.0] * len(solvers)
    for (name, widths), colour in zip(shares.items(), matplotlib.colormaps["tab20"].colors, strict=False):
        axes.barh(list(solvers), widths, left=left, color=colour, label=name)
        left = [start + width for start, width in zip(left, widths, strict=True)]
    axes.set(xlabel="% of the time", xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(loc="outside right upper")
    return figure


def draw(store: Store, folder: Path) -> None:
    plots = {"peers": peers_plot}
    if staged(store):
        plots["stages"] = stages_plot
    if "auto" in store:
        plots["auto"] = auto_plot
    folder.mkdir(exist_ok=True)
    for name, plot in plots.items():
        plot(store).savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})
