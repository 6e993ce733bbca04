"""Boundaries as polylines: the thin map's pixels, linked, then moved onto the picture's edges."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays, checks
from pbfast.backends import Engine
from pbfast.detector import Detection, Detector
from pbfast.image.pieces import is_batch
from pbfast.image.reading import Image
from pbfast.image.resizing import resampled
from pbfast.lines.thinning import suppress
from pbfast.scoring._matching import thin
from pbfast.segmentation._linking import link
from pbfast.segmentation.evidence import Map, NoBatch, Picture, checked_detector, gather

Points = NDArray[np.float64]  # (n, 2): row and column, with pixel centres at whole numbers
_Indices = NDArray[np.intp]

_OWN_MAP_THRESHOLD = 0.2
_FOLLOWED = 0.5  # a line is followed down to this share of the threshold
_FEWEST_POINTS = 5
_SEARCHED = np.arange(-2.5, 2.6, 0.5)  # pixels to either side of a line
_FAINT_STEP = 2  # levels of colour a sample; a fainter edge does not move a line
_POINTS_AT_ONCE = 65536


@dataclass(frozen=True, eq=False)
class Outlines(Sequence[Points]):
    """A sequence of (n, 2) arrays of (row, column), strongest first, with their `strengths`.

    A closed line ends on its first point, and a line that meets another on a point of that one.
    """

    lines: list[Points] = field(repr=False)
    strengths: Map  # each line's mean in the boundary map
    image_shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.lines)

    @overload
    def __getitem__(self, index: int) -> Points: ...
    @overload
    def __getitem__(self, index: slice) -> "Outlines": ...
    def __getitem__(self, index: int | slice) -> "Points | Outlines":
        if isinstance(index, slice):
            return Outlines(self.lines[index], self.strengths[index], self.image_shape)
        return self.lines[index]


@overload
def outlines(image: NoBatch = None, **options: Any) -> Outlines: ...
@overload
def outlines(image: Image, **options: Any) -> Any: ...
def outlines(
    image: Image | None = None,
    *,
    threshold: float | None = None,
    boundaries: Image | None = None,
    detector: Detector | None = None,
    **options: Any,
) -> Any:
    """An image's boundaries as `Outlines`, polylines with sub-pixel points; for a batch, a list.

    Args:
        image: As for `pblite`.
        threshold: A line is kept if it rises above this, and followed down to half of it. By
            default, the detector's recommended threshold.
        boundaries: Your own map, white on black, thin or soft, in place of the detector's. The
            image may then be left out.
        detector: A `Detector`, in place of the default one.
        options: Those of `pblite`, such as `scale`, `weights` and `bgr`.
    """
    if threshold is not None:
        checks.fraction(threshold, "threshold")
    detector = checked_detector("outlines", options, detector)
    if boundaries is not None or image is None:
        (evidence,) = gather(image, boundaries, detector)
        strength = resampled(evidence.strength, evidence.shape)
        ridges = suppress(strength, detector.engine()) > 0
        threshold = _OWN_MAP_THRESHOLD if threshold is None else threshold
        return traced(strength * ridges, evidence.picture, threshold, soft=strength)
    thin_detector = replace(detector, thin=True)
    limit = detector.threshold if threshold is None else threshold

    def of_piece(found: Detection, engine: Engine) -> list[Outlines]:
        pb = arrays.on_host(thin_detector.finished(found, engine))
        pixels = arrays.on_host(found.picture.pixels)
        return [traced(pb[i], pixels[i], limit) for i in np.ndindex(pb.shape[:-2])]

    each = [one for piece in detector.each(image, of_piece) for one in piece]
    return each if is_batch(image) else each[0]


def traced(pb: Map, picture: Picture | None, threshold: float, soft: Map | None = None) -> Outlines:
    """The lines of a thin map, on the picture's edges or, without one, on the crest of `soft`."""
    pixels = np.ascontiguousarray(np.argwhere(thin(pb > _FOLLOWED * threshold)), np.int32)
    values = pb[pixels[:, 0], pixels[:, 1]]
    seeds = np.argsort(-values, kind="stable")[: np.count_nonzero(values > threshold)]
    if not len(seeds):
        return Outlines([], np.empty(0, np.float32), pb.shape)
    paths, stops = link(pixels, pb.shape, seeds)
    starts = np.r_[0, stops[:-1]]

    links = _Links.of(paths, stops, len(pixels))
    guide = picture if picture is not None else 255 * (pb if soft is None else soft)[..., None]
    points = links.smoothed(pixels.astype(np.float64), 2)
    for _ in range(2):  # the second search is centred on the edge, so its ends cut off nothing
        normals = links.normals(points)
        moments = _moments(points, normals, guide, on_steps=picture is not None)
        weighted_shifts, weights = links.smoothed(moments, 2).T
        shifts = weighted_shifts / (weights + _FAINT_STEP**2)
        points = points + normals * shifts[:, None]
    points = links.smoothed(points, 2).clip(-0.5, np.subtract(pb.shape, 0.5))

    strengths = (np.add.reduceat(values[paths], starts) / (stops - starts)).astype(np.float32)
    (kept,) = np.nonzero(stops - starts >= _FEWEST_POINTS)
    kept = kept[np.argsort(-strengths[kept], kind="stable")]
    return Outlines([points[paths[starts[i] : stops[i]]] for i in kept], strengths[kept], pb.shape)


@dataclass(frozen=True, eq=False)
class _Links:
    """Each point's neighbours on the first path through it. An end is its own neighbour."""

    before: _Indices
    after: _Indices

    @classmethod
    def of(cls, paths: NDArray[np.int32], stops: _Indices, count: int) -> "_Links":
        steps = np.delete(np.arange(len(paths)), stops - 1)
        sources, targets = paths[steps], paths[steps + 1]
        before, after = np.arange(count), np.arange(count)
        for neighbours, points, others in (before, targets, sources), (after, sources, targets):
            linked, first = np.unique(points, return_index=True)
            neighbours[linked] = others[first]
        return cls(before, after)

    def smoothed(self, values: Points, times: int) -> Points:
        """Averaged along the paths. Their ends stay as they are, so no line gets shorter."""
        own = np.arange(len(values))
        is_end = (self.before == own) | (self.after == own)
        before, after = np.where(is_end, own, self.before), np.where(is_end, own, self.after)
        for _ in range(times):
            values = (values[before] + 2 * values + values[after]) / 4
        return values

    def normals(self, points: Points) -> Points:
        tangents = points[self.after[self.after]] - points[self.before[self.before]]
        lengths = np.maximum(np.hypot(*tangents.T), 1e-9)
        normals: Points = tangents[:, ::-1] * (1, -1) / lengths[:, None]
        return normals


def _moments(points: Points, normals: Points, guide: NDArray[Any], on_steps: bool) -> Points:
    """(n, 2): the first moment and the sum of the edge's weight across the line at each point.

    The weight is the square of the guide's steps, or else of its height.
    """
    from scipy.ndimage import map_coordinates

    moments = np.empty_like(points)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        places = points[part].T[..., None] + normals[part].T[..., None] * _SEARCHED
        channels = np.moveaxis(guide, -1, 0)
        profiles = np.array(
            [map_coordinates(one, places, np.float32, order=1, mode="nearest") for one in channels]
        )
        if on_steps:
            weights = (np.diff(profiles) ** 2).sum(0)
            offsets = (_SEARCHED[1:] + _SEARCHED[:-1]) / 2
        else:
            weights = (profiles[0] - profiles[0].min(-1, keepdims=True)) ** 2
            offsets = _SEARCHED
        moments[part, 0] = (weights * offsets).sum(-1)
        moments[part, 1] = weights.sum(-1)
    return moments
