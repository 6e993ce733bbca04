"""Labels more photos for `pbfast fit`, with a slow network that draws better boundaries than ours.

python bench/teacher.py BSDS500 PHOTOS... -o labelled
pbfast fit labelled/images labelled/truth ...

The teacher is step 4's network with features of a frozen DINOv2-small added to three layers. It
needs `transformers`, which downloads that model. It learns from the train split, and its score on
val is printed. Each of its maps becomes several, at rising thresholds, as if from annotators.
"""

import argparse
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
import torch
from torch.nn import functional
from transformers import AutoModel

import pbfast
from pbfast import backends, decoding, files
from pbfast.boundaries.planes import eight_bit
from pbfast.boundaries.suppression import suppress
from pbfast.fitting import augment, model
from pbfast.fitting.samples import Samples
from pbfast.images import pixels
from pbfast.scoring.folders import pairs
from pbfast.scoring.truth import boundaries
from pbfast.threads import chunks

STUDENT_STEPS, STEPS, RATE = 3500, 700, 0.002
BLOCK, PATCH, FEATURES, WIDTH = 16, 14, 4 * 384, 128  # a block of pixels is shrunk to a patch
GUIDED = {"d1": 1, "c1": 2, "b1": 4}  # layers, with their pixels along a block's side
MEAN, STD = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
# Thinning loses the mass of a wide ridge, so the highest threshold lies well below 1.
THRESHOLDS = 0.55 * (np.arange(8) + 0.5) / 8
TILE = 224


class Teacher(model.Network):
    def __init__(self, student):
        super().__init__(student.settings)
        self.start_from(student)
        backbone = AutoModel.from_pretrained("facebook/dinov2-small")
        self.backbone = backbone.eval().bfloat16().requires_grad_(False)
        self.widths = [self.shapes[name][0] * side**2 for name, side in GUIDED.items()]
        torch.manual_seed(0)
        for name, inputs in (("t1", FEATURES), ("t2", 9 * WIDTH)):
            self.kernels[name] = torch.randn(WIDTH, inputs) * (2 / inputs) ** 0.5
        self.kernels["t3"] = torch.zeros(sum(self.widths), 9 * WIDTH)

    def forward(self, inputs):
        def convolved(x, name, size):
            kernel = self.kernels[name].unflatten(1, (-1, size, size))
            return functional.conv2d(x, kernel, padding=size // 2)

        x = convolved(self.features(inputs["rgb"].float()), "t1", 1).relu()
        x = (x + convolved(x, "t2", 3)).relu()
        parts = zip(GUIDED.items(), convolved(x, "t3", 3).split(self.widths, 1), strict=True)
        guides = {f"{name}+": 0.2 * torch.pixel_shuffle(x, side) for (name, side), x in parts}
        return super().forward(inputs | guides)

    def convolved(self, layer, maps):
        x = super().convolved(layer, maps)
        guide = maps.get(f"{layer.name}+")
        return x if guide is None else x + guide[..., : x.shape[2], : x.shape[3]]

    def features(self, rgb):
        height, width = rgb.shape[2:]
        rgb = functional.pad(rgb, (0, -width % BLOCK, 0, -height % BLOCK), mode="replicate")
        grid = [side // BLOCK for side in rgb.shape[2:]]
        small = functional.interpolate(rgb, [PATCH * n for n in grid], mode="bilinear")
        states = self.backbone(
            ((small - MEAN.to(rgb)) / STD.to(rgb)).bfloat16(), output_hidden_states=True
        )
        tokens = [functional.layer_norm(x[:, 1:], x.shape[2:]) for x in states.hidden_states[3::3]]
        return torch.cat(tokens, 2).unflatten(1, grid).permute(0, 3, 1, 2).float()


class WithPixels(Samples):
    def inputs(self, rgb, seed):
        return super().inputs(rgb, seed) | {"rgb": rgb.transpose(2, 0, 1).astype(np.float32)}


def pictures(folders):
    """Photos that are smaller than a training view go four to a sheet."""
    small = []
    for path in (path for folder in folders for path in files.under(folder, decoding.suffixes())):
        rgb = eight_bit(pixels(path))
        if max(rgb.shape) >= augment.SIDE:
            yield rgb
        else:
            small.append(np.array(PIL.ImageOps.fit(PIL.Image.fromarray(rgb), (TILE, TILE))))
    np.random.default_rng(0).shuffle(small)
    for four in chunks(small[: len(small) // 4 * 4], 4):
        yield np.vstack([np.hstack(four[:2]), np.hstack(four[2:])])


def save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(picture).save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bsds", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, nargs=2, default=(STUDENT_STEPS, STEPS))
    given, engine = parser.parse_args(), backends.choose()
    train, val = (
        pairs(given.bsds / "images" / split, given.bsds / "groundTruth" / split)
        for split in ("train", "val")
    )
    first, steps = given.steps
    teacher = Teacher(pbfast.fit(train, train.values(), steps=first))
    examples = [(pixels(path), np.mean(boundaries(truth), 0, "f")) for path, truth in train.items()]
    samples = WithPixels(examples, teacher.settings, 0, 5, engine)
    model.train(teacher, samples.batches(steps), steps, RATE, lambda loss: None)
    teacher.cpu()

    @torch.no_grad()
    def ridges(rgb):
        inputs = {name: torch.tensor(x)[None] for name, x in samples.inputs(rgb, 0).items()}
        return suppress(teacher(inputs)[0].sigmoid().numpy(), engine)

    print(
        f"ODS on val: {pbfast.score([ridges(pixels(path)) for path in val], val.values()).ods:.3f}"
    )
    for i, rgb in enumerate(pictures(given.photos)):
        save(rgb, given.out / f"images/{i}.png")
        for k, lines in enumerate(ridges(rgb) > THRESHOLDS[:, None, None]):
            save(lines, given.out / f"truth/{i}/{k}.png")
