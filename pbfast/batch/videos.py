"""Reading and writing videos, through PyAV. It is imported only when a video is opened."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from pbfast.checks import check_size

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame, VideoStream
    from av.container import InputContainer

SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"),
}

Frame = NDArray[Any]

_DEFAULT_RATE = 25  # frames a second, for a file that states none
_MAX_TICKS = 120_000  # a second, in the clock of the MP4 file; 120000/1001 is a standard rate
_MAX_SIDE = 16_384  # of H.264
_X264_OPTIONS = {"preset": "ultrafast", "crf": "23"}
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ones drop alpha
_ROUNDING = 0.05  # seconds by which a stated duration may exceed the true one
_UNKNOWN_FRAMES = 1 << 30  # what an AVI file states if it was written to a pipe
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")  # marks a WMV file's header


class Header(NamedTuple):
    frames: int
    rate: float  # frames a second
    height: int  # as displayed
    width: int


def header(path: Path) -> Header:
    """The number of frames is an estimate; `survey` counts them."""
    with _container(path) as container:
        return _Video(container, path).header()


def frames(path: Path) -> Iterator[Frame]:
    """As a player shows them: (H, W, 3) uint8, or (H, W, 1) uint16 for grey of more than 8 bits."""
    with _container(path) as container:
        video = _Video(container, path)
        yield from map(video.display.shown, video.frames)


def survey(path: Path, most: int) -> tuple[Header, list[Frame]]:
    """The true number of frames and their mean rate, and up to `most` of them, evenly spread."""
    _check_complete(path)
    samples: list[Frame] = []
    times: list[float] = []
    count, step = 0, 1
    with _container(path) as container:
        video = _Video(container, path)
        stated = video.header()
        for frame in video.frames:
            if count % step == 0:
                samples.append(video.display.shown(frame))
            if len(samples) > most:
                samples = samples[::2]
                step *= 2
            if frame.time is not None:
                times.append(frame.time)
            count += 1
    rate = stated.rate
    span = max(times) - min(times) if len(times) == count else 0
    if span and abs(span * rate - (count - 1)) > 1.5:  # the rate varies, or is stated wrongly
        rate = (count - 1) / span
    return stated._replace(frames=count, rate=rate), samples


def encode(path: Path, pictures: Iterable[Frame], rate: float) -> None:
    """8-bit grey or RGB pictures as an MP4 file of the kind that browsers play: H.264, 4:2:0."""
    import av
    from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

    even = map(_with_even_sides, pictures)
    first = next(even)
    height, width = first.shape[:2]
    if max(height, width) > _MAX_SIDE:
        raise ValueError(f"H.264 holds at most {_MAX_SIDE:,} pixels a side; use --frames")
    period = Fraction(1 / rate).limit_denominator(_MAX_TICKS)
    converter = VideoReformatter()
    with av.open(path, "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("h264", 1 / period, _X264_OPTIONS)
        encoder = stream.codec_context
        encoder.height, encoder.width = height, width
        encoder.pix_fmt = "yuv420p"
        encoder.colorspace = Colorspace.ITU709
        encoder.color_range = ColorRange.MPEG
        for number, picture in enumerate(chain([first], even)):
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(picture, "gray" if picture.ndim == 2 else "rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def _with_even_sides(picture: Frame) -> Frame:
    """4:2:0 stores one colour for 2x2 pixels."""
    padding = [(0, side % 2) for side in picture.shape[:2]] + [(0, 0)]
    return np.pad(picture, padding[: picture.ndim], "edge")


class _Video:
    """An open video: its decoded frames, and how a player would display them."""

    def __init__(self, container: InputContainer, path: Path) -> None:
        from pbfast.batch.video_filters import Display, deinterlaced

        self._container = container
        self._bytes = path.stat().st_size
        self._stream = _video_stream(container, path)
        stored = self._stream.codec_context
        check_size(stored.height, stored.width, str(path))
        decoded = deinterlaced(_decoded(container, self._stream))
        first = next(decoded, None)
        if first is None:
            raise ValueError(f"cannot read {path}: it is damaged, or holds no frames")
        self.frames = chain([first], decoded)
        self.display = Display.of(first, float(self._stream.sample_aspect_ratio or 1))
        check_size(*self.display.size, str(path))

    def header(self) -> Header:
        rate = float(self._stream.guessed_rate or self._stream.average_rate or _DEFAULT_RATE)
        count = _stated_frames(self._stream) or round(_duration(self._container) * rate)
        count = min(count, self._bytes)  # a damaged header may state any number
        return Header(count, rate, *self.display.size)


@contextmanager
def _container(path: Path) -> Iterator[InputContainer]:
    import av

    try:
        with av.open(path) as container:  # PyAV would take a string for a URL, but not a Path
            yield container
    except av.FFmpegError as error:
        cause = error.strerror
        if isinstance(error, av.InvalidDataError | av.EOFError):
            cause = "it is damaged, cut short, or not a video"
        raise ValueError(f"cannot read {path}: {cause}") from error


def _video_stream(container: InputContainer, path: Path) -> VideoStream:
    from av import VideoStream

    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream):
        raise ValueError(f"cannot read {path}: it has no video track")
    if stream.codec_context is None:
        raise ValueError(f"cannot read {path}: FFmpeg has no decoder for its video track")
    return stream


def _decoded(container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
    from av import CodecContext, InvalidDataError

    decoder = stream.codec_context
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
        decoder = cast("VideoCodecContext", CodecContext.create(_ALPHA_DECODERS[decoder.name], "r"))
    decoder.thread_type = "AUTO"
    started = False
    for packet in container.demux(stream):
        try:
            for frame in decoder.decode(packet):
                started = True
                yield frame
        except InvalidDataError:
            if started:  # a recorded broadcast may begin between two key frames
                raise


def _check_complete(path: Path) -> None:
    """Compares what the file promises with what it holds, without decoding it."""
    with _container(path) as container:
        video = _video_stream(container, path)
        ends = [entry.pos + entry.size for entry in video.index_entries]
        if container.format.name == "asf":
            ends.append(_stated_asf_size(path))
        if max(ends, default=0) > path.stat().st_size:
            raise ValueError(f"cannot read {path}: it is cut short, and lacks its last frames")
        if container.format.name == "avi":
            tick = float(video.time_base or 0)
            stated = _stated_frames(video) * tick
            found, _ = _extent(container, video)
            slack = tick / 2
        elif container.format.name in ("matroska,webm", "flv"):
            # The duration is that of the longest track, and a last frame may not state its own.
            stated = _duration(container)
            found, longest_frame = _extent(container, video)
            slack = max(longest_frame, _ROUNDING)
        else:
            return
    if found + slack < stated:
        raise ValueError(
            f"cannot read {path}: it is cut short, and ends after {found:.2f} of {stated:.2f} s"
        )


def _stated_frames(stream: VideoStream) -> int:
    return stream.frames if stream.frames < _UNKNOWN_FRAMES else 0


def _stated_asf_size(path: Path) -> int:
    """FFmpeg hides the stated duration of a WMV file that is cut short."""
    with path.open("rb") as file:
        properties = file.read(1 << 16).partition(_ASF_PROPERTIES)[2]
    return int.from_bytes(properties[24:32], "little")


def _extent(container: InputContainer, video: VideoStream) -> tuple[float, float]:
    """When the last packet of any track ends, and the longest time between two frames."""
    start = end = 0.0
    frame_times = []
    for packet in container.demux():
        ticks = packet.dts if packet.pts is None else packet.pts
        if ticks is None or packet.is_corrupt:
            continue
        time = float(ticks * packet.time_base)
        start = min(start, time)  # sound may start before 0
        end = max(end, time + float((packet.duration or 0) * packet.time_base))
        if packet.stream_index == video.index:
            frame_times.append(time)
    return end - start, float(np.diff(sorted(frame_times)).max(initial=0))


def _duration(container: InputContainer) -> float:
    """In seconds; 0 if the file states none."""
    import av

    return float((container.duration or 0) / av.time_base)
