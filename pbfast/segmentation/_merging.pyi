import numpy as np
from numpy.typing import NDArray

_Merges = tuple[NDArray[np.int32], NDArray[np.float32]]

class Graph:
    def __init__(
        self,
        labels: NDArray[np.int32],
        strength: NDArray[np.float32],
        halvings: int,
        colors: NDArray[np.float32],
        areas: NDArray[np.float32],
    ) -> None: ...
    def merge_by_strength(self, small_area: float) -> _Merges: ...
    def merge_by_volume(self, remaining: int, floor: float, large_area: float) -> _Merges: ...

def regions_after(pairs: NDArray[np.int32], count: int) -> NDArray[np.int32]: ...
def relabelled(labels: NDArray[np.int32], table: NDArray[np.int32]) -> NDArray[np.int32]: ...
