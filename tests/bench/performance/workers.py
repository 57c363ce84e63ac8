"""The tables on several workers: what was measured, the projections, and the run that checks them."""

from collections.abc import Callable, Iterable

from measure import Figures
from tables import Rows, Store, significant

# They depend on the input's kind and on the disk, and no share of them is timed.
ENDS = ("load", "check_and_write")


def run_of(store: Store, name: str) -> Figures:
    figures: Figures = store[name]["cases"][0][0]
    return figures


def solving(figures: Figures) -> float:
    return float(sum(seconds for stage, seconds in figures["stages"].items() if stage not in ENDS))


def ratios_table(store: Store, rows: list[tuple[str, str, str, str]]) -> Rows:
    """A row has the work, the workers, its measurement, and the one that it is compared with."""
    yield ["Work", "Workers", "Seconds", "Of which `dense_to_band`", "Planned", "Ratio to one worker"]
    for work, workers, name, alone in rows:
        if not {name, alone} <= store.keys():
            continue
        run = run_of(store, name)
        seconds = [solving(run), run["stages"]["dense_to_band"], solving(run["planned"])]
        ratio = "" if name == alone else significant(solving(run) / solving(run_of(store, alone)))
        yield [work, workers, *map(significant, seconds), ratio]


def sharing_table(store: Store) -> Rows:
    values, vectors, cores = (
        "H100, n = 32,768, values only",
        "H100, n = 32,768, all vectors",
        "CPU, n = 10,000, all vectors",
    )
    return ratios_table(
        store,
        [
            (values, "One", "device1_values", "device1_values"),
            ("", "`--gpus 0,0,0,0`", "devices4_values", "device1_values"),
            ("", "4 ranks over MPI", "ranks4_values", "device1_values"),
            (vectors, "One", "device1", "device1"),
            ("", "`--gpus 0,0,0,0`", "devices4", "device1"),
            (cores, "One rank of 16 threads", "cpu_rank1", "cpu_rank1"),
            ("", "16 ranks", "cpu_ranks16", "cpu_rank1"),
        ],
    )


def network_table(store: Store) -> Rows:
    yield ["Workers, P", "Bytes that a worker receives", "Planned"]
    for workers in (16, 64):
        run = run_of(store, f"network{workers}")
        counted, planned = (side["bytes"]["network"] / workers / run["order"] ** 2 for side in (run, run["planned"]))
        yield [str(workers), f"{counted:.2f}n² = {counted * workers**0.5:.0f}n²/√P", f"{planned:.2f}n²"]


def shares(cases: Iterable[list[Figures]]) -> dict[str, Figures]:
    """Each stage from the case that timed the most of it."""
    stages: dict[str, Figures] = {}
    for stage in (stage for case in cases for stage in case if stage["name"] not in ENDS):
        stages[stage["name"]] = max(stages.get(stage["name"], stage), stage, key=lambda each: each["timed_ppm"])
    return stages


def projected(stages: Iterable[Figures]) -> float:
    return float(sum(stage["seconds"] + stage["link_ms"] / 1e3 for stage in stages))


def planned(stages: Iterable[Figures]) -> float:
    return float(sum(stage["planned_ms"] + stage["link_ms"] for stage in stages) / 1e3)


def projection_table(store: Store, name: str, chase: int) -> Rows:
    stages = shares([store["share_chases"]["cases"][chase], *store[name]["cases"]])
    yield ["Stage", "One worker's share, s", "Part of it timed", "The links add", "Projected", "Planned"]
    for stage in stages.values():
        part = stage["timed_ppm"] / 1e4
        timed = [significant(stage["seconds"]), f"{significant(part, 2)}%"] if part else ["", ""]
        totals = [significant(total([stage])) for total in (projected, planned)]
        yield [f"`{stage['name']}`", *timed, f"{stage['link_ms'] / 1e3:.2f}", *totals]
    yield ["Whole solve", "", "", "", *(significant(total(stages.values())) for total in (projected, planned))]


def check_table(store: Store) -> Rows:
    stages, real = shares(store["share_cpu"]["cases"]), run_of(store, "cpu_ranks16")
    yield ["Stage", "Projected, s", "Planned", "Measured"]
    for name, stage in stages.items():
        yield [f"`{name}`", *map(significant, (projected([stage]), planned([stage]), real["stages"][name]))]
    yield ["Whole solve", *map(significant, (projected(stages.values()), planned(stages.values()), solving(real)))]


def tables_on_workers(store: Store) -> dict[str, Callable[[Store], Rows]]:
    tables: dict[str, Callable[[Store], Rows]] = {"sharing": sharing_table}
    if {"share_cpu", "cpu_ranks16"} <= store.keys():
        tables["check"] = check_table
    if {"network16", "network64"} <= store.keys():
        tables["network"] = network_table
    if {"share_nvlink", "share_cluster", "share_chases"} <= store.keys():
        tables["nvlink"] = lambda store: projection_table(store, "share_nvlink", 0)
        tables["cluster"] = lambda store: projection_table(store, "share_cluster", 1)
    return tables
