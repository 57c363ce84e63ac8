"""serve, submit, status and cancel."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pausing import Pause
from program import DEVICE, MPIRUN, PROGRAM, assert_solves, hermitian, minij, report, run, wait_until

QUEUE = Path("spool/format-1/queue")

BUDGETS = ["--device-memory", "1GiB", "--host-memory", "1GiB"]


def submit(source, *words, out="out", options=(), **more):
    return int(run("submit", Path("spool").resolve(), *options, "--", "eig", source, "-o", out, *words, **more).stdout)


def status():
    return json.loads(run("status", "spool", "--json").stdout)


def states():
    return [job["state"] for job in status()["jobs"]]


def drain(*words, **options):
    return run("serve", "spool", "--device", DEVICE, "--idle-exit", 0, *words, **options)


@contextlib.contextmanager
def server(*words, env=None):
    command = [PROGRAM, "serve", "spool", "--device", DEVICE, *words]
    env = os.environ | (env or {})
    with open("server.log", "w") as log, subprocess.Popen(command, stdout=log, stderr=log, env=env) as process:
        try:
            wait_until(lambda: "serving" in Path("server.log").read_text() or process.poll() is not None)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def held_server(*words):
    """A server that runs on, while its first job waits in the middle of its work until the function given is called."""
    pause = Pause("dense_to_band")
    submit("gallery:minij:200", "--method", "direct", out="large")
    with server(*words, env=pause.env | {"PAUSE_THREAD": "yes"}):
        wait_until(pause.file.exists)
        yield pause.file.unlink


@pytest.mark.parametrize("ranks", [1, 2])
def test_jobs_run_by_priority_then_by_age_and_fail_alone(ranks):
    np.save("bad.npy", hermitian(9) * np.nan)
    for n, priority in enumerate([0, -1, 5, 5], start=1):
        assert submit(f"gallery:minij:{n}", out=f"out{n}", options=["--priority", priority]) == n
    submit("bad.npy", options=["--priority", 9])
    assert states() == ["queued"] * 5

    log = drain(*BUDGETS, "--reserve", "none", launcher=[*MPIRUN, "-n", ranks] if ranks > 1 else []).stderr
    assert re.findall(r"job (\d): started", log) == list("53412")
    assert states() == ["ok"] * 4 + ["failed"]
    for n in range(1, 5):
        assert_solves(minij(n), f"out{n}")
    assert (report("out1")["ranks"], report("out1")["budgets"]["device"]) == (ranks, 1 << 30)


def test_wait_exits_with_the_jobs_code_and_paths_are_the_submitters():
    os.mkdir("here")
    np.save("here/a.npy", hermitian(20))
    with server() as process:
        submit("a.npy", options=["--wait"], cwd="here")
        assert_solves(hermitian(20), "here/out")
        assert "missing.npy" in run("submit", "spool", "--wait", "--", "eig", "missing.npy", "-o", "x", code=2).stderr
        process.terminate()
        assert process.wait() == 0
    assert not status()["served"]


def test_bad_usage_is_refused_at_once():
    assert "smallest" in run("submit", "spool", "--", "eig", "a.npy", "-o", "x", "--smalest", 3, code=2).stderr
    assert "pipe" in run("submit", "spool", "--", "eig", "a.npy", "-o", "-", code=2).stderr
    assert "more than half" in drain(*BUDGETS, "--reserve", "600MiB", code=2).stderr
    assert "no spool" in run("status", "spool", code=2).stderr


@pytest.mark.parametrize(
    "text", ["", "{", '{"priority": 0, "arguments": []}', '{"priority": 0, "arguments": ["serve", "spool"]}']
)
def test_malformed_job_fails_alone(text):
    submit("gallery:minij:5", out="spoiled")
    submit("gallery:minij:5")
    (QUEUE / "1").write_text(text)
    drain()
    assert [(job["state"], job["exit_code"]) for job in status()["jobs"]] == [("failed", 2), ("ok", 0)]


def test_spool_is_private():
    submit("gallery:minij:5")
    assert Path("spool").stat().st_mode & 0o777 == 0o700
    os.chmod("spool", 0o777)
    assert "other users" in drain(code=2).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_only_the_owners_jobs_run():
    submit("gallery:minij:5")
    os.chown(QUEUE / "1", 12345, -1)
    drain()
    assert "another user" in status()["jobs"][0]["error"]
    assert not Path("out").exists()
    os.chown("spool", 12345, -1)
    assert "another user" in drain(code=2).stderr


@pytest.mark.parametrize(("entry", "expected"), [("thesis", "is not a spool"), ("format-2", "later format")])
def test_directory_that_is_no_spool_of_this_release(entry, expected):
    Path("spool", entry).mkdir(parents=True)
    assert expected in drain(code=2).stderr
    assert os.listdir("spool") == [entry]


def test_status_while_the_servers_files_come_and_go():
    submit("gallery:minij:5")
    for job in range(2, 200):
        os.link(QUEUE / "1", QUEUE / str(job))
    mark = QUEUE.parent / "beside.json"
    with ThreadPoolExecutor(1) as client:
        seen = client.submit(lambda: [states() for _ in range(3)])
        while not seen.done():
            os.link(QUEUE / "1", mark)
            mark.unlink()
    assert seen.result() == [["queued"] * 199] * 3


def test_second_server_is_refused():
    with server():
        assert "one server at a time" in drain(code=2).stderr
        assert status()["served"]


def test_status_and_cancel():
    with held_server("--reserve", "none") as release:
        submit("gallery:minij:5", out="waiting")
        assert re.search(r"1  running .*\d+%, about .* left .*gallery:minij:200", run("status", "spool").stdout)
        run("cancel", "spool", 2)
        assert states() == ["running", "cancelled"]
        run("cancel", "spool", 1)
        time.sleep(1)  # a running job looks for its cancellation at most once a second
        release()
        submit("gallery:minij:5", options=["--wait"])
    assert states() == ["cancelled", "cancelled", "ok"]
    assert not Path("large/values.npy").exists()
    assert not Path("waiting").exists()
    assert "ended already" in run("cancel", "spool", 3, code=2).stderr
    assert "no job 4" in run("cancel", "spool", 4, code=2).stderr


def test_small_jobs_run_beside_a_large_one_in_the_reserve_and_the_others_wait():
    np.save("bad.npy", hermitian(9) * np.nan)
    Path("large").mkdir()
    np.save("large/a.npy", hermitian(9))
    with held_server(*BUDGETS, "--reserve", "256MiB") as release:
        submit("gallery:minij:20000", out="too large")
        submit("large/a.npy", out="follows")
        submit("bad.npy", out="bad")
        submit("gallery:minij:30", options=["--wait"])
        assert states() == ["running", "queued", "queued", "queued", "ok"]
        run("cancel", "spool", 2)
        release()
        wait_until(lambda: not os.listdir(QUEUE))
    assert states() == ["ok", "cancelled", "ok", "failed", "ok"]
    assert_solves(minij(30))
    assert_solves(minij(200), "large")
    for memory in ("device", "host"):
        assert [report(out)["budgets"][memory] >> 20 for out in ("out", "large")] == [256, 768]


@pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU's queues are threads")
def test_the_device_outlives_its_job():
    with server("--reserve", "none") as process:
        threads = [set(os.listdir(f"/proc/{process.pid}/task"))]
        for n in (40, 30):
            submit(f"gallery:minij:{n}", "--method", "direct", out=f"out{n}", options=["--wait"])
            threads.append(set(os.listdir(f"/proc/{process.pid}/task")))
            assert_solves(minij(n), f"out{n}")
    assert len((threads[1] - threads[0]) & threads[2]) >= 4


def test_signal_leaves_the_running_job_to_the_next_server():
    submit("gallery:minij:200", "--method", "direct")
    pause = Pause("dense_to_band")
    with server(env=pause.env) as process:
        wait_until(pause.reached)
        process.send_signal(signal.SIGUSR1)
        pause.release(signal.SIGUSR1)
        assert process.wait() == 75
    assert states() == ["queued"]
    drain()
    assert_solves(minij(200))
    assert report()["resumed"]


def test_200_jobs_from_8_processes_while_the_server_is_killed_5_times():
    def ended():
        return sum(name.isdigit() for name in os.listdir("spool/format-1/ended"))

    with ThreadPoolExecutor(8) as submitters:
        ids = submitters.map(lambda n: submit(f"gallery:minij:{1 + n % 20}", out=f"out{n}"), range(1, 201))
        for count in (10, 40, 70, 100, 130):
            with server():
                wait_until(lambda count=count: ended() >= count, pause=0.1)
    assert sorted(ids) == list(range(1, 201))
    drain()
    assert states() == ["ok"] * 200
    for n in range(1, 201):
        assert_solves(minij(1 + n % 20), f"out{n}")
