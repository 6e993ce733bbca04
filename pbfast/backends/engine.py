"""A back end's kernels, and the way in which work is handed to them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, prod
from typing import TypeVar

import PIL.Image

from pbfast import arrays, threads
from pbfast.arrays import Array
from pbfast.backends.protocol import Backend
from pbfast.threads import Task

_T = TypeVar("_T")

_TILE_ROWS = 32


@dataclass(frozen=True)
class Engine:
    """Serial kernels on NumPy arrays, spread over the pool of threads."""

    kernels: Backend
    threads: int
    band_pixels: int = 8192  # the work that is worth a task

    def active(self) -> AbstractContextManager[object]:
        """The context in which the kernels must run."""
        return nullcontext()

    def own(self, array: Array) -> Array:
        """A user's array or tensor, as the kernels take it."""
        return arrays.on_host(array)

    def run(self, *tasks: Task) -> None:
        threads.run(tasks, self.threads)

    def bands(
        self, task: Callable[[slice], object], shape: tuple[int, ...], tile: int = _TILE_ROWS
    ) -> list[Task]:
        """A task for each band of (..., H, W). They depend on the shape alone, as results do."""
        row = prod(shape) // shape[-2]
        rows = tile * ceil(self.band_pixels / (tile * row))
        return [partial(task, band) for band in threads.split(shape[-2], ceil(shape[-2] / rows))]

    def over_batch(self, function: Callable[[Array, "Engine"], _T], batch: Array) -> list[_T]:
        """The results for the pieces of an (N, H, W, C) batch: here, an image to a thread."""
        return threads.shared_out(
            lambda image, count: function(image, replace(self, threads=count)), batch, self.threads
        )

    def resize(self, plane: Array, out: Array) -> None:
        """Bicubic, with antialiasing."""
        out[...] = PIL.Image.fromarray(plane).resize(out.shape[::-1], PIL.Image.Resampling.BICUBIC)
