"""Regions as polygons with holes, in which neighbours share their border exactly."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, checks
from pbfast.segmentation.outlines import Points

DEFAULT_TOLERANCE = 1.5


@dataclass(frozen=True, eq=False)
class Polygon:
    """Rings are (n, 2) arrays of (row, column) that end on their first point."""

    label: int
    exterior: Points
    holes: list[Points]


def polygons(labels: ArrayLike, tolerance: float = DEFAULT_TOLERANCE) -> list[Polygon]:
    """A polygon for each 4-connected piece of an (H, W) label map, in order of the labels.

    Together they cover the picture, from -0.5 to H - 0.5 and W - 0.5, without gaps or overlaps.
    The masked pixels of a masked array get none, and their rim is not smoothed.

    Args:
        labels: Integers or a mask, such as the result of `regions` or `superpixels`.
        tolerance: Corners that cut off less than a square of this side are dropped, which smooths
            the pixels' steps. With 0, the polygons follow the pixels exactly.
    """
    import shapely

    values = arrays.on_host(checks.real_array(labels, "labels", [2]))
    if values.dtype.kind == "f":
        raise ValueError(f"labels must be integers, not {values.dtype}")
    check_tolerance(tolerance)
    is_masked = np.ma.is_masked(labels)
    if is_masked:  # they are one label, whatever lies under the mask
        gap = np.int64(values.min()) - 1
        values = np.where(np.ma.asarray(labels).mask, gap, values.astype(np.int64))

    segments = np.concatenate(
        [_horizontal_borders(values), _horizontal_borders(values.T)[..., ::-1]]
    )
    faces = shapely.get_parts(shapely.polygonize(np.asarray(shapely.linestrings(segments))))
    rows, columns = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(np.intp).T
    owners = values[rows, columns]
    if is_masked:
        faces, owners = faces[owners != gap], owners[owners != gap]
    if tolerance:
        faces = shapely.coverage_simplify(faces, tolerance, simplify_boundary=False)
    # Clockwise in (row, column) is anticlockwise in (x, y), as GeoJSON wants its outer rings.
    faces = shapely.orient_polygons(faces, exterior_cw=True)

    found = []
    for i in np.argsort(owners, kind="stable"):
        rings = [shapely.get_coordinates(ring) - 0.5 for ring in shapely.get_rings(faces[i])]
        found.append(Polygon(int(owners[i]), rings[0], rings[1:]))
    return found


def check_tolerance(tolerance: float) -> None:
    if not isfinite(tolerance) or tolerance < 0:
        raise ValueError(f"tolerance must be 0 or more, not {tolerance!r}")


def _horizontal_borders(labels: NDArray[Any]) -> Points:
    """(n, 2, 2): the ends of each straight border between two rows, as corners of pixels.

    A segment ends wherever the label on either side changes, so segments meet only at their ends.
    """
    height, width = labels.shape
    border = np.ones((height + 1, width), bool)
    border[1:-1] = labels[1:] != labels[:-1]
    changes = labels[:, 1:] != labels[:, :-1]
    breaks = np.ones((height + 1, width + 1), bool)
    breaks[:-1, 1:-1] = changes
    breaks[-1, 1:-1] = False
    breaks[1:, 1:-1] |= changes
    starts = np.argwhere(border & breaks[:, :-1])
    stops = np.argwhere(border & breaks[:, 1:]) + np.array([0, 1])
    return np.stack([starts, stops], axis=1).astype(np.float64)
