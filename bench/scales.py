"""The figures of docs/scale.md.

python bench/scales.py BSDS500 [--weights FILE] [--images 100] [--tables enlarged fields ...]

The targets: val's ODS within 0.015 when enlarged; fields keep their outlines; every outline that
is closed at the working scale stays closed; a tenth of the time of `scale=1` at 12 megapixels.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from skimage import data

import pbfast
from pbfast.learned.weights import load_weights


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def zoomed(picture, factor):
    return cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def on_grid(pb, factor):
    """The lines of an enlarged picture on the original's pixels. The scorer thins them."""
    return cv2.dilate(pb, np.ones((factor, factor)), anchor=(0, 0))[::factor, ::factor]


def recall(found, wanted):
    """The share of the wanted pixels that have a found one within two pixels."""
    return cv2.dilate(np.uint8(found), np.ones((5, 5)))[wanted].mean()


def discs(side, pitch, radii, blur=1):
    """A noisy picture of bright discs, and their mask."""
    rng, picture = np.random.default_rng(0), np.full((side, side), 60, np.uint8)
    for centre in np.mgrid[pitch // 2 : side : pitch, pitch // 2 : side : pitch].reshape(2, -1).T:
        place = centre + rng.integers(-pitch // 6, pitch // 6, 2)
        radius, grey = rng.integers([radii[0], 120], [radii[1], 200]).tolist()
        cv2.circle(picture, place.tolist(), radius, grey, -1)
    noisy = cv2.GaussianBlur(picture, (0, 0), blur) + 6 * rng.standard_normal(picture.shape, "f4")
    return noisy.clip(0, 255).astype(np.uint8), picture > 60


def rim(mask):
    return mask & ~ndimage.binary_erosion(mask)


def enlarged(paths, weights):
    photos = [pbfast.read_image(path) for path in paths]
    truths = [path.parents[2] / "groundTruth/val" / f"{path.stem}.mat" for path in paths]
    row("Enlarged", "ODS", "Photos taken for fields")
    for factor in 1, 2, 3, 4, 8:
        maps, scales = [], []
        for photo in photos:
            found = pbfast.stages(zoomed(photo, factor), weights=weights, scale="auto")
            maps.append(on_grid(found.pb, factor))
            scales.append(found.scale)
        ods = pbfast.score(maps, truths, thresholds=49).ods
        row(factor, f"{ods:.3f}", sum(scale > min(scales) for scale in scales))


def fields(paths, weights):
    """The wanted outlines of coins are those that are found in the picture alone."""
    coins = pbfast.pblite(data.coins(), weights=weights) > 2 * weights.threshold
    cases = {"`coins`, tiled 7 x 6": (np.tile(data.coins(), (7, 6)), np.tile(coins, (7, 6)))}
    for radii in (8, 14), (16, 28), (32, 56), (64, 112):
        picture, mask = discs(2304, 6 * radii[0], radii)
        cases[f"Discs of radius {radii[0]} to {radii[1]}"] = picture, rim(mask)
    row("Field", "Chosen scale", "Outlines found", "At a photo's scale")
    for name, (picture, wanted) in cases.items():
        chosen = pbfast.stages(picture, weights=weights, scale="auto")
        reduced = pbfast.pblite(picture, weights=weights, scale=0.185)
        shares = (recall(pb > weights.threshold, wanted) for pb in (chosen.pb, reduced))
        row(name, chosen.scale, *(f"{share:.1%}" for share in shares))


def lines(paths, weights):
    def closed(pb, factor):
        inside = ndimage.binary_fill_holes(pb > weights.threshold)
        areas = np.bincount(ndimage.label(inside & (pb <= weights.threshold))[0].ravel())[1:]
        return np.sum(areas > 500 * factor**2)

    small = closed(pbfast.pblite(data.coins(), weights=weights), 1)
    large = closed(pbfast.pblite(zoomed(data.coins(), 8), weights=weights, scale=1 / 8), 8)
    print(f"Closed coins: {small} at their own size, {large} enlarged 8 times at scale 1/8")

    picture, mask = discs(2304, 576, (120, 190))
    distances = ndimage.distance_transform_edt(~rim(mask))
    row("Scale", "Mean distance from the edge", "Within a pixel", "Pixels for each of the edge")
    for scale in 1 / 2, 1 / 4, 1 / 8, 1 / 16:
        found = distances[pbfast.pblite(picture, weights=weights, scale=scale) > weights.threshold]
        length = len(found) / rim(mask).sum()
        row(scale, f"{found.mean():.2f}", f"{np.mean(found <= 1):.1%}", f"{length:.2f}")


def speed(paths, weights):
    """The processor time of one thread, from a photo in memory to its map."""

    def milliseconds(photo, scale):
        detect = partial(pbfast.pblite, photo, weights=weights, scale=scale, threads=1)
        times = []
        for _ in range(3):
            start = time.process_time()
            detect()
            times.append(time.process_time() - start)
        return 1000 * min(times)

    cv2.setNumThreads(1)
    row("Size", '`scale="auto"`, ms', "`scale=1`, ms", "Share")
    for size in (1920, 1080), (4000, 3000):
        photos = [cv2.resize(pbfast.read_image(path), size) for path in paths[:3]]
        auto, whole = (np.mean([milliseconds(one, s) for one in photos]) for s in ("auto", 1))
        row(f"{size[0]} x {size[1]}", f"{auto:.0f}", f"{whole:.0f}", f"{auto / whole:.2f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (enlarged, fields, lines, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("bsds", type=Path)
    parser.add_argument("--weights")
    parser.add_argument("--images", type=int, default=100, help="of the val split")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    arguments = parser.parse_args()
    paths = sorted(arguments.bsds.glob("images/val/*.jpg"))[: arguments.images]
    for name in arguments.tables:
        tables[name](paths, load_weights(arguments.weights))
        print()
