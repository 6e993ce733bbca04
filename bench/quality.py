"""The figures of docs/quality.md.

python bench/quality.py detectors BSDS500 test [--figures docs]
python bench/quality.py variants BSDS500 held-out
python bench/quality.py back-ends BSDS500 held-out

"held-out" is the 40 val images that the shipped weights were not trained on.
"""

import argparse
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from matplotlib.figure import Figure
from skimage.color import label2rgb
from skimage.segmentation import mark_boundaries

import pbfast
from pbfast import backends
from pbfast.figures.precision_recall import precision_recall
from pbfast.learned.weights import load_weights
from pbfast.lines.thinning import suppress
from pbfast.scoring import bsds500


def report(name, maps, truths):
    s = pbfast.score(maps, truths)
    print(
        f"| {name} | {s.ods:.3f} | {s.ois:.3f} | {s.ap:.3f} | {s.best.threshold:.2f} |", flush=True
    )
    return s


def detectors(photos, truths, weights, figures):
    each = {
        "Sobel": pbfast.sobel,
        "Canny": pbfast.canny,
        "classic": partial(pbfast.pblite, combine="classic"),
        "default": partial(pbfast.pblite, weights=weights),
        "accurate": partial(pbfast.pblite, weights="accurate"),
    }
    scores = {name: report(name, map(detect, photos), truths) for name, detect in each.items()}
    if not figures:
        return
    precision_recall(scores).savefig(figures / "precision-recall.png", dpi=110)
    photo = pbfast.read_image(get_sample_data("grace_hopper.jpg", asfileobj=False))
    pb = each["default"](photo)
    labels = pbfast.regions(photo, weights=weights)
    pictures = {
        "photo": photo,
        "pblite(photo)": np.dstack([1 - (pb / 0.35).clip(max=1)] * 3),
        "regions(photo)": mark_boundaries(
            label2rgb(labels, photo, kind="avg", bg_label=-1), labels, (1, 1, 1)
        ),
    }
    figure = Figure(figsize=(15.6, 6.5), layout="constrained")
    panels = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})
    for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
        axes.imshow(picture)
        axes.set_title(title, size=20)
    figure.savefig(figures / "example.jpg", pil_kwargs={"quality": 88})


def variants(photos, truths, weights, figures):
    rng = np.random.default_rng(0)

    def compressed(rgb):
        _, saved = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 30])
        return cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB)

    def rotated(rgb):
        height, width = rgb.shape[:2]
        side = int(np.hypot(height, width)) + 1
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 30, 1)
        matrix[:, 2] += (side - width) / 2, (side - height) / 2
        turned = cv2.warpAffine(
            rgb, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101
        )
        # The thin map is widened, so that turning it back leaves no gaps, then thinned again.
        wide = cv2.GaussianBlur(detect(turned), (0, 0), 1) * (2 * np.pi) ** 0.5
        back = cv2.warpAffine(
            wide, matrix, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        return suppress(back, backends.choose())

    detect = partial(pbfast.pblite, weights=weights)
    versions = {
        "clean": detect,
        "grey": lambda rgb: detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)),
        "rotated 30 degrees": rotated,
        "rotated 90 degrees": lambda rgb: np.rot90(detect(np.rot90(rgb)), -1),
        "upside down": lambda rgb: np.rot90(detect(np.rot90(rgb, 2)), 2),
        "dim, x0.4": lambda rgb: detect(np.rint(rgb * 0.4).astype(np.uint8)),
        "noise, sigma 8": lambda rgb: detect(
            np.rint(rng.normal(rgb, 8)).clip(0, 255).astype(np.uint8)
        ),
        "JPEG quality 30": lambda rgb: detect(compressed(rgb)),
    }
    for name, gone in {"Tg": [0], "Bg": [1], "Cg": [2], "all three": [0, 1, 2]}.items():
        versions[f"without {name}"] = partial(pbfast.pblite, weights=without(weights, gone))
    for name, version in versions.items():
        report(name, map(version, photos), truths)


def back_ends(photos, truths, weights, figures):
    """The native one runs the network in 8 bits, in 7 (avx2) or in floats (baseline)."""
    for name in backends.NAMES:
        detect = partial(pbfast.pblite, backend=name, weights=weights)
        report(name, map(detect, photos), truths)
    for instruction_set in ("avx2", "baseline"):
        os.environ["PBFAST_ISA"] = instruction_set
        detect = partial(pbfast.pblite, weights=weights)
        report(backends.description(), map(detect, photos), truths)


def without(weights, gone):
    """Blind to these maps' gradients, as the network is in a share of its training samples."""
    network = weights.network
    (name,) = (layer.name for layer in network.architecture.layers if layer.source == "gradients")
    kernel = network.kernels[name].copy()
    kernel.reshape(len(kernel), 3, -1)[:, gone] = 0
    return replace(weights, network=replace(network, kernels=network.kernels | {name: kernel}))


if __name__ == "__main__":
    tables = {"detectors": detectors, "variants": variants, "back-ends": back_ends}
    parser = argparse.ArgumentParser()
    parser.add_argument("table", choices=tables)
    parser.add_argument("bsds", type=Path)
    parser.add_argument("split")
    parser.add_argument("--weights")
    parser.add_argument("--figures", type=Path)
    arguments = parser.parse_args()
    paths, mats = zip(*bsds500.pairs(arguments.bsds, arguments.split), strict=True)
    print("| | ODS | OIS | AP | threshold |")
    tables[arguments.table](
        [*map(pbfast.read_image, paths)],
        mats,
        load_weights(arguments.weights),
        arguments.figures,
    )
