"""Decoded frames as a player shows them, through FFmpeg's filters."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, groupby
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from av import VideoFrame
from av.filter import Graph
from numpy.typing import NDArray

from pbfast.image.formats.pages import upright
from pbfast.image.transparency import flatten

# Colour tags, as ITU-T H.273 numbers them.
_UNSTATED = 2
_YCGCO = 8
_BT2020 = 9  # a matrix, and primaries
_SCALER_MATRICES = {0, 1, _UNSTATED, 4, 5, 6, 7, _BT2020}
_HDR_TRANSFERS = (16, 18)  # PQ and HLG

# The perceptual intent compresses highlights. The default clips them, and their edges with them.
_TONE_MAPPING = ":out_primaries=bt709:out_transfer=iec61966-2-1:intent=perceptual"
_FROM_YCGCO = "colorspace=all=bt709:iall=bt709:ispace=ycgco"


class Display(NamedTuple):
    """How all frames are shown. The first decides, since a stream may change on the way."""

    height: int  # before it is turned
    width: int
    orientation: int  # as in EXIF
    pixel_format: str

    @classmethod
    def of(cls, first: VideoFrame, pixel_aspect: float) -> "Display":
        channels = first.format.components
        if first.format.has_palette or any(channel.is_alpha for channel in channels):
            pixel_format = "rgba"
        else:
            pixel_format = "gray16le" if len(channels) == 1 and channels[0].bits > 8 else "rgb24"
        width = max(round(first.width * pixel_aspect), 1)
        return cls(first.height, width, _orientation(first), pixel_format)

    @property
    def size(self) -> tuple[int, int]:
        return (self.width, self.height) if self.orientation > 4 else (self.height, self.width)

    def shown(self, frame: VideoFrame) -> NDArray[Any]:
        scale = f"scale={self.width}:{self.height}:flags=bicubic"
        is_wide = frame.color_primaries == _BT2020
        if frame.color_trc in _HDR_TRANSFERS:
            scale += _TONE_MAPPING
        else:  # the scaler refuses rare curves, even where it has no need of them
            scale += ":out_primaries=bt709" if is_wide else ""
            frame.color_trc = _UNSTATED
        if frame.color_primaries in (0, 3):  # reserved
            frame.color_primaries = _UNSTATED
        filters = [scale, f"format={self.pixel_format}"]
        if frame.colorspace == _YCGCO:
            filters.insert(0, _FROM_YCGCO)
        elif frame.colorspace not in _SCALER_MATRICES:  # the nearest that it knows
            frame.colorspace = _BT2020 if is_wide else _UNSTATED
        picture = np.atleast_3d(_converter(_source(frame), *filters)(frame).to_ndarray())
        return upright(flatten(picture) if picture.shape[2] == 4 else picture, self.orientation)


def deinterlaced(decoded: Iterable[VideoFrame]) -> Iterator[VideoFrame]:
    """One frame for each, so that the comb of two fields does not become edges."""
    for (interlaced, source), run in groupby(decoded, lambda f: (f.interlaced_frame, _source(f))):
        if not interlaced:
            yield from run
            continue
        graph = _graph(source, "bwdif=mode=send_frame")
        for frame in chain(run, [None]):  # None flushes the filter
            graph.vpush(frame)
            with suppress(BlockingIOError, EOFError):  # it wants more, or has no more
                while True:
                    yield graph.vpull()


def _orientation(frame: VideoFrame) -> int:
    """EXIF's number for the quarter turns and mirrorings that a display matrix asks for."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    # The stored point (x, y) is displayed at (a x + c y, b x + d y).
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    first, down, across = (5, b, c) if abs(b) > abs(a) else (1, d, a)
    return first + [[0, 1], [3, 2]][int(down < 0)][int(across < 0)]


def _source(frame: VideoFrame) -> str:
    """The filter that takes frames like this one."""
    return (
        f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
        f":time_base={frame.time_base or 1}:colorspace={frame.colorspace}:range={frame.color_range}"
    )


@lru_cache(4)
def _converter(*filters: str) -> Callable[[VideoFrame], VideoFrame]:
    """Kept for the next pass and the next video, since tone mapping takes seconds to set up."""
    graph, lock = _graph(*filters), Lock()

    def converted(frame: VideoFrame) -> VideoFrame:
        with lock:
            graph.vpush(frame)
            return graph.vpull()

    return converted


def _graph(*filters: str) -> Graph:
    """Each filter is written as on FFmpeg's command line."""
    graph = Graph()
    nodes = [graph.add(name, options) for name, options in (one.split("=", 1) for one in filters)]
    graph.link_nodes(*nodes, graph.add("buffersink")).configure()
    return graph
