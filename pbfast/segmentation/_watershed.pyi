import numpy as np
from numpy.typing import NDArray

def basins(
    relief: NDArray[np.float32], row_walls: NDArray[np.float32], column_walls: NDArray[np.float32]
) -> tuple[NDArray[np.int32], int]: ...
def color_sums(
    labels: NDArray[np.int32], count: int, picture: NDArray[np.uint8]
) -> NDArray[np.int64]: ...

class Snapper:
    def __init__(
        self,
        labels: NDArray[np.int32],
        colors: NDArray[np.float32],
        picture: NDArray[np.uint8],
        smoothness: float,
        caution: float,
    ) -> None: ...
    def sweep(self, movable: NDArray[np.bool_] | None = None) -> None: ...
