"""The recipe of the shipped weights. Run it again to go on after an interruption.

python recipe/weights.py BSDS500 PHOTOS... -o build/weights

Each stage leaves its result in the output folder, and is skipped once that is there:

1. features   DINOv2's features of random views of BSDS500's training photos
2. teacher    accurate.npz: a head on those features, trained on the annotators' outlines
3. labels     the teacher's soft maps of the PHOTOS and of the training photos
4. student    bsds500.npz: the default network, trained on the teacher's maps

40 of BSDS500's val images are held out of every stage; they choose the thresholds. The test split
is never read.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from tqdm import tqdm

import pbfast
from pbfast import backends, files
from pbfast.backends import devices
from pbfast.classic.settings import Settings
from pbfast.convnet.module import NetworkModule
from pbfast.convnet.network import PIXEL_SCALE, PIXEL_ZERO
from pbfast.fitting import trainer, views
from pbfast.fitting.samples import Samples
from pbfast.image import formats
from pbfast.image.reading import pixels
from pbfast.image.value_range import eight_bit
from pbfast.learned import designs
from pbfast.learned.weights import USUAL_THRESHOLD, View, Weights, load_weights
from pbfast.scoring import bsds500
from pbfast.scoring.truth import boundaries

BACKBONE = "vit_base_patch14_reg4_dinov2.lvd142m"
FEATURES = 4 * 768
TEACHER_VIEWS = 1820
TEACHER_STEPS = 1365
TEACHER_RATE = 0.002
TEACHER_DRAWINGS = 0.06
FEATURE_DROPOUT = 0.25

PHOTO_AREAS = 352**2, 170_000  # photos are brought within these, about BSDS500's size

STUDENT_STEPS = 14_000
STUDENT_RATE = 0.001
STUDENT_BATCH = 8
STUDENT_DRAWINGS = 0.07
RESNET_RATE_SHARE = 0.5
BSDS_COPIES = 3  # of each training photo among the student's examples
CALIBRATION_VIEWS = 96


def bsds_splits(bsds):
    """(photo, ground truth) for training, and held out."""
    held_out = bsds500.pairs(bsds, bsds500.HELD_OUT)
    both = bsds500.pairs(bsds, "train") + bsds500.pairs(bsds, "val")
    return [pair for pair in both if pair not in held_out], held_out


def annotated(photo, truth):
    return views.Example(eight_bit(pixels(photo)), np.mean(boundaries(truth), 0, np.float32))


def untrained(architecture):
    module = NetworkModule(architecture)
    module.randomise(seed=0)
    return module


def train(module, steps, rate, batches, checkpoint, **options):
    loop = trainer.Trainer(
        module, steps, rate, devices.checked(None), checkpoint=checkpoint, **options
    )
    losses = []
    with tqdm(total=steps, initial=loop.done, desc=checkpoint.stem, mininterval=30) as bar:

        def progress(loss):
            losses.append(loss)
            bar.set_postfix(loss=f"{np.mean(losses[-200:]):.4f}", refresh=False)
            bar.update()

        loop.train(batches, progress)


def finish(weights, held_out, path):
    """Saves the weights, with their odds shifted so that the usual threshold is the best one."""

    def scored(weights):
        maps = [pbfast.pblite(photo, weights=weights) for photo, _ in held_out]
        return pbfast.score(maps, [truth for _, truth in held_out])

    def logit(chance):
        return np.float32(np.log(chance / (1 - chance)))

    shift = logit(USUAL_THRESHOLD) - logit(scored(weights).best.threshold)
    biases = weights.network.biases | {"logits": weights.network.biases["logits"] + shift}
    weights = replace(weights, network=replace(weights.network, biases=biases), scale="auto")
    weights.save(path)
    print(f"{path}, on the held-out images: {scored(weights)}")


def cache_features(pairs, folder):
    """The backbone costs far more than the head, so each view serves several times."""
    module = NetworkModule(designs.on_backbone(FEATURES))
    teacher = Weights(module.network(), Settings(), backbone=BACKBONE)
    examples = [annotated(*pair) for pair in pairs]
    samples = Samples(examples, teacher, TEACHER_DRAWINGS, 0, backends.choose())
    for number in tqdm(range(TEACHER_VIEWS), "features", mininterval=30):
        if not (path := folder / f"{number}.pt").exists():
            sample = {name: torch.tensor(x) for name, x in samples.sample(number).items()}
            with files.written_whole(path) as file:
                torch.save(sample | {"features": sample["features"].bfloat16()}, file)


def train_teacher(features, checkpoint):
    def batches(steps):
        for step in steps:
            epoch, first = divmod(4 * step, TEACHER_VIEWS)
            order = np.random.default_rng((0, 2, epoch)).permutation(TEACHER_VIEWS)
            batch = [torch.load(features / f"{number}.pt") for number in order[first : first + 4]]
            kept = np.random.default_rng((0, 3, step)).random((4, FEATURES)) > FEATURE_DROPOUT
            for sample, channels in zip(batch, torch.tensor(kept), strict=True):
                sample["features"] *= (channels / (1 - FEATURE_DROPOUT)).bfloat16()
            yield batch

    module = untrained(designs.on_backbone(FEATURES))
    train(module, TEACHER_STEPS, TEACHER_RATE, batches, checkpoint)
    return Weights(module.network(), Settings(), backbone=BACKBONE)


def label_path(folder, photo):
    return folder / f"{photo.parent.name}-{photo.stem}.npz"


def label(teacher, photos, folder):
    detector = pbfast.Detector(weights=teacher)
    for photo in tqdm(photos, "labels", mininterval=30):
        if (path := label_path(folder, photo)).exists():
            continue
        rgb = eight_bit(pixels(photo))
        area = rgb.shape[0] * rgb.shape[1]
        if not PHOTO_AREAS[0] <= area <= PHOTO_AREAS[1]:
            scale = np.sqrt(np.clip(area, *PHOTO_AREAS) / area)
            size = [round(side * scale / 16) * 16 for side in rgb.shape[1::-1]]
            rgb = cv2.resize(
                rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            )
        soft = detector.detect(rgb, detector.engine()).strength
        with files.written_whole(path) as file:
            np.savez(file, rgb=rgb, soft=soft.astype(np.float16))


def labelled(path):
    with np.load(path) as archive:
        return views.Example(archive["rgb"], archive["soft"], soft=True)


@torch.no_grad()
def copy_resnet(module):
    """ImageNet's ResNet-18, with its batch norms folded in, and its maps halved to suit ours."""
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    names = [layer.name for layer in designs.RESNET if not layer.pool]
    for name in names:
        path = name.replace("_", ".")
        parts = (
            (f"{path}.0", f"{path}.1")
            if "downsample" in name
            else (path, path.replace("conv", "bn"))
        )
        folded = torch.nn.utils.fuse_conv_bn_eval(*map(resnet.get_submodule, parts))
        kernel = folded.weight
        if name == "conv1":  # our channel of ones carries the difference between the two means
            mean, std = (
                torch.tensor(resnet.pretrained_cfg[k])[:, None, None] for k in ("mean", "std")
            )
            offset = (kernel * (PIXEL_ZERO / 255 - mean) / std).sum(1, keepdim=True)
            kernel = torch.cat([kernel / (255 * PIXEL_SCALE * std), offset], 1) / 2
        module.kernels[name].copy_(kernel)
        module.biases[name].copy_(folded.bias / 2)
    # Muon moves all kernels alike, so the two of a block get weights of one size.
    for first in (name for name in names if name.endswith("_conv1")):
        second = first.replace("conv1", "conv2")
        gain = (module.kernels[second].std() / module.kernels[first].std()).sqrt()
        module.kernels[first] *= gain
        module.biases[first] *= gain
        module.kernels[second] /= gain


def train_student(pairs, photos, labels, checkpoint):
    examples = [labelled(label_path(labels, photo)) for photo in photos]
    for photo, truth in pairs:  # half the teacher's map, and half the annotators'
        drawn, taught = annotated(photo, truth), labelled(label_path(labels, photo))
        mean = (views.widened(drawn.boundaries) + taught.boundaries) / 2
        examples += [taught._replace(boundaries=mean)] * BSDS_COPIES
    squares = [eight_bit(pixels(photo))[:321, :321] for photo, _ in pairs[::16]]
    vocabulary = replace(pbfast.fit_vocabulary(squares, scale=1), value_range=None, scale=None)

    module = untrained(designs.default(Settings().gradient_channels))
    copy_resnet(module)
    student = Weights(module.network(), Settings(), vocabulary)
    samples = Samples(examples, student, STUDENT_DRAWINGS, 0, backends.choose(), STUDENT_BATCH)
    slower = {layer.name: RESNET_RATE_SHARE for layer in designs.RESNET}
    train(module, STUDENT_STEPS, STUDENT_RATE, samples.batches, checkpoint, lr_shares=slower)
    scales = trainer.map_scales(module, map(samples.sample, range(CALIBRATION_VIEWS)))
    return replace(student, network=module.network(scales))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bsds", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    given = parser.parse_args()
    out, (pairs, held_out) = given.out, bsds_splits(given.bsds)
    photos = [path for folder in given.photos for path in files.under(folder, formats.suffixes())]

    if not (out / "teacher.npz").exists():
        cache_features(pairs, out / "features")
        train_teacher(out / "features", out / "teacher.pt").save(out / "teacher.npz")
    teacher = load_weights(out / "teacher.npz")
    if not (out / "accurate.npz").exists():
        finish(replace(teacher, views=(View(), View(1.4, True))), held_out, out / "accurate.npz")
    if not (out / "bsds500.npz").exists():
        label(teacher, [photo for photo, _ in pairs] + photos, out / "labels")
        student = train_student(pairs, photos, out / "labels", out / "student.pt")
        finish(student, held_out, out / "bsds500.npz")
