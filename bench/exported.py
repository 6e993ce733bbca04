"""The figures of docs/torch.md: quality and speed of the torch module and of its ONNX export.

python bench/exported.py BSDS500 [--weights FILE]
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from runtimes import RUNTIMES

import pbfast
from pbfast import threads
from pbfast.exporting import models
from pbfast.scoring import bsds500


def report(name, detect, inputs, truths):
    detect(inputs[0])  # the first call may compile
    maps, seconds = [], []
    for image in inputs:
        start = time.perf_counter()
        found = detect(image)
        seconds.append(time.perf_counter() - start)
        maps.append(np.array(found).squeeze())
    ods = pbfast.score(maps, truths).ods
    print(f"| {name} | {ods:.3f} | {1e3 * np.median(seconds):.0f} |", flush=True)


def main(bsds, weights):
    paths, truths = zip(*bsds500.pairs(bsds, bsds500.HELD_OUT), strict=True)
    photos = [pbfast.read_image(path) for path in paths]
    batches = [np.float32(photo.transpose(2, 0, 1)[None] / 255).copy() for photo in photos]
    module = pbfast.nn.Boundaries(weights)

    print(f"{len(paths)} photos, {threads.count(None)} threads\n| | ODS | ms |\n|---|---|---|")
    report("`pblite`", partial(pbfast.pblite, weights=weights), photos, truths)
    tensors = [torch.from_numpy(batch) for batch in batches]
    report("`Boundaries`", lambda image: module.soft_and_thin(image)[1].numpy(), tensors, truths)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.onnx")
        path.write_bytes(models.of_detector(pbfast.Detector(weights=weights)))
        for name, runtime in RUNTIMES.items():
            report(name, runtime(path, ["thin"]), batches, truths)
        print(f"The model has {path.stat().st_size / 1e6:.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bsds", type=Path)
    parser.add_argument("--weights")
    given = parser.parse_args()
    main(given.bsds, given.weights)
