"""What a command makes of each file. It holds only values and paths, so it can go to a worker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

import pbfast
from pbfast.batch import jobs, stamps
from pbfast.batch.jobs import Input, Job
from pbfast.batch.stamps import Stamp
from pbfast.detector_options import Options, pblite_options
from pbfast.image import reading
from pbfast.learned.weights import NAMED_WEIGHTS

Picture = NDArray[Any]
Result = TypeVar("Result")

_BLANK = np.zeros((1, 1))


@dataclass(frozen=True, kw_only=True)
class Request(ABC, Generic[Result]):
    """A command is a frozen subclass that turns pictures into results, and a result into a file.

    The repr of each field that it adds goes into the stamp, so a change makes results again.
    """

    options: dict[str, Any]  # of `pblite`
    baselines: dict[str, reading.Maps] = field(default_factory=dict)  # "sobel" and "canny"
    frames: bool = False  # a video gives a file for each frame

    @property
    @abstractmethod
    def suffix(self) -> str:
        """Of the result of one picture."""

    @abstractmethod
    def process(self, pictures: Sequence[Picture], **options: Any) -> list[Result]:
        """A result for each of these pictures, which have one shape and dtype.

        The options are `self.options`, with `threads` and any `vocabulary`, `sobel` and `canny`.
        There are several pictures only on the torch back end.
        """

    @abstractmethod
    def write(self, result: Result, picture: Picture, file: BinaryIO) -> None:
        """Save the result of this picture."""

    @property
    def makes_videos(self) -> bool:
        """Whether results can be the frames of a video, through `draw`."""
        return False

    def draw(self, result: Result, picture: Picture) -> Picture:
        """The result as an 8-bit grey or RGB picture."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        self.checked_options()  # a wrong option is one error, not one for each file

    def checked_options(self) -> Options:
        return pblite_options(_BLANK, **self._with_blank_baselines())

    def try_out(self) -> None:
        """Fails if this machine lacks the back end, the device or what the weights need."""
        pbfast.pblite(_BLANK, **self._with_blank_baselines())

    def plan(self, given: Sequence[Path], out: Path, failed: Callable[[str], object]) -> list[Job]:
        inputs = jobs.find(given, out, failed)
        names = jobs.Names(out, inputs)
        return [names.job(one, self._endings(one)) for one in inputs]

    def is_one_video(self, one: Input) -> bool:
        return one.is_video and self.makes_videos and not self.frames

    def targets(self, job: Job, pages: int | None = None) -> list[Path]:
        return [job.target(ending) for ending in self._endings(job.input, pages)]

    def supplied(self, one: Input) -> dict[str, Any]:
        """The user's own baselines for this input."""
        return {name: maps.of(one.path) for name, maps in self.baselines.items()}

    def stamp(self, job: Job) -> Stamp:
        """Take it before the files are read, so that a change in between means another run."""
        baselines = map(stamps.file_digest, self.supplied(job.input).values())
        return job.stamp(stamps.digest(self._settings, *self.baselines, *baselines))

    def vocabulary(self, frames: Sequence[Picture], threads: int) -> "pbfast.Vocabulary":
        """The user's, or else one with the range of values and the scale of these frames."""
        options = self.checked_options()
        if options.vocabulary and self.options.get("vocabulary"):
            return options.vocabulary
        fitted = pbfast.fit_vocabulary(
            frames,
            scale=options.scale,
            bank=options.settings.bank,
            clusters=options.settings.clusters,
            color_space=options.settings.color_space,
            seed=options.seed,
            threads=threads,
        )
        if own := options.vocabulary:  # the weights were trained on its labels
            return replace(fitted, bank=own.bank, centres=own.centres)
        return fitted

    @cached_property
    def option_values(self) -> dict[str, Any]:
        """The options, with each file as its digest."""
        return {
            name: stamps.file_digest(value) if isinstance(value, Path) else value
            for name, value in self.options.items()
        }

    @cached_property
    def _settings(self) -> str:
        named = NAMED_WEIGHTS.get(self.options.get("weights", ""), pbfast.SHIPPED_WEIGHTS)
        program = version("pbfast"), stamps.file_digest(named), type(self).__name__
        added = fields(self)[len(fields(Request)) :]
        values = self.option_values | {one.name: getattr(self, one.name) for one in added}
        return stamps.digest(*program, repr(sorted(values.items())))

    def _with_blank_baselines(self) -> dict[str, Any]:
        return self.options | dict.fromkeys(self.baselines, _BLANK)

    def _endings(self, one: Input, pages: int | None = None) -> list[str]:
        if self.is_one_video(one):
            return [".mp4"]
        return [number + self.suffix for number in one.numbers(pages)]
