"""Strokes of any width, in a boundary map or a drawing, which get one line along their middle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.segmentation.evidence import Map, Picture

Mask = NDArray[np.bool_]

_FLAT = 0.85  # the lowest of 3 x 3 pixels on a plateau, as a share of the highest
_PAPER_LEVELS = 12  # paper differs from its median by no more
_LEAST_PAPER = 0.6  # of a drawing
_MOST_INNER_EDGES = 0.1
_LEAST_LENGTH = 4  # of a stroke, in widths
_LEAST_DASH = 1.5  # the same, if it is no wider than the drawing's other strokes
_EDGE_REACH = 3  # pixels from a stroke within which an edge is its own
_ECHO_REACH = 8  # the same on bare paper, where JPEG leaves ripples


def plateaus(strength: Map, threshold: float) -> Mask:
    """Where a map is high and too flat to have a crest."""
    import cv2

    blurred, square = cv2.blur(strength, (3, 3)), np.ones((3, 3), np.uint8)
    lowest = cv2.erode(blurred, square)
    flat = (lowest > threshold) & (lowest > _FLAT * cv2.dilate(blurred, square))
    return _grown(flat, 2) & (strength > threshold)


def with_strokes(pb: Map, picture: Picture, threshold: float) -> tuple[Map, Mask | None]:
    """For a drawing: its map with the strokes in place of their edges, and the strokes.

    A drawing is mostly paper of one colour, and has its edges beside the paper, as a photo on a
    plain ground has not. Its ink is a stroke where it is long, and else a shape.
    """
    import cv2

    step = max(1, min(pb.shape) // 32)
    sample = picture[::step, ::step].reshape(-1, 3)
    paper = np.median(sample, axis=0).astype(np.uint8)
    if np.mean(abs(sample - paper.astype(int)).max(1) <= _PAPER_LEVELS) < _LEAST_PAPER:
        return pb, None
    channels = zip(cv2.split(picture), paper, strict=True)
    contrast = np.maximum.reduce([np.maximum(c, p) - np.minimum(c, p) for c, p in channels])
    edges, is_paper = pb > threshold, contrast <= 2 * _PAPER_LEVELS
    inner = edges & ~_grown(is_paper, _EDGE_REACH)
    if np.count_nonzero(inner) > _MOST_INNER_EDGES * np.count_nonzero(edges):
        return pb, None
    ink = ~is_paper & (contrast > cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[0])
    if not ink.any():
        return pb, None
    depth = depths(ink)
    radius = float(np.median(depth[ink & (depth == cv2.dilate(depth, np.ones((3, 3))))]))
    lengths, widest = np.zeros(ink.shape, np.float32), 2 * radius + 1
    if depth.max() > widest:  # a filled shape, perhaps one that a stroke touches, or a wider pen
        wide = ink & (depths(depth <= widest) <= widest + 1)
        lengths[wide], ink = _lengths(wide, depth, radius), ink & ~wide
    lengths[ink] = _lengths(ink, depth, radius)
    if not (is_long := lengths > _LEAST_LENGTH).any():
        return pb, None
    strokes = is_long | (ink & (lengths > _LEAST_DASH))
    echoes = _grown(strokes, _ECHO_REACH) & ~_grown((depth > 0) & ~strokes, _EDGE_REACH)
    return np.where(_grown(strokes, _EDGE_REACH) | echoes, strokes, pb), strokes


def _lengths(ink: Mask, depth: Map, least_width: float) -> NDArray[Any]:
    """For each pixel of ink, how many times as long as wide its piece is."""
    import cv2

    count, pieces = cv2.connectedComponents(ink.view(np.uint8))
    owners, widths = pieces[ink].astype(np.intp), np.full(count, least_width, np.float32)
    np.maximum.at(widths, owners, 2 * depth[ink] - 1)
    lengths: NDArray[Any] = np.bincount(owners, minlength=count) / widths**2
    return lengths.take(owners)


def depths(mask: Mask) -> NDArray[Any]:
    """Each pixel's distance from the nearest one outside the mask."""
    import cv2

    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5).clip(max=sum(mask.shape))


def _grown(mask: Mask, pixels: int) -> Mask:
    import cv2

    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0
