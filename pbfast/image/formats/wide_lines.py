"""A PNG whose lines were widened for the eye still holds the thin map that they came from.

The pixels of the thin map have odd values, and those that widen it have even ones. Thinning the
wide lines instead would close gaps and merge neighbours, which moves ODS by about 0.01.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# An empty chunk marks such a PNG. Its last capital tells editors to drop it with any edit.
CHUNK = b"pbLN"

_HEADER_BYTES = 128


def combined(thin: NDArray[np.uint8], wide: NDArray[np.uint8]) -> NDArray[np.uint8]:
    picture = wide & np.uint8(0xFE)
    np.bitwise_or(thin, 1, out=picture, where=thin > 0)
    return picture


def thin_map(picture: NDArray[Any], path: Path) -> NDArray[Any]:
    """Undoes `combined`, if the file that the picture was read from is marked."""
    with path.open("rb") as file:
        marked = b"\0\0\0\0" + CHUNK in file.read(_HEADER_BYTES)
    if marked and picture.dtype == np.uint8:
        return np.where(picture & 1, picture, 0)
    return picture
