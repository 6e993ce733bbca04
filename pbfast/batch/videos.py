"""Reading and writing videos, through OpenCV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast import decoding, files

SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}

Frame = NDArray[np.uint8]

_MAY_LACK = 0.1  # some containers only estimate their number of frames


class Header(NamedTuple):
    frames: int
    rate: float
    height: int
    width: int


def header(path: Path) -> Header:
    import cv2

    with _opened(path) as video:
        sizes = cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH
        count, height, width = (max(int(video.get(size)), 0) for size in sizes)
        return Header(count, video.get(cv2.CAP_PROP_FPS), height, width)


def frames(path: Path) -> Iterator[Frame]:
    """Upright and in RGB."""
    with _opened(path) as video:
        while video.grab():
            yield _picture(video)


def survey(path: Path, most: int) -> tuple[Header, list[Frame]]:
    """The true number of frames and their mean rate, and up to `most` of them, evenly spread."""
    import cv2

    stated, step = header(path), 1
    decoding.check_size(stated.height, stated.width, str(path))
    kept: list[Frame] = []
    times: list[float] = []
    with _opened(path) as video:
        while video.grab():
            if len(times) % step == 0:
                kept.append(_picture(video))
            if len(kept) > most:
                kept, step = kept[::2], 2 * step
            times.append(video.get(cv2.CAP_PROP_POS_MSEC) / 1e3)
    # Most containers state a duration, not a count, and the rate may vary. A file that was trimmed
    # without encoding still holds, and counts, the frames that it hides.
    span = max(times, default=0) - min(times, default=0)
    count, length = len(times), round(span * stated.rate) + 1
    least = (1 - _MAY_LACK) * stated.frames - 1
    if not count or (max(count, length) < least and _stored_frames(path) < least):
        raise ValueError(
            f"cannot read {path}: its pictures end after {count} of {stated.frames} frames. It is "
            "cut short, or its sound is longer; `ffmpeg -i IN -an -c copy OUT` mends both"
        )
    rate = (count - 1) / span if length > count + 1 and count > 1 else stated.rate
    return stated._replace(frames=count, rate=rate), kept


def write(target: Path, pictures: Iterable[Frame], rate: float, trailer: bytes) -> None:
    """An MP4 file of grey or RGB pictures, whole or not at all. An odd side gains a pixel."""
    import cv2

    with files.unfinished(target) as path:
        video, count = cv2.VideoWriter(), 0
        try:
            for picture in pictures:
                order = cv2.COLOR_GRAY2BGR if picture.ndim == 2 else cv2.COLOR_RGB2BGR
                even = [(0, side % 2) for side in picture.shape[:2]]
                frame = np.pad(cv2.cvtColor(picture, order), [*even, (0, 0)], "edge")
                if not count:
                    codec = cv2.VideoWriter.fourcc(*"mp4v")
                    video.open(str(path), cv2.CAP_FFMPEG, codec, rate, frame.shape[1::-1])
                video.write(frame)
                count += 1
        finally:
            video.release()
        # OpenCV reports no errors of writing.
        with path.open("ab") as file:
            file.write(trailer)
        try:
            whole = header(path).frames == count
        except ValueError:
            whole = False
        if not whole:
            raise OSError(f"cannot write {target}: the disk is full, or MPEG-4 cannot hold it")


def _picture(video: Any) -> Frame:
    import cv2

    return np.asarray(cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2RGB))


def _stored_frames(path: Path) -> int:
    import cv2

    with _opened(path) as video:
        video.set(cv2.CAP_PROP_FORMAT, -1)  # without decoding
        return sum(iter(video.grab, False))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import cv2

    # An absolute path cannot be taken for a URL.
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        if not video.isOpened():
            raise ValueError(f"cannot read {path}: it is damaged or not a video")
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # off by default in OpenCV 4.11
        yield video
    finally:
        video.release()
