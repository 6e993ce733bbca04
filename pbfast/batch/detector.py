"""`pblite` on several pictures at once, in the way that suits the back end."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays, backends, threads
from pbfast.backends.protocol import Floats
from pbfast.boundaries.pipeline import pblite

Picture = NDArray[Any]

# An image to a thread is fastest. Larger ones share all threads, so that few are in memory.
LARGE_PIXELS = 4_000_000
_BATCH_IMAGES = 128


class Detector:
    def __init__(self, options: dict[str, Any], may_batch: bool) -> None:
        self._options = options
        self._engine = backends.choose(options.get("backend"), 1, options.get("device"))
        self.on_torch = arrays.is_tensor(self._engine.own(np.empty(0)))
        self.batches = self.on_torch and may_batch

    def at_once(self, size: tuple[int, int], count: int) -> int:
        """How many pictures of this size keep `count` threads, or the GPU, busy."""
        if self.batches:
            return min(self._engine.band_pixels // (prod(size) or 1), _BATCH_IMAGES) or 1
        return 1 if self.on_torch or prod(size) > LARGE_PIXELS else 2 * count

    def __call__(self, pictures: Sequence[Picture], count: int, **more: Any) -> list[Floats]:
        detect = partial(pblite, **self._options | more)
        if not self.on_torch:
            return threads.shared_out(lambda one, some: detect(one, threads=some), pictures, count)
        if not self.batches:
            return [detect(one, threads=count) for one in pictures]
        maps: dict[int, Floats] = {}
        kinds = [(picture.shape, picture.dtype) for picture in pictures]
        for kind in set(kinds):
            alike = [i for i, other in enumerate(kinds) if other == kind]
            batch = self._engine.own(np.array([np.atleast_3d(pictures[i]) for i in alike]))
            found = arrays.on_host(detect(batch.movedim(-1, 1), threads=count))
            maps |= zip(alike, found, strict=True)
        return [maps[i] for i in range(len(pictures))]
