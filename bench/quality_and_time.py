"""Draws the README's table of detectors as its plot: python bench/quality_and_time.py

The table's scores come from bench/quality.py, and its times from `make bench` with peers.
"""

import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| (.+?) \| (0\.\d+)[^|]* \| ([\d.]+) ms", re.MULTILINE)
PEOPLE = 0.803  # their ODS against one another, as published with BSDS500
OURS, PEERS = "#c2185b", "#455a64"

figure = Figure(figsize=(7.5, 4), layout="constrained")
axes = figure.add_subplot(xscale="log", xlim=(2, 3000), ylim=(0.67, 0.87))
axes.set_xlabel("Milliseconds for a 481×321 photo, on two cores")  # noqa: RUF001
axes.set_ylabel("ODS on the BSDS500 test split")
axes.xaxis.set_major_formatter(ScalarFormatter())
axes.spines[["top", "right"]].set_visible(False)
axes.axhline(PEOPLE, color="0.7", linestyle="--", linewidth=1)
axes.text(2900, PEOPLE + 0.002, "People", color="0.4", ha="right")
for name, ods, milliseconds in ROW.findall((ROOT / "README.md").read_text("utf-8")):
    point = float(milliseconds), float(ods)
    color = OURS if "pblite" in name else PEERS
    axes.plot(*point, "o", color=color, markersize=9)
    side = "right" if point[0] > 300 else "left"
    axes.annotate(name.strip("`"), point, (0, 8), textcoords="offset points", color=color, ha=side)
figure.savefig(ROOT / "docs" / "quality-and-time.png", dpi=130)
