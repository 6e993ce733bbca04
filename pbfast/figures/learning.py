"""Pictures of training: curves, confusion matrices and augmentations."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby, product
from math import ceil
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from pbfast.figures.sheet import DPI, PLAIN, Grid, Sheet, shortened
from pbfast.files import printable

_MOST_COUNTS, _MOST_NAMES = 20, 100  # classes up to which cells get numbers, and axes get names


def curves(runs: Mapping[str, Sequence[Mapping[str, Any]]], what: str) -> Sheet:
    """The "loss" or "accuracy" of each run. A line breaks where a new phase starts."""
    figure = Sheet((9, 3.8 + 0.2 * ceil(len(runs) / 4)), DPI, layout="constrained")
    train, test = figure.subplots(1, 2, sharey=True)
    styles = cycle(product(["-", "--", ":"], colormaps["tab10"](range(10))))
    lines = []
    for rows, (dashes, color) in zip(runs.values(), styles, strict=False):
        for _, group in groupby(rows, itemgetter("phase")):
            phase = list(group)
            for axes, part in ((train, "train"), (test, "test")):
                points = [(row["epoch"], row[f"{part}_{what}"]) for row in phase]
                (line,) = axes.plot(
                    *zip(*points, strict=True), dashes, color=color, marker=".", ms=4
                )
        lines.append(line)
    for axes, title in ((train, "Training batches"), (test, "Test images")):
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(color="0.9")
    train.set_ylabel("Accuracy, %" if what == "accuracy" else "Loss")
    low, high = train.dataLim.intervaly
    if what == "loss" and max(high, test.dataLim.y1) > 30 * low > 0:
        train.set_yscale("log")
    names = [shortened(name, 28) for name in runs]
    legend = figure.legend(lines, names, loc="outside lower center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set(**PLAIN)
    return figure


def confusions(
    name: str, classes: Sequence[str], matrices: Mapping[str, Sequence[Sequence[int]]]
) -> Sheet:
    n = len(classes)
    side = float(np.clip(0.42 * n + 1.5, 4, 12))
    figure = Sheet((2 * side + 1, side + 0.4), DPI * 0.75, layout="constrained")
    figure.suptitle(shortened(name, 70), **PLAIN)
    panels, labels = (
        figure.subplots(1, len(matrices)),
        [printable(shortened(c, 20)) for c in classes],
    )
    for axes, (part, matrix) in zip(panels, matrices.items(), strict=True):
        counts = np.array(matrix)
        shares = 100 * counts / counts.sum(1, keepdims=True).clip(1)
        shown = axes.imshow(shares, "Blues", vmin=0, vmax=100)
        title = f"{part.capitalize()}: {counts.trace() / counts.sum():.1%} of {counts.sum():,}"
        axes.set(title=title, xlabel="Predicted", ylabel="True")
        if n <= _MOST_NAMES:
            style = {"size": 9 if n <= 50 else 6, **PLAIN}
            axes.set_xticks(
                range(n),
                labels,
                rotation=45 if n <= _MOST_COUNTS else 90,
                ha="right",
                rotation_mode="anchor",
                **style,
            )
            axes.set_yticks(range(n), labels, **style)
        for (y, x), count in np.ndenumerate(counts) if n <= _MOST_COUNTS else ():
            axes.text(
                x,
                y,
                count,
                ha="center",
                va="center",
                size=8,
                color="white" if shares[y, x] > 55 else "black",
            )
    figure.colorbar(shown, ax=panels, shrink=0.7, label="% of the true class")
    return figure


def augmentations(changed: Mapping[str, NDArray[np.float32]]) -> Sheet:
    count = len(next(iter(changed.values())))
    grid = Grid("Augmentation", list(changed), [""] * count, 1.1, 1.1)
    for column, pictures in enumerate(changed.values()):
        for row, picture in enumerate(pictures):
            grid.show(row, column, picture, interpolation="none")
    return grid.figure
