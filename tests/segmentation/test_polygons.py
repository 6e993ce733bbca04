import json
import shutil
import subprocess

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import measure

import pbfast
from pbfast.segmentation import vector_files
from pbfast.segmentation.merging import superpixels
from pbfast.segmentation.outlines import outlines
from pbfast.segmentation.polygons import polygons

label_maps = arrays(
    np.int16,
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.sampled_from([-1, 0, 7]),
    fill=st.nothing(),
)


def shapes(found):
    return [shapely.Polygon(polygon.exterior, polygon.holes) for polygon in found]


def ring_and_core():
    distance = np.hypot(*(np.indices((60, 80)) - np.array([25, 50])[:, None, None]))
    return (distance < 20).astype(int) + (distance < 10)


@given(label_maps)
def test_exact_polygons_hold_just_their_pixels(labels):
    found = polygons(labels, tolerance=0)
    assert len(found) == measure.label(labels, background=99, connectivity=1).max()
    drawn = np.full(labels.shape, 99)
    for polygon, shape in zip(found, shapes(found), strict=True):
        inside = shapely.contains_xy(shape, *np.indices(labels.shape))
        assert shape.area == inside.sum()
        drawn[inside] = polygon.label
    assert np.array_equal(drawn, labels)


@given(label_maps, st.sampled_from([0, 1.5, 5]))
def test_neighbours_share_their_borders_exactly(labels, tolerance):
    pieces = shapes(polygons(labels, tolerance))
    assert shapely.is_valid(pieces).all()
    assert shapely.coverage_is_valid(pieces)
    assert shapely.area(pieces).sum() == shapely.union_all(pieces).area == labels.size


def test_smoothing_keeps_holes_and_places_with_far_fewer_points():
    labels = ring_and_core()
    found = polygons(labels)
    assert [(one.label, len(one.holes)) for one in found] == [(0, 1), (1, 1), (2, 0)]
    exact = polygons(labels, 0)
    assert shapely.hausdorff_distance(shapes(found), shapes(exact)).max() < 1.5
    assert len(found[1].exterior) < len(exact[1].exterior) / 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((np.eye(3),), "integers"), (([1, 2],), "2 dimensions"), (([[1]], -1), "0 or more")],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        polygons(*arguments)


def test_geojson_has_x_first_and_anticlockwise_outer_rings():
    colors = np.array([[0, 0, 0], [255, 16, 1], [9, 9, 9]], np.uint8)
    text = vector_files.regions_geojson(polygons(ring_and_core()), colors)
    ground, ring, _ = shapely.from_geojson(text).geoms
    assert ground.bounds == (0, 0, 80, 60)
    assert ring.centroid.coords[0] == pytest.approx((50.5, 25.5), abs=0.3)
    assert (ring.exterior.is_ccw, ring.interiors[0].is_ccw) == (True, False)
    assert json.loads(text)["features"][1]["properties"] == {"label": 1, "fill": "#ff1001"}


@pytest.fixture
def rendered(tmp_path):
    if not shutil.which("rsvg-convert"):
        pytest.skip("rsvg-convert is not installed")

    def render(svg, zoom=1):
        command = ["rsvg-convert", "--background-color=white", "-o", tmp_path / "svg.png"]
        subprocess.run([*command, f"--zoom={zoom}"], input=svg.encode(), check=True)
        return pbfast.read_image(tmp_path / "svg.png").astype(int)

    return render


def test_the_svg_of_regions_renders_as_their_colours_without_seams(photo, rendered):
    labels = superpixels(photo, 12)
    colors = np.random.default_rng(0).integers(0, 100, (12, 3), np.uint8)
    picture = rendered(vector_files.regions_svg(polygons(labels), colors, labels.shape))
    assert np.mean((picture == colors[labels]).all(-1)) > 0.85
    assert picture.max() < 120  # the white ground shows nowhere


def test_a_large_svg_has_no_seams_when_it_is_shown_small(rendered):
    labels = np.indices((40, 4000))[1] // 101
    svg = vector_files.regions_svg(polygons(labels), np.zeros((40, 3), np.uint8), labels.shape)
    assert rendered(svg, zoom=0.25).max() < 20


def test_the_svg_of_outlines_renders_on_the_edge(rendered):
    mask = ring_and_core() > 0
    ink = 255 - rendered(vector_files.outlines_svg(outlines(mask)))[..., 0]
    distance = np.hypot(*(np.indices(mask.shape) - np.array([25, 50])[:, None, None]))
    assert np.average(abs(distance - 20), weights=ink) < 0.45
    assert ink.sum() / 255 == pytest.approx(2 * np.pi * 20, rel=0.1)
