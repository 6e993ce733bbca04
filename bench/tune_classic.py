"""Search the free parameters of classic pb-lite on the BSDS500 train split, one at a time.

    python bench/tune_classic.py BSDS500

It starts from the package's defaults, and takes a change only if that gains `GAIN` in ODS.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

import pbfast
from pbfast.classic import baselines
from pbfast.classic.settings import Settings
from pbfast.scoring.truth import boundaries

GAIN = 0.0015
# Upper-case names are constants of `baselines`; `gaussians` scales the bank's 8 blurs.
CHOICES = {
    "radii": [(3, 6, 12), (3, 7, 15), (5, 10, 15), (7, 11, 15)],  # the time grows with the largest
    "gaussians": [0.3, 1],
    "CANNY_SIGMA": [1.4, 1.7, 2.0],
    "CANNY_THRESHOLDS": [6, 8, 16],
    "CANNY_LOW": [0.3, 0.5, 0.7],
    "SOBEL_SIGMA": [0.6, 1.0, 1.4],
    "SOBEL_FLOOR": [0.04, 0.08],
    "color_space": ["lab", "rgb"],
}


def evaluate(setting, photos, truths):
    bank = pbfast.filter_bank()
    bank[np.abs(bank.sum((1, 2))) > 0.01] *= setting["gaussians"]
    options = {name: setting[name] for name in ("radii", "color_space")}
    with patch.multiple(baselines, **{k: v for k, v in setting.items() if k.isupper()}):
        maps = [pbfast.pblite(photo, combine="classic", bank=bank, **options) for photo in photos]
    return pbfast.score(maps, truths, thresholds=24)


def main(root):
    paths = sorted(root.glob("images/train/*.jpg"))
    photos = [pbfast.read_image(path) for path in paths]
    truths = [boundaries(root / f"groundTruth/train/{path.stem}.mat") for path in paths]
    best = {name: (vars(Settings()) | vars(baselines)).get(name, 1) for name in CHOICES}
    record = evaluate(best, photos, truths).ods
    print(f"defaults: ODS {record:.4f}")
    for name, values in CHOICES.items():
        scores = {v: evaluate(best | {name: v}, photos, truths) for v in values if v != best[name]}
        for value, score in scores.items():
            print(f"{name} = {value}: ODS {score.ods:.4f}, AP {score.ap:.4f}", flush=True)
        winner = max(scores, key=lambda value: scores[value].ods)
        if scores[winner].ods >= record + GAIN:
            best[name], record = winner, scores[winner].ods
    print(f"ODS {record:.4f} with {best}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
