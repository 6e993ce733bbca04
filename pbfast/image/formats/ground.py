"""Where a raster lies on the ground. GDAL, through rasterio, works that out."""

from collections.abc import Callable
from os.path import isfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast.extensions import require

# GeoTIFF's pixel scale, tie points, matrix, keys and their values; and a satellite's RPC model.
TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)

_JPEG_2000_BOXES = (bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"), b"gml.root-instance")
_HEAD_BYTES = 1 << 16


class Ground(NamedTuple):
    crs: str  # a URN, or else WKT
    placed: Callable[[NDArray[np.float64]], NDArray[np.float64]]  # (n, 2) x and y, from pixels'


def sidecars(path: Path) -> list[Path]:
    """The files beside a raster that belong to it: a world file, and GDAL's notes and mask."""
    suffix = path.suffix
    endings = [
        suffix[:2] + suffix[-1:] + "w",
        suffix + "w",
        ".wld",
        suffix + ".aux.xml",
        suffix + ".msk",
    ]
    names = {path.stem + case for ending in endings for case in (ending, ending.upper())}
    found = filter(isfile, map(path.with_name, sorted(names)))  # a name may be too long to exist
    return [one for one in found if one.suffix.lower() != ".xml" or _places(one.read_bytes())]


def is_placed_without_tags(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    is_jpeg_2000 = head[4:8] == b"jP  "
    has_sidecar = any(one.suffix.lower() != ".msk" for one in sidecars(path))
    return has_sidecar or (is_jpeg_2000 and any(box in head for box in _JPEG_2000_BOXES))


def georeference(path: Path, shape: tuple[int, ...]) -> dict[str, Any]:
    """The `crs`, and a `transform`, `gcps` or `rpcs`, as rasterio takes them; or nothing."""
    require("rasterio", f"placing the results of {path}", "geo")
    import rasterio

    with rasterio.open(path) as raster:
        if raster.shape != shape:
            raise ValueError("it is turned by an EXIF tag, which its georeference does not follow")
        points, crs = raster.gcps
        if not raster.transform.is_identity:
            return {"crs": raster.crs, "transform": raster.transform}
        if points:
            return {"crs": crs, "gcps": points}
        return {"crs": rasterio.CRS.from_epsg(4326), "rpcs": raster.rpcs} if raster.rpcs else {}


def of(path: Path, shape: tuple[int, ...]) -> Ground | None:
    """None for a picture that lies nowhere."""
    if not (_has_tags(path) or is_placed_without_tags(path)):
        return None
    if not (found := georeference(path, shape)):
        return None
    from rasterio.transform import xy

    crs, model = found.values()

    def placed(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.column_stack(xy(model, points[:, 1], points[:, 0], offset="ul"))

    if not crs:  # a GIS would take the coordinates for degrees
        return Ground('LOCAL_CS["unknown",UNIT["metre",1]]', placed)
    code = crs.to_authority(confidence_threshold=100)
    return Ground("urn:ogc:def:crs:{}::{}".format(*code) if code else crs.to_wkt(), placed)


def _places(notes: bytes) -> bool:
    """Most of GDAL's notes hold only statistics."""
    return any(element in notes for element in (b"<GeoTransform", b"<SRS", b"<GCPList"))


def _has_tags(path: Path) -> bool:
    from tifffile import TiffFile, TiffFileError

    try:
        with TiffFile(path) as tiff:
            return any(code in tiff.pages.first.tags for code in TAGS)
    except TiffFileError:
        return False
