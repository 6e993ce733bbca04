import builtins
import io
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import pbfast
from pbfast import threads


@pytest.mark.parametrize("name", ["native", "numba"])
@pytest.mark.parametrize("combine", ["learned", "classic"])
def test_thread_counts_and_concurrent_callers_get_identical_maps(photo_path, combine, name):
    tall = np.tile(pbfast.read_image(photo_path), (2, 1, 1))  # more than one strip
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(
            lambda n: pbfast.pblite(tall, combine=combine, backend=name, threads=n),
            [1, 1, 2, 3, 16],
        )
    assert all((other == first).all() for other in others)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", ["native", "numba"])
def test_a_forked_worker_works_after_the_parent_has(photo_path, name):
    want = pbfast.pblite(photo_path, backend=name, threads=2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for got in pool.map_async(partial(pbfast.pblite, backend=name), [photo_path] * 2).get(60):
            np.testing.assert_array_equal(got, want)


def test_tasks_run_side_by_side_and_errors_reach_the_caller():
    meeting, caller = threading.Barrier(2, timeout=10), threading.current_thread()

    def task():
        meeting.wait()
        if threading.current_thread() is not caller:
            raise KeyError("from the helper")

    with pytest.raises(KeyError, match="from the helper"):
        threads.run([task, task], 2)


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
@pytest.mark.parametrize(
    ("cgroup", "want"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_quota_limits_the_threads(monkeypatch, cgroup, want):
    texts = {f"/sys/fs/cgroup/{name}": text for name, text in cgroup.items()}
    threads.count(None)  # imports what it needs
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: range(16))
        patch.setattr(os.path, "exists", texts.__contains__)
        patch.setattr(builtins, "open", lambda path: io.StringIO(texts[path]))
        count = threads.count(None)
    assert count == want


def test_detection_needs_no_home_and_no_heavy_import_and_writes_nothing(tmp_path):
    code = (
        "import sys, numpy, pbfast; assert pbfast.pblite(numpy.tri(40)).any();"
        "print({'torch', 'numba', 'matplotlib', 'cv2', 'scipy'} & set(sys.modules))"
    )
    environment = {"HOME": str(tmp_path / "absent"), "PATH": os.defpath}
    environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("set()\n", "")
    assert not list(tmp_path.iterdir())
