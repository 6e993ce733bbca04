"""Outlines and polygons as SVG and GeoJSON.

The picture's top left corner is (0, 0) and y runs down, unless a GeoJSON file is given a ground.
"""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pbfast.image.formats.ground import Ground
from pbfast.segmentation.curves import Places, curves
from pbfast.segmentation.evidence import Picture
from pbfast.segmentation.outlines import Outlines, Points
from pbfast.segmentation.plotting import Page, pen_order
from pbfast.segmentation.polygons import Polygon

_DEVIATION = 0.1  # pixels by which a line in GeoJSON may leave the traced one
_SIDE_PER_LINE_WIDTH = 700
_PLAIN = Page()


def outlines_svg(outlines: Outlines, page: Page = _PLAIN) -> str:
    """Black curves on no ground, in the order in which a pen should draw them."""
    shape = outlines.image_shape
    lines = [_places(line) for line in outlines]
    fitted = curves(lines)
    paths = [
        f'<path d="{_path(fitted[i][::way, ::way])}" data-strength="{outlines.strengths[i]:.3f}"/>'
        for i, way in pen_order(lines)
    ]
    width = page.pixels(page.line_width, shape) or _line_width(shape)
    style = f'fill="none" stroke="black" stroke-width="{width:.4g}" stroke-linecap="round"'
    return _svg(shape, page, style, paths)


def regions_svg(
    polygons: Sequence[Polygon],
    colors: Picture,
    shape: tuple[int, ...],
    page: Page = _PLAIN,
    smooth: bool = True,
) -> str:
    """Each polygon filled with its label's row of the (labels, 3) colours.

    With a line width, the borders are black.
    """
    rings = [_places(ring) for one in polygons for ring in (one.exterior, *one.holes)]
    straight = (np.c_[ring[:-1], ring[:-1], ring[1:], ring[1:]] for ring in rings)
    texts = map(_path, _shared_curves(rings) if smooth and rings else straight)
    paths = []
    for polygon in polygons:
        text = " ".join(next(texts) for _ in range(1 + len(polygon.holes)))
        color = _hex(colors[polygon.label])
        # Without a stroke, the ground shines through between two polygons.
        stroke = "black" if page.line_width else color
        paths.append(
            f'<path d="{text}" fill="{color}" stroke="{stroke}" data-label="{polygon.label}"/>'
        )
    width = page.pixels(page.line_width, shape) or _line_width(shape) * 0.7
    return _svg(shape, page, f'fill-rule="evenodd" stroke-width="{width:.4g}"', paths)


def _shared_curves(rings: list[Places]) -> list[Places]:
    """Each ring's curves. A border is fitted once, from junction to junction, for both sides."""
    import shapely

    sides = np.sort(np.concatenate([np.c_[ring[:-1], ring[1:]] for ring in rings]))
    sides, uses = np.unique(sides.view(np.float64), axis=0, return_counts=True)
    # A side on the rim is given twice, so that it merges with no other and stays straight.
    lines = shapely.linestrings(np.r_[sides, sides[uses == 1]].reshape(-1, 2, 2))
    borders = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))
    corners = [shapely.get_coordinates(one).view(complex)[:, 0] for one in borders]
    starting_with = {
        tuple(border[::way][:2].tolist()): fitted[::way, ::way]
        for border, fitted in zip(corners, curves(corners), strict=True)
        for way in (1, -1)
    }
    return [
        np.concatenate([starting_with[s] for s in pairwise(ring.tolist()) if s in starting_with])
        for ring in rings
    ]


def outlines_geojson(outlines: Outlines, ground: Ground | None = None) -> str:
    lines = _coordinates([_simplified(line) for line in outlines], ground)
    features = [
        _feature("LineString", line.tolist(), strength=round(float(strength), 3))
        for line, strength in zip(lines, outlines.strengths, strict=True)
    ]
    return _geojson(features, ground)


def regions_geojson(
    polygons: Sequence[Polygon], colors: Picture, ground: Ground | None = None
) -> str:
    import shapely

    placed = iter(_coordinates([r for one in polygons for r in (one.exterior, *one.holes)], ground))
    features = []
    for polygon in polygons:
        rings = [next(placed) for _ in range(1 + len(polygon.holes))]
        step = 1 if shapely.LinearRing(rings[0]).is_ccw else -1  # north up mirrors the picture
        coordinates = [ring[::step].tolist() for ring in rings]
        fill = _hex(colors[polygon.label])
        features.append(_feature("Polygon", coordinates, label=polygon.label, fill=fill))
    return _geojson(features, ground)


def _simplified(line: Points) -> Points:
    import shapely

    return shapely.get_coordinates(shapely.simplify(shapely.LineString(line), _DEVIATION))


def _coordinates(lines: list[Points], ground: Ground | None) -> list[Points]:
    """Each line's (x, y). All are placed at once, since GDAL sets its model up for each call."""
    if not lines:
        return []
    points = _xy(np.concatenate(lines).astype(np.float64)).round(3)
    ends = np.cumsum([len(line) for line in lines[:-1]], dtype=np.intp)
    return np.split(ground.placed(points) if ground else points, ends)


def _feature(kind: str, coordinates: list[Any], **properties: object) -> dict[str, Any]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _geojson(features: list[dict[str, Any]], ground: Ground | None) -> str:
    crs = {"crs": {"type": "name", "properties": {"name": ground.crs}}} if ground else {}
    collection = {"type": "FeatureCollection", **crs, "features": features}
    return json.dumps(collection, separators=(",", ":"), allow_nan=False)


def _line_width(shape: tuple[int, ...]) -> float:
    """One that shows when the whole picture is on a screen."""
    return max(1, max(shape) / _SIDE_PER_LINE_WIDTH)


def _svg(shape: tuple[int, ...], page: Page, style: str, paths: list[str]) -> str:
    height, width = shape
    zoom = page.size.value / max(shape) if page.size else 1
    unit = "mm" if page.size and page.size.on_paper else ""
    size = f'width="{width * zoom:.7g}{unit}" height="{height * zoom:.7g}{unit}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">',
        f'<g {style} stroke-linejoin="round">',
        *paths,
        "</g>",
        "</svg>\n",
    ]
    return "\n".join(lines)


def _path(fitted: Places) -> str:
    rows = np.ascontiguousarray(fitted).round(2).view(np.float64).tolist()
    steps = [
        "L{:.9g},{:.9g}".format(*row[6:])
        if row[:2] == row[2:4] and row[4:6] == row[6:]
        else "C{:.9g},{:.9g} {:.9g},{:.9g} {:.9g},{:.9g}".format(*row[2:])
        for row in rows
    ]
    closing = "Z" if fitted[0, 0] == fitted[-1, -1] else ""
    return "M{:.9g},{:.9g}".format(*rows[0]) + "".join(steps) + closing


def _places(points: Points) -> Places:
    return np.asarray(_xy(points) @ (1, 1j))


def _xy(points: Points) -> Points:
    return points[:, ::-1] + 0.5


def _hex(color: Picture) -> str:
    return "#" + color.tobytes().hex()
