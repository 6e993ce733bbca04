"""The tables of docs/split-training.md. Run it again to go on after an interruption.

python bench/backgrounds.py DATA -o runs --pretrained
python bench/backgrounds.py DATA -o runs --sets infrared eth80
python bench/backgrounds.py DATA -o runs --sets infrared --model vgg11 --epochs 12

--pretrained runs the default command on folders. Without it, networks learn from scratch at 32x32,
with mirroring and tinting.

With --validation, part of the training images stands in for the test images, with swapped
backgrounds in the biased sets: settings are chosen that way.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import pbfast
from pbfast.classify.data import folders, pictures, to_float
from pbfast.classify.data.sources import read_data
from pbfast.classify.runs.run import RunWriter, named_runs
from pbfast.classify.runs.tables import table
from pbfast.classify.training import backgrounds
from pbfast.classify.training.methods import DEFAULT, METHODS
from pbfast.training import heap

SIZE = 32
ETH80_SIZE = 96  # of its files
BIASED = "infrared", "eth80"


def eth80_on_photos(root, size=SIZE):
    """In training, each class stands on crops of its own photo; in test, on those of any."""
    data, rng = read_data(root / "eth80", size=size, masks=True), np.random.default_rng(0)
    photos = [*map(pbfast.read_image, sorted(root.glob("BSDS500/images/train/*.jpg"))[::25])]

    def crop(photo):
        y, x = (rng.integers(side - 160) for side in photo.shape[:2])
        return pictures.resized(photo[y : y + 160, x : x + 160], size)

    def on_scenes(part, kinds):
        scenes = to_float(pictures.stacked([crop(photos[kind]) for kind in kinds], 3))
        mixed = backgrounds.pasted(to_float(part.images), to_float(part.masks), scenes, False)
        return replace(part, images=(255 * mixed).round().permute(0, 2, 3, 1).to(torch.uint8))

    test = on_scenes(data.test, rng.integers(len(photos), size=len(data.test)))
    return replace(data, train=on_scenes(data.train, data.train.labels), test=test)


SETS = {
    "infrared": lambda root: pbfast.infrared(),
    "eth80": eth80_on_photos,
    "pets": lambda root: read_data(root / "pets", size=SIZE, masks=True),
    "thermal": lambda root: read_data(
        root / "thermal", size=SIZE, classes=["1=car", "2=person", "3=bike"]
    ),
}


def for_choosing(data, biased):
    """The last files of each class are held out: in ETH-80, two whole objects of the seven."""
    last = torch.zeros(len(data.train), dtype=torch.bool)
    for label in range(len(data.classes)):
        (members,) = torch.where(data.train.labels == label)
        last[members[len(members) * 5 // 7 :]] = True
    held, train = data.train[last], data.train[~last]
    images = backgrounds.swapped(held.images, held.masks) if biased else held.images
    return replace(data, train=train, test=replace(held, images=images))


def default_runs(root, out, sets, methods, seeds):
    """As `pbfast split --data FOLDER`. The biased set is written to a folder first."""
    sources = {"pets": root / "pets", "eth80": out / "eth80-on-photos"}
    if "eth80" in sets and not sources["eth80"].exists():
        data = eth80_on_photos(root, ETH80_SIZE)
        for split, subset in data.subsets().items():
            folders.write(subset, data.classes, sources["eth80"] / split)
    runs = {(n, m): out / f"{n}-pretrained-{m}" for n in sets if n in sources for m in methods}
    for (name, method), folder in runs.items():
        if not RunWriter(folder).is_finished():
            pbfast.split(sources[name], folder, method=method, seeds=seeds)
    print(table(named_runs(list(runs.values()))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with eth80, pets, thermal and BSDS500")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--methods", nargs="+", choices=METHODS)
    parser.add_argument("--pretrained", action="store_true")
    parser.add_argument("--model", default="simple")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true")
    given = parser.parse_args()
    heap.keep_freed_memory()  # as the command does
    if given.pretrained:
        default_runs(given.data, given.out, given.sets, given.methods or [DEFAULT], given.seeds)
        parser.exit()
    methods = given.methods or [method for method in METHODS if method != "masked"]
    for name in given.sets:
        data = SETS[name](given.data)
        if given.validation:
            data = for_choosing(data, name in BIASED)
        options = {"model": given.model, "epochs": given.epochs, "seeds": given.seeds}
        options["second_runs"] = False  # only accuracies are compared
        runs = {m: given.out / f"{name}-{given.model}-{m}" for m in methods}
        for method, folder in runs.items():
            if not RunWriter(folder).is_finished():
                pbfast.split(data, folder, method=method, mirror=True, tint=True, **options)
        print(table(named_runs(list(runs.values()))), end="\n\n", flush=True)
