import numpy as np
from numpy.typing import NDArray

def link(
    points: NDArray[np.int32], shape: tuple[int, ...], seeds: NDArray[np.intp]
) -> tuple[NDArray[np.int32], NDArray[np.intp]]: ...
