"""The whole pipeline and each kernel, beside the numpy back end and the yardsticks."""

import os
from functools import partial
from pkgutil import resolve_name
from timeit import timeit

import numpy as np
import pytest
import targets
from yardsticks import BANK, RADII, OpenCV, PlainNumpy, inertia

import pbfast
from pbfast import threads

OURS = {"native": {}, "1 thread": {"threads": 1}} | {
    name: {"backend": name} for name in ("numba", "torch", "numpy")
}
THEIRS = {"plain NumPy": PlainNumpy(), "OpenCV + scikit-learn": OpenCV()}

PEER = os.environ.get("PBFAST_PEER")  # module:function, another detector of an RGB uint8 array


@pytest.fixture(scope="module")
def steps(photos):
    return [pbfast.stages(photo, combine="classic") for photo in photos]


def field(ours, theirs, inputs):
    """Our function with each set of options, and `theirs` with each recipe."""
    ours(inputs[0], backend="numba")  # compiles
    return {name: (partial(ours, **options), inputs) for name, options in OURS.items()} | {
        name: (partial(theirs, recipe), inputs) for name, recipe in THEIRS.items()
    }


def test_pblite(race, photos):
    """The yardsticks do the same work for both forms of step 4, so one race serves both."""
    classic = partial(pbfast.pblite, combine="classic")
    contenders = field(pbfast.pblite, lambda recipe, x: recipe.pblite(x), photos)
    contenders |= {"peer": (resolve_name(PEER), photos)} if PEER else {}
    more = {name: (partial(classic, **options), photos) for name, options in OURS.items()}
    race({"pblite": contenders, "pblite, classic": more | {n: contenders[n] for n in THEIRS}})


@pytest.mark.parametrize("combine", ["learned", "classic"])
def test_second_thread(note, photos, combine):
    """Beside what the machine gives to work that shares nothing: an image to a thread."""

    def seconds(outer, inner):
        detect = partial(pbfast.pblite, combine=combine, threads=inner)
        return timeit(lambda: threads.mapped(detect, photos * 2, outer), number=1)

    times = np.array([[seconds(*way) for way in ((1, 1), (1, 2), (2, 1))] for _ in range(15)])
    _, ours, limit = np.median(times[:, :1] / times, 0)
    met = targets.verdict(ours >= targets.SECOND_THREAD)
    note(f"A second thread, {combine}: {ours:.2f}x; on separate images {limit:.2f}x: {met}")


def test_correlate(race, steps):
    ours, greys = partial(pbfast.correlate, filters=BANK), [s.grey for s in steps]
    race({"correlate, 200 filters": field(ours, lambda r, x: r.correlate(x), greys)}, 1.5)


@pytest.mark.parametrize(("dimensions", "k"), [(3, 16), (20, 64), (200, 64)])
def test_kmeans(race, note, photos, steps, dimensions, k):
    """Colours, or the responses of some of the filters."""
    if dimensions == 3:
        sets = [photo.reshape(-1, 3).astype("f") for photo in photos[:3]]
    else:
        some = BANK[:: len(BANK) // dimensions]
        sets = [pbfast.correlate(s.grey, some).reshape(dimensions, -1).T.copy() for s in steps[:3]]
    job = f"kmeans, {dimensions}-D"
    race({job: field(partial(pbfast.kmeans, k=k), lambda r, x: r.cluster(x, k), sets)}, 1.5)
    ratio = np.mean(
        [inertia(x, pbfast.kmeans(x, k)[1]) / inertia(x, OpenCV().cluster(x, k)) for x in sets]
    )
    met = targets.verdict(ratio <= targets.INERTIA)
    note(f"{job}: {ratio:.3f}x MiniBatchKMeans's inertia: {met}")


def test_half_disc_gradient(race, steps):
    ours, maps = partial(pbfast.half_disc_gradient, radii=RADII), [s.textons for s in steps]
    race({"half_disc_gradient": field(ours, lambda r, x: r.gradient(x, 64), maps)}, 1.5)
