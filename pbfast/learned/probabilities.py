"""Step 4, learned: a network gives the share of people who would draw a boundary at each pixel."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, namespace
from pbfast.backends import Engine
from pbfast.backends.protocol import Source
from pbfast.classic.baselines import Baselines
from pbfast.classic.convolution import separable
from pbfast.extensions import require
from pbfast.learned.designs import FEATURE_STEP
from pbfast.learned.weights import View, Weights
from pbfast.lines import scaling

SOBEL = separable([[1, 2, 1], [-1, 0, 1]], [[-1, 0, 1], [1, 2, 1]], [0, 1], np.eye(2))
_IMAGE = -3, -2, -1


@dataclass(frozen=True, eq=False)
class Signals:
    """All that a network may read."""

    levels: Array  # uint8 (H, W, 3)
    planes: Array  # (4, H, W): grey, and three colours
    baselines: Baselines | None
    gradients: Array  # (channels, rows, columns)


def probabilities(signals: Signals, weights: Weights, engine: Engine) -> Array:
    """(H, W), with ridges a few pixels wide."""
    if weights.backbone:
        maps = [_of_view(signals, view, weights, engine) for view in weights.views]
        out: Array = sum(maps) / len(maps)
    else:
        out = _of_signals(signals, weights, engine)
    if weights.canny_boost and signals.baselines:
        canny = signals.baselines.canny

        def boost(rows: slice) -> None:
            out[..., rows, :] *= 1 + weights.canny_boost * canny[..., rows, :]

        engine.in_shares(boost, out.shape)
    _blank_flat_images(out, signals.levels)  # whatever the weights make of their borders
    return out


def sources(signals: Signals, weights: Weights, engine: Engine) -> dict[str, Source]:
    """The network's inputs by name, the same in training and in use."""
    found: dict[str, Source] = {
        "pixels": partial(_window, signals.levels),
        "gradients": partial(_window, _channels_last(signals.gradients)),
        "edges": partial(_edges, signals, engine),
    }
    if weights.backbone:
        found["features"] = partial(_window, _features(weights.backbone, signals.levels, engine))
    return found


def _of_signals(signals: Signals, weights: Weights, engine: Engine) -> Array:
    out = arrays.empty(signals.levels, signals.levels.shape[:-1])
    engine.run_network(weights.network, sources(signals, weights, engine), out)
    return out


def _of_view(signals: Signals, view: View, weights: Weights, engine: Engine) -> Array:
    """A network on a backbone reads only the pixels, so it can be shown them in other ways."""
    levels = scaling.scaled(signals.levels, view.scale, engine)
    height, width = levels.shape[-3:-1]
    # The backbone takes whole patches. A mirrored margin adds no edge.
    rows, columns = (
        arrays.mirror(np.arange(side + -side % FEATURE_STEP), side) for side in (height, width)
    )
    if view.flipped:
        columns = width - 1 - columns
    rows, columns = (arrays.to_device_of(levels, indices) for indices in (rows, columns))
    shown = levels[..., rows[:, None], columns, :]
    found = _of_signals(replace(signals, levels=arrays.dense(shown, "uint8")), weights, engine)
    upright = found[..., :height, columns[:width]]
    return scaling.resized(arrays.dense(upright, "float32"), signals.levels.shape[-3:-1], engine)


def _window(cells: Array, rows: slice, columns: slice) -> Array:
    return cells[..., rows, columns, :]


def _channels_last(planes: Array) -> Array:
    return namespace(planes).moveaxis(planes, -3, -1)


def _edges(signals: Signals, engine: Engine, rows: slice, columns: slice) -> Array:
    """The x and y Sobel responses of each colour, and then the two baselines."""
    assert signals.baselines is not None
    planes = signals.planes[..., columns]
    *batch, _, height, width = planes.shape
    indices = np.arange(height)[rows]
    out = arrays.empty(planes, (*batch, 8, len(indices), width))

    def band(part: slice) -> None:
        for i in range(3):
            pair = out[..., 2 * i : 2 * i + 2, part, :]
            engine.kernels.correlate(planes[..., 1 + i, :, :], SOBEL, indices[part], pair)

    if len(indices):
        engine.in_shares(band, (*batch, len(indices), width))
    out[..., 6, :, :] = signals.baselines.sobel[..., rows, columns]
    out[..., 7, :, :] = signals.baselines.canny[..., rows, columns]
    return _channels_last(out)


def _features(name: str, levels: Array, engine: Engine) -> Array:
    require("torch", 'weights="accurate"', "torch")
    from pbfast.learned import backbone

    return arrays.to_device_of(
        levels, backbone.features_of_levels(name, levels, engine.library_threads)
    )


def _blank_flat_images(maps: Array, levels: Array) -> None:
    """On the host a few pixels rule most images out. A GPU would lose more by the wait."""
    corner = levels[..., :1, :1, :]
    if arrays.is_tensor(levels) or (levels[::32, ::32] == corner).all():
        maps *= (levels != corner).any(_IMAGE)[..., None, None]
