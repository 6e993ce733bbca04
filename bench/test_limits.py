"""How near the kernels come to the machine's limit, and what the speed of textons costs.

The limit is the rate of multiply-adds in a large one-thread float32 matrix product. A kernel's
work is its arithmetic in the same unit: operations on one 32-bit lane.
"""

from timeit import repeat

import numpy as np
import pytest
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits
from yardsticks import BANK, ORIENTATIONS, RADII, inertia

import pbfast
from pbfast import backends
from pbfast.classic import convolution, gradients
from pbfast.learned.weights import load_weights

SHAPE = (321, 481)
PIXELS = SHAPE[0] * SHAPE[1]
KERNELS = backends.choose("native").kernels
RNG = np.random.default_rng(0)


def correlation():
    bank, plane = convolution.projection(BANK), RNG.random(SHAPE, np.float32)
    out, rows = np.empty((len(bank.mix), 32, SHAPE[1]), np.float32), np.arange(32)
    work = out[0].size * (bank.columns.size + bank.rows.size + bank.mix.size)
    return work, lambda: KERNELS.correlate(plane, bank, rows, out)


def assignment():
    points, out = RNG.random((12, PIXELS), np.float32).T, np.empty(PIXELS, np.uint16)
    centres = points[:64].copy()
    return PIXELS * centres.size, lambda: KERNELS.nearest(points, centres, out)


def half_disc_work():
    """For a pixel and a label: a byte's addition for each corner, two operations for each term."""
    discs = gradients.outlines(RADII, ORIENTATIONS)
    return discs, 2 * len(discs.offsets) / 4 + 2 * len(RADII) * ORIENTATIONS


def dense_half_discs():
    discs, work = half_disc_work()
    labels = RNG.integers(64, size=SHAPE, dtype=np.uint16)  # so that no label can be skipped
    out = np.empty((len(RADII), ORIENTATIONS, *SHAPE), np.float32)
    return PIXELS * 64 * work, lambda: KERNELS.half_disc_gradient(labels, discs, 0, out)


def sparse_half_discs():
    discs, work = half_disc_work()
    labels = np.array([RNG.integers(k, size=SHAPE) for k in (32, 16, 16)], np.uint16)
    wanted = (RNG.random(SHAPE) < 0.2).astype(np.float32)
    return wanted.sum() * 64 * work, lambda: KERNELS.half_disc_product(
        labels, discs, 0, wanted.copy()
    )


def network():
    """In 8 bits, an operation on a lane is four multiply-adds."""
    network, engine = load_weights(None).network, backends.choose("native", 1)
    architecture, out = network.architecture, np.empty(SHAPE, np.float32)
    multiply_adds = sum(
        network.kernels[layer.name].size * np.prod(architecture.map_shape(layer.name, *SHAPE)[:2])
        for layer in architecture.convolutions
    )
    pixels = RNG.integers(256, size=(*SHAPE, 3), dtype=np.uint8)
    rows, columns, channels = architecture.map_shape("gradients", *SHAPE)
    chi = RNG.random((channels, rows, columns), np.float32).transpose(1, 2, 0)
    sources = {"pixels": lambda *at: pixels[at], "gradients": lambda *at: chi[at]}
    work = multiply_adds / (4 if KERNELS.weight_limit else 1)
    return work, lambda: engine.run_network(network, sources, out)


@pytest.mark.parametrize(
    "case", [correlation, assignment, dense_half_discs, sparse_half_discs, network]
)
def test_share_of_the_limit(note, case):
    work, function = case()
    matrix = RNG.random((1024, 1024), np.float32)
    with threadpool_limits(1):
        limit = 1024**3 / min(repeat(lambda: matrix @ matrix, number=1, repeat=20))
    share = work / min(repeat(function, number=1, repeat=40)) / limit
    note(f"{case.__name__}: {share:.0%} of one core's {limit / 1e9:.0f} G operations/s")


def test_texton_inertia(photos, note):
    ratios = []
    for photo in photos:
        steps = pbfast.stages(photo, combine="classic")
        points = pbfast.correlate(steps.grey, BANK).reshape(len(BANK), -1).T.copy()
        peer = MiniBatchKMeans(64, n_init=1, random_state=0).fit_predict(points)
        ratios.append(inertia(points, steps.textons.ravel()) / inertia(points, peer))
    note(f"Textons' inertia: {np.mean(ratios):.3f}x MiniBatchKMeans's, at worst {max(ratios):.3f}x")
    assert np.mean(ratios) <= 1.10
