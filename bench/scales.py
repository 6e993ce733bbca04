"""The figures of docs/scale.md.

python bench/scales.py BSDS500 [--weights FILE] [--tables quality lines speed]

Floors, with the goals in brackets: ODS within 0.03 (0.01) in mosaics and within 0.015 (0.005) when
enlarged; 3.5 (2) free ends; 12 megapixels in the time of 45 (20) photos, and 1080p in 18 (8).
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from skimage import data

import pbfast
from pbfast.learned.weights import load_weights
from pbfast.scoring import bsds500
from pbfast.scoring._matching import thin
from pbfast.scoring.truth import boundaries


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def zoomed(picture, factor):
    return cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def on_grid(pb, factor):
    """The lines of an enlarged picture on the original's pixels. The scorer thins them."""
    return cv2.dilate(pb, np.ones((factor, factor)), anchor=(0, 0))[::factor, ::factor]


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


def landscapes(bsds):
    """32 held-out photos of 481x321 with their truths. Upright ones are transposed."""
    for photo, truth in bsds500.pairs(bsds, bsds500.HELD_OUT)[:32]:
        rgb, drawn = pbfast.read_image(photo), np.array(boundaries(truth))
        yield (rgb.swapaxes(0, 1), list(drawn.mT)) if len(rgb) > 321 else (rgb, list(drawn))


def mosaic(photos, side):
    return np.vstack([np.hstack(photos[side * i : side * (i + 1)]) for i in range(side)])


def free_ends(maps, threshold):
    """In 100 pixels of line."""
    lines = [np.uint8(thin(pb > threshold)) for pb in maps]
    ends = [one[cv2.boxFilter(one, -1, (3, 3), normalize=False) <= 2].sum() for one in lines]
    return 100 * sum(ends) / sum(one.sum() for one in lines)


def quality(photos, truths, weights):
    """A frame of four pixels is left out of each map: in a mosaic, it holds the seams."""
    detect = pbfast.Detector(weights=weights)

    def report(name, maps, photo_sized):
        inner = [np.pad(pb[4:-4, 4:-4], 4) for pb in photo_sized]
        ods = pbfast.score(inner, truths, thresholds=49).ods
        row(name, f"{ods:.3f}", f"{free_ends(maps, detect.threshold):.1f}")

    row("", "ODS", "Free ends")
    maps = [detect(photo) for photo in photos]
    report("Singly", maps, maps)
    maps = [detect(mosaic(photos[first : first + 16], 4)) for first in (0, 16)]
    report("Mosaics", maps, [x for pb in maps for r in np.vsplit(pb, 4) for x in np.hsplit(r, 4)])
    for factor in 2, 4, 8:
        maps = [detect(zoomed(photo, factor)) for photo in photos]
        report(f"Enlarged {factor} times", maps, [on_grid(pb, factor) for pb in maps])


def lines(photos, truths, weights):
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


def speed(photos, truths, weights):
    """The sizes take turns. The large pictures are mosaics, so they are full of detail."""
    whole = mosaic(photos * 4, 10)
    pictures = [one.copy() for one in (photos[0], whole[:1080, :1920], whole[:3000, :4000])]
    seconds = [[] for _ in pictures]
    for _ in range(9):
        for picture, times in zip(pictures, seconds, strict=True):
            repeats = 1 + 3_000_000 // picture[..., 0].size
            times += timeit.repeat(
                partial(pbfast.pblite, picture, weights=weights), number=1, repeat=repeats
            )
    row("Size", "Milliseconds", "Photos")
    for picture, times in zip(pictures, seconds, strict=True):
        median = np.median(times)
        row(picture.shape[1::-1], f"{1e3 * median:.1f}", f"{median / np.median(seconds[0]):.1f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (quality, lines, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("bsds", type=Path)
    parser.add_argument("--weights")
    parser.add_argument("--tables", nargs="*", choices=tables, default=tables)
    arguments = parser.parse_args()
    photos, truths = map(list, zip(*landscapes(arguments.bsds), strict=True))
    weights = load_weights(arguments.weights)
    for name in arguments.tables:
        tables[name](photos, truths, weights)
        print()
