"""The CIFAR-10 study: the tables of docs/cifar.md, and a report. Run it again to go on.

python bench/study.py cifar10 -o study
python bench/study.py cifar10 -o study --recipes paper [--models resnet34]
python bench/study.py cifar10 -o trials --validation --models resnet34 --epochs 4

With --validation, a tenth of the training images stands in for the test images: the lengths of
the fast recipe are chosen that way.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pbfast
from pbfast.classify.data.sources import read_data
from pbfast.classify.models.networks import NETWORKS
from pbfast.classify.runs.run import RunWriter
from pbfast.training import heap


class Row(NamedTuple):
    accuracy: float  # published, in per cent
    minutes: int  # published, on a GPU cluster
    epochs: int  # ours, with the fast recipe


STUDY = {
    "linear": Row(41.42, 20, epochs=15),
    "vgg19": Row(66.83, 42, epochs=1),
    "vgg19-bn": Row(69.31, 48, epochs=1),
    "resnet34": Row(82.78, 180, epochs=6),
    "resnext50": Row(81.08, 360, epochs=4),
    "densenet121": Row(60.38, 780, epochs=1),
}


def plan(given):
    """The arguments of each run. In the paper's recipe, VGG is compared by augmentation."""
    for recipe in given.recipes:
        for model in given.models:
            epochs = given.epochs
            if epochs is None and recipe == "fast" and model in STUDY:
                epochs = STUDY[model].epochs
            augments = [given.augment]
            if recipe == "paper" and "vgg" in model and given.augment is None:
                augments += ["none", "always"]
            for augment in augments:
                yield {"model": model, "recipe": recipe, "epochs": epochs, "augment": augment}


def folder_name(arguments, given):
    """Runs of other settings get other folders."""
    parts = [arguments["model"], arguments["recipe"], arguments["epochs"], arguments["augment"]]
    parts += [given.size and f"{given.size}px", given.validation and "validation"]
    return "-".join(str(part) for part in parts if part)


def table_row(run):
    accuracy, minutes = run.summary["test_accuracy"], run.summary["train_seconds"] / 60
    cells = [run.path.name, run.settings.epochs, f"{accuracy:.2f}%", f"{minutes:.1f} min"]
    if published := STUDY.get(run.settings.model):
        beaten = accuracy > published.accuracy and minutes < published.minutes
        cells += [f"{published.accuracy}%, {published.minutes} min", "yes" if beaten else "no"]
    return "| " + " | ".join(map(str, cells)) + " |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--recipes", nargs="+", choices=["fast", "paper"], default=["fast"])
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(STUDY))
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--augment")
    parser.add_argument("--size", type=int)
    parser.add_argument("--validation", action="store_true")
    given = parser.parse_args()
    heap.keep_freed_memory()  # as the command does
    data = read_data(given.data, size=given.size)
    if given.validation:
        held_out, train = data.train.stratified_split(0.1)
        data = replace(data, train=train, test=held_out)

    print("| Run | Epochs | Accuracy | Training | Published | Beaten |\n" + "|---" * 6 + "|")
    runs = []
    for arguments in plan(given):
        folder = given.out / folder_name(arguments, given)
        if not RunWriter(folder).is_finished():
            pbfast.train(data=data, out=folder, progress=False, **arguments)
        runs.append(pbfast.open_run(folder))
        print(table_row(runs[-1]), flush=True)
    print(pbfast.report(runs, given.out / "report"))
