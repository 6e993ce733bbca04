"""Running jobs on this machine, with decoding, detection and encoding side by side."""

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from itertools import groupby
from math import prod
from operator import attrgetter
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from pbfast import images, threads
from pbfast.backends.protocol import Floats
from pbfast.batch import jobs, results, videos
from pbfast.batch.detector import LARGE_PIXELS, Detector, Picture
from pbfast.batch.jobs import Job
from pbfast.batch.request import Request
from pbfast.batch.results import Stamp
from pbfast.boundaries.vocabulary import MAX_FRAMES
from pbfast.threads import chunks

_VOCABULARY_PIXELS, _LEAST_FRAMES = 16_000_000, 3


class Outcome(NamedTuple):
    job: Job
    error: str | None = None
    was_done: bool = False
    pages: int | None = None  # where the header may be wrong


class Run:
    """Tells `finished` how each job went, and `advanced` of each page or frame among several."""

    def __init__(
        self,
        request: Request,
        thread_count: int | None,
        finished: Callable[[Outcome], object],
        advanced: Callable[[Job], object] = lambda job: None,
    ) -> None:
        self._request, self._finished, self._advanced = request, finished, advanced
        self._threads = threads.count(thread_count)
        self._detect = Detector(request.options, may_batch=not request.baselines)

    def __call__(self, todo: Sequence[Job]) -> None:
        stills = [job for job in todo if job.input.is_still]
        shared = self._detect.on_torch or len(stills) < self._threads
        heavy = {job: None for job in stills if shared or prod(job.input.size) > LARGE_PIXELS}
        light = (partial(self._stills, [j], 1, nullcontext()) for j in stills if j not in heavy)
        threads.run(light, self._threads)
        # While one group has its turn with the kernels, another is decoded or encoded.
        group = partial(self._stills, count=self._threads, turn=Lock())
        threads.run((partial(group, some) for some in self._groups(heavy)), min(self._threads, 2))
        for job in todo:
            if not job.input.is_still:
                with self._reporting(job):
                    self._finished(self._sequence(job))

    def _groups(self, stills: Iterable[Job]) -> Iterator[list[Job]]:
        size_of = attrgetter("input.size")
        for size, alike in groupby(sorted(stills, key=size_of), size_of):
            yield from chunks(alike, self._detect.at_once(size, 1) if self._detect.batches else 1)

    def _stills(self, group: list[Job], count: int, turn: AbstractContextManager[object]) -> None:
        loaded: dict[Job, tuple[Picture, Stamp]] = {}

        def load(job: Job) -> None:
            with self._reporting(job):
                stamp = self._request.stamp(job)
                if _missing(self._request.targets(job), stamp):
                    loaded[job] = images.pixels(job.input.path), stamp
                else:
                    self._finished(Outcome(job, was_done=True))

        def save(job: Job, pb: Floats) -> None:
            with self._reporting(job):
                (target,), (picture, stamp) = self._request.targets(job), loaded[job]
                results.write(target, self._request.style.drawn(pb, picture), stamp)
                self._finished(Outcome(job))

        threads.run([partial(load, job) for job in group], count)
        maps: list[Floats] = []
        if loaded:
            with self._reporting(*loaded), turn:
                pictures = [picture for picture, _ in loaded.values()]
                maps = self._detect(pictures, count, **self._request.supplied(group[0]))
        threads.run([partial(save, *pair) for pair in zip(loaded, maps, strict=False)], count)

    def _sequence(self, job: Job) -> Outcome:
        """The pages or frames of one file."""
        request, one = self._request, job.input
        stamp, more, count, rate = request.stamp(job), request.supplied(job), one.pages, 0.0
        missing = _missing(targets := request.targets(job), stamp)
        as_video = targets[0].suffix == ".mp4"
        if one.is_video and (missing or not as_video):
            most = min(_VOCABULARY_PIXELS // (prod(one.size) or 1), MAX_FRAMES)
            (count, rate, _, _), samples = videos.survey(one.path, max(most, _LEAST_FRAMES))
            if missing := _missing(targets := request.targets(job, count), stamp):
                # One vocabulary for all frames keeps them from flickering.
                more["vocabulary"] = request.vocabulary(samples, self._threads)

        def detected(chunk: list[tuple[int, Picture]]) -> list[tuple[int, Picture, Floats]]:
            maps = self._detect([picture for _, picture in chunk], self._threads, **more)
            return [(*page, pb) for page, pb in zip(chunk, maps, strict=True)]

        def drawn() -> Iterator[tuple[int, Picture]]:
            pages = enumerate((videos.frames if one.is_video else images.pages)(one.path))
            wanted = (page for page in pages if as_video or page[0] in missing)
            decoded = threads.ahead(chunks(wanted, self._detect.at_once(one.size, self._threads)))
            with closing(decoded), closing(threads.ahead(map(detected, decoded))) as ready:
                for chunk in ready:
                    for i, picture, pb in chunk:
                        yield i, request.style.drawn(pb, picture)
                        self._advanced(job)

        if missing and as_video:
            videos.write(targets[0], (picture for _, picture in drawn()), rate, stamp.trailer())
        elif missing:
            for i, picture in drawn():
                results.write(targets[i], picture, stamp)
        return Outcome(job, was_done=not missing, pages=count)

    @contextmanager
    def _reporting(self, *failing: Job) -> Iterator[None]:
        """A bad file fails alone. A full disk stops the run."""
        try:
            yield
        except (OSError, ValueError, MemoryError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            for job in failing:
                self._finished(Outcome(job, job.input.naming(error)))


def _missing(targets: list[Path], stamp: Stamp) -> set[int]:
    """Outdated results go at once, so that none outlives a failure."""
    missing = {i for i, target in enumerate(targets) if Stamp.on(target) != stamp}
    for target in (targets[i] for i in missing):
        if not jobs.is_free(target):
            raise ValueError(f"{target} is in the way, and is not a result of pbfast")
        target.unlink(missing_ok=True)
    return missing
