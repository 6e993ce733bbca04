"""What is to be made of each file. It is only values and paths, so it can be sent away."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import file_digest
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pbfast import images
from pbfast.batch import jobs, results
from pbfast.batch.jobs import Input, Job
from pbfast.batch.results import Stamp, Style
from pbfast.boundaries.options import pblite_options
from pbfast.boundaries.vocabulary import Vocabulary, fit_vocabulary
from pbfast.boundaries.weights import SHIPPED_WEIGHTS

_BLANK: Any = np.zeros((1, 1))


@dataclass(frozen=True)
class Request:
    options: dict[str, Any]  # of `pblite`
    style: Style = field(default_factory=Style)
    baselines: dict[str, images.Maps] = field(default_factory=dict)  # "sobel" and "canny"
    frames: bool = False  # a video gives a file for each frame

    def __post_init__(self) -> None:
        """A wrong option is one error, not one for each file."""
        pblite_options(_BLANK, **dict.fromkeys(self.baselines, _BLANK), **self.options)

    def plan(self, given: Sequence[Path], out: Path) -> list[Job]:
        inputs = jobs.find(given, out)
        names = jobs.Names(out, inputs)
        return [names.job(one, self._endings(one)) for one in inputs]

    def targets(self, job: Job, pages: int | None = None) -> list[Path]:
        return [job.target(ending) for ending in self._endings(job.input, pages)]

    def supplied(self, job: Job) -> dict[str, Any]:
        return {name: maps.of(job.input.path) for name, maps in self.baselines.items()}

    def stamp(self, job: Job) -> Stamp:
        """Take it before the files are read, so that a change in between means another run."""
        contents = map(_content, [job.input.path, *self.supplied(job).values()])
        return Stamp.of(job.input.name, self._settings, *self.baselines, *contents)

    def vocabulary(self, frames: Sequence[images.Image], threads: int) -> Vocabulary:
        """The user's, or else one for these frames."""
        o = pblite_options(_BLANK, **self.options)
        settings = {name: getattr(o.settings, name) for name in ("bank", "clusters", "color_space")}
        return o.vocabulary or fit_vocabulary(
            frames, scale=o.scale, seed=o.seed, threads=threads, **settings
        )

    @cached_property
    def _settings(self) -> str:
        given = {k: _content(v) if isinstance(v, Path) else v for k, v in self.options.items()}
        program = version("pbfast"), _content(SHIPPED_WEIGHTS)
        return results.digest(*program, repr(sorted(given.items())), repr(self.style))

    def _endings(self, one: Input, pages: int | None = None) -> list[str]:
        if one.is_video and not self.frames and self.style.format == "png":
            return [".mp4"]
        return [number + results.SUFFIXES[self.style.format] for number in one.numbers(pages)]


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
