"""The report on one or more runs, and the Grad-CAM pictures of several side by side."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from pbfast import files, images
from pbfast.batch import jobs
from pbfast.batch.results import Stamp
from pbfast.boundaries.planes import eight_bit
from pbfast.classify import augmentation, inference
from pbfast.classify.data import folders, pictures
from pbfast.classify.runs import Run, open_run
from pbfast.figures import heat, learning, network
from pbfast.figures.sheet import Sheet, demo_photo, printable
from pbfast.files import FilePath

_COLUMNS = {  # of the summary: heading and format
    "parameters": ("Parameters", ",d"),
    "train_accuracy": ("Train, %", ".2f"),
    "validation_accuracy": ("Validation, %", ".2f"),
    "validation_swapped_accuracy": ("Validation swapped, %", ".2f"),
    "test_accuracy": ("Test, %", ".2f"),
    "test_swapped_accuracy": ("Swapped backgrounds, %", ".2f"),
    "test_primary_accuracy": ("Primary on masked, %", ".2f"),
    "test_gradcam_in_mask": ("Grad-CAM in mask, %", ".1f"),
    "test_mask_area": ("Mask area, %", ".1f"),
    "train_seconds": ("Training, s", ",.0f"),
    "inference_ms": ("Inference, ms", ".2f"),
}
_SHEET_ROWS = 12


def report(runs: Run | FilePath | Sequence[Run | FilePath], out: FilePath) -> Path:
    """Write curves, confusion matrices, diagrams and the table to a folder; returns report.md."""
    named, names = named_runs(runs), jobs.Names(Path(out), [])
    curves = {name: run.metrics for name, run in named.items()}
    figures: list[tuple[str, Sheet]] = [
        (what, learning.curves(curves, what)) for what in ("loss", "accuracy")
    ]
    for name, run in named.items():
        matrices = {part: run.summary[f"{part}_confusion"] for part in ("train", "test")}
        figures.append(
            (f"{_flat(name)}-confusion", learning.confusions(name, run.settings.classes, matrices))
        )
    figures.append(("augmentation", _augmentations()))
    networks = {(run.settings.model, repr(run.summary["blocks"])): run for run in named.values()}
    for (model, _), run in networks.items():
        s = run.settings
        figures.append(
            (
                f"{_flat(model)}-network",
                network.diagram(model, (s.channels, s.size, s.size), run.summary["blocks"]),
            )
        )
    lines = ["# Report", "", table(named)]
    for name, figure in figures:
        figure.save(path := names.file(name, ".png"))
        lines += ["", f"![{_markdown(name)}]({quote(os.fsencode(path.name))})"]
    with files.written_whole(page := names.file("report", ".md")) as file:
        file.write(
            "\n".join(
                [*lines, "", f"<!-- {bytes(Stamp.of(Path('report'))).decode()} -->\n"]
            ).encode()
        )
    return Path(out, page.name)


def table(runs: dict[str, Run]) -> str:
    """In Markdown. Several seeds give mean ± standard deviation."""
    keys = [key for key in _COLUMNS if any(key in run.summary for run in runs.values())]

    rows = [["Run", "Network", "Training", "Epochs", *(_COLUMNS[key][0] for key in keys)]]
    for name, run in runs.items():
        s = run.settings
        about = name, s.model, s.method or f"{s.recipe}, {s.augment}", str(s.epochs)
        rows.append([*map(_markdown, about), *(cell(run.summary, key) for key in keys)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def cell(summary: dict[str, Any], key: str) -> str:
    form = _COLUMNS[key][1] if key in _COLUMNS else ".2f"
    return " ± ".join(format(summary[k], form) for k in (key, f"{key}_std") if k in summary)


def gradcam_figures(
    runs: Sequence[Run | FilePath],
    given: Sequence[Path],
    out: Path,
    masks: Path | None,
    device: object,
    **options: Any,
) -> Iterator[Path | str]:
    """A file for each image and one of the first twelve, as they are written; or what is wrong."""
    classifiers = {name: run.classifier(None, device) for name, run in named_runs(runs).items()}
    for classifier in classifiers.values():  # a wrong option is one error, not one for each file
        inference.looked_at(classifier, np.zeros((1, 1, 1)), None, **options)
    inputs, folder = jobs.find(given, out), folders.MaskFolder(masks) if masks else None
    names = jobs.Names(out, inputs)
    rows: list[heat.Row] = []
    headings = [
        f"{name}\n{c.settings.method or c.settings.model}" for name, c in classifiers.items()
    ]
    for one in inputs:
        try:
            pixels = images.pixels(one.path)
            mask = folder.of(one.path, pixels.shape) if folder else None
        except (OSError, ValueError) as error:
            yield one.naming(error)
            continue
        panels = []
        for classifier in classifiers.values():
            own = mask if classifier.settings.method == "masked" else None
            values, (_, label, confidence) = inference.looked_at(classifier, pixels, own, **options)
            panels.append(heat.Panel(values, f"{label} {confidence:.0%}", own is not None))
        row = heat.Row.of(str(one.name), eight_bit(pixels), mask, panels)
        heat.side_by_side(headings, [row]).save(path := names.job(one, [".png"]).target(".png"))
        rows += [row][: _SHEET_ROWS - len(rows)]
        yield path
    if len(rows) > 1:
        heat.side_by_side(headings, rows).save(path := names.file("gradcam", ".png"))
        yield path


def named_runs(runs: Any) -> dict[str, Run]:
    """By their folders' names, with as much of the path as tells them apart."""
    opened = [open_run(run) for run in (runs if isinstance(runs, list | tuple) else [runs])]
    if not opened:
        raise ValueError("give at least one run")
    paths = [run.path.resolve() for run in opened]
    common = os.path.commonpath([path.parent for path in paths])
    unique = len({path.name for path in paths}) == len(set(paths))
    names = (path.name if unique else path.relative_to(common).as_posix() for path in paths)
    return dict(zip(map(printable, names), opened, strict=True))


def _augmentations() -> Sheet:
    photo = images.pixels(demo_photo())
    crops = [
        pictures.fitted(photo[y : y + s, x : x + s], 64)
        for y, x, s in ((0, 0, 512), (0, 130, 330), (330, 0, 270))
    ]
    changed = augmentation.examples(pictures.stacked(crops, 3))
    return learning.augmentations(
        {name: x.permute(0, 2, 3, 1).clamp(0, 1).numpy() for name, x in changed.items()}
    )


def _flat(name: str) -> str:
    return re.sub(r"[/\\]", "-", name)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", " ".join(text.split()))
