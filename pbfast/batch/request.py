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
from pbfast.detector import Detector
from pbfast.image import reading
from pbfast.image.formats import ground
from pbfast.learned.weights import NAMED_WEIGHTS

Picture = NDArray[Any]
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Request(ABC, Generic[Result]):
    """A command is a frozen subclass that turns pictures into results, and a result into a file.

    The repr of each field that it adds goes into the stamp, so a change makes results again.
    """

    detector: Detector
    baselines: dict[str, reading.Maps] = field(default_factory=dict)  # the user's own maps
    frames: bool = False  # a video gives a file for each frame
    bands: tuple[int, ...] | None = None  # they are chosen as a file is read

    @property
    @abstractmethod
    def suffix(self) -> str:
        """Of the result of one picture."""

    @abstractmethod
    def process(self, pictures: Sequence[Picture], detector: Detector, **maps: Any) -> list[Result]:
        """A result for each of these pictures, which have one shape and dtype.

        The detector is `self.detector`, with its share of the threads and any vocabulary of a
        video. The maps are those of `baselines`. There are several pictures only on torch.
        """

    @abstractmethod
    def write(self, result: Result, picture: Picture, source: Path, file: BinaryIO) -> None:
        """Save the result of this picture of the source file."""

    @abstractmethod
    def exact(self, result: Result, picture: Picture) -> Picture:
        """The result as a page of a TIFF, masked where the picture has no data."""

    @property
    def makes_videos(self) -> bool:
        """Whether results can be the frames of a video, through `draw`."""
        return False

    def draw(self, result: Result, picture: Picture) -> Picture:
        """The result as an 8-bit grey or RGB picture."""
        raise NotImplementedError

    def try_out(self) -> None:
        """Fails if this machine lacks the back end, the device or what the weights need."""
        self.detector(np.zeros((1, 1)))

    def plan(self, given: Sequence[Path], out: Path, failed: Callable[[str], object]) -> list[Job]:
        inputs = jobs.find(given, out, failed)
        names = jobs.Names(out, inputs)
        return [names.job(one, self._endings(one)) for one in inputs]

    def is_one_video(self, one: Input) -> bool:
        return one.is_video and self.makes_videos and not self.frames

    def is_one_stack(self, one: Input) -> bool:
        return self.suffix == ".tif" and not one.is_video

    def targets(self, job: Job, pages: int | None = None) -> list[Path]:
        return [job.target(ending) for ending in self._endings(job.input, pages)]

    def supplied(self, one: Input) -> dict[str, Any]:
        """The user's own baselines for this input."""
        return {name: maps.of(one.path) for name, maps in self.baselines.items()}

    def stamp(self, job: Job) -> Stamp:
        """Take it before the files are read, so that a change in between means another run."""
        others = [*self.supplied(job.input).values(), *ground.sidecars(job.input.path)]
        digests = map(stamps.file_digest, others)
        return job.stamp(stamps.digest(self._settings, *self.baselines, *digests))

    def for_video(self, frames: Sequence[Picture]) -> Detector:
        """With one vocabulary for all frames, which keeps them from flickering."""
        detector, method = self.detector, self.detector.method
        if detector.vocabulary:
            return detector
        fitted = pbfast.fit_vocabulary(
            frames,
            scale=detector.working_scale,
            bank=method.settings.bank,
            clusters=method.settings.clusters,
            color_space=method.settings.color_space,
            seed=method.seed,
            value_range=detector.value_range,
            nodata=detector.nodata,
            threads=detector.threads,
        )
        if own := method.vocabulary:  # the weights were trained on its labels
            fitted = replace(fitted, bank=own.bank, centres=own.centres)
        return replace(detector, vocabulary=fitted)

    @cached_property
    def _settings(self) -> str:
        values = self.detector.given_options()
        values.pop("threads", None)
        values["bands"] = self.bands
        weights = values.get("weights", "shipped")
        values["weights"] = NAMED_WEIGHTS.get(weights, weights)
        values |= {
            one.name: getattr(self, one.name) for one in fields(self)[len(fields(Request)) :]
        }
        texts = [
            f"{name}={stamps.file_digest(value) if isinstance(value, Path) else value!r}"
            for name, value in sorted(values.items())
        ]
        return stamps.digest(version("pbfast"), type(self).__name__, *texts)

    def _endings(self, one: Input, pages: int | None = None) -> list[str]:
        if self.is_one_video(one):
            return [".mp4"]
        if self.is_one_stack(one):
            return [self.suffix]
        return [number + self.suffix for number in one.numbers(pages)]
