"""The three sets of k-means centres, fitted once for many frames.

A file is an `archives` archive with the settings, the `levels` of black and white, the projected
bank as `projection.<part>`, and the centres as `textons`, `brightness` and `color`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pbfast import arrays, backends, checks, images
from pbfast.arrays import Array, beside, namespace
from pbfast.backends.protocol import SeparableBank
from pbfast.boundaries import archives, maps, scaling
from pbfast.boundaries.planes import Levels, color_planes, units, value_range
from pbfast.boundaries.settings import Settings
from pbfast.files import FilePath, written_whole

FORMAT = 1
MAX_FRAMES = 16
_NAMES = dict(zip(maps.MAPS, ("textons", "brightness", "color"), strict=True))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    settings: Settings
    levels: Levels
    bank: SeparableBank
    centres: maps.Centres

    def save(self, path: FilePath) -> None:
        parts = {f"projection.{name}": part for name, part in self.bank._asdict().items()}
        parts |= {name: self.centres[i] for i, name in _NAMES.items()}
        with written_whole(Path(path)) as file:
            archives.write(file, FORMAT, self.settings, parts, levels=self.levels)


def fit_vocabulary(
    frames: images.Image | Sequence[images.Image],
    *,
    scale: float = 1,
    bank: ArrayLike | None = None,
    clusters: Sequence[int] | None = None,
    color_space: str | None = None,
    seed: int = 0,
    bgr: bool = False,
    backend: str | None = None,
    threads: int | None = None,
) -> Vocabulary:
    """Fit the texton, brightness and colour labels once, for `pblite(vocabulary=...)`.

    `frames` is an image, a list of images or a batch; of more than 16, an even spread is used.
    The other arguments are those of `pblite`. The result has `.save(path)`.
    """
    settings = Settings().changed(bank, clusters, color_space=color_space)
    scale, seed = checks.fraction(scale, "scale", zero=False), checks.integer(seed, "seed", 0)
    given: Any = frames
    if not isinstance(given, list | tuple) and getattr(given, "ndim", 0) != 4:
        given = [given]
    if not len(given):
        raise ValueError("a vocabulary needs at least one frame")
    engine = backends.choose(backend, threads, data=given[0])
    chosen = np.linspace(0, len(given) - 1, min(len(given), MAX_FRAMES)).round().astype(int)
    with engine.active():
        pixels = _stacked([engine.own(images.pixels(given[i], bgr, batches=True)) for i in chosen])
        low, high = (float(end.max()) for end in value_range(pixels))
        planes = scaling.scaled(color_planes(pixels, settings.color_space, engine), scale, engine)
        centres, tasks = maps.fit(planes, settings.projection(), settings.clusters, seed, engine)
        engine.run(*tasks)
    levels = Levels(low, high, units(pixels))
    on_host = {i: arrays.on_host(centres[i]) for i in maps.MAPS}
    return Vocabulary(settings, levels, settings.projection(), on_host)


def load(vocabulary: Vocabulary | FilePath) -> Vocabulary:
    if isinstance(vocabulary, Vocabulary):
        return vocabulary
    return archives.read(vocabulary, FORMAT, "a vocabulary from `fit_vocabulary`", _parse)


def _parse(settings: Settings, parts: archives.Parts) -> Vocabulary:
    columns, rows, mix, *centres = (
        checks.floats(parts[name], name, [2])
        for name in ("projection.columns", "projection.rows", "projection.mix", *_NAMES.values())
    )
    sources = parts["projection.sources"].astype(np.intp).reshape(len(rows))
    sizes = [mix.shape[1], *(c.shape[1] for c in centres)]
    if sizes != [len(rows), len(mix), 1, 3] or not np.isin(sources, range(len(columns))).all():
        raise ValueError("its arrays do not fit together")
    bank = SeparableBank(columns, rows, sources, mix)
    return Vocabulary(settings, Levels(*parts["levels"]), bank, dict(enumerate(centres)))


def _stacked(frames: list[Array]) -> Array:
    """One above the other; narrow ones are mirrored to the width of the widest."""
    if len(kinds := {arrays.dtype_name(frame) for frame in frames}) > 1:
        raise ValueError(f"the frames must have one dtype, not {' and '.join(sorted(kinds))}")
    xp, (width, channels) = namespace(frames[0]), np.max([f.shape[1:] for f in frames], 0).tolist()
    wide = [f[:, beside(f, arrays.mirror(np.arange(width), f.shape[1]))] for f in frames]
    return xp.concat([xp.broadcast_to(f, (len(f), width, channels)) for f in wide])
