"""The figures of docs/regions.md, and the choice of the default level.

python bench/regions.py level BSDS500 val [--weights fitted-on-train.npz]
python bench/regions.py regions BSDS500 test
python bench/regions.py superpixels BSDS500 test
python bench/regions.py speed BSDS500 test
python bench/regions.py sizes BSDS500 test

SEEDS needs opencv-contrib-python-headless. The other methods' scores are kept in `--cache`.

The floors, with the goals in brackets: a covering of 0.65 (0.68) at the default level; accuracies
of 0.962 (0.967) and 0.968 (0.975) at 200 and 600 superpixels; a quarter (a tenth) of SLIC's time;
and the same time and memory a pixel up to 24 megapixels.
"""

import argparse
import json
import tempfile
import time
import tracemalloc
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb, slic

import pbfast
from pbfast.segmentation.merging import DEFAULT_LEVEL


def seeds(photo, n):
    height, width, channels = photo.shape
    method = cv2.ximgproc.createSuperpixelSEEDS(width, height, channels, n, num_levels=4)
    method.iterate(cv2.cvtColor(photo, cv2.COLOR_RGB2Lab), num_iterations=10)
    return method.getLabels()


# None gives exactly the number asked for. These settings come near it, and were the most accurate
# of a few that were tried on val.
PEERS = {
    200: {
        "SLIC (scikit-image)": partial(slic, n_segments=225, compactness=20),
        "Felzenszwalb (scikit-image)": partial(felzenszwalb, scale=30, min_size=150),
        "SEEDS (OpenCV)": partial(seeds, n=300),
    },
    600: {
        "SLIC (scikit-image)": partial(slic, n_segments=640, compactness=20),
        "Felzenszwalb (scikit-image)": partial(felzenszwalb, scale=30, min_size=48),
        "SEEDS (OpenCV)": partial(seeds, n=800),
    },
}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def hierarchy_score(paths, truths, options):
    return pbfast.score_regions([pbfast.hierarchy(path, **options) for path in paths], truths)


def level(paths, truths, options, arguments):
    """The peak of the covering, smoothed so that no single image decides it."""
    score = hierarchy_score(paths, truths, options)
    best = np.convolve(score.covering.curve, np.hanning(9), "same").argmax()
    row("Level", "Covering", "Rand index", "Variation of information")
    for i in range(max(best - 8, 0), min(best + 9, len(score.levels)), 2):
        measures = score.covering, score.rand_index, score.variation
        row(f"{score.levels[i]:.2f}", *(f"{one.curve[i]:.3f}" for one in measures))
    print(f"DEFAULT_LEVEL in pbfast/segmentation/merging.py should be {score.levels[best]:.2f}")


def regions(paths, truths, options, arguments):
    score = hierarchy_score(paths, truths, options)
    measures = score.covering, score.rand_index, score.variation
    default = np.abs(score.levels - DEFAULT_LEVEL).argmin()
    row("", "Covering", "Rand index", "Variation of information")
    row("pbfast, at the default level", *(f"{one.curve[default]:.3f}" for one in measures))
    row("pbfast, ODS / OIS", *(f"{one.ods:.3f} / {one.ois:.3f}" for one in measures))


def superpixels(paths, truths, options, arguments):
    photos = [pbfast.read_image(path) for path in paths]

    def scored(method):
        return asdict(pbfast.score_superpixels(map(method, photos), truths))

    def report(name, score):
        row(name, f"{score['count']:.0f}", f"{score['accuracy']:.3f}", f"{score['recall']:.3f}")

    cache = json.loads(arguments.cache.read_text()) if arguments.cache.exists() else {}
    row("", "Superpixels", "Achievable accuracy", "Boundary recall")
    for n, peers in PEERS.items():
        if not arguments.peers_only:
            report("pbfast", scored(partial(pbfast.superpixels, n=n, **options)))
        for name, method in peers.items():
            key = f"{name} {method.keywords} on {len(paths)} images of {arguments.split}"
            if key not in cache:
                if method.func is seeds and not hasattr(cv2, "ximgproc"):
                    row(name, "not installed", "", "")
                    continue
                cache[key] = scored(method)
                arguments.cache.write_text(json.dumps(cache, indent=1))
            report(name, cache[key])


def speed(paths, truths, options, arguments):
    """From a photo in memory to labels. The contenders take turns on each photo."""
    contenders = {
        "SLIC (scikit-image), 200": partial(slic, n_segments=200),
        "`superpixels`, 200": partial(pbfast.superpixels, n=200, **options),
        "`superpixels`, 600": partial(pbfast.superpixels, n=600, **options),
        "`superpixels`, 200, one thread": partial(pbfast.superpixels, n=200, threads=1, **options),
        "`regions`": partial(pbfast.regions, **options),
        "`outlines`": partial(pbfast.outlines, **options),
    }
    contenders |= {f"{name}, 200": method for name, method in list(PEERS[200].items())[1:]}
    if not hasattr(cv2, "ximgproc"):
        del contenders["SEEDS (OpenCV), 200"]
    seconds = {name: [] for name in contenders}
    for photo in map(pbfast.read_image, paths[:20]):
        for name, method in contenders.items():
            seconds[name].append(min(timed(method, photo) for _ in range(3)))
    medians = {name: np.median(times) for name, times in seconds.items()}
    row("", "Milliseconds", "Share of SLIC's time")
    for name, median in medians.items():
        row(name, f"{1000 * median:.1f}", f"{median / medians['SLIC (scikit-image), 200']:.2f}")


def sizes(paths, truths, options, arguments):
    photo = pbfast.read_image(paths[0])
    method = partial(pbfast.superpixels, n=200, **options)
    row("Megapixels", "Milliseconds", "Nanoseconds a pixel", "Bytes a pixel")
    for megapixels in 0.15, 1.5, 6, 12, 24:
        zoom = (1e6 * megapixels / photo[..., 0].size) ** 0.5
        large = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        seconds = min(timed(method, large) for _ in range(2))
        tracemalloc.start()
        method(large)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        per_pixel = np.array([1e9 * seconds, peak]) / large[..., 0].size
        row(megapixels, f"{1000 * seconds:.0f}", *(f"{value:.0f}" for value in per_pixel))


def timed(method, photo):
    start = time.perf_counter()
    method(photo)
    return time.perf_counter() - start


if __name__ == "__main__":
    tables = {table.__name__: table for table in (level, regions, superpixels, speed, sizes)}
    parser = argparse.ArgumentParser()
    parser.add_argument("table", choices=tables)
    parser.add_argument("bsds", type=Path)
    parser.add_argument("split", choices=["train", "val", "test"])
    parser.add_argument("--weights")
    parser.add_argument("--peers-only", action="store_true", help="only fill the cache")
    parser.add_argument(
        "--cache", type=Path, default=Path(tempfile.gettempdir(), "pbfast-superpixel-peers.json")
    )
    arguments = parser.parse_args()
    if arguments.table == "level" and arguments.split == "test":
        parser.error("choose the level on train or val")
    paths = sorted(arguments.bsds.glob(f"images/{arguments.split}/*.jpg"))
    truths = [arguments.bsds / "groundTruth" / arguments.split / f"{p.stem}.mat" for p in paths]
    options = {"weights": arguments.weights} if arguments.weights else {}
    tables[arguments.table](paths, truths, options, arguments)
