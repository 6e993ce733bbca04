"""What `fit` learns from five labelled images: the table of docs/fitting.md.

python bench/fitting.py DATA

The five are spread evenly over a set's training images, and all of its test images are scored.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import pbfast
from pbfast.scoring.pairing import pairs

SETS = {"pets": "masks", "thermal": "labels"}  # each with the name of its folder of labels
IMAGES = 5


def labelled(root, name, split):
    return pairs(root / name / split / "images", root / name / split / SETS[name])


def fitted(training):
    paths = list(training)
    chosen = [paths[i] for i in np.linspace(0, len(paths) - 1, IMAGES, dtype=int)]
    truths = [training[path] for path in chosen]
    return pbfast.fit(chosen, truths, regions=True, start="shipped")


def ods(test, weights):
    maps = (pbfast.pblite(path, weights=weights) for path in test)
    return pbfast.score(maps, test.values(), regions=True).ods


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with pets and thermal")
    given = parser.parse_args()
    print("| | Test images | ODS, shipped | ODS, fitted | Fitting |\n" + "|---" * 5 + "|")
    for name in SETS:
        start = time.perf_counter()
        weights = fitted(labelled(given.data, name, "train"))
        seconds = time.perf_counter() - start
        test = labelled(given.data, name, "test")
        before, after = ods(test, None), ods(test, weights)
        print(f"| {name} | {len(test)} | {before:.3f} | {after:.3f} | {seconds:.0f} s |")
