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


def predict(
    run: Annotated[Path, Argument(help="A finished run.")],
    inputs: options.Inputs,
    device: options.Device = None,
) -> None:
    """Classify images, as CSV on standard output: path,label,confidence.

    Example: pbfast predict runs/fastnet photos/ > labels.csv
    """
    from pbfast.classify import inference
    from pbfast.classify.runs import open_run

    classifier, paths = open_run(run).classifier(None, device), inference.listed(inputs)
    table, failed = csv.writer(sys.stdout, lineterminator="\n"), False
    table.writerow(["path", "label", "confidence"])
    results = inference.predictions(classifier, paths)
    for result in tqdm(results, total=len(paths), disable=sys.stdout.isatty() or None, leave=False):
        if isinstance(result, Exception):
            failed = True
            output.complain(result)
            continue
        path, label = str(result.path), result.label
        formula = label.startswith(_FORMULA) and not re.fullmatch(r"[+-][\d.]+", label)
        place = os.curdir + os.sep if path.startswith(_FORMULA) else ""
        table.writerow([place + path, "'" * formula + label, f"{result.confidence:.4f}"])
    if failed:
        raise typer.Exit(1)


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Finished runs.")], out: options.Out
) -> None:
    """Draw curves, confusion matrices, augmentations and networks, and compare runs in a table.

    Example: pbfast report runs/* -o report/
    """
    from pbfast.classify import reporting, tables
    from pbfast.classify.runs import named_runs

    page = reporting.report(runs, out)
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
    device: options.Device = None,
) -> None:
    """Draw where classifiers look, side by side.

    Example: pbfast gradcam runs/standard runs/split --images photos/ --masks masks/ -o cams/
    """
    from pbfast.classify import inspection, side_by_side
    from pbfast.classify.runs import named_runs

    # An option cannot take any number of values, so --images arrives among the arguments.
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    cut = words.index("--images") if "--images" in words else 0
    runs, inputs = (
        [Path(w) for w in some if w != "--images"] for some in (words[:cut], words[cut:])
    )
    if unknown := [word for word in words if word.startswith("--") and word != "--images"]:
        raise ValueError(f"no such option: {unknown[0]}")
    if not runs or not inputs:
        raise ValueError("give the runs, then --images and the files or folders")
    output.figures(
        side_by_side.saved(runs, inputs, out, masks, device, layer=layer, target=target), out
    )
    if masks:
        for name, run in named_runs(runs).items():
            found = inspection.background_bias(run, inputs, masks, layer=layer, device=device)
            shares = (f"{what.replace('_', ' ')} {share:.1f}%" for what, share in found.items())
            print(f"{name}: {', '.join(shares)}")
