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
from pbfast.segmentation.curves import FLANK, Course, Indices
from pbfast.segmentation.evidence import Map, NoBatch, Picture, checked_detector, gather
from pbfast.segmentation.strokes import Mask, depths, plateaus, with_strokes

Points = NDArray[np.float64]  # (n, 2): row and column, with pixel centres at whole numbers

_OWN_MAP_THRESHOLD = 0.2
_FOLLOWED = 0.5  # a line is followed down to this share of the threshold
_FEWEST_POINTS = 5
_SEARCHED = np.arange(-2.5, 2.6, 0.5, dtype=np.float32)  # pixels to either side of a line
_FAINT_STEP = 2  # levels of colour a sample; a fainter edge does not move a line
_WIDEST_GAP = 4.5  # pixels between two ends that are joined
_TILE = 1024  # OpenCV samples only pictures, and lists of points, shorter than 2**15
_POINTS_AT_ONCE = 16384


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

    def at_least(self, length: float) -> "Outlines":
        """Those that are so many pixels long, or longer."""
        kept = [i for i, line in enumerate(self) if np.hypot(*np.diff(line.T)).sum() >= length]
        return Outlines([self.lines[i] for i in kept], self.strengths[kept], self.image_shape)


@overload
def outlines(image: NoBatch = None, **options: Any) -> Outlines: ...
@overload
def outlines(image: Image, **options: Any) -> Any: ...
def outlines(
    image: Image | None = None,
    *,
    threshold: float | None = None,
    boundaries: Image | None = None,
    centerlines: bool = True,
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
        centerlines: A stroke in a drawing gives one line along its middle, not its two edges.
        detector: A `Detector`, in place of the default one.
        options: Those of `pblite`, such as `scale`, `weights` and `bgr`.
    """
    if threshold is not None:
        checks.fraction(threshold, "threshold")
    detector = checked_detector("outlines", options, detector)
    if boundaries is not None or image is None:
        (evidence,) = gather(image, boundaries, detector)
        strength = resampled(evidence.strength, evidence.shape)
        threshold = _OWN_MAP_THRESHOLD if threshold is None else threshold
        strokes = plateaus(strength, threshold)
        ridges = strength * ((suppress(strength, detector.engine()) > 0) | strokes)
        return _traced(ridges, evidence.picture, threshold, strokes, soft=strength)
    thin_detector = replace(detector, thin=True)
    limit = detector.threshold if threshold is None else threshold

    def of_piece(found: Detection, engine: Engine) -> list[Outlines]:
        pb = arrays.on_host(thin_detector.finished(found, engine))
        pixels = arrays.on_host(found.picture.pixels)
        return [traced(pb[i], pixels[i], limit, centerlines) for i in np.ndindex(pb.shape[:-2])]

    each = [one for piece in detector.each(image, of_piece) for one in piece]
    return each if is_batch(image) else each[0]


def traced(pb: Map, picture: Picture, threshold: float, centerlines: bool) -> Outlines:
    """The lines of the detector's thin map of a picture."""
    pb, strokes = with_strokes(pb, picture, threshold) if centerlines else (pb, None)
    return _traced(pb, picture, threshold, strokes)


def _traced(
    pb: Map,
    picture: Picture | None,
    threshold: float,
    strokes: Mask | None,
    soft: Map | None = None,
) -> Outlines:
    """Lines lie amid strokes, and else on the picture's edges or on the crest of `soft`."""
    from scipy.ndimage import map_coordinates

    on_lines = np.flatnonzero(thin(pb > _FOLLOWED * threshold))
    pixels = np.ascontiguousarray(np.transpose(np.divmod(on_lines, pb.shape[1])), np.int32)
    values = pb[pixels[:, 0], pixels[:, 1]]
    seeds = np.argsort(-values, kind="stable")[: np.count_nonzero(values > threshold)]
    paths, counts = _joined(pixels, *link(pixels, pb.shape, seeds))
    if not len(counts):
        return Outlines([], np.empty(0, np.float32), pb.shape)
    is_used = np.bincount(paths, minlength=len(pixels)) > 0
    pixels, values, paths = pixels[is_used], values[is_used], (is_used.cumsum() - 1)[paths]
    stops = counts.cumsum()
    starts = stops - counts

    links = _Links.of(paths, stops, len(pixels))
    guide = picture if picture is not None else 255 * (pb if soft is None else soft)[..., None]
    depth = None if strokes is None else depths(strokes)
    points = links.smoothed(pixels.astype(np.float64), 2)
    for _ in range(2):  # the second search is centred on the edge, so its ends cut off nothing
        normals = links.normals(points)
        moments = _moments(points, normals, guide, on_steps=picture is not None)
        weighted_shifts, weights = links.smoothed(moments, 2).T
        shifts = weighted_shifts / (weights + _FAINT_STEP**2)
        if depth is not None:
            (inside,) = np.nonzero(depth[tuple(pixels.T)])
            sides = points[inside] + np.multiply.outer([1, -1], normals[inside])
            left, right = map_coordinates(depth, sides.transpose(2, 0, 1), order=1, mode="nearest")
            shifts[inside] = (left - right) / 2
        points = points + normals * shifts[:, None]
    lines = _sharpened(links.smoothed(points, 2), paths, counts)
    lines = lines.clip(-0.5, np.subtract(pb.shape, 0.5))

    strengths = (np.add.reduceat(values[paths], starts) / counts).astype(np.float32)
    order = np.argsort(-strengths, kind="stable")
    return Outlines([lines[starts[i] : stops[i]] for i in order], strengths[order], pb.shape)


def _joined(pixels: NDArray[Any], paths: NDArray[Any], stops: Indices) -> tuple[Indices, Indices]:
    """The paths without stubs, loops cut from their tails, and close ends joined; their lengths."""
    import shapely
    from scipy.spatial import KDTree

    counts = np.diff(stops, prepend=0)
    first, last = np.repeat(stops - counts, counts), np.repeat(stops - 1, counts)
    cuts = np.flatnonzero((paths == paths[first]) | (paths == paths[last]))
    is_kept = (np.diff(cuts) >= _FEWEST_POINTS - 1) & (last[cuts[:-1]] != cuts[:-1])
    pieces = [paths[a : b + 1] for a, b in zip(cuts[:-1][is_kept], cuts[1:][is_kept], strict=True)]
    if not pieces:
        return np.empty(0, np.intp), np.empty(0, np.intp)

    ends = np.array([(one[0], one[-1]) for one in pieces if one[0] != one[-1]], np.intp).ravel()
    uses = np.bincount(np.concatenate(pieces))
    ends = ends[uses[ends] == 1]
    gaps, nearest = KDTree(pixels[ends]).query(pixels[ends], [2], distance_upper_bound=_WIDEST_GAP)
    (close,) = np.nonzero(np.isfinite(gaps[:, 0]))
    partners = nearest[close, 0]
    is_pair = (nearest[partners, 0] == close) & (close < partners)
    pieces += list(ends[np.c_[close, partners][is_pair]])

    # Merging depends only on which points are the same, so a point's index can stand for it.
    indices = np.concatenate(pieces)
    owners = np.repeat(np.arange(len(pieces)), [len(one) for one in pieces])
    lines = np.asarray(shapely.linestrings(indices, indices, indices=owners))
    merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))
    counts = shapely.get_num_points(merged).astype(np.intp)
    return shapely.get_coordinates(merged)[:, 0].astype(np.intp), counts


def _sharpened(points: Points, paths: Indices, counts: Indices) -> Points:
    """The paths' points. A corner, which detection rounds off, goes back to where its flanks meet.

    A closed path starts on a corner, if it has one.
    """
    places = points @ np.array([1, 1j])
    course = Course.of(places[paths], counts)
    steps = np.arange(-2 * FLANK, 2 * FLANK + 1)[:, None]
    corners = course.corners()
    around = paths[course.along(corners, steps)]
    early, before, corner, after, late = places[around[::FLANK]]
    into, out = before - early, after - late
    with np.errstate(divide="ignore", invalid="ignore"):
        tips = before + into * ((after - before) * out.conj()).imag / (into * out.conj()).imag
        is_near = abs(tips - corner) < FLANK
    flanks = np.linspace([before[is_near], after[is_near]], [tips[is_near]] * 2, FLANK + 1)
    places[around[FLANK : 2 * FLANK + 1, is_near]] = flanks[:, 0]
    places[around[3 * FLANK : 2 * FLANK - 1 : -1, is_near]] = flanks[:, 1]
    shifts = np.zeros(len(paths), np.intp)
    shifts[course.first[corners]] = (corners - course.first[corners]) * course.closed[corners]
    places = places[paths[course.along(np.arange(len(paths)), shifts[course.first])]]
    return np.stack([places.real, places.imag], axis=1)


@dataclass(frozen=True, eq=False)
class _Links:
    """Each point's neighbours on the first path through it. An end is its own neighbour."""

    before: Indices
    after: Indices

    @classmethod
    def of(cls, paths: Indices, stops: Indices, count: int) -> "_Links":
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
            values = (values.take(before, 0) + 2 * values + values.take(after, 0)) / 4
        return values

    def normals(self, points: Points) -> Points:
        tangents = points.take(self.after[self.after], 0) - points.take(self.before[self.before], 0)
        lengths = np.maximum(np.hypot(*tangents.T), 1e-9)
        normals: Points = tangents[:, ::-1] * (1, -1) / lengths[:, None]
        return normals


def _moments(points: Points, normals: Points, guide: NDArray[Any], on_steps: bool) -> Points:
    """(n, 2): the first moment and the sum of the edge's weight across the line at each point.

    The weight is the square of the guide's steps, or else of its height.
    """
    import cv2

    moments = np.empty_like(points)
    tiles = (points.clip(0) // _TILE) @ (2**20, 1)
    order = np.argsort(tiles, kind="stable")
    cuts = np.flatnonzero(np.diff(tiles[order], prepend=-1))
    for part in np.split(order, np.union1d(cuts, range(0, len(order), _POINTS_AT_ONCE))[1:]):
        top, left = corner = (points[part[0]] // _TILE * _TILE - 8).clip(0).astype(int)
        tile = guide[top : top + _TILE + 16, left : left + _TILE + 16]
        centres, across = np.array(
            [points.take(part, 0) - corner, normals.take(part, 0)], np.float32
        ).mT
        y, x = np.add(centres[:, None], across[:, None] * _SEARCHED[:, None], order="C")
        sampled = cv2.remap(tile, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        profiles = sampled.astype(np.float32)
        if on_steps:
            weights = np.diff(profiles, axis=0) ** 2 @ np.ones(3, np.float32)
            offsets = (_SEARCHED[1:] + _SEARCHED[:-1]) / 2
        else:
            weights, offsets = (profiles - profiles.min(0)) ** 2, _SEARCHED
        moments[part, 0], moments[part, 1] = offsets @ weights, weights.sum(0)
    return moments
