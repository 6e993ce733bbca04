"""Outlines and polygons as SVG and GeoJSON.

The picture's top left corner is (0, 0) and y runs down, unless a GeoJSON file is given a ground.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pbfast.image.formats.ground import Ground
from pbfast.segmentation.evidence import Picture
from pbfast.segmentation.outlines import Outlines, Points
from pbfast.segmentation.polygons import Polygon

_DEVIATION = 0.1  # pixels by which a drawn line may leave the traced one, to need fewer points
_SOLID_AT = 0.5  # a line of this strength is opaque
_SIDE_PER_LINE_WIDTH = 700


def outlines_svg(outlines: Outlines) -> str:
    """Black lines on no ground, each as opaque as it is strong."""
    paths = []
    for points, strength in zip(map(_simplified, outlines), outlines.strengths, strict=True):
        opacity = min(strength / _SOLID_AT, 1)
        paths.append(
            f'<path d="{_path(points)}" stroke-opacity="{opacity:.2f}" '
            f'data-strength="{strength:.3f}"/>'
        )
    width = _line_width(outlines.image_shape)
    style = f'fill="none" stroke="black" stroke-width="{width:.3g}" stroke-linecap="round"'
    return _svg(outlines.image_shape, style, paths)


def regions_svg(polygons: Iterable[Polygon], colors: Picture, shape: tuple[int, ...]) -> str:
    """Each polygon filled with its label's row of the (labels, 3) colours."""
    paths = []
    for polygon in polygons:
        rings = " ".join(map(_path, [polygon.exterior, *polygon.holes]))
        color = _hex(colors[polygon.label])
        paths.append(
            f'<path d="{rings}" fill="{color}" stroke="{color}" data-label="{polygon.label}"/>'
        )
    # Without a stroke, the ground shines through between two polygons.
    return _svg(shape, f'fill-rule="evenodd" stroke-width="{_line_width(shape) * 0.7:.3g}"', paths)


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


def _svg(shape: tuple[int, ...], style: str, paths: list[str]) -> str:
    height, width = shape
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        f'<g {style} stroke-linejoin="round">',
        *paths,
        "</g>",
        "</svg>\n",
    ]
    return "\n".join(lines)


def _path(points: Points) -> str:
    is_closed = np.array_equal(points[0], points[-1])
    corners = _xy(points[:-1] if is_closed else points).round(2).tolist()
    return "M" + " ".join(f"{x:.10g},{y:.10g}" for x, y in corners) + ("Z" if is_closed else "")


def _xy(points: Points) -> Points:
    return points[:, ::-1] + 0.5


def _hex(color: Picture) -> str:
    return "#" + color.tobytes().hex()
