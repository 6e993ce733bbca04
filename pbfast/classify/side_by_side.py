"""The pictures of `pbfast gradcam`: several runs side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pbfast import images
from pbfast.batch import jobs
from pbfast.boundaries.planes import eight_bit
from pbfast.classify import inspection
from pbfast.classify.data import folders
from pbfast.classify.runs import Run, named_runs
from pbfast.figures import heat
from pbfast.files import FilePath

_SHEET_ROWS = 12


def saved(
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
        inspection.looked_at(classifier, np.zeros((1, 1, 1)), None, **options)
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
            values, (_, label, confidence) = inspection.looked_at(
                classifier, pixels, own, **options
            )
            panels.append(heat.Panel(values, f"{label} {confidence:.0%}", own is not None))
        row = heat.Row.of(str(one.name), eight_bit(pixels), mask, panels)
        heat.side_by_side(headings, [row]).save(path := names.job(one, [".png"]).target(".png"))
        rows += [row][: _SHEET_ROWS - len(rows)]
        yield path
    if len(rows) > 1:
        heat.side_by_side(headings, rows).save(path := names.file("gradcam", ".png"))
        yield path
