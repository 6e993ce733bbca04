"""The report on one or more runs: a page with the table and the figures."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pbfast import files, images
from pbfast.batch import jobs
from pbfast.batch.results import Stamp
from pbfast.classify import augmentation
from pbfast.classify.data import pictures
from pbfast.classify.runs import Run, named_runs
from pbfast.classify.tables import escaped, table
from pbfast.figures import learning, network
from pbfast.figures.sheet import Sheet, demo_photo
from pbfast.files import FilePath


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
        lines += ["", f"![{escaped(name)}]({quote(os.fsencode(path.name))})"]
    with files.written_whole(page := names.file("report", ".md")) as file:
        file.write(
            "\n".join(
                [*lines, "", f"<!-- {bytes(Stamp.of(Path('report'))).decode()} -->\n"]
            ).encode()
        )
    return Path(out, page.name)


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
