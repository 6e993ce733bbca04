"""The learned method: a network gives the share of people who would draw a boundary at a pixel."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, namespace
from pbfast.backends import Engine
from pbfast.backends.protocol import Source, separable
from pbfast.classic import baselines, gradients, textons
from pbfast.classic.settings import Settings
from pbfast.classic.vocabulary import Vocabulary
from pbfast.convnet.network import Network
from pbfast.extensions import require
from pbfast.image import resizing
from pbfast.learned.designs import FEATURE_STEP
from pbfast.learned.weights import View, Weights
from pbfast.lines.scales import Scale

SOBEL = separable([[1, 2, 1], [-1, 0, 1]], [[-1, 0, 1], [1, 2, 1]], [0, 1], np.eye(2))
_IMAGE = -3, -2, -1


@dataclass(frozen=True, eq=False)
class Learned:
    weights: Weights
    vocabulary: Vocabulary | None  # without one, k-means is fitted to each picture
    seed: int

    is_thin: ClassVar = False  # its ridges are a few pixels wide

    def __call__(self, pixels: Array, engine: Engine) -> Array:
        """The (H, W) map of uint8 (H, W, 3) pixels."""
        if self.weights.backbone:
            views = self.weights.views
            out: Array = sum(self._of_view(pixels, view, engine) for view in views) / len(views)
        else:
            out = self._probabilities(pixels, engine)
        blank_flat_pictures(out, pixels)  # whatever the weights make of their borders
        return out

    def inputs(self, pixels: Array, engine: Engine) -> dict[str, Source]:
        """Those that the weights name, the same in fitting and in use."""
        settings, names, step = self.settings, self.weights.input_names, self.weights.label_step
        found: dict[str, Source] = {}
        if "pixels" in names:
            found["pixels"] = partial(_window, pixels)
        if "features" in names:
            found["features"] = partial(_window, self._features(pixels, engine))
        if "gradients" in names or "edges" in names:
            planes = textons.color_planes(pixels, settings.color_space, engine)
        if "gradients" in names:  # steps 1 to 3 of pb-lite, on a grid
            bank, centres = textons.words(planes, settings, self.vocabulary, self.seed, engine)
            labels = textons.assign(planes, bank, centres, step, engine)
            chi_squared = gradients.on_grid(labels, settings.discs(step), engine)
            found["gradients"] = partial(_window, _channels_last(chi_squared))
        if "edges" in names:
            found["edges"] = _Edges(planes, baselines.both(planes, engine, {}), engine)
        return found

    @property
    def settings(self) -> Settings:
        return self.weights.settings

    @property
    def threshold(self) -> float:
        return self.weights.threshold

    @property
    def refiner(self) -> Network | None:
        return self.weights.refiner

    @property
    def usual_scale(self) -> Scale:
        return self.weights.scale

    def _probabilities(self, pixels: Array, engine: Engine) -> Array:
        inputs, out = self.inputs(pixels, engine), arrays.empty(pixels, pixels.shape[:-1])
        engine.run_network(self.weights.network, inputs, out)
        if isinstance(edges := inputs.get("edges"), _Edges):
            out *= 1 + self.weights.canny_boost * edges.baselines.canny
        return out

    def _of_view(self, pixels: Array, view: View, engine: Engine) -> Array:
        """The backbone takes whole patches. A reflected margin adds no edge."""
        shown = resizing.scaled(pixels, view.scale)
        height, width = shown.shape[-3:-1]
        rows, columns = (
            arrays.reflected(np.arange(side + -side % FEATURE_STEP), side)
            for side in (height, width)
        )
        if view.flipped:
            columns = width - 1 - columns
        rows, columns = (arrays.to_device_of(shown, indices) for indices in (rows, columns))
        padded = arrays.dense(shown[..., rows[:, None], columns, :], "uint8")
        upright = self._probabilities(padded, engine)[..., :height, columns[:width]]
        return resizing.resized(arrays.dense(upright, "float32"), pixels.shape[-3:-1])

    def _features(self, pixels: Array, engine: Engine) -> Array:
        require("torch", 'weights="accurate"', "torch")
        from pbfast.learned import backbone

        assert self.weights.backbone
        features = backbone.features_of_levels(
            self.weights.backbone, pixels, engine.library_threads
        )
        return arrays.to_device_of(pixels, features)


@dataclass(frozen=True, eq=False)
class _Edges:
    """The input "edges": the x and y Sobel responses of each colour, and the two baselines."""

    planes: Array
    baselines: baselines.Baselines
    engine: Engine

    def __call__(self, rows: slice, columns: slice) -> Array:
        planes = self.planes[..., columns]
        *batch, _, height, width = planes.shape
        indices = np.arange(height)[rows]
        out = arrays.empty(planes, (*batch, 8, len(indices), width))

        def band(part: slice) -> None:
            for i in range(3):
                pair = out[..., 2 * i : 2 * i + 2, part, :]
                self.engine.kernels.correlate(planes[..., 1 + i, :, :], SOBEL, indices[part], pair)

        if len(indices):
            self.engine.in_shares(band, (*batch, len(indices), width))
        out[..., 6, :, :] = self.baselines.sobel[..., rows, columns]
        out[..., 7, :, :] = self.baselines.canny[..., rows, columns]
        return _channels_last(out)


def _window(cells: Array, rows: slice, columns: slice) -> Array:
    return cells[..., rows, columns, :]


def _channels_last(planes: Array) -> Array:
    return namespace(planes).moveaxis(planes, -3, -1)


def blank_flat_pictures(maps: Array, pixels: Array) -> None:
    """On the host a few pixels rule most pictures out. A GPU would lose more by the wait."""
    corner = pixels[..., :1, :1, :]
    if arrays.is_tensor(pixels) or (pixels[::32, ::32] == corner).all():
        maps *= (pixels != corner).any(_IMAGE)[..., None, None]
