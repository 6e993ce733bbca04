"""The whole CIFAR-10 study, and its report. Run it again to go on after an interruption.

python bench/study.py cifar10 -o study [--recipes fast] [--epochs 1 --images 5000 1000]
"""

import argparse
from pathlib import Path

import pbfast
from pbfast.classify.data import Data
from pbfast.classify.data.sources import read_data
from pbfast.classify.runs import RunWriter

# Test accuracy in per cent, and minutes of training on a GPU cluster.
PUBLISHED = {
    "linear": (41.42, 20),
    "vgg19": (66.83, 42),
    "vgg19-bn": (69.31, 48),
    "resnet34": (82.78, 180),
    "resnext50": (81.08, 360),
    "resnet50": None,
    "densenet121": (60.38, 780),
    "fastnet": None,
}


def plan(recipes):
    """Each run's name and arguments. In the paper's recipe, VGG is compared by augmentation."""
    for recipe in recipes:
        for model in PUBLISHED:
            yield f"{model}-{recipe}", {"model": model, "recipe": recipe}
            if recipe == "paper" and "vgg" in model:
                for augment in ("none", "always"):
                    arguments = {"model": model, "recipe": recipe, "augment": augment}
                    yield f"{model}-{recipe}-{augment}", arguments


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--recipes", nargs="+", default=["fast", "paper"])
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--images", type=int, nargs=2, metavar=("TRAIN", "TEST"))
    given = parser.parse_args()
    data = read_data(given.data)
    runs = []
    if given.images:
        parts = zip((data.train, data.test), given.images, strict=True)
        data = Data(data.classes, *(part.stratified_split(n / len(part))[0] for part, n in parts))
    for name, arguments in plan(given.recipes):
        folder = given.out / name
        runs.append(folder)
        if not RunWriter(folder).is_finished():
            pbfast.train(
                data=data, out=folder, epochs=given.epochs, batch_size=given.batch_size, **arguments
            )
        summary, published = pbfast.open_run(folder).summary, PUBLISHED[arguments["model"]]
        comparison = "; published: {}% in {} min".format(*published) if published else ""
        minutes = summary["train_seconds"] / 60
        print(
            f"{name}: {summary['test_accuracy']:.2f}% in {minutes:.1f} min{comparison}", flush=True
        )
    print(pbfast.report(runs, given.out / "report"))
