"""Pictures of training: curves, confusion matrices, mistakes and augmentations."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby, product
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from pbfast.figures import captioned
from pbfast.figures.captioned import Cell
from pbfast.figures.sheet import DPI, PLAIN, Sheet, shortened
from pbfast.files import printable
from pbfast.threads import chunks

_MAX_COUNTED = 20  # classes up to which cells get numbers
_MAX_NAMED = 100  # classes up to which axes get names
_MISTAKE_COLUMNS = 6
_PANELS = {"train": "Training batches", "validation": "Validation images", "test": "Test images"}
_PHASE_LABELS = {"primary": "primary, on masked images", "masked": "on masked images"}

Metrics = Sequence[Mapping[str, Any]]


def curves(runs: Mapping[str, Metrics], measure: str) -> Sheet:
    """The "loss" or "accuracy" of each run. Each phase has a line and a marker of its own."""
    rows = [row for metrics in runs.values() for row in metrics]
    subsets = [name for name in _PANELS if any(f"{name}_{measure}" in row for row in rows)]
    figure = Sheet((4.5 * len(subsets), 4.2 + 0.2 * len(runs)), DPI, layout="constrained")
    panels = dict(zip(subsets, figure.subplots(1, len(subsets), sharey=True), strict=True))
    styles = cycle(product(["-", "--", ":"], colormaps["tab10"](range(10))))
    lines, labels = [], []
    for (name, metrics), (dashes, color) in zip(runs.items(), styles, strict=False):
        phases = [(phase, list(group)) for phase, group in groupby(metrics, itemgetter("phase"))]
        for (phase, epochs), marker in zip(phases, cycle("o^s"), strict=False):
            for subset, axes in panels.items():
                x = [row["epoch"] for row in epochs]
                y = [row.get(f"{subset}_{measure}", np.nan) for row in epochs]
                (line,) = axes.plot(x, y, dashes, color=color, marker=marker, markersize=3)
            label = shortened(name, 28)
            if len(phases) > 1 or phase in _PHASE_LABELS:
                label += f": {_PHASE_LABELS.get(phase, phase)}"
            lines.append(line)
            labels.append(label)
    for subset, axes in panels.items():
        axes.set(title=_PANELS[subset], xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(color="0.9")
    panels["train"].set_ylabel("Accuracy, %" if measure == "accuracy" else "Loss")
    highest = max(axes.dataLim.y1 for axes in panels.values())
    if measure == "loss" and highest > 30 * panels["train"].dataLim.y0 > 0:
        panels["train"].set_yscale("log")
    legend = figure.legend(lines, labels, loc="outside lower center", ncols=2, frameon=False)
    for text in legend.get_texts():
        text.set(**PLAIN)
    return figure


def confusions(
    name: str, classes: Sequence[str], matrices: Mapping[str, Sequence[Sequence[int]]]
) -> Sheet:
    side = float(np.clip(0.42 * len(classes) + 1.5, 4, 12))
    figure = Sheet((2 * side + 1, side + 0.4), DPI * 0.75, layout="constrained")
    figure.suptitle(shortened(name, 70), **PLAIN)
    panels = figure.subplots(1, len(matrices))
    for axes, (subset, matrix) in zip(panels, matrices.items(), strict=True):
        counts = np.array(matrix)
        shares = 100 * counts / counts.sum(1, keepdims=True).clip(1)
        image = axes.imshow(shares, "Blues", vmin=0, vmax=100)
        title = f"{subset.capitalize()}: {counts.trace() / counts.sum():.1%} of {counts.sum():,}"
        axes.set(title=title, xlabel="Predicted", ylabel="True")
        if len(classes) <= _MAX_NAMED:
            _name_classes(axes, classes)
        if len(classes) <= _MAX_COUNTED:
            for (y, x), count in np.ndenumerate(counts):
                color = "white" if shares[y, x] > 55 else "black"
                axes.text(x, y, count, ha="center", va="center", size=8, color=color)
    figure.colorbar(image, ax=panels, shrink=0.7, label="% of the true class")
    return figure


def _name_classes(axes: Axes, classes: Sequence[str]) -> None:
    count = len(classes)
    labels = [printable(shortened(name, 20)) for name in classes]
    style = {"size": 9 if count <= 50 else 6, **PLAIN}
    angle = 45 if count <= _MAX_COUNTED else 90
    axes.set_xticks(
        range(count), labels, rotation=angle, ha="right", rotation_mode="anchor", **style
    )
    axes.set_yticks(range(count), labels, **style)


def mistakes(pictures: NDArray[np.uint8], captions: Sequence[str]) -> Sheet:
    rows = list(chunks(map(Cell, pictures, captions), _MISTAKE_COLUMNS))
    return captioned.table("Worst mistakes", [""] * len(rows[0]), rows).figure


def augmentations(changed: Mapping[str, NDArray[np.float32]]) -> Sheet:
    """A column for each kind of change, and a row for each image."""
    rows = [[Cell(x, "") for x in versions] for versions in zip(*changed.values(), strict=True)]
    return captioned.table("Augmentation", list(changed), rows).figure
