"""A back end's kernels, and the way in which work is handed to them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, prod
from typing import Any, ClassVar, TypeVar

from pbfast import arrays, threads
from pbfast.arrays import Array
from pbfast.backends.inference import tiles
from pbfast.backends.protocol import Backend, PreparedNetwork, Source
from pbfast.convnet.network import Network
from pbfast.threads import Task

_T = TypeVar("_T")
_U = TypeVar("_U")

_TILE_ROWS = 32
_LARGEST_SHARE = 32  # bands


@dataclass(frozen=True)
class Engine:
    """Serial kernels on NumPy arrays, spread over the pool of threads."""

    kernels: Backend
    prepare: Callable[[Network], PreparedNetwork]  # remembers the last few
    threads: int
    band_pixels: int = 8192  # the work that is worth a task
    takes_tensors: ClassVar[bool] = False

    @property
    def library_threads(self) -> int | None:
        """How many threads torch may use for the work that it does; None for its own choice."""
        return self.threads

    def active(self) -> AbstractContextManager[object]:
        """The context in which the kernels must run."""
        return nullcontext()

    def own(self, array: Array) -> Array:
        """A user's array or tensor, as the kernels take it."""
        return arrays.on_host(array)

    def own_if_exact(self, array: Array) -> Array:
        """Like `own`, but values that the device would round stay on the host for now."""
        return self.own(array)

    def with_room(self, step: Callable[["Engine"], _T], pixels: int | None = None) -> _T:
        """A step on so many pixels. Where memory may be scarce, it is tried in smaller parts."""
        return step(self)

    def run(self, *tasks: Task) -> None:
        threads.run(tasks, self.threads)

    def map(self, function: Callable[[_T], _U], items: Sequence[_T]) -> list[_U]:
        return threads.mapped(function, items, self.threads)

    def together(self, first: Callable[[], _T], second: Callable[[], _U]) -> tuple[_T, _U]:
        """Two steps side by side. A thread that ends the second helps with the first."""
        results: list[Any] = self.map(lambda step: step(), [first, second])
        return results[0], results[1]

    def in_bands(
        self, task: Callable[[slice], object], shape: tuple[int, ...], tile: int = _TILE_ROWS
    ) -> None:
        """Run a task on each band of (..., H, W). The bands depend on the shape alone."""
        row = prod(shape) // shape[-2]
        rows = tile * ceil(self.band_pixels / (tile * row))
        bands = threads.split(shape[-2], ceil(shape[-2] / rows))
        self.run(*(partial(task, band) for band in bands))

    def in_shares(self, task: Callable[[slice], object], shape: tuple[int, ...]) -> None:
        """Like `in_bands` with fewer of them, for even work whose results ignore where they lie."""
        bands = ceil(prod(shape) / self.band_pixels)
        count = max(min(self.threads, bands), ceil(bands / _LARGEST_SHARE))
        self.run(*(partial(task, rows) for rows in threads.split(shape[-2], count)))

    def run_network(self, network: Network, sources: Mapping[str, Source], out: Array) -> None:
        """Fill (H, W) with its probabilities."""
        tiles.run(self.prepare(network), network.architecture, sources, out, self.threads)

    def over_batch(
        self, function: Callable[[Array, "Engine"], _T], batch: Array, pixels: int
    ) -> list[_T]:
        """The results for a batch of so many pixels an image: here, an image to a thread."""
        return threads.shared_out(
            lambda image, count: function(image, replace(self, threads=count)), batch, self.threads
        )
