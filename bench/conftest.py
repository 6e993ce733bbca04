"""Inputs for the benchmarks, and the table that they end with."""

import os
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from timeit import timeit

import numpy as np
import pytest
import targets
from matplotlib.cbook import get_sample_data

import pbfast
from pbfast import backends, threads

SAMPLES = defaultdict(lambda: defaultdict(list))  # job -> contender -> seconds, over all turns
TABLES = defaultdict(dict)  # module -> its jobs
NOTES = []
TURNS = 3


@pytest.fixture(scope="session")
def data():
    return Path(os.environ.get("PBFAST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def photos(data):
    """Ten 481x321 photos from BSDS500's val split or, without it, matplotlib's at that size."""
    paths = sorted(data.glob("BSDS500/images/val/*.jpg"))[::10]
    NOTES.append("Photos: " + ("BSDS500 val, every tenth" if paths else "grace_hopper.jpg"))
    sample = pbfast.read_image(get_sample_data("grace_hopper.jpg", asfileobj=False))
    return [pbfast.read_image(path) for path in paths] or [sample[:481, 96:417].copy()]


@pytest.fixture(scope="session")
def mosaic(photos):
    """An image of any size, tiled from the photos, so that detail per pixel stays the same."""
    row = np.hstack([np.rot90(p) if p.shape[0] > p.shape[1] else p for p in photos])

    def mosaic(width, height):
        ys, xs = (np.arange(height) + 100) % row.shape[0], (np.arange(width) + 200) % row.shape[1]
        return np.ascontiguousarray(row[ys].take(xs, 1))

    return mosaic


@pytest.fixture
def note():
    return NOTES.append


@pytest.fixture(params=range(TURNS), ids=lambda turn: f"turn{turn + 1}")
def turn(request):
    """A test's contenders all run before any runs again, so the machine's drift falls on all."""
    return request.param


@pytest.fixture
def timed(benchmark, turn, request):
    """Times one turn of a contender in a job, on each of the inputs in order."""

    def timed(job, contender, function, inputs, seconds=0.5):
        earlier, given = SAMPLES[job][contender], cycle(inputs)
        if earlier:
            usual = np.median(earlier)
        else:  # the first call may compile, or fill a cache
            usual = timeit(lambda: function(inputs[0]), number=1)
            if usual < seconds:
                usual = timeit(lambda: function(inputs[0]), number=1)
        benchmark.group = job
        benchmark.pedantic(
            function,
            setup=lambda: ((next(given),), {}),
            rounds=max(int(seconds / usual), 1),
            warmup_rounds=int(usual < seconds),
        )
        earlier += benchmark.stats.stats.data
        TABLES[request.module.__name__][job] = None

    return timed


def table(times):
    """Where a row starts with the native back end, the others have their ratio to it."""
    contenders = list(dict.fromkeys(name for row in times.values() for name in row))
    yield "| | " + " | ".join(contenders) + " |"
    yield "|---" * (len(contenders) + 1) + "|"
    for job, row in times.items():
        cells = {name: f"{1e3 * t:,.{1 if t < 0.1 else 0}f}" for name, t in row.items()}
        if "native" in row:
            for name in row.keys() - {"native"}:
                cells[name] += f" ({row[name] / row['native']:,.1f}x)"
        yield f"| {job} | " + " | ".join(cells.get(name, "") for name in contenders) + " |"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    times = {
        job: {name: np.median(samples) for name, samples in row.items() if samples}
        for job, row in SAMPLES.items()
    }
    write(f"\n{backends.description()}, {threads.count(None)} threads; median ms over all turns")
    for jobs in TABLES.values():
        write("\n" + "\n".join(table({job: times[job] for job in jobs})))
    write("")
    for line in (*targets.verdicts(times), *NOTES):
        write(line)
