"""No-data has the label 0, under a mask, and takes nothing from the data."""

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from strategies import rngs

import pbfast

same = np.testing.assert_array_equal


def masked(picture, gaps):
    return np.ma.masked_array(picture, np.dstack([gaps] * 3))


@given(rngs, st.sampled_from([1, 4, 30]), st.sampled_from([0.02, 0.5, 0.9]), st.integers(1, 40))
def test_data_gets_exactly_n_labels_among_gaps_of_any_shape(photo, rng, grain, share, n):
    field = cv2.resize(rng.random((150 // grain, 128 // grain)), (128, 150))
    gaps = field < np.quantile(field, share)
    image = masked(photo, gaps)
    tree = pbfast.hierarchy(image)
    n = min(n, tree.max_regions)
    own = pbfast.regions(image, 1, boundaries=pbfast.canny(photo))
    for labels, count in (tree.cut(n), n), (pbfast.superpixels(image, n), n), (own, 1):
        same(labels.mask, gaps)
        same(labels.data == 0, gaps)
        same(np.unique(labels.compressed()), np.arange(count) + 1)
    assert tree.cut(level=1).max() == tree.ucm.max() == 1


def test_thin_stripes_of_a_large_picture_change_little(photo):
    large = cv2.resize(photo, (1280, 1500))
    gaps = np.add.outer(np.arange(1500), np.arange(1280) // 6) % 150 < 2
    labels = pbfast.regions(masked(large, gaps), 12)
    same(labels.data == 0, gaps)
    whole = pbfast.regions(large, 12)
    assert pbfast.score_superpixels([labels.data], [whole]).accuracy > 0.85


@pytest.mark.parametrize("scale", [1, 0.5, 0.3])
def test_no_region_reaches_through_a_wide_gap(photo_path, scale):
    y, x = np.indices((600, 512))
    labels = pbfast.regions(
        masked(pbfast.read_image(photo_path), abs(x - y // 4 - 180) < 50), 30, scale=scale
    )
    is_left = x - y // 4 < 180
    assert not set(labels[is_left].compressed()) & set(labels[~is_left].compressed())


def test_superpixels_share_the_data_evenly(photo):
    gaps = np.ones((150, 128), bool)
    gaps[40:110, 30:100] = False
    areas = np.bincount(pbfast.superpixels(masked(photo, gaps), 30).compressed())[1:]
    assert areas.max() < 3 * areas.mean()


def test_a_picture_without_data_has_no_regions(photo):
    labels = pbfast.regions(image := masked(photo, np.ones((150, 128), bool)))
    assert labels.mask.all()
    assert pbfast.polygons(labels) == []
    with pytest.raises(ValueError, match="only 0 pixels"):
        pbfast.superpixels(image)


@given(rngs)
def test_masked_pixels_get_no_polygon(rng):
    labels = np.ma.masked_array(
        rng.integers(3, size=(9, 11), dtype="u1"), rng.random((9, 11)) < 0.3
    )
    areas = np.zeros(3)
    for one in pbfast.polygons(labels, 0):
        areas[one.label] += shapely.Polygon(one.exterior, one.holes).area
    same(areas, np.bincount(labels.compressed(), minlength=3))
