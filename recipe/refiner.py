"""The recipe of the shipped weights' refiner. Run it again to go on after an interruption.

python recipe/refiner.py PHOTOS... --weights build/weights/bsds500.npz build/weights/accurate.npz

The first weights are the teacher: the refiner learns what their network and `scales.blend` make of
a large octave. On generated print it learns the exact outlines. It is then written into each file.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from weights import train, untrained

import pbfast
from pbfast import files
from pbfast.fitting import generated, trainer, views
from pbfast.image import formats, reading, resizing
from pbfast.image.value_range import eight_bit
from pbfast.learned import designs, refining
from pbfast.learned.weights import load_weights
from pbfast.lines import scales

PICTURES, SIDE = 1500, 640
KINDS = {"photo": 0.66, "print": 0.28, "drawing": 0.06}
LARGEST_ZOOM = 4  # a camera's full size is less sharp than a reduced copy
SHARE = 0.4  # of the finest octave
PRINT_STRENGTH = 0.45
STEPS, BATCH, VIEW, LR = 30_000, 16, 96, 0.004
CALIBRATION_STEPS = 20

FONTS = sorted(Path(matplotlib.get_data_path(), "fonts/ttf").glob("DejaVuS*[fsodlec].ttf"))
FONTS = [font for font in FONTS if "Display" not in font.name]
LETTERS = list("aaabcdeeeefghiijklmnnoopqrrssttuvwxyzABCDEFGHKMNOPRSTW0123456789.,-$/" + " " * 14)


def zoomed_photo(path, rng):
    rgb = reading.picture(path, False, pbfast.Detector().engine()).pixels
    least = max(SIDE / min(rgb.shape[:2]), 0.8)
    side = int(SIDE / np.exp(rng.uniform(np.log(least), np.log(max(least, LARGEST_ZOOM)))))
    top, left = (rng.integers(max(length - side, 0) + 1) for length in rgb.shape[:2])
    part = rgb[top : top + side, left : left + side]
    return cv2.resize(part, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def ink(rng):
    """Lines of print with some rules and boxes, as float32 coverage."""
    page = Image.new("L", (2 * SIDE, 2 * SIDE))
    draw, y = ImageDraw.Draw(page), 0
    size = np.exp(rng.uniform(np.log(22), np.log(130)))
    has_text = rng.random() < 0.7
    while has_text and y < 2 * SIDE:
        font = ImageFont.truetype(rng.choice(FONTS), size * rng.uniform(0.85, 1.2))
        text = "".join(rng.choice(LETTERS, rng.integers(5, 100)))
        draw.text((rng.integers(SIDE // 2), y), text, 255, font)
        y += size * rng.choice([1.2, 1.5, 4], p=[0.45, 0.4, 0.15])
    for corner in rng.integers(2 * SIDE, size=(rng.integers(4) if has_text else 25, 2)):
        box = [*corner, *(corner + rng.integers(30, 500, 2))]
        draw.rectangle(box, rng.choice([0, 255]).item(), 255, int(rng.integers(3, 9)))
    angle = rng.choice([0, rng.normal(0, 4), rng.uniform(0, 360)], p=[0.3, 0.5, 0.2])
    middle = np.s_[SIDE // 2 : -SIDE // 2]
    return np.float32(page.rotate(angle, Image.Resampling.BICUBIC))[middle, middle] / 255


def printed(rng):
    """A page, and its letters' outlines as ridges of height 1."""
    cover = ink(rng)
    paper = rng.uniform(130, 255) * rng.uniform(0.85, 1, 3)
    color = paper * rng.uniform(0, 0.8) * rng.uniform(0.6, 1, 3)
    if rng.random() < 0.2:
        paper, color = color, paper
    light = cv2.resize(rng.uniform(0.85, 1, (3, 3)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    blurred = cv2.GaussianBlur(cover, (0, 0), max(rng.uniform(-0.4, 1.5), 0.1))
    rgb = (paper + blurred[..., None] * (color - paper)) * light[..., None]
    slopes = np.hypot(*np.gradient(cv2.GaussianBlur(cover, (0, 0), 0.9)))
    if rng.random() < 0.5:  # a scan or a rendered page has flat paper, and is stretched in full
        rgb = eight_bit(paper + blurred[..., None] * (color - paper))
    return rgb.clip(0, 255).astype(np.uint8), (slopes / 0.36).clip(max=1)


def example(number, photos, teacher):
    """The pixels, the map of the coarser octaves, and the map to learn."""
    rng, engine, outlines = np.random.default_rng((0, number)), teacher.engine(), None
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    if kind == "photo":
        folder = photos[rng.integers(len(photos))]
        rgb = zoomed_photo(folder[rng.integers(len(folder))], rng)
    elif kind == "print":
        rgb, outlines = printed(rng)
    else:
        rgb = generated.drawing((SIDE, SIDE), rng).rgb
    noise = rng.standard_normal((SIDE, SIDE, 1), np.float32) * rng.choice([0, 1, 2, 4])
    rgb = np.ascontiguousarray(views.recaptured(np.uint8((rgb + noise).clip(0, 255)), rng))

    fine, half, quarter, eighth = (
        teacher.method(resizing.halved(rgb, i), engine) for i in range(4)
    )
    coarse = scales.blend(scales.blend(eighth, quarter, 1 / 2, engine), half, 1 / 3, engine)
    target = scales.blend(coarse, fine, SHARE, engine)
    crests = cv2.dilate(target, np.ones((5, 5)))
    if outlines is None:  # narrower ridges grow fewer whiskers
        target *= (target / (crests + 1e-6)) ** 2
    else:
        target = outlines * crests.clip(min=PRINT_STRENGTH)
    return rgb, coarse, target.astype(np.float16)


def view(rgb, coarse, target, rng):
    top, left = rng.integers((SIDE - VIEW) // 2 + 1, size=2)
    cells = np.s_[top : top + VIEW // 2, left : left + VIEW // 2]
    place = np.s_[2 * top : 2 * top + VIEW, 2 * left : 2 * left + VIEW]
    turns = rng.integers(4)
    rgb, coarse, target = (
        np.rot90(x, turns).copy() for x in (rgb[place], coarse[cells], target[place])
    )
    sample = {
        name: read(slice(None), slice(None)) for name, read in refining.inputs(coarse, rgb).items()
    }
    return sample | {"target": np.float32(target), "inside": np.ones(target.shape, np.float32)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="Each folder gets an equal share.")
    parser.add_argument("--weights", type=Path, nargs="+", required=True)
    given = parser.parse_args()
    photos = [files.under(folder, formats.suffixes()) for folder in given.photos]
    teacher = pbfast.Detector(weights=given.weights[0], threads=1)
    examples = [example(number, photos, teacher) for number in range(PICTURES)]

    def batches(steps):
        for step in steps:
            rng = np.random.default_rng((1, step))
            yield [view(*examples[i], rng) for i in rng.integers(PICTURES, size=BATCH)]

    module = untrained(designs.REFINER)
    train(module, STEPS, LR, batches, given.weights[0].with_name("refiner.pt"))
    samples = (sample for batch in batches(range(CALIBRATION_STEPS)) for sample in batch)
    refiner = module.network(trainer.map_scales(module, samples))
    for path in given.weights:
        replace(load_weights(path), refiner=refiner).save(path)
