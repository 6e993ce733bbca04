import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans
from strategies import rngs

import pbfast


def inertia(points, labels):
    return sum(
        points[labels == i].var(0, float).sum() * (labels == i).sum() for i in np.unique(labels)
    )


def inertia_ratio(points, labels, k):
    peer = MiniBatchKMeans(k, n_init=1, random_state=0).fit_predict(points)
    return inertia(points, labels) / inertia(points, peer)


@given(rngs, st.integers(1, 3000), st.integers(1, 30), st.integers(1, 40))
def test_each_point_gets_its_nearest_centre(backend, rng, n, dimensions, k):
    points = rng.normal(size=(n, dimensions))
    centres, labels = pbfast.kmeans(points, k, backend=backend)
    assert centres.shape == (k, dimensions)
    distances = cdist(points, centres, "sqeuclidean")
    np.testing.assert_allclose(distances[np.arange(n), labels], distances.min(1), atol=1e-4)


@pytest.mark.parametrize("dimensions", [1, 3, 50])
def test_inertia_is_as_low_as_scikit_learns(backend, dimensions):
    points = np.random.default_rng(0).laplace(size=(20_000, dimensions)).astype("f")
    assert inertia_ratio(points, pbfast.kmeans(points, 16, backend=backend)[1], 16) < 1.05


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-25), (0, 1e25)])
def test_offset_and_scale_do_not_matter(offset, scale):
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=2000)
    _, labels = pbfast.kmeans((truth + rng.normal(0, 0.01, 2000)) * scale + offset, 5)
    assert len(set(zip(truth, labels, strict=True))) == len(set(labels)) == 5


def test_rare_points_get_spare_centres(backend):
    points = np.zeros((100_000, 2))
    points[[5, 70_000]] = (1, 0), (0, 1)
    centres, labels = pbfast.kmeans(points, 8, backend=backend)
    np.testing.assert_array_equal(centres[labels], points)


def test_the_seed_decides_and_threads_do_not():
    points = np.random.default_rng(0).random((50_000, 3))
    one, three, other = (
        pbfast.kmeans(points, 9, seed=s, threads=t)[1] for s, t in [(1, 1), (1, 3), (2, 1)]
    )
    assert (one == three).all()
    assert (one != other).any()


def texton_ratio(image, bank):
    stages = pbfast.stages(image, combine="classic", bank=bank)
    responses = (
        pbfast.correlate(stages.grey, bank / np.abs(bank).max()).reshape(len(bank), -1).T.copy()
    )
    return inertia_ratio(responses, stages.textons.ravel(), 64)


def test_textons_cluster_the_exact_responses_of_photos(data):
    photos = sorted((data / "BSDS500/images/val").glob("*.jpg"))[::34]
    assert np.mean([texton_ratio(photo, pbfast.filter_bank()) for photo in photos]) < 1.10


@pytest.mark.parametrize(
    "bank",
    [
        pbfast.filter_bank(),
        pbfast.gabor_bank(),
        pbfast.dog_bank([1], 4, 7) * 1e20,
        np.random.default_rng(0).normal(size=(20, 9, 6)),
    ],
    ids=["default", "gabor", "huge values", "random"],
)
def test_textons_cluster_the_exact_responses_of_any_bank(photo_path, bank):
    assert texton_ratio(pbfast.read_image(photo_path)[::2, ::2], bank) < 1.10


@pytest.mark.parametrize(
    ("points", "k", "cause"), [([[np.nan]], 1, "NaN"), ([], 1, "empty"), ([[1]], 0, "k must be")]
)
def test_bad_input_is_named(points, k, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.kmeans(points, k)
