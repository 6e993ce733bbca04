"""The block diagram of a network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from textwrap import fill
from typing import Any

from matplotlib.patches import FancyBboxPatch

from pbfast.figures.sheet import DPI, PLAIN, Sheet, shortened

_TIMES = "\N{MULTIPLICATION SIGN}"

# In inches.
_WIDTH = 6.4
_STEP = 0.62  # from one box to the next
_BOX_HEIGHT = 0.42


def diagram(name: str, shape: Sequence[int], blocks: Sequence[Mapping[str, Any]]) -> Sheet:
    """From the top down. Neighbours that give the same shape share a box."""
    boxes = [("Image", "", shape, 0)]
    for (stage, output), group in groupby(blocks, itemgetter("stage", "shape")):
        alike = list(group)
        kinds = Counter(layer for block in alike for layer in block["layers"])
        text = ", ".join(kind if n == 1 else f"{n} {_TIMES} {kind}" for kind, n in kinds.items())
        boxes.append((text, stage, output, sum(block["parameters"] for block in alike)))
    height = _STEP * len(boxes) + 0.75
    figure = Sheet((_WIDTH, height), DPI)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
    axes.set_axis_off()

    def write(x: float, y: float, text: str, across: str, size: float = 8) -> None:
        axes.text(x, y, text, ha=across, va="center", size=size, **PLAIN)

    total = sum(block["parameters"] for block in blocks)
    write(_WIDTH / 2, 0.22, f"{name}: {total:,} parameters", "center", 11)
    write(5.3, 0.58, "Output", "right", 9)
    write(6.25, 0.58, "Parameters", "right", 9)
    for i, (text, stage, output, parameters) in enumerate(boxes):
        y = 0.95 + _STEP * i
        top = y - _BOX_HEIGHT / 2
        color = {"": "0.92", "head": "#fde0c5"}.get(stage, "#d2e3f3")
        style: dict[str, Any] = {"facecolor": color, "edgecolor": "0.4", "linewidth": 0.6}
        axes.add_patch(FancyBboxPatch((0.85, top), 3.4, _BOX_HEIGHT, "round,pad=0.01", **style))
        write(2.55, y, fill(text, 52, max_lines=2), "center")
        write(0.78, y, shortened(stage, 13), "right", 7)
        write(5.3, y, f" {_TIMES} ".join(map(str, output)), "right")
        write(6.25, y, f"{parameters:,}" if parameters else "", "right")
        if i:
            arrow = {"arrowstyle": "->", "color": "0.3", "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", (2.55, top), (2.55, top - _STEP + _BOX_HEIGHT), arrowprops=arrow)
    return figure
