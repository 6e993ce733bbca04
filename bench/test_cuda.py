"""The detector's figures on a GPU, for 481x321 photos.

PBFAST_BENCH_DEVICE names another device than "cuda", and PBFAST_BENCH_BATCH another largest batch.
"""

import os
import time
from functools import partial

import numpy as np
import pytest
import targets
import torch
from device_work import counting

import pbfast

DEVICE = torch.device(os.environ.get("PBFAST_BENCH_DEVICE", "cuda"))
LARGEST = int(os.environ.get("PBFAST_BENCH_BATCH", "128"))
MIDDLE = max(LARGEST // 8, 1)
IS_CUDA = DEVICE.type == "cuda"
DETECTORS = {"default": {}, "classic": {"combine": "classic"}, "accurate": {"weights": "accurate"}}

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(IS_CUDA and not torch.cuda.is_available(), reason="no CUDA GPU"),
]


@pytest.fixture(scope="module")
def name():
    return torch.cuda.get_device_name(DEVICE) if IS_CUDA else str(DEVICE)


@pytest.fixture
def batch_of(photos):
    wide = [np.rot90(p) if p.shape[0] > p.shape[1] else p for p in photos]
    return lambda count: torch.tensor(np.array((wide * count)[:count])).to(DEVICE).movedim(-1, 1)


@pytest.fixture
def val(data):
    """Twenty photos, and their ground truth."""
    paths = sorted(data.glob("BSDS500/images/val/*.jpg"))[::5][: max(LARGEST, 2)]
    if not paths:
        pytest.skip("BSDS500 is absent")
    return paths, [data / "BSDS500/groundTruth/val" / f"{path.stem}.mat" for path in paths]


def waited_for(function):
    def call(given):
        function(given)
        torch.get_device_module(DEVICE).synchronize()

    return call


def detector(kind):
    detect = partial(pbfast.pblite, backend="torch", device=DEVICE, **DETECTORS[kind])
    try:
        detect(np.eye(32))
    except OSError as error:  # the backbone has to be fetched
        pytest.skip(str(error))
    return detect


@pytest.mark.parametrize("count", sorted({1, MIDDLE, LARGEST}))
@pytest.mark.parametrize("kind", DETECTORS)
def test_batches(timed, benchmark, note, turn, name, batch_of, kind, count):
    timed(f"{kind}, {name}", f"batch of {count}", waited_for(detector(kind)), [batch_of(count)], 2)
    if count == LARGEST:
        rate = count / benchmark.stats.stats.median
        goal = f" (goal on an H100: {targets.CUDA_IMAGES_A_SECOND:,})" * (kind == "default")
        note(f"{kind}, {name}, turn {turn + 1}: {rate:,.0f} images/s{goal}")


@pytest.mark.parametrize("kind", ["default", "classic"])
def test_work_and_memory(note, batch_of, kind):
    detect, batch = detector(kind), batch_of(MIDDLE)
    detect(batch)
    if IS_CUDA:
        torch.cuda.reset_peak_memory_stats(DEVICE)
    with counting() as work:
        detect(batch)
    note(
        f"{kind}, batch of {MIDDLE}: {work.operations:,} operations, {work.reads} reads, "
        f"{work.uploads} uploads, {work.gigabytes / MIDDLE:.2f} GB moved an image"
    )
    if IS_CUDA:
        note(f"{kind}: {torch.cuda.max_memory_allocated(DEVICE) / MIDDLE / 1e6:.0f} MB an image")


@pytest.mark.parametrize("kind", ["default", "classic"])
def test_quality(note, name, val, kind):
    paths, truths = val
    on_device = pbfast.score(map(detector(kind), paths), truths).ods
    native = pbfast.score(map(partial(pbfast.pblite, **DETECTORS[kind]), paths), truths).ods
    note(f"{kind}, ODS on {len(paths)} val photos: {on_device:.3f} on {name}, {native:.3f} native")
    assert on_device == pytest.approx(native, abs=0.01)


@pytest.fixture(scope="module", params=["float32", "autocast", "autocast, compiled"])
def module(request):
    """Its way of running, and a function."""
    boundaries = pbfast.nn.Boundaries().to(DEVICE)
    if "compiled" in request.param:
        boundaries = torch.compile(boundaries, fullgraph=True)
    mixed = torch.autocast(DEVICE.type, torch.bfloat16, enabled="autocast" in request.param)
    return request.param, mixed(boundaries)


@pytest.mark.parametrize("passes", ["forward", "forward and backward"])
def test_module(timed, name, batch_of, module, passes):
    way, boundaries = module
    batch = (batch_of(MIDDLE) / 255).requires_grad_(passes != "forward")

    def step(images):
        soft = boundaries(images)
        if images.requires_grad:
            soft.mean().backward()

    timed(f"Boundaries, batch of {MIDDLE}, {way}, {name}", passes, waited_for(step), [batch], 1)


@pytest.mark.parametrize("k", [16, 1024])
def test_kmeans(timed, name, batch_of, k):
    points = batch_of(MIDDLE).movedim(1, -1).reshape(-1, 3).float()
    cluster = waited_for(partial(pbfast.kmeans, k=k, backend="torch"))
    timed(f"kmeans, {len(points):,} colours, {name}", f"k = {k}", cluster, [points])


def test_fit(note, name, val):
    times = []
    pbfast.fit(
        *val,
        steps=max(LARGEST, 4),
        device=DEVICE,
        progress=lambda _: times.append(time.perf_counter()),
    )
    note(f"fit, {name}: {1 / np.median(np.diff(times)):.1f} steps/s")
