"""What is measured, and what each measurement is compared with."""

from dataclasses import dataclass

SMALL_ORDERS = (100, 200, 400, 700, 1000, 1500, 2048, 3000, 4096, 6000, 8192, 12000, 16384)
# The direct method's reflectors take 112 GiB, which leaves no room for the matrix.
ITERATED = "n=100000,minij,generated,largest=20,budget=8192,host=116736"

ON_CARD = "eigenstream eig gallery:goe:32768"
ON_CORES = "eigenstream eig gallery:goe:10000 --device cpu --method direct"
COUNTED = "eigenstream eig gallery:goe:4096 --values-only --device cpu --method direct --gpus 0"
NVLINK = "n=131072,share=8,link=300"
# A quarter of a node's 1 TiB, less the margin that a run leaves.
CLUSTER = "n=1000000,share=64,link=25,host=222000"
STAGES = "reduce,chase,back"
SEVERAL_WORKERS = {
    "device1_values": f"{ON_CARD} --values-only",
    "devices4_values": f"{ON_CARD} --values-only --gpus 0,0,0,0",
    "ranks4_values": f"mpirun -n 4 {ON_CARD} --values-only",
    "device1": ON_CARD,
    "devices4": f"{ON_CARD} --gpus 0,0,0,0",
    "cpu_rank1": ON_CORES,
    "cpu_ranks16": f"mpirun -n 16 {ON_CORES}",
    "network16": COUNTED + ",0" * 15,
    "network64": COUNTED + ",0" * 63,
    "share_nvlink": f"solver_bench {NVLINK},reduce {NVLINK},back,ms=1000",
    "share_cluster": f"solver_bench {CLUSTER},reduce,back,ms=2000",
    "share_chases": f"solver_bench {NVLINK},chase {CLUSTER},chase,ms=2000",
    "share_cpu": f"solver_bench n=10000,cpu,threads=1,share=16,link=3,{STAGES},ms=500",
}

# Each measurement is one run of one program. `eigenstream` gets its output directory, and `file:` inputs are generated.
MEASUREMENTS: dict[str, list[str]] = {
    "ceiling": ["solver_bench", "n=8192,product,repeat=21"],
    "eig32768": ["solver_bench", "n=32768,vendor,accuracy", "n=32768,values,vendor"],
    # The capped case is first, so that the card's growth includes the kernels that it loads.
    "eig50000": ["solver_bench", "n=50000,budget=4096", "n=50000"],
    "single": ["solver_bench", "n=50000,single,vendor,own_accuracy"],
    "complex": ["solver_bench", "n=24000,complex,vendor,accuracy"],
    "auto": [
        "solver_bench",
        *(f"n={n},auto,vendor,accuracy,repeat={21 if n < 2000 else 5 if n < 13000 else 1}" for n in SMALL_ORDERS),
    ],
    "svd": ["solver_bench", "n=16384,rows=16384,vendor,accuracy", "n=16384,rows=16384,values,vendor"],
    "tall": ["solver_bench", "n=2000,rows=2000000,budget=4096"],
    "iterative": ["solver_bench", f"{ITERATED},iterative=10", ITERATED],
    "cpu": ["solver_bench", "n=8000,cpu,values,vendor,accuracy", "n=8000,cpu,vendor,own_accuracy"],
    "cpu_ranks": ["mpirun", "-n", "16", "ranks_bench", "8000", "8000", "1-stage"],
    "goe150000": ["eigenstream", "eig", "gallery:goe:150000", "--values-only"],
    "minij150000": ["eigenstream", "eig", "gallery:minij:150000", "--values-only"],
    "file": ["eigenstream", "eig", "file:goe:50000"],
    "disk": "eigenstream eig gallery:goe:50000 --largest 1000 --device-memory 4GiB --host-memory 4GiB".split(),
    **{name: line.split() for name, line in SEVERAL_WORKERS.items()},
}


@dataclass(frozen=True)
class Comparison:
    """eigenstream in a case of a measurement, against the fastest peer whose name matches `peer`, or else against
    itself in the case `other`."""

    title: str
    measurement: str
    case: int
    peer: str = ""
    other: tuple[int, str] | None = None


GPU_COMPARISONS = [
    Comparison("n = 32,768, all vectors", "eig32768", 0),
    Comparison("n = 32,768, values only", "eig32768", 1),
    Comparison("n = 16,384, all vectors", "auto", SMALL_ORDERS.index(16384)),
    Comparison("n = 50,000, single, all vectors", "single", 0),
    Comparison("n = 24,000, complex, all vectors", "complex", 0),
    Comparison("n = 50,000, all vectors, in 4 GiB", "eig50000", 0, other=(1, "itself, uncapped")),
    Comparison("n = 100,000, 20 pairs, iterative", "iterative", 0, other=(1, "itself, direct")),
    Comparison("SVD of 16,384², vectors", "svd", 0, "Xgesvdp"),
    Comparison("SVD of 16,384², vectors", "svd", 0, "Xgesvd$"),
    Comparison("SVD of 16,384², values only", "svd", 1),
]
CPU_COMPARISONS = [
    Comparison("CPU, n = 8,000, values only", "cpu", 0),
    Comparison("CPU, n = 8,000, all vectors", "cpu", 1),
    Comparison("CPU, 16 ranks, n = 8,000, all vectors", "cpu_ranks", 0),
]

# The cases whose stages are shown: title, measurement and case.
STAGED = [
    ("n = 32,768", "eig32768", 0),
    ("n = 50,000", "eig50000", 1),
    ("n = 50,000 in 4 GiB", "eig50000", 0),
    ("n = 150,000, values", "goe150000", 0),
    ("SVD of 16,384²", "svd", 0),
    ("SVD of 2,000,000 × 2,000 in 4 GiB", "tall", 0),
]
