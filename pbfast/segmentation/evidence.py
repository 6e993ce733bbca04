"""What a segmentation starts from: a boundary map, the detector's or a user's, and the picture."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.detector import Detection, Detector, detector_for
from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.image.pieces import is_batch
from pbfast.image.reading import Image
from pbfast.lines import scales, thinning

Labels = NDArray[np.int32]
Map = NDArray[np.float32]
Picture = NDArray[np.uint8]
Source = Literal["learned", "classic", "user"]
NoBatch = NDArray[Any] | PIL.Image.Image | FilePath | None  # an image that is no tensor


@dataclass(frozen=True, eq=False)
class Evidence:
    strength: Map  # in [0, 1]; it covers the picture, at any resolution
    picture: Picture | None  # contiguous (H, W, 3)
    source: Source  # of the map
    no_data: NDArray[np.bool_] | None = None  # (H, W); the picture is filled there
    zoom: float = 1  # pixels of the map for each of the coarsest octave that went into it

    @property
    def shape(self) -> tuple[int, int]:
        """That of the result."""
        height, width = (self.strength if self.picture is None else self.picture).shape[:2]
        return height, width


def checked_detector(caller: str, options: dict[str, Any], given: Detector | None) -> Detector:
    if "thin" in options:
        raise ValueError("thin is for pblite's map, and means nothing here: leave it out")
    return detector_for(caller, options, given)


def gather(image: Image | None, boundaries: Image | None, detector: Detector) -> list[Evidence]:
    """The evidence for a picture, or for each picture of a batch."""
    if boundaries is not None:
        return [_own_map(image, boundaries, detector)]
    if image is None:
        raise ValueError("give an image, or a boundary map as `boundaries`")
    pictures: Array = image if is_batch(image) else [image]
    return [_detected(picture, detector) for picture in pictures]


def check_nothing_to_detect(detector: Detector, dashes: str = "") -> None:
    for_reading = {"bands", "bgr", "nodata", "threads", "value_range"}
    if unused := detector.given_options().keys() - for_reading:
        raise ValueError(f"with your own map nothing is detected: leave out {dashes}{min(unused)}")


def _own_map(image: Image | None, boundaries: Image, detector: Detector) -> Evidence:
    check_nothing_to_detect(detector)
    strength = reading.strength(boundaries, "boundary")
    if np.mean(strength > 0.5) > 0.5:
        raise ValueError("the boundary map is mostly white; invert it, to white lines on black")
    if image is None:
        return Evidence(strength, None, "user")
    if is_batch(image):
        raise ValueError("your own boundary map goes with one image, not with a batch")
    picture, no_data = detector.picture(image, detector.engine())
    (map_height, map_width), (height, width) = strength.shape, picture.shape[:2]
    # Networks often round a map's sides to a multiple of 64.
    if not 0.85 < (map_height / height) / (map_width / width) < 1 / 0.85:
        raise ValueError(
            f"the boundary map's shape {strength.shape} does not fit the image's {(height, width)}"
        )
    return Evidence(strength, picture, "user", no_data)


def labels_like(image: Array, labels: list[Labels]) -> Array:
    """An array for an array, a tensor on the same device for a tensor, and a batch for a batch."""
    if not arrays.is_tensor(image):
        return labels[0]
    return arrays.to_device_of(image, np.asarray(labels if is_batch(image) else labels[0]))


def _detected(image: Image, detector: Detector) -> Evidence:
    def on_host(found: Detection, engine: Engine) -> Evidence:
        (pixels, no_data), strength = found.picture, found.strength
        if found.is_thin:
            strength = thinning.widened(strength, engine)
        strength, pixels = arrays.on_host(strength), arrays.on_host(pixels)
        source: Source = "classic" if detector.method.is_thin else "learned"
        gaps = None if no_data is None else arrays.on_host(no_data)
        zoom = scales.zoom(*strength.shape) if detector.working_scale == scales.AUTO else 1
        return Evidence(strength, pixels, source, gaps, zoom)

    return detector.each(image, on_host)[0]
