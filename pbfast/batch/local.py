"""Running jobs on this machine, with decoding, processing and encoding side by side."""

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from itertools import starmap
from math import prod
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from pbfast import checks, threads
from pbfast.batch import resuming, stamps, videos
from pbfast.batch.batching import Batching
from pbfast.batch.jobs import Input, Job
from pbfast.batch.request import Picture, Request
from pbfast.batch.stamps import Stamp
from pbfast.detector import Detector
from pbfast.image import reading

# The frames that a video's vocabulary is fitted on.
_SAMPLE_PIXELS = 16_000_000
_LEAST_SAMPLES = 3
_MOST_SAMPLES = 16

_Page = tuple[int, Picture]  # with its index in the file


class Outcome(NamedTuple):
    job: Job
    error: str | None = None
    was_done: bool = False
    pages: int | None = None  # where the header may be wrong


class Runner:
    """Tells `finished` how each job went, and `advanced` of each page or frame among several."""

    def __init__(
        self,
        request: Request[Any],
        thread_count: int | None,
        finished: Callable[[Outcome], object],
        advanced: Callable[[Job], object] = lambda job: None,
    ) -> None:
        request.try_out()
        self._request = request
        self._batching = Batching.of(request, thread_count)
        self._finished = finished
        self._advanced = advanced

    def run(self, todo: Sequence[Job]) -> None:
        count = self._batching.threads
        single, batches = self._batching.divide([job for job in todo if job.input.is_still])
        alone = partial(self._stills, batching=Batching(1), lock=nullcontext())
        threads.run([partial(alone, [job]) for job in single], count)
        # While one batch holds the lock and is processed, another is decoded or encoded.
        together = partial(self._stills, batching=self._batching, lock=Lock())
        threads.run([partial(together, batch) for batch in batches], min(count, 2))
        for job in todo:
            if not job.input.is_still:
                with self._reporting(job):
                    self._finished(self._sequence(job))

    def _stills(
        self, batch: list[Job], batching: Batching, lock: AbstractContextManager[object]
    ) -> None:
        request = self._request
        loaded: dict[Job, tuple[Picture, Stamp]] = {}
        results: dict[Job, Any] = {}

        def load(job: Job) -> None:
            with self._reporting(job):
                stamp = request.stamp(job)
                if resuming.missing(request.targets(job), stamp):
                    loaded[job] = _read_still(job.input, request), stamp
                else:
                    self._finished(Outcome(job, was_done=True))

        def save(job: Job) -> None:
            with self._reporting(job):
                picture, stamp = loaded[job]
                self._write(job, request.targets(job)[0], stamp, [(results[job], picture)])
                self._finished(Outcome(job))

        threads.run([partial(load, job) for job in batch], batching.threads)
        if not loaded:
            return
        with self._reporting(*loaded), lock:
            baselines = request.supplied(batch[0].input)  # with any, a batch is one job
            process = partial(request.process, **baselines)
            pictures = [picture for picture, _ in loaded.values()]
            found = batching.process(process, pictures, request.detector)
            results.update(zip(loaded, found, strict=True))
        threads.run([partial(save, job) for job in results], batching.threads)

    def _sequence(self, job: Job) -> Outcome:
        """The pages or frames of one file."""
        request, one = self._request, job.input
        stamp = request.stamp(job)
        as_video = request.is_one_video(one)
        if as_video and not resuming.missing(request.targets(job), stamp):
            return Outcome(job, was_done=True)
        pages = one.pages
        if one.is_video:
            header, samples = videos.survey(one.path, _sample_count(one))
            pages = header.frames
        targets = request.targets(job, pages)
        missing = resuming.missing(targets, stamp)
        if not missing:
            return Outcome(job, was_done=True, pages=pages)

        detector, pictures = request.detector, reading.pages(one.path, request.bands)
        if one.is_video:
            banded = partial(reading.with_bands, bands=request.bands)
            detector = request.for_video([np.asarray(banded(frame)) for frame in samples])
            pictures = (np.asarray(banded(frame)) for frame in videos.frames(one.path))
        pictures = (reading.masked(picture, detector.nodata) for picture in pictures)
        is_whole = as_video or request.is_one_stack(one)
        wanted = ((i, picture) for i, picture in enumerate(pictures) if is_whole or i in missing)
        processed = self._processed(job, wanted, detector)
        if as_video:
            drawn = (request.draw(result, picture) for (_, picture), result in processed)
            with stamps.writing_path(targets[0], stamp) as path:
                videos.encode(path, drawn, header.rate)
        elif is_whole:
            self._write(job, targets[0], stamp, ((result, page[1]) for page, result in processed))
        else:
            for (i, picture), result in processed:
                self._write(job, targets[i], stamp, [(result, picture)])
        return Outcome(job, pages=pages)

    def _processed(
        self, job: Job, pages: Iterator[_Page], detector: Detector
    ) -> Iterator[tuple[_Page, Any]]:
        """Each page with its result. Other threads decode and process the pages that follow."""
        process = partial(self._request.process, **self._request.supplied(job.input))

        def with_results(chunk: list[_Page]) -> list[tuple[_Page, Any]]:
            results = self._batching.process(process, [picture for _, picture in chunk], detector)
            return list(zip(chunk, results, strict=True))

        chunks = threads.chunks(pages, self._batching.pages_at_once(job.input.size))
        with (
            closing(threads.prefetched(chunks)) as decoded,
            closing(threads.prefetched(map(with_results, decoded))) as ready,
        ):
            for chunk in ready:
                for pair in chunk:
                    yield pair
                    self._advanced(job)

    def _write(
        self, job: Job, target: Path, stamp: Stamp, results: Iterable[tuple[Any, Picture]]
    ) -> None:
        """Results with their pictures. Only a TIFF holds several."""
        request, one = self._request, job.input
        with stamps.writing(target, stamp) as file:
            if request.suffix == ".tif":
                from pbfast.batch import tiff_results

                count = one.pages if request.is_one_stack(one) else 1
                tiff_results.write(starmap(request.exact, results), count, one.path, file)
            else:
                ((result, picture),) = results
                request.write(result, picture, one.path, file)

    @contextmanager
    def _reporting(self, *failing: Job) -> Iterator[None]:
        """A bad file fails alone. A full disk stops the run."""
        try:
            yield
        except (OSError, ValueError, MemoryError, ModuleNotFoundError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            for job in failing:
                self._finished(Outcome(job, job.input.naming(error)))


def _read_still(one: Input, request: Request[Any]) -> Picture:
    picture = reading.read_image(one.path, bands=request.bands)
    picture = reading.masked(picture, request.detector.nodata)
    if picture.dtype.kind == "f":
        checks.extent(picture, "the image")  # here, NaN fails one file and not its whole batch
    return picture


def _sample_count(video: Input) -> int:
    fitting = _SAMPLE_PIXELS // max(prod(video.size), 1)
    return max(min(fitting, _MOST_SAMPLES), _LEAST_SAMPLES)
