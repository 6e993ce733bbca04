"""What `stages` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import DiscOutlines, Floats, Labels
from pbfast.boundaries import gradients, maps
from pbfast.boundaries.batches import Form
from pbfast.boundaries.cues import Cues


@dataclass(frozen=True, eq=False)
class Stages:
    """Every step's result: (H, W) maps, and gradients of (radii, orientations, H, W).

    Step 4 needs only some pixels of the label maps and gradients, so the whole ones are made on
    first use. With a `scale`, all but `pb` have the reduced size.
    """

    pb: Floats
    _pieces: Sequence[Cues] = field(repr=False)
    _form: Form = field(repr=False)
    _discs: DiscOutlines = field(repr=False)
    _engine: Callable[[], Engine] = field(repr=False)

    @cached_property
    def grey(self) -> Floats:
        return self._joined([cues.planes[..., 0, :, :] for cues in self._pieces])

    @cached_property
    def sobel(self) -> Floats:
        return self._joined([cues.sobel for cues in self._pieces])

    @cached_property
    def canny(self) -> Floats:
        return self._joined([cues.canny for cues in self._pieces])

    @cached_property
    def textons(self) -> Labels:
        return cast(Labels, self._joined(self._map(maps.TEXTONS)))

    @cached_property
    def brightness(self) -> Labels:
        return cast(Labels, self._joined(self._map(maps.BRIGHTNESS)))

    @cached_property
    def color(self) -> Labels:
        return cast(Labels, self._joined(self._map(maps.COLOR)))

    @cached_property
    def texton_gradient(self) -> Floats:
        return self._gradient(maps.TEXTONS)

    @cached_property
    def brightness_gradient(self) -> Floats:
        return self._gradient(maps.BRIGHTNESS)

    @cached_property
    def color_gradient(self) -> Floats:
        return self._gradient(maps.COLOR)

    @cached_property
    def strongest_gradients(self) -> Floats:
        """(3, H, W): Tg, Bg and Cg, each as its mean over radii at the strongest orientation."""
        engine = self._engine()
        with engine.active():
            return self._joined([gradients.strongest(m, self._discs, engine) for m in self._labels])

    @cached_property
    def _labels(self) -> list[Labels]:
        engine, pieces = self._engine(), []
        for cues in self._pieces:
            labels = cues.labels
            if labels.shape[-2:] != cues.sobel.shape[-2:]:
                labels, tasks = maps.assign(cues.planes, cues.bank, cues.centres, 1, engine)
                with engine.active():
                    engine.run(*tasks)
            pieces.append(labels)
        return pieces

    def _map(self, i: int) -> list[Labels]:
        return [labels[..., i, :, :] for labels in self._labels]

    def _gradient(self, i: int) -> Floats:
        engine = self._engine()
        with engine.active():
            return self._joined([gradients.gradient(m, self._discs, engine) for m in self._map(i)])

    def _joined(self, pieces: Sequence[Array]) -> Floats:
        return cast(Floats, self._form.joined(pieces))
