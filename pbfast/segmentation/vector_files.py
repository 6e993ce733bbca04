"""Outlines and polygons as SVG and GeoJSON, in which a picture's top left corner is (0, 0)."""

import json
from collections.abc import Iterable

import numpy as np

from pbfast.segmentation.evidence import Picture
from pbfast.segmentation.outlines import Outlines, Points
from pbfast.segmentation.polygons import Polygon

_DEVIATION = 0.1  # pixels by which a drawn line may leave the traced one, to need fewer points
_SOLID_AT = 0.5  # a line of this strength is opaque
_SIDE_PER_LINE_WIDTH = 700


def outlines_svg(outlines: Outlines) -> str:
    """Black lines on no ground, each as opaque as it is strong."""
    import shapely

    paths = []
    for line, strength in zip(outlines, outlines.strengths, strict=True):
        points = shapely.get_coordinates(shapely.simplify(shapely.LineString(line), _DEVIATION))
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


def regions_geojson(polygons: Iterable[Polygon], colors: Picture) -> str:
    """A feature for each polygon, with x to the right and y down, in pixels."""
    features = []
    for polygon in polygons:
        rings = [_xy(ring).tolist() for ring in [polygon.exterior, *polygon.holes]]
        features.append(
            {
                "type": "Feature",
                "properties": {"label": polygon.label, "fill": _hex(colors[polygon.label])},
                "geometry": {"type": "Polygon", "coordinates": rings},
            }
        )
    return json.dumps({"type": "FeatureCollection", "features": features}, separators=(",", ":"))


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
