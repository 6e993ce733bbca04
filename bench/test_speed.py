"""The whole pipeline and each kernel, on every back end and beside the yardsticks."""

from functools import partial

import numpy as np
import pytest
import targets
from yardsticks import BANK, RADII, OpenCV, PlainNumpy, inertia

import pbfast

OURS = {"native": {}, "1 thread": {"threads": 1}} | {
    name: {"backend": name} for name in ("numba", "torch", "numpy")
}
THEIRS = {"plain NumPy": PlainNumpy(), "OpenCV + scikit-learn": OpenCV()}
CLUSTERS = {3: 16, 20: 64, 200: 64}  # by the points' dimensions

every_contender = pytest.mark.parametrize("contender", [*OURS, *THEIRS])


@pytest.fixture(scope="module")
def steps(photos):
    return [pbfast.stages(photo, combine="classic") for photo in photos]


@pytest.fixture(scope="module")
def points(photos, steps):
    """Colours, or the responses of some of the filters, by their dimensions."""
    sets = {3: [photo.reshape(-1, 3).astype("f") for photo in photos[:3]]}
    for dimensions in (20, 200):
        some = BANK[:: len(BANK) // dimensions]
        responses = (pbfast.correlate(s.grey, some) for s in steps[:3])
        sets[dimensions] = [r.reshape(dimensions, -1).T.copy() for r in responses]
    return sets


def entry(contender, ours, theirs):
    """Our function with the contender's options, or `theirs` with its recipe."""
    if contender in OURS:
        return partial(ours, **OURS[contender])
    return partial(theirs, THEIRS[contender])


@every_contender
@pytest.mark.parametrize("combine", ["learned", "classic"])
def test_pblite(timed, photos, combine, contender):
    job = "pblite" if combine == "learned" else "pblite, classic"
    ours = partial(pbfast.pblite, combine=combine)
    timed(job, contender, entry(contender, ours, lambda r, x: r.pblite(x)), photos, seconds=1)


def test_accurate(timed, photos):
    timed(
        "pblite, accurate", "native", partial(pbfast.pblite, weights="accurate"), photos, seconds=4
    )


@every_contender
def test_correlate(timed, steps, contender):
    function = entry(
        contender, partial(pbfast.correlate, filters=BANK), lambda r, x: r.correlate(x)
    )
    timed("correlate, 200 filters", contender, function, [s.grey for s in steps])


@every_contender
@pytest.mark.parametrize(("dimensions", "k"), CLUSTERS.items())
def test_kmeans(timed, points, dimensions, k, contender):
    function = entry(contender, partial(pbfast.kmeans, k=k), lambda r, x: r.cluster(x, k))
    timed(f"kmeans, {dimensions}-D", contender, function, points[dimensions], seconds=0.3)


@pytest.mark.parametrize(("dimensions", "k"), CLUSTERS.items())
def test_inertia(note, points, dimensions, k):
    ratios = [
        inertia(x, pbfast.kmeans(x, k)[1]) / inertia(x, OpenCV().cluster(x, k))
        for x in points[dimensions]
    ]
    met = targets.verdict(np.mean(ratios) <= targets.INERTIA)
    note(f"kmeans, {dimensions}-D: {np.mean(ratios):.3f}x MiniBatchKMeans's inertia: {met}")


@every_contender
def test_half_disc_gradient(timed, steps, contender):
    ours = partial(pbfast.half_disc_gradient, radii=RADII)
    function = entry(contender, ours, lambda r, x: r.gradient(x, 64))
    timed("half_disc_gradient", contender, function, [s.textons for s in steps])
