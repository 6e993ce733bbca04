"""The files that `pbfast detect` writes, and the stamp at the end of each.

The stamp names the input, and sums up its content and the settings. A file that ends in the
right stamp is finished. Readers pass over it: in a PNG it is a private chunk, in an MP4 a `free`
box, and in a .npy file it follows the array.
"""

import os
import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngInfo

from pbfast import checks, decoding, files, images
from pbfast.backends.protocol import Floats
from pbfast.boundaries.planes import eight_bit

SOFTWARE = "pbfast"
SUFFIXES = {"png": ".png", "png16": ".png", "npy": ".npy"}

_TAIL = 128  # bytes
_INK, _SOLID_AT = np.array([255, 0, 80], np.float32), 0.4  # of lines over a photo


class Stamp(NamedTuple):
    source: str
    making: str

    @classmethod
    def of(cls, name: Path, *ingredients: str) -> "Stamp":
        return cls(digest(name.as_posix()), digest(*ingredients))

    @classmethod
    def on(cls, path: Path) -> "Stamp | None":
        try:
            with path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
                found = re.search(rb"pbfast stamp ([0-9a-f]{32}) ([0-9a-f]{32})", file.read())
        except OSError:
            return None
        return cls(found[1].decode(), found[2].decode()) if found else None

    def __bytes__(self) -> bytes:
        return f"pbfast stamp {self.source} {self.making}".encode()

    def trailer(self) -> bytes:
        return (8 + len(bytes(self))).to_bytes(4) + b"free" + bytes(self)


def digest(*texts: str) -> str:
    return sha256(ascii(texts).encode()).hexdigest()[:32]


def is_result(path: Path) -> bool:
    """Whether pbfast wrote this file."""
    if path.suffix.lower() != ".png":
        return Stamp.on(path) is not None
    try:
        with decoding.opened(path) as image:
            return image.format == "PNG" and image.info.get("Software") == SOFTWARE
    except (OSError, ValueError):
        return False


@dataclass(frozen=True)
class Style:
    """How a map is saved."""

    format: str = "png"
    invert: bool = False
    threshold: float | None = None
    overlay: bool = False

    def __post_init__(self) -> None:
        checks.one_of(self.format, SUFFIXES, "--format")
        if self.threshold is not None:
            checks.fraction(self.threshold, "--threshold")
        if self.overlay and (self.invert or self.format != "png"):
            raise ValueError("--overlay makes an 8-bit colour PNG: leave out --invert and --format")

    def drawn(self, pb: Floats, image: NDArray[Any]) -> NDArray[Any]:
        if self.threshold is not None:
            pb = (pb > self.threshold).astype(np.float32)
        if self.overlay:
            photo, lines = eight_bit(images.pixels(image)).copy(), pb > 0
            cover = np.minimum(pb[lines, None] / _SOLID_AT, 1)
            photo[lines] = photo[lines] + cover * (_INK - photo[lines]) + 0.5
            return photo
        pb = 1 - pb if self.invert else pb
        if self.format == "npy":
            return pb
        dtype = np.uint16 if self.format == "png16" else np.uint8
        return (pb * np.iinfo(dtype).max + 0.5).astype(dtype)


def write(target: Path, picture: NDArray[Any], stamp: Stamp) -> None:
    with files.written_whole(target) as file:
        if target.suffix == ".npy":
            # `np.save` reports a full disk without its error number.
            np.lib.format.write_array_header_1_0(
                file, np.lib.format.header_data_from_array_1_0(picture)
            )
            file.writelines([picture.data, stamp.trailer()])
        else:
            chunks = PngInfo()
            chunks.add_text("Software", SOFTWARE)
            chunks.add(b"pbFS", bytes(stamp), after_idat=True)
            PIL.Image.fromarray(picture).save(file, "PNG", pnginfo=chunks, compress_level=1)
