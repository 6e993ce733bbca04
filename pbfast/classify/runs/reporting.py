"""The report on one or more runs: a page with the table and the figures."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from urllib.parse import quote

from pbfast import checks
from pbfast.batch import jobs, stamps
from pbfast.classify.runs import tables
from pbfast.classify.runs.run import Run, named_runs
from pbfast.classify.training import augmentation
from pbfast.figures import diagram, learning
from pbfast.figures.sheet import Sheet
from pbfast.files import FilePath

FORMATS = "png", "pdf", "svg"


def report(
    runs: Run | FilePath | Sequence[Run | FilePath], out: FilePath, *, format: str = "png"
) -> Path:
    """Write the tables and the figures on these runs to a folder; returns the path of report.md.

    The figures are "png", "pdf" or "svg". A file that you have edited stays, and the new one is
    numbered.
    """
    checks.one_of(format, FORMATS, "format")
    named = named_runs(runs)
    names = jobs.Names(Path(out), [])
    paragraphs = ["# Report", tables.table(named), "In brackets are 95% confidence intervals."]
    paragraphs += ["## Test accuracy by class, %", tables.by_class(named)]
    for name, run in named.items():
        if mistakes := _mistakes(run):
            rows = [["File", "True", "Predicted", "Confidence"], *mistakes]
            table = tables.markdown([[*map(tables.escaped, row)] for row in rows])
            paragraphs += [f"## Worst mistakes of {tables.escaped(name)}", table]
    paragraphs.append("## Figures")
    embedded = "" if format == "pdf" else "!"  # Markdown can only link to a PDF
    for name, figure in _figures(named):
        path = names.file(re.sub(r"[/\\]", "-", name), f".{format}")
        figure.save(path)
        paragraphs.append(f"{embedded}[{tables.escaped(name)}]({quote(os.fsencode(path.name))})")
    page = names.file("report", ".md")
    with stamps.writing(page) as file:
        file.write("\n\n".join(paragraphs).encode(errors="replace") + b"\n")
    return Path(out, page.name)


def _figures(runs: dict[str, Run]) -> Iterator[tuple[str, Sheet]]:
    """Each with its name. Runs that would give the same figure share it."""
    metrics = {name: run.metrics for name, run in runs.items()}
    yield "loss", learning.curves(metrics, "loss")
    yield "accuracy", learning.curves(metrics, "accuracy")

    for name, run in runs.items():
        classes = run.settings.classes
        matrices = {subset: run.summary[f"{subset}_confusion"] for subset in ("train", "test")}
        yield f"{name}-confusion", learning.confusions(name, classes, matrices)
        captions = [
            f"{Path(file).name}\nTrue: {label}\nPredicted: {predicted} {confidence}".lstrip()
            for file, label, predicted, confidence in _mistakes(run)
        ]
        if run.samples and captions:
            images = run.samples["mistake_images"].numpy()
            yield f"{name}-mistakes", learning.mistakes(images, captions)

    augmented = {}
    for run in runs.values():
        if run.samples and run.settings.augment != "none":
            changed = augmentation.examples(run.samples["train_images"], run.settings)
            augmented[run.settings.data, *changed] = changed
    for changed in augmented.values():
        shown = {kind: x.permute(0, 2, 3, 1).clamp(0, 1).numpy() for kind, x in changed.items()}
        yield "augmentation", learning.augmentations(shown)

    networks = {(run.settings.model, repr(run.summary["blocks"])): run for run in runs.values()}
    for run in networks.values():
        settings = run.settings
        shape = settings.channels, settings.size, settings.size
        drawn = diagram.diagram(settings.model, shape, run.summary["blocks"])
        yield f"{settings.model}-network", drawn


def _mistakes(run: Run) -> list[list[str]]:
    """Each one's file, if that is known, its class, the predicted one, and the confidence."""
    samples, classes = run.samples, run.settings.classes
    if not samples:
        return []
    stored_paths = samples.get("mistake_paths")  # JSON; runs of release 0.4.0 have none
    paths = [] if stored_paths is None else json.loads(bytes(stored_paths.tolist()))
    columns = (samples[f"mistake_{name}"] for name in ("labels", "predictions", "confidences"))
    return [
        [path or "", classes[label], classes[predicted], f"{confidence:.0%}"]
        for path, label, predicted, confidence in zip_longest(paths, *columns)
    ]
