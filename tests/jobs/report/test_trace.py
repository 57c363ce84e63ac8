"""--trace, and --fp64 where there is no GPU."""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from program import DEVICE, MPIRUN, SMALL_BUDGET, assert_solves, eig, listing, minij, report


def tracks():
    """The spans of each (worker, track), as (begin, end, name, bytes) in nanoseconds."""
    events = json.loads(Path("out/trace.json").read_text())["traceEvents"]
    workers = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    found = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            begin, length = round(event["ts"] * 1000), round(event["dur"] * 1000)
            span = (begin, begin + length, event["name"], event.get("args", {}).get("bytes", 0))
            found[workers[event["pid"]], names[event["tid"]]].append(span)
    return found


def is_collective(track, span):
    return span[2] == "sum" or (track == "network" and not span[2].endswith("device"))


def test_trace_accounts_for_every_worker_stage_and_byte():
    n, device, host = (400, "512KiB", "96KiB") if DEVICE == "cpu" else (3000, SMALL_BUDGET, "8MiB")
    budgets = ["--device-memory", device, "--host-memory", host]
    eig(f"gallery:minij:{n}", "--trace", "--gpus", "0,0", *budgets, launcher=[*MPIRUN, "-n", 2])
    assert_solves(minij(n))
    found = tracks()
    assert {worker for worker, _ in found} == {f"worker {n} (rank {n // 2})" for n in range(4)}

    moved, stages = Counter(), Counter()
    for (worker, track), spans in found.items():
        # Viewers drop a span that crosses the end of one that encloses its start.
        ends = []
        for begin, end, name, size in sorted(spans, key=lambda span: (span[0], -span[1])):
            ends = [other for other in ends if other > begin]
            assert 0 <= begin <= end <= min(ends, default=end)
            ends.append(end)
            moved[f"tile {track}" if name == "tile" else name] += size
            if (worker, track) == ("worker 0 (rank 0)", "stages"):
                stages[name] += 1
    assert set(stages) == set(report()["seconds"]["stages"])
    assert moved["read scratch"] > 0
    assert report()["bytes"] == {
        "to_device": moved["to device"] + moved["tile upload"],
        "from_device": moved["from device"] + moved["tile download"],
        "disk_read": moved["read scratch"],
        "disk_written": moved["write scratch"],
        "network": sum(span[3] for (_, track), spans in found.items() for span in spans if is_collective(track, span)),
    }
    assert report()["bytes"]["network"] > 0
    assert report()["transport"] == "mpi"


def test_report_names_the_transport():
    for options, name in ([], "none"), (["--gpus", "0,0"], "threads"), (["--gpus", "0,0", "--transport", "mpi"], "mpi"):
        eig("gallery:minij:60", "--method", "direct", *options, out=name)
        assert report(name)["transport"] == name
        assert (report(name)["bytes"]["network"] > 0) == (name != "none")
    refused = eig("gallery:minij:60", "--gpus", "0,0", "--transport", "nccl", device="cpu", code=2)
    assert "on the CPU" in refused.stderr


def test_interrupted_run_leaves_its_trace():
    eig("gallery:minij:300", "--trace", "--method", "direct", "--time-limit", "0.001s", code=75)
    assert "load" in [span[2] for span in tracks()["worker 0 (rank 0)", "stages"]]


def test_trace_that_cannot_be_written_spoils_no_result():
    os.makedirs("out/trace.json/in the way")
    assert "no trace" in eig("gallery:minij:20", "--trace").stderr
    assert_solves(minij(20))
    assert "trace.json.partial" not in listing()


def test_emulated_doubles_need_a_gpu():
    assert "on the CPU" in eig("gallery:minij:20", "--fp64", "emulated", device="cpu", code=2).stderr
    assert not os.listdir()
    cluster = ["--dry-run", "--json", "--gpu-memory", "24GB", "--node-memory", "256GiB"]
    plans = [eig("gallery:goe:9000", *cluster, "--fp64", how, device="cuda").stdout for how in ("native", "emulated")]
    native, emulated = (json.loads(plan)["plan"]["memory"]["device_peak"] for plan in plans)
    assert emulated - native == pytest.approx(2 << 30, abs=1 << 10)
