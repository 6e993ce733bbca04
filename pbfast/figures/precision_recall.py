"""The precision-recall plot of the BSDS benchmark."""

from collections.abc import Mapping

import numpy as np

from pbfast.figures.sheet import PLAIN, Sheet
from pbfast.files import printable
from pbfast.scoring.metrics import Score


def precision_recall(scores: Mapping[str, Score]) -> Sheet:
    """Each detector's curve, with a dot where it reaches its ODS, over lines of equal F."""
    figure = Sheet(figsize=(5.5, 5.5), dpi=150, layout="constrained")
    axes = figure.add_subplot(
        xlim=(0, 1), ylim=(0, 1), xlabel="Recall", ylabel="Precision", aspect=1
    )
    for f in np.arange(1, 10) / 10:
        lowest = f / (2 - f)
        recall = np.linspace(lowest, 1, 200)
        axes.plot(recall, f * recall / (2 * recall - f), color="0.85", linewidth=0.8)
        axes.text(1.01, lowest, f"F = {f:.1f}", color="0.45", fontsize=8, va="center")
    lines, labels = [], []
    for name, score in sorted(scores.items(), key=lambda item: -item[1].ods):
        found = score.curve.recall > 0
        (line,) = axes.plot(score.curve.recall[found], score.curve.precision[found], linewidth=2)
        axes.plot(score.best.recall, score.best.precision, "o", color=line.get_color())
        lines.append(line)
        labels.append(f"{printable(name)} (ODS {score.ods:.3f})")
    for text in axes.legend(lines, labels, loc="lower left").get_texts():
        text.set(**PLAIN)
    return figure
