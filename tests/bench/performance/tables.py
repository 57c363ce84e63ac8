"""Turns the figures into the tables of docs/performance.md."""

import re
from collections.abc import Callable, Iterable, Iterator

from measure import Figures
from rows import CPU_COMPARISONS, GPU_COMPARISONS, MEASUREMENTS, SEVERAL_WORKERS, SMALL_ORDERS, STAGED, Comparison

Store = dict[str, Figures]
Rows = Iterator[list[str]]
GIB = 2**30


def significant(number: float, digits: int = 3) -> str:
    """Never with an exponent."""
    return f"{number:,.{max(0, digits - 1 - int(f'{number:.{digits - 1}e}'.split('e')[1]))}f}"


def accuracy_cells(ours: Figures, peer: Figures) -> list[str]:
    return [
        ", ".join(f"{side[key]:.1e}" for side in (ours, peer) if key in side) for key in ("residual", "orthogonality")
    ]


def is_measured(store: Store, row: Comparison) -> bool:
    solvers = store[row.measurement]["cases"][row.case] if row.measurement in store else []
    return any(re.search(row.peer, solver["name"]) for solver in solvers)


def sides(store: Store, row: Comparison) -> tuple[Figures, Figures]:
    cases = store[row.measurement]["cases"]
    ours, *peers = cases[row.case]
    if row.other:
        return ours, cases[row.other[0]][0] | {"name": row.other[1]}
    return ours, min((peer for peer in peers if re.search(row.peer, peer["name"])), key=lambda peer: peer["seconds"])


def ceiling(store: Store) -> float:
    product = store["ceiling"]["cases"][0][0]
    return float(product["flops"]["product"] / product["seconds"])


def peers_table(store: Store, comparisons: list[Comparison]) -> Rows:
    yield ["Problem", "Seconds", "Peer", "Its seconds", "Ratio", "Residuals", "Orthogonality"]
    for row in comparisons:
        if not is_measured(store, row):
            yield [row.title, "not measured", *[""] * 5]
            continue
        ours, peer = sides(store, row)
        times = [significant(ours["seconds"]), peer["name"].removeprefix("cusolverDn"), significant(peer["seconds"])]
        yield [
            row.title,
            *times,
            significant(peer["seconds"] / ours["seconds"]),
            *accuracy_cells(ours, peer),
        ]


def gpu_table(store: Store) -> Rows:
    yield from peers_table(store, GPU_COMPARISONS)
    if "goe150000" in store:
        ours = store["goe150000"]["cases"][0][0]
        ideal = ours["flops"]["dense_to_band"] / ceiling(store)
        times = [significant(ours["seconds"]), "4n³/3 flops at the ceiling", significant(ideal)]
        yield ["n = 150,000, values only, whole command", *times, significant(ideal / ours["seconds"]), "", ""]


def auto_table(store: Store) -> Rows:
    yield ["n", "Method", "Milliseconds", "`Xsyevd`'s", "Ratio", "Residuals", "Orthogonality"]
    for n, (ours, peer) in zip(SMALL_ORDERS, store["auto"]["cases"], strict=True):
        times = [significant(1e3 * solver["seconds"]) for solver in (ours, peer)]
        ratio = significant(peer["seconds"] / ours["seconds"])
        yield [f"{n:,}", "vendor" if ours["vendor"] else "direct", *times, ratio, *accuracy_cells(ours, peer)]


def staged(store: Store) -> dict[str, Figures]:
    return {title: store[name]["cases"][case][0] for title, name, case in STAGED if name in store}


def stage_table(solvers: dict[str, Figures], rate: float) -> Rows:
    def cell(solver: Figures, stage: str) -> str:
        if stage not in solver["stages"]:
            return ""
        seconds, flops = solver["stages"][stage], solver["flops"].get(stage)
        return f"{seconds:.2f}, {seconds / solver['seconds']:.0%}" + (
            f" ({flops / seconds / rate:.0%})" if flops else ""
        )

    yield ["Stage", *solvers]
    fullest_first = sorted(solvers.values(), key=lambda solver: -len(solver["stages"]))
    for stage in dict.fromkeys(stage for solver in fullest_first for stage in solver["stages"]):
        yield [f"`{stage}`", *(cell(solver, stage) for solver in solvers.values())]
    yield ["Whole solve", *(significant(solver["seconds"]) for solver in solvers.values())]


def stages_table(store: Store, singular: bool) -> Rows:
    solvers = {title: solver for title, solver in staged(store).items() if title.startswith("SVD") == singular}
    return stage_table(solvers, ceiling(store))


def facts_table(store: Store) -> Rows:
    def first(name: str, case: int = 0) -> Figures:
        figures: Figures = store[name]["cases"][case][0]
        return figures

    yield ["What", "Measured"]
    yield ["The ceiling: a product of order 8,192", f"{ceiling(store) / 1e12:.1f} TFLOP/s"]
    if "eig50000" in store:
        yield ["Device memory at n = 50,000, uncapped", f"{first('eig50000', 1)['device_peak'] / GIB:.1f} GiB"]
        growth = first("eig50000").get("card_growth", 0) / 2**20
        yield ["Growth of the card's used memory past the CUDA context, under 4,096 MiB", f"{growth:,.0f} MiB"]
    if "iterative" in store:
        yield ["Passes for the 20 largest pairs of `minij:100000` to 1e-10 in 8 GiB", str(first("iterative")["passes"])]
    if "minij150000" in store:
        yield [
            "Distance of `minij:150000`'s eigenvalues from their closed form",
            f"{first('minij150000')['error']:.1e}·‖A‖₂",
        ]


def commands_table(store: Store) -> Rows:
    yield ["Command", "Files on", "Seconds", "GiB to the device", "GiB from it", "GiB read", "GiB written"]
    for name, words in MEASUREMENTS.items():
        if "eigenstream" not in words or name not in store or name in SEVERAL_WORKERS:
            continue
        ours = store[name]["cases"][0][0]
        plan = ours["planned"]
        moved = [
            f"{done / GIB:.1f} ({plan['bytes'][key] / GIB:.1f})" if done else ""
            for key, done in ours["bytes"].items()
            if key != "network"
        ]
        text = re.sub(r"file:goe:(\d+)", r"goe\1.npy", " ".join(words))
        place = "RAM" if store[name]["file_system"] == "tmpfs" else "disk"
        yield [f"`{text}`", place, f"{significant(ours['seconds'])} ({significant(plan['seconds'])})", *moved]


def machines_table(store: Store) -> Rows:
    yield ["Measurements", "Machine"]
    machines: dict[str, list[str]] = {}
    for name in (name for name in MEASUREMENTS if name in store):
        figures = store[name]
        card = figures["card"].split(";")[0]
        if card and "release" not in figures:
            card = next((other["card"] for other in store.values() if other["card"].startswith(card + ";")), card)
        release = f"eigenstream {figures['release']}" if "release" in figures else ""
        machines.setdefault("; ".join(filter(None, [figures["processor"], card, release])), []).append(f"`{name}`")
    for machine, names in machines.items():
        yield [", ".join(names), machine]


def markdown(rows: Iterable[list[str]]) -> str:
    header, *body = rows
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *body)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]]) + "\n"


def fill(page: str, store: Store, more: dict[str, Callable[[Store], Rows]]) -> str:
    """Replaces the table after each `<!-- table: NAME -->` whose figures there are."""
    tables = more | {"machines": machines_table}
    if any(row.measurement in store for row in CPU_COMPARISONS):
        tables["cpu"] = lambda store: peers_table(store, CPU_COMPARISONS)
    if any("eigenstream" in MEASUREMENTS[name] for name in store.keys() - SEVERAL_WORKERS.keys()):
        tables["commands"] = commands_table
    if "auto" in store:
        tables["auto"] = auto_table
    if "ceiling" in store:
        tables["gpu"] = gpu_table
        tables["facts"] = facts_table
        tables["eig stages"] = lambda store: stages_table(store, singular=False)
        tables["svd stages"] = lambda store: stages_table(store, singular=True)
    for name, table in tables.items():
        mark = f"<!-- table: {name} -->\n"
        before, found, after = page.partition(mark)
        if not found:
            raise SystemExit(f"the page has no line {mark}")
        page = before + mark + markdown(table(store)) + re.sub(r"\A(\|.*\n)*", "", after)
    return page
