"""The pictures of `pbfast gradcam`: several runs side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from pbfast import checks
from pbfast.batch import jobs
from pbfast.classify.data import pictures
from pbfast.classify.data.pictures import Picture
from pbfast.classify.inspection import attention, heat_maps
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs import trained_range
from pbfast.classify.runs.reporting import FORMATS
from pbfast.classify.runs.run import Run, named_runs
from pbfast.figures import heat
from pbfast.figures.captioned import Cell
from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.image.value_range import for_display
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
    kinds = {name: one.settings.method or one.settings.model for name, one in classifiers.items()}
    headings = [name if name == kind else f"{name}\n{kind}" for name, kind in kinds.items()]

    def cells(pixels: Picture, mask: Picture | None, name: str) -> list[Cell]:
        row = [heat.photo(for_display(pixels), name)]
        for classifier in classifiers.values():
            masked = classifier.settings.method == "masked"
            values, caption = _map(classifier, pixels, mask if masked else None, layer, target)
            row.append(heat.overlay(row[0], values, caption, mask, masked))
        return row

    cells(np.zeros((1, 1, 1)), None, "")  # a wrong option is one error, not one for each file
    failures: list[str] = []
    inputs = jobs.find(paths, out, failures.append)
    yield from failures
    finder = MaskFinder.in_folder(masks) if masks else None
    names = jobs.Names(out, inputs)
    sheet_rows: list[list[Cell]] = []
    for one in inputs:
        try:
            pixels = reading.pixels(one.path)
            row = cells(
                pixels, finder.required(one.path, pixels) if finder else None, str(one.name)
            )
        except (OSError, ValueError) as error:
            yield one.naming(error)
            continue
        job = names.job(one, [suffix])
        heat.side_by_side(headings, [row]).save(job.target(suffix), job.stamp())
        yield job.target(suffix)
        if len(sheet_rows) < _SHEET_ROWS:
            sheet_rows.append(row)
    if len(sheet_rows) > 1:
        path = names.file("gradcam", suffix)
        heat.side_by_side(headings, sheet_rows).save(path)
        yield path


def _map(
    classifier: Classifier,
    pixels: Picture,
    mask: Picture | None,
    layer: str | None,
    target: str | None,
) -> tuple[Picture, str]:
    """One image's map at its own size, and its prediction. With a mask, for the masked image."""
    settings, masks = classifier.settings, None
    stored = pictures.stacked([trained_range.as_input(pixels, classifier)], settings.channels)
    if mask is not None:
        masks = torch.tensor(pictures.resized_mask(mask, settings.size, settings.keep_shape))[None]
    (values,) = attention.of_stored(classifier, stored, masks, layer, target)
    confidence, label = classifier.logits(stored, masks)[0].softmax(0).max(0)
    caption = f"{settings.classes[label]} {confidence:.0%}"
    return heat_maps.enlarged(values, pixels.shape, settings), caption
