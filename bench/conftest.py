"""Inputs for the benchmarks, and the table that they end with."""

import os
import time
from collections import defaultdict
from functools import partial
from itertools import cycle
from pathlib import Path
from timeit import timeit

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from targets import RATIOS

import pbfast
from pbfast import backends, threads

TIMES = defaultdict(dict)  # job -> contender -> seconds
NOTES = []
TABLES = defaultdict(dict)  # module -> its jobs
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


@pytest.fixture
def race(request):
    """Times contenders in turns, so that the machine's drift falls on all alike.

    A job maps names to contenders, each a function and the inputs that it takes in order. The
    medians go into the table of the calling module.
    """

    def race(jobs, seconds=4):
        entries = {
            id(entry): entry for contenders in jobs.values() for entry in contenders.values()
        }
        inputs = {key: cycle(given) for key, (_, given) in entries.items()}
        times = defaultdict(list)
        for _ in range(TURNS):
            for key, (function, _) in entries.items():
                end, taken = time.perf_counter() + seconds / TURNS, []
                while time.perf_counter() < end:
                    taken.append(timeit(partial(function, next(inputs[key])), number=1))
                times[key] += taken[len(taken) > 1 :]  # without the one that warms the caches
        for job, contenders in jobs.items():
            TIMES[job] = {name: np.median(times[id(entry)]) for name, entry in contenders.items()}
            TABLES[request.module.__name__][job] = None
        return TIMES

    return race


def table(jobs):
    """Ratios are to the first contender of a row."""
    contenders = list(dict.fromkeys(name for job in jobs for name in TIMES[job]))
    yield "| | " + " | ".join(contenders) + " |"
    yield "|---" * (len(contenders) + 1) + "|"
    for job in jobs:
        cells = {name: f"{1e3 * t:,.{1 if t < 0.1 else 0}f}" for name, t in TIMES[job].items()}
        first, *others = TIMES[job]
        for name in others if first == "native" else ():
            cells[name] += f" ({TIMES[job][name] / TIMES[job][first]:,.1f}x)"
        yield f"| {job} | " + " | ".join(cells.get(name, "") for name in contenders) + " |"


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write(f"\n{backends.description()}, {threads.count(None)} threads; median ms")
    for jobs in TABLES.values():
        write("\n" + "\n".join(table(jobs)))
    write("")
    for job, ours, rival, floor, goal in RATIOS:
        if {ours, rival} <= TIMES[job].keys():
            ratio = TIMES[job][rival] / TIMES[job][ours]
            verdict = "goal met" if ratio >= goal else "floor met" if ratio >= floor else "MISSED"
            write(f"{job}, {ours} / {rival}: {ratio:,.2f}x (floor {floor}, goal {goal}): {verdict}")
    for line in NOTES:
        write(line)
