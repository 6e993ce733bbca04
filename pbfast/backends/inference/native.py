"""Running a network in C++, in 8 bits where the network and the CPU allow it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast import threads as pool
from pbfast.backends.inference.streaming import Ring, StreamedNetwork
from pbfast.backends.protocol import Floats, Indices
from pbfast.convnet.network import Network

_PIXELS_A_THREAD = 6000  # fewer are not worth waking one


class NativeNetwork(StreamedNetwork):
    """The threads meet in C++ after each layer, which is too often to return to Python."""

    def __init__(self, build: Any, network: Network) -> None:
        super().__init__(network, build.weight_limit if network.map_scales else None)
        self._compiled = build.network(self.layers)

    def compute(
        self,
        spans: Indices,
        inputs: list[NDArray[Any]],
        rings: list[Ring],
        out: Floats,
        threads: int,
    ) -> None:
        workers = min(threads, 1 + out.size // _PIXELS_A_THREAD)
        strip = self._compiled.strip(np.ascontiguousarray(spans), inputs, rings, out, workers)
        pool.run([partial(strip.work, worker) for worker in range(workers)], workers)
