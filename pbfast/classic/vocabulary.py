"""The three sets of k-means centres, fitted once for many frames.

A file is an `archives` archive with the settings, the `ValueRange` as `levels`, the `scale`, the
projected bank as `projection.<part>`, and the centres as `textons`, `brightness` and `color`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pbfast import arrays, backends, checks
from pbfast.arrays import Array, namespace, to_device_of
from pbfast.backends.protocol import SeparableBank
from pbfast.classic import archives, textons
from pbfast.classic.settings import Settings
from pbfast.files import FilePath, written_whole
from pbfast.image import reading
from pbfast.image.value_range import ValueRange, eight_bit
from pbfast.lines import scales

FORMAT = 2
MAX_FRAMES = 16
_MAP_NAMES = "textons", "brightness", "color"


@dataclass(frozen=True, eq=False)
class Vocabulary:
    settings: Settings
    value_range: ValueRange | None  # of the frames; None leaves each image its own range
    bank: SeparableBank
    centres: textons.Centres
    scale: scales.Scale | None = None  # that it was fitted at

    @classmethod
    def of_arrays(
        cls, settings: Settings, value_range: ValueRange | None, parts: archives.Parts
    ) -> "Vocabulary":
        def matrix(name: str) -> Array:
            return checks.floats(parts[name], name, [2])

        columns, rows, mix = (matrix(f"projection.{name}") for name in ("columns", "rows", "mix"))
        sources = parts["projection.sources"].astype(np.intp).reshape(len(rows))
        centres = [matrix(name) for name in _MAP_NAMES]
        sizes = [mix.shape[1], *(some.shape[1] for some in centres)]
        if sizes != [len(rows), len(mix), 1, 3] or not np.isin(sources, range(len(columns))).all():
            raise ValueError("its arrays do not fit together")
        return cls(settings, value_range, SeparableBank(columns, rows, sources, mix), centres)

    def arrays(self) -> dict[str, Any]:
        parts = {f"projection.{name}": part for name, part in self.bank._asdict().items()}
        return parts | dict(zip(_MAP_NAMES, self.centres, strict=True))

    def check_fits(self, settings: Settings) -> None:
        if names := set(settings.differences(self.settings)) - {"radii", "orientations"}:
            raise ValueError(
                f"the vocabulary was fitted with another {' and '.join(sorted(names))}"
            )

    def save(self, path: FilePath) -> None:
        with written_whole(Path(path)) as file:
            archives.write(
                file,
                FORMAT,
                self.settings,
                self.arrays(),
                levels=self.value_range,
                scale=self.scale,
            )


def fit_vocabulary(
    frames: reading.Image | Sequence[reading.Image],
    *,
    scale: float | str | None = scales.AUTO,
    bank: ArrayLike | None = None,
    clusters: Sequence[int] | None = None,
    color_space: str | None = None,
    seed: int = 0,
    bgr: bool = False,
    value_range: tuple[float, float] | None = None,
    nodata: float | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Vocabulary:
    """Fit the texton, brightness and colour labels once, for `pblite(vocabulary=...)`.

    `frames` is an image, a list of images or a batch; of more than 16, an even spread is used.
    The other arguments are those of `pblite`. The result has `.save(path)`, and keeps the frames'
    range of values and the `.scale`, which `pblite` uses unless given a number.
    """
    settings = Settings().changed(bank, clusters, color_space=color_space)
    wanted = scales.checked_scale(scales.AUTO if scale is None else scale)
    seed = checks.integer(seed, "seed", 0)
    nodata = None if nodata is None else checks.number(nodata, "nodata")
    given: Any = frames
    if not isinstance(given, list | tuple) and getattr(given, "ndim", 0) != 4:
        given = [given]
    if not len(given):
        raise ValueError("a vocabulary needs at least one frame")
    engine = backends.choose(backend, threads, data=given[0])
    chosen = np.linspace(0, len(given) - 1, min(len(given), MAX_FRAMES)).round().astype(int)
    with engine.active():
        samples = [engine.own(reading.pixels_and_no_data(given[i], bgr, nodata)[0]) for i in chosen]
        pixels = _stacked(samples)
        known = ValueRange.of(pixels)
        if value_range is not None:
            known = ValueRange.between(*checks.interval(value_range, "value_range"))
        stretched = _parted(eight_bit(pixels, known), samples)
        reduced = [scales.octaves(one, wanted)[0].pixels for one in stretched]
        planes = textons.color_planes(_stacked(reduced), settings.color_space, engine)
        centres = textons.fit(planes, settings.projection(), settings.clusters, seed, engine)
    on_host = [arrays.on_host(some) for some in centres]
    return Vocabulary(settings, known, settings.projection(), on_host, wanted)


def load_vocabulary(vocabulary: Vocabulary | FilePath) -> Vocabulary:
    if isinstance(vocabulary, Vocabulary):
        return vocabulary
    return archives.read(vocabulary, FORMAT, "a vocabulary from `fit_vocabulary`", _parse)


def _parse(settings: Settings, parts: archives.Parts) -> Vocabulary:
    known = None if parts["levels"] is None else ValueRange.of_stored(*parts["levels"])
    scale = 1 if parts["format"] == 1 else parts["scale"]
    if scale is not None:
        scale = scales.checked_scale(scale)
    return replace(Vocabulary.of_arrays(settings, known, parts), scale=scale)


def _stacked(frames: list[Array]) -> Array:
    """One above the other; narrow ones are mirrored to the width of the widest."""
    if len(kinds := {arrays.dtype_name(frame) for frame in frames}) > 1:
        raise ValueError(f"the frames must have one dtype, not {' and '.join(sorted(kinds))}")
    xp = namespace(frames[0])
    width, channels = np.max([frame.shape[1:] for frame in frames], axis=0).tolist()

    def widened(frame: Array) -> Array:
        if frame.shape[1] < width:
            frame = frame[
                :, to_device_of(frame, arrays.reflected(np.arange(width), frame.shape[1]))
            ]
        return xp.broadcast_to(frame, (len(frame), width, channels))

    return xp.concat([widened(frame) for frame in frames])


def _parted(stack: Array, frames: list[Array]) -> list[Array]:
    """Each frame's own part of the result of `_stacked`."""
    tops = accumulate((len(frame) for frame in frames), initial=0)
    return [stack[top : top + len(f), : f.shape[1]] for top, f in zip(tops, frames, strict=False)]
