"""What `stages` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from pbfast import backends
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import SeparableBank
from pbfast.classic import baselines, gradients, textons
from pbfast.classic.settings import Settings
from pbfast.image.forms import Form
from pbfast.image.stretching import level_planes

_T = TypeVar("_T")
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Steps:
    """What the method found for an image, or for a piece of a batch, at the working scale."""

    levels: Array  # uint8 (H, W, 3)
    bank: SeparableBank
    centres: textons.Centres
    labels: Array  # the three maps, at the rows and columns that step 4 needed
    baselines: baselines.Baselines | None  # if step 4 needed them
    strength: Array


@dataclass(frozen=True, eq=False)
class Stages:
    """Every step's result: (H, W) maps, and gradients of (radii, orientations, H, W).

    Step 4 needs only some pixels of the label maps and gradients, so the whole ones are made on
    first use. All but `pb` have the size of the working scale.
    """

    pb: Array
    scale: float | tuple[float, ...]  # the working scale; for a batch, that of each image
    _pieces: Sequence[Steps] = field(repr=False)
    _form: Form = field(repr=False)
    _settings: Settings = field(repr=False)
    _engine_choice: backends.Choice = field(repr=False)

    @cached_property
    def grey(self) -> Array:
        return self._joined([p[..., 0, :, :] for p in self._each(self._planes, self._pieces)])

    @cached_property
    def sobel(self) -> Array:
        return self._joined([found.sobel for found in self._baselines])

    @cached_property
    def canny(self) -> Array:
        return self._joined([found.canny for found in self._baselines])

    @cached_property
    def textons(self) -> Array:
        return self._joined(self._map(textons.TEXTONS))

    @cached_property
    def brightness(self) -> Array:
        return self._joined(self._map(textons.BRIGHTNESS))

    @cached_property
    def color(self) -> Array:
        return self._joined(self._map(textons.COLOR))

    @cached_property
    def texton_gradient(self) -> Array:
        return self._gradient(textons.TEXTONS)

    @cached_property
    def brightness_gradient(self) -> Array:
        return self._gradient(textons.BRIGHTNESS)

    @cached_property
    def color_gradient(self) -> Array:
        return self._gradient(textons.COLOR)

    @cached_property
    def strongest_gradients(self) -> Array:
        """(3, H, W): Tg, Bg and Cg, each as its mean over radii at the strongest orientation."""

        def strongest(labels: Array, engine: Engine) -> Array:
            return gradients.strongest(labels, self._settings.discs(), engine)

        return self._joined(self._each(strongest, self._labels))

    @cached_property
    def _baselines(self) -> list[baselines.Baselines]:
        def find(steps: Steps, engine: Engine) -> baselines.Baselines:
            return steps.baselines or baselines.both(
                self._planes(steps, engine), None, None, engine
            )

        return self._each(find, self._pieces)

    @cached_property
    def _labels(self) -> list[Array]:
        def at_every_pixel(steps: Steps, engine: Engine) -> Array:
            if steps.labels.shape[-2:] == steps.strength.shape[-2:]:
                return steps.labels
            return textons.assign(self._planes(steps, engine), steps.bank, steps.centres, 1, engine)

        return self._each(at_every_pixel, self._pieces)

    def _joined(self, pieces: Sequence[Array]) -> Array:
        if len({piece.shape[-2:] for piece in pieces}) > 1:
            raise ValueError(
                "the images of this batch took different scales, so their stages differ in size: "
                "give `scale` a number, or give the images one by one"
            )
        return self._form.joined(pieces)

    def _planes(self, steps: Steps, engine: Engine) -> Array:
        return level_planes(steps.levels, self._settings.color_space, engine)

    def _map(self, which: int) -> list[Array]:
        return [labels[..., which, :, :] for labels in self._labels]

    def _gradient(self, which: int) -> Array:
        def whole(labels: Array, engine: Engine) -> Array:
            return gradients.everywhere(labels, self._settings.discs(), engine)

        return self._joined(self._each(whole, self._map(which)))

    def _each(self, step: Callable[[_T, Engine], _Result], pieces: Sequence[_T]) -> list[_Result]:
        engine = self._engine_choice.engine()
        with engine.active():
            return [step(piece, engine) for piece in pieces]
