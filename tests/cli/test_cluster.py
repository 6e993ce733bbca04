"""Against a real scheduler and two workers, on loopback."""

import json
import logging
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster
from outputs import contents, wait_for

from pbfast.batch import cluster

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def start(tmp_path):
    """Starts a module of Python as a process, which ends with the test."""
    with ExitStack() as processes:

        def start(*arguments, cwd=tmp_path, **options):
            command = [sys.executable, "-m", *arguments]
            process = processes.enter_context(subprocess.Popen(command, cwd=cwd, **options))
            processes.callback(process.kill)
            return process

        yield start


@pytest.fixture
def running(start, tmp_path):
    """The address, the scheduler and one of its two workers."""
    (elsewhere := tmp_path / "elsewhere").mkdir()
    about = elsewhere / "scheduler.json"
    scheduler = start(
        "dask", "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", about, cwd=elsewhere
    )
    wait_for(lambda: about.exists() and about.read_text().endswith("}"))
    address = json.loads(about.read_text())["address"]
    worker = "dask", "worker", address, *LOOPBACK, "--no-nanny", "--nthreads", "1"
    doomed, _ = (start(*worker, cwd=elsewhere) for _ in range(2))
    with Client(address, set_as_default=False) as watcher:
        watcher.wait_for_workers(2, timeout=60)
    return address, scheduler, doomed


def test_a_worker_may_die_and_the_results_are_those_of_a_local_run(
    run, save, start, running, tmp_path
):
    save(*(f"in/{i % 3}/{i}.jpg" for i in range(150)))
    (tmp_path / "in/empty.png").touch()
    address, _, doomed = running
    command = "pbfast", "detect", "in", "-o", "out", "--scheduler", address
    client = start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    wait_for(lambda: len(list(tmp_path.glob("out/*/[!.]*.png"))) >= 40)
    doomed.kill()
    done = len(list(tmp_path.glob("out/*/[!.]*.png")))

    printed = client.communicate(timeout=120)[0]
    assert done < 150
    assert client.returncode == 1
    assert "empty.png" in printed
    assert "150 of 151 done" in printed
    run("detect in -o local")
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_a_lost_scheduler_is_named(save, start, running, tmp_path):
    save(*(f"in/{i}.jpg" for i in range(150)))
    address, scheduler, _ = running
    command = "pbfast", "detect", "in", "-o", "out", "--scheduler", address
    client = start(*command, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: list(tmp_path.glob("out/[!.]*.png")))
    scheduler.kill()
    printed = client.communicate(timeout=120)[1]
    assert printed == f"pbfast: the scheduler at {address} is lost; run this again to go on\n"


def test_a_scheduler_that_does_not_answer_is_named(run, save, monkeypatch):
    save("a.png")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        failed, printed = run(f"detect a.png -o out --scheduler 127.0.0.1:{ours.getsockname()[1]}")
    assert failed
    assert "no Dask scheduler answers at 127.0.0.1" in printed
    assert logging.getLogger("distributed.client").isEnabledFor(logging.ERROR)


@pytest.fixture
def in_process():
    """A scheduler and a worker in this process, which start quickly."""
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **where
    ) as local:
        yield local


def test_it_says_when_no_worker_is_left_and_goes_on_with_a_new_one(in_process, caplog):
    with Client(in_process, set_as_default=False) as client:
        workers = cluster._Workers(client, "ADDRESS")
        capacities = []
        for count in (1, 0, 0, 1):
            in_process.scale(count)
            wait_for(lambda count=count: len(client.nthreads()) == count)
            capacities.append(workers.capacity())
    assert capacities == [2, 0, 0, 2]
    assert caplog.text.count("no workers are left") == 1


@pytest.mark.parametrize("who", ["scheduler", "worker"])
def test_another_version_is_refused(run, save, in_process, monkeypatch, tmp_path, who):
    def version(name):
        return "1.0" if threading.current_thread() is threading.main_thread() else "0.2"

    save("a.png")
    monkeypatch.setattr(cluster, "version", version)
    if who == "worker":
        monkeypatch.setattr(cluster, "_check_scheduler", lambda client: None)
    failed, printed = run(f"detect a.png -o out --scheduler {in_process.scheduler_address}")
    assert failed
    assert f"the {who}" in printed
    assert "has pbfast 0.2; install pbfast 1.0" in printed
    assert not (tmp_path / "out").exists()
