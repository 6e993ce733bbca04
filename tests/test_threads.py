import multiprocessing
import os
import subprocess
import sys
import threading
from ast import literal_eval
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


@pytest.mark.skipif(sys.platform != "linux", reason="affinity is Linux's")
def test_only_the_cores_that_the_process_may_use_get_a_thread():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from pbfast import threads; print(threads.count(None))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


LEAN = """
import sys, numpy, PIL.Image, cv2
before = set(sys.modules)
import pbfast
for image in (numpy.tri(40), numpy.tri(900), *sys.argv[1:]):
    assert pbfast.pblite(image).any() and pbfast.regions(image, 2).any()
print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""


def test_detection_needs_only_three_libraries_and_no_home_and_writes_nothing(tmp_path, photo_path):
    environment = {"HOME": str(tmp_path / "absent"), "PATH": os.defpath}
    environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    command = [sys.executable, "-c", LEAN, photo_path, photo_path.with_name("logo2.png")]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == ""
    ours = {name for name in literal_eval(done.stdout) if not name.startswith(("_", "cython"))}
    assert ours <= {"pbfast", "numpy", "PIL", "cv2"}
    assert not list(tmp_path.iterdir())
