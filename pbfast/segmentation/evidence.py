"""What a segmentation starts from: a boundary map, the detector's or a user's, and the picture."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.detector import unthinned
from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.image.stretching import eight_bit

Labels = NDArray[np.int32]
Map = NDArray[np.float32]
Picture = NDArray[np.uint8]
NoBatch = NDArray[Any] | PIL.Image.Image | FilePath | None  # an image that is no tensor

_NO_DATA_COLOR = np.array([255, 0, 255], np.uint8)  # far from grey and from most photos


@dataclass(frozen=True, eq=False)
class Evidence:
    strength: Map  # in [0, 1]; it covers the picture, at any resolution
    picture: Picture | None  # contiguous (H, W, 3)
    source: Literal["learned", "classic", "user"]  # of the map

    @property
    def shape(self) -> tuple[int, int]:
        """That of the result."""
        height, width = (self.strength if self.picture is None else self.picture).shape[:2]
        return height, width


def gather(
    image: reading.Image | None, boundaries: reading.Image | None, options: dict[str, Any]
) -> list[Evidence]:
    """The evidence for a picture, or for each picture of a batch."""
    check_options(options)
    if boundaries is not None:
        return [_own_map(image, boundaries, **options)]
    if image is None:
        raise ValueError("give an image, or a boundary map as `boundaries`")
    pictures: Array = image if is_batch(image) else [image]
    return [_detected(picture, options) for picture in pictures]


def check_options(options: dict[str, Any]) -> None:
    if "thin" in options:
        raise ValueError("thin is for pblite's map, and means nothing here: leave it out")


def _own_map(
    image: reading.Image | None, boundaries: reading.Image, bgr: bool = False, **unused: Any
) -> Evidence:
    if unused:
        raise ValueError(f"with your own boundary map nothing is detected: leave out {min(unused)}")
    strength = reading.strength(boundaries, "boundary")
    if np.mean(strength > 0.5) > 0.5:
        raise ValueError("the boundary map is mostly white; invert it, to white lines on black")
    if image is None:
        return Evidence(strength, None, "user")
    picture = eight_bit(reading.pixels(image, bgr))
    (map_height, map_width), (height, width) = strength.shape, picture.shape[:2]
    # Networks often round a map's sides to a multiple of 64.
    if not 0.85 < (map_height / height) / (map_width / width) < 1 / 0.85:
        raise ValueError(
            f"the boundary map's shape {strength.shape} does not fit the image's {(height, width)}"
        )
    return Evidence(strength, picture, "user")


def is_batch(image: Array) -> bool:
    return arrays.is_tensor(image) and image.ndim == 4


def labels_like(image: Array, labels: list[Labels]) -> Array:
    """An array for an array, a tensor on the same device for a tensor, and a batch for a batch."""
    return arrays.to_device_of(image, np.stack(labels) if is_batch(image) else labels[0])


def _detected(image: reading.Image, options: dict[str, Any]) -> Evidence:
    found = unthinned(image, **options)
    is_classic = options.get("combine") == "classic"
    evidence = Evidence(found.strength, found.levels, "classic" if is_classic else "learned")
    return evidence if found.no_data is None else _fenced(evidence, found.no_data)


def _fenced(evidence: Evidence, no_data: NDArray[np.bool_]) -> Evidence:
    """No-data as regions of its own: with a boundary around it, and a colour to snap to."""
    from scipy.ndimage import binary_dilation

    size = evidence.strength.shape[::-1]
    gap = np.asarray(PIL.Image.fromarray(no_data).resize(size, PIL.Image.Resampling.NEAREST))
    strength = np.where(gap, binary_dilation(~gap), evidence.strength)
    assert evidence.picture is not None
    picture = np.where(no_data[..., None], _NO_DATA_COLOR, evidence.picture)
    return replace(evidence, strength=strength, picture=picture)
