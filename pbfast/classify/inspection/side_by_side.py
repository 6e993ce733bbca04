"""The pictures of `pbfast gradcam`: several runs side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pbfast import checks
from pbfast.batch import jobs
from pbfast.classify.data.pictures import Picture
from pbfast.classify.inspection import heat_maps
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs.reporting import FORMATS
from pbfast.classify.runs.run import Run, named_runs
from pbfast.figures import heat
from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.image.stretching import for_display
from pbfast.labels.masks import MaskFinder

_SHEET_ROWS = 12


def save_figures(
    runs: Sequence[Run | FilePath],
    paths: Sequence[Path],
    out: Path,
    *,
    masks: Path | None,
    layer: str | None,
    target: str | None,
    format: str,
    device: object,
) -> Iterator[Path | str]:
    """A file for each image and one of the first twelve, as they are written; or what is wrong."""
    suffix = "." + checks.one_of(format, FORMATS, "--format")
    classifiers = {name: run.classifier(None, device) for name, run in named_runs(runs).items()}
    headings = [_heading(name, classifier) for name, classifier in classifiers.items()]

    def panel(classifier: Classifier, pixels: Picture, mask: Picture | None) -> heat.Panel:
        if classifier.settings.method != "masked":
            mask = None
        values, found = heat_maps.map_and_prediction(classifier, pixels, mask, layer, target)
        return heat.Panel(values, f"{found.label} {found.confidence:.0%}", mask is not None)

    for classifier in classifiers.values():  # a wrong option is one error, not one for each file
        panel(classifier, np.zeros((1, 1, 1)), None)
    failures: list[str] = []
    inputs = jobs.find(paths, out, failures.append)
    yield from failures
    finder = MaskFinder.in_folder(masks) if masks else None
    names = jobs.Names(out, inputs)
    sheet_rows: list[heat.Row] = []
    for one in inputs:
        try:
            pixels = reading.pixels(one.path)
            mask = finder.required(one.path, pixels) if finder else None
            panels = [panel(classifier, pixels, mask) for classifier in classifiers.values()]
        except (OSError, ValueError) as error:
            yield one.naming(error)
            continue
        row = heat.Row.of(str(one.name), for_display(pixels), mask, panels)
        job = names.job(one, [suffix])
        heat.side_by_side(headings, [row]).save(job.target(suffix), job.stamp())
        yield job.target(suffix)
        if len(sheet_rows) < _SHEET_ROWS:
            sheet_rows.append(row)
    if len(sheet_rows) > 1:
        path = names.file("gradcam", suffix)
        heat.side_by_side(headings, sheet_rows).save(path)
        yield path


def _heading(name: str, classifier: Classifier) -> str:
    kind = classifier.settings.method or classifier.settings.model
    return name if name == kind else f"{name}\n{kind}"
