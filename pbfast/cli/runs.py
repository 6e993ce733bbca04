"""The commands that use finished runs. Each loads torch only when it is run."""

import csv
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm
from typer import Argument, Option

from pbfast.cli import options, output

_FORMULA = "=", "+", "-", "@", "\t", "\r"  # how a spreadsheet's formulas start

Format = Annotated[str, Option(help="Of the figures: png, pdf or svg.")]


def predict(
    run: Annotated[Path, Argument(help="A finished run.")],
    inputs: options.Inputs,
    device: options.Device = None,
) -> None:
    """Classify images, as CSV on standard output: path,label,confidence.

    Example: pbfast predict runs/mine photos/ > labels.csv
    """
    from pbfast.classify.runs import prediction
    from pbfast.classify.runs.run import open_run

    failures: list[object] = []

    def fail(problem: object) -> None:
        failures.append(str(problem))
        output.complain(problem)

    classifier = open_run(run).classifier(None, device)
    paths = prediction.list_images(inputs, fail)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["path", "label", "confidence"])
    shown = tqdm(paths, disable=sys.stdout.isatty() or None, leave=False)
    for path, label, confidence in prediction.predictions(classifier, shown, fail):
        table.writerow([*_as_text(str(path), label), f"{confidence:.4f}"])
    if failures:
        raise typer.Exit(1)


def _as_text(path: str, label: str) -> tuple[str, str]:
    """Cells that no spreadsheet takes for formulas. A signed number may stay."""
    if path.startswith(_FORMULA):
        path = os.curdir + os.sep + path
    if label.startswith(_FORMULA) and not re.fullmatch(r"[+-][\d.]+", label):
        label = "'" + label
    return path, label


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Finished runs.")],
    out: options.Out,
    format: Format = "png",
) -> None:
    """Draw curves, confusion matrices, mistakes and networks, and compare runs in tables.

    Example: pbfast report runs/* -o report/
    """
    from pbfast.classify.runs import reporting, tables
    from pbfast.classify.runs.run import named_runs

    page = reporting.report(runs, out, format=format)
    print(f"{tables.table(named_runs(runs))}\n\n{page}")


def gradcam(
    arguments: Annotated[
        list[str],
        Argument(metavar="RUN... --images INPUT...", help="Finished runs, then files or folders."),
    ],
    out: options.Out,
    masks: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, help="A folder of masks: also measure the bias."),
    ] = None,
    layer: Annotated[str | None, Option(help="By default, the last block with a map.")] = None,
    target: Annotated[str | None, Option(help="A class; by default the predicted one.")] = None,
    format: Format = "png",
    device: options.Device = None,
) -> None:
    """Draw where classifiers look, side by side.

    Example: pbfast gradcam runs/standard runs/split --images photos/ --masks masks/ -o cams/
    """
    from pbfast.classify.inspection import heat_maps, side_by_side
    from pbfast.classify.runs.run import named_runs

    runs, inputs = _runs_and_images(arguments)
    figures = side_by_side.save_figures(
        runs, inputs, out, masks=masks, layer=layer, target=target, format=format, device=device
    )
    output.figures(figures, out)
    if masks:
        for name, run in named_runs(runs).items():
            found = heat_maps.background_bias(run, inputs, masks, layer=layer, device=device)
            shares = (f"{what.replace('_', ' ')} {share:.1f}%" for what, share in found.items())
            print(f"{name}: {', '.join(shares)}")


def _runs_and_images(arguments: list[str]) -> tuple[list[Path], list[Path]]:
    """An option cannot take any number of values, so --images arrives among the arguments."""
    runs: list[Path] = []
    images: list[Path] = []
    current = runs
    for word in arguments:
        option, _, value = word.partition("=")
        if option == "--images":
            current = images
            if value:
                images.append(Path(value))
        elif word.startswith("--"):
            raise ValueError(f"no such option: {option}")
        else:
            current.append(Path(word))
    if not runs or not images:
        raise ValueError("give the runs, then --images and the files or folders")
    return runs, images
