"""How many pictures are processed at once, and by how many threads. It is decided here alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from pbfast import threads
from pbfast.batch.jobs import Job
from pbfast.batch.request import Picture, Request, Result
from pbfast.detector import Detector

# A picture to a thread is fastest. Larger ones share all threads, so that few are in memory.
_LARGE_PIXELS = 4_000_000
_BATCH_PIXELS = 20_000_000  # keeps a large GPU busy
_BATCH_PICTURES = 128

Size = tuple[int, int]


@dataclass(frozen=True)
class Batching:
    threads: int
    on_torch: bool = False  # torch spreads each call over the cores, or over the GPU
    stacks: bool = False  # pictures of one shape go through in one call

    @classmethod
    def of(cls, request: Request[Any], thread_count: int | None) -> "Batching":
        on_torch = request.detector.engine().takes_tensors
        return cls(threads.count(thread_count), on_torch, on_torch and not request.baselines)

    def divide(self, stills: Sequence[Job]) -> tuple[list[Job], list[list[Job]]]:
        """The jobs that get one thread each, and the batches that get all threads in turn."""
        spread = not self.on_torch and len(stills) >= self.threads
        single: list[Job] = []
        by_size: dict[Size, list[Job]] = defaultdict(list)
        for job in stills:
            if spread and prod(job.input.size) <= _LARGE_PIXELS:
                single.append(job)
            else:
                by_size[job.input.size].append(job)
        batches: list[list[Job]] = []
        for size, alike in by_size.items():
            batches += threads.chunks(alike, self._stack_length(size))
        return single, batches

    def pages_at_once(self, size: Size) -> int:
        """How many pages or frames of one file keep the threads, or the GPU, busy."""
        if self.on_torch or prod(size) > _LARGE_PIXELS:
            return self._stack_length(size)
        return 2 * self.threads

    def process(
        self,
        function: Callable[[Sequence[Picture], Detector], list[Result]],
        pictures: Sequence[Picture],
        detector: Detector,
    ) -> list[Result]:
        """The function's results, in as many calls as suits."""

        def alone(picture: Picture, thread_count: int) -> Result:
            return function([picture], replace(detector, threads=thread_count))[0]

        if not self.on_torch:
            return threads.shared_out(alone, pictures, self.threads)
        results: dict[int, Result] = {}
        for indices in self._stacks(pictures):
            found = function(
                [pictures[i] for i in indices], replace(detector, threads=self.threads)
            )
            results.update(zip(indices, found, strict=True))
        return [results[i] for i in range(len(pictures))]

    def _stack_length(self, size: Size) -> int:
        if not self.stacks:
            return 1
        fitting = _BATCH_PIXELS // max(prod(size), 1)
        return max(min(fitting, _BATCH_PICTURES), 1)

    def _stacks(self, pictures: Sequence[Picture]) -> Iterator[list[int]]:
        """The indices of pictures that have one shape and dtype."""
        kinds: dict[object, list[int]] = defaultdict(list)
        for i, picture in enumerate(pictures):
            if np.ma.isMaskedArray(picture):  # a tensor would lose its no-data
                yield [i]
            else:
                kinds[picture.shape, picture.dtype].append(i)
        for indices in kinds.values():
            yield from threads.chunks(indices, len(indices) if self.stacks else 1)
