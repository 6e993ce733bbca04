"""What `stages` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from pbfast import backends
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.classic import baselines, gradients, textons
from pbfast.classic.textons import BRIGHTNESS, COLOR, TEXTONS
from pbfast.image import pieces

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Stages:
    """Every step's result: (H, W) maps, and gradients of (radii, orientations, H, W).

    A method needs only some pixels of the label maps and gradients, so the whole ones are made on
    first use. All but `pb` have the size of the working scale: for "auto", the coarsest octave.
    """

    pb: Array
    scale: float | tuple[float, ...]  # the working scale; for a batch, that of each image
    _pixels: Sequence[Array] = field(repr=False)  # of each piece, at that scale
    _method: Any = field(repr=False)  # classic or learned
    _engine_choice: tuple[str | None, int | None, object] = field(repr=False)

    @cached_property
    def grey(self) -> Array:
        return self._joined([planes[..., 0, :, :] for planes in self._planes()])

    @cached_property
    def sobel(self) -> Array:
        return self._joined([found.sobel for found in self._baselines])

    @cached_property
    def canny(self) -> Array:
        return self._joined([found.canny for found in self._baselines])

    @cached_property
    def textons(self) -> Array:
        return self._joined(self._map(TEXTONS))

    @cached_property
    def brightness(self) -> Array:
        return self._joined(self._map(BRIGHTNESS))

    @cached_property
    def color(self) -> Array:
        return self._joined(self._map(COLOR))

    @cached_property
    def texton_gradient(self) -> Array:
        return self._gradient(gradients.everywhere, self._map(TEXTONS))

    @cached_property
    def brightness_gradient(self) -> Array:
        return self._gradient(gradients.everywhere, self._map(BRIGHTNESS))

    @cached_property
    def color_gradient(self) -> Array:
        return self._gradient(gradients.everywhere, self._map(COLOR))

    @cached_property
    def strongest_gradients(self) -> Array:
        """(3, H, W): Tg, Bg and Cg, each as its mean over radii at the strongest orientation."""
        return self._gradient(gradients.strongest, self._labels)

    @cached_property
    def _baselines(self) -> list[baselines.Baselines]:
        supplied = getattr(self._method, "supplied", {})
        return self._each(lambda one, engine: baselines.both(one, engine, supplied), self._planes())

    @cached_property
    def _labels(self) -> list[Array]:
        method = self._method

        def labelled(planes: Array, engine: Engine) -> Array:
            words = textons.words(planes, method.settings, method.vocabulary, method.seed, engine)
            return textons.assign(planes, *words, 1, engine)

        return self._each(labelled, self._planes())

    def _planes(self) -> list[Array]:
        space = self._method.settings.color_space
        return self._each(
            lambda one, engine: textons.color_planes(one, space, engine), self._pixels
        )

    def _map(self, which: int) -> list[Array]:
        return [labels[..., which, :, :] for labels in self._labels]

    def _gradient(self, of: Callable[..., Array], labels: list[Array]) -> Array:
        discs = self._method.settings.discs()
        return self._joined(self._each(lambda one, engine: of(one, discs, engine), labels))

    def _joined(self, maps: Sequence[Array]) -> Array:
        return pieces.as_one(maps, self.pb, batch=self.pb.ndim == 3)

    def _each(self, step: Callable[[Array, Engine], _T], parts: Sequence[Array]) -> list[_T]:
        engine = backends.choose(*self._engine_choice, self.pb)
        with engine.active():
            return [step(part, engine) for part in parts]
