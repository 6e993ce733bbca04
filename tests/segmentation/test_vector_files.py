"""SVG files, as svgelements reads them."""

import io
from collections import Counter

import cv2
import numpy as np
import pytest
import shapely
from svgelements import SVG, Close, Path

import pbfast
from pbfast.segmentation.outlines import Outlines
from pbfast.segmentation.plotting import pen_order
from pbfast.segmentation.vector_files import outlines_svg, regions_svg


def paths(svg):
    return list(SVG.parse(io.StringIO(svg)).select(lambda one: isinstance(one, Path)))


def pieces(path):
    """Each drawn piece as points (x, y)."""
    drawn = [one for one in path if type(one).__name__ in ("Line", "CubicBezier")]
    return [np.asarray(one.npoint(np.linspace(0, 1, 101))) for one in drawn]


def distance(points, line):
    traced = shapely.segmentize(shapely.LineString(line[:, ::-1] + 0.5), 0.5)
    return shapely.LineString(points).hausdorff_distance(traced)


def test_curves_stay_within_half_a_pixel_and_closed_lines_are_closed(photo):
    found = pbfast.outlines(photo)
    assert len(found) > 5
    for i, line in enumerate(found):
        (path,) = paths(outlines_svg(found[i : i + 1]))
        assert distance(np.concatenate(pieces(path)), line) <= 0.5
        assert isinstance(path[-1], Close) == np.array_equal(line[0], line[-1])


@pytest.mark.parametrize("radius", [6, 40, 300])
def test_a_circle_is_a_few_curves_without_a_kink(radius):
    angles = np.linspace(0, 2 * np.pi, 6 * radius)
    circle = (310 + radius * np.c_[np.cos(angles), np.sin(angles)]).round(6)
    (path,) = paths(outlines_svg(Outlines([circle], np.ones(1), (620, 620))))
    curves = path[1:-1]
    assert len(curves) <= 4
    for one, following in zip(curves, [*curves[1:], curves[0]], strict=True):
        turn = complex(following.control1 - following.start) / complex(one.end - one.control2)
        assert abs(np.angle(turn)) < 0.02


@pytest.mark.parametrize("angle", [0, 20, 45])
def test_a_rectangle_keeps_its_corners(angle):
    corners = cv2.boxPoints(((100, 100), (110, 70), angle))
    x, y = (np.indices((800, 800))[::-1] + 0.5) / 4
    cover = shapely.contains_xy(shapely.Polygon(corners), x, y).reshape(200, 4, 200, 4).mean((1, 3))
    (path,) = paths(outlines_svg(pbfast.outlines(cover)))
    nodes = np.array([one[0] for one in pieces(path)])
    assert isinstance(path[-1], Close)
    assert len(nodes) <= 6
    assert np.linalg.norm(nodes[:, None] - corners, axis=2).min(0).max() < 0.7


@pytest.mark.parametrize("seed", range(4))
def test_neighbours_share_their_curves(photo, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 3, (9, 12)) if seed else pbfast.superpixels(photo, 12)
    shapes = pbfast.polygons(labels)
    drawn = paths(regions_svg(shapes, np.zeros((12, 3), np.uint8), labels.shape))
    uses = Counter()
    for path, shape in zip(drawn, shapes, strict=True):
        assert distance(np.concatenate(pieces(Path(path.subpath(0)))), shape.exterior) <= 0.5
        for piece in pieces(path):
            if not (np.isclose(piece, 0) | np.isclose(piece, labels.shape[::-1])).all(0).any():
                uses[frozenset(map(tuple, (piece[::50] + 1e-7).round(4)))] += 1
    assert set(uses.values()) == {2}


def test_among_long_lines_the_pen_goes_to_the_nearest_end():
    lines = list(np.random.default_rng(0).random((400, 2, 2)) @ (1, 1j))
    pen, left = 0, set(range(400))
    for i, way in pen_order(lines):
        assert abs(lines[i][::way][0] - pen) == pytest.approx(
            min(abs(lines[j] - pen).min() for j in left)
        )
        pen = lines[i][::way][-1]
        left.remove(i)
    assert not left


def test_scattered_dashes_get_a_shorter_way_than_from_each_to_the_nearest():
    places = np.random.default_rng(0).random((500, 2)) @ (1, 1j)
    order = [i for i, _ in pen_order(list(places[:, None] + (0, 1e-6)))]
    assert sorted(order) == list(range(500))
    nearest, left = [0], list(places)
    while left:
        nearest.append(left.pop(abs(np.array(left) - nearest[-1]).argmin()))
    assert abs(np.diff(places[order])).sum() < 0.95 * abs(np.diff(nearest[1:])).sum()


def test_the_pen_is_mostly_on_the_paper(photo):
    drawn = [np.concatenate(pieces(path)) for path in paths(outlines_svg(pbfast.outlines(photo)))]
    on_paper = sum(shapely.LineString(line).length for line in drawn)
    assert shapely.LineString(np.concatenate(drawn)).length - on_paper < 0.8 * on_paper


def test_no_lines_give_an_empty_page():
    assert paths(outlines_svg(pbfast.outlines(np.ones((9, 9))))) == []
