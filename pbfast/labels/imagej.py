"""ImageJ's regions of interest: a .roi file for each, or a ZIP file of them for each image."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile, is_zipfile

import numpy as np

from pbfast import files
from pbfast.labels import shapes, words
from pbfast.labels.inventory import Inventory, by_image
from pbfast.labels.scenes import Object, Scene
from pbfast.labels.shapes import Picture, Shape, Size

if TYPE_CHECKING:
    from roifile import ImagejRoi

_WORD = re.compile(r"^(roiset|rois?)([-_ .]|$)|[-_ .](roiset|rois?)$", re.IGNORECASE)
_MOST_BYTES = 1 << 24  # of one ROI


def read(found: Inventory) -> list[Scene]:
    paths = found.with_suffix(".roi") + list(filter(_holds_rois, found.with_suffix(".zip")))
    if not paths:
        return []
    stems = {name for image in found.images for name in words.image_names(image)}
    neighbours = Counter(image.parent for image in found.images)
    lone = {image.parent: image for image in found.images if neighbours[image.parent] == 1}

    def as_label_of_its_image(path: Path) -> Path:
        """x.zip, x_RoiSet.zip, any file in a folder x, or any beside a folder's only image."""
        for stem in (path.stem, _WORD.sub("", path.stem)):
            if stem in stems:
                return path.with_name(f"{stem}.roi")
        if path.parent in lone:
            return path.with_name(f"{lone[path.parent].name}.roi")
        if path.parent == found.root:
            return path
        return path.parent.with_name(f"{_WORD.sub('', path.parent.name)}.roi")

    names = {path: as_label_of_its_image(path) for path in paths}
    images = found.matched(set(names.values()))
    if not images:
        return []
    found.account(path for path in paths if names[path] not in images)
    found.used.update(paths)
    matched = by_image({path: images[name] for path, name in names.items() if name in images})
    return [
        Scene(image, found.split(image), partial(_objects, own), own[0])
        for image, own in matched.items()
    ]


def _holds_rois(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with files.parsing(path), ZipFile(path) as archive:
        return bool(_members(archive))


def _members(archive: ZipFile) -> list[str]:
    names = archive.namelist()
    return [x for x in names if x.lower().endswith(".roi") and not Path(x).name.startswith("._")]


def _stored(path: Path) -> Iterator[bytes]:
    if path.suffix.lower() == ".roi":
        yield path.read_bytes()
        return
    with ZipFile(path) as archive:
        for name in _members(archive):
            with archive.open(name) as member:
                yield member.read(_MOST_BYTES)


def _objects(paths: list[Path], pixels: Picture) -> Iterator[Object]:
    from roifile import ImagejRoi

    for path in paths:
        with files.parsing(path, ", or is no ImageJ file that can be read"):
            for roi in map(ImagejRoi.frombytes, _stored(path)):
                yield Object(_shape(roi, pixels.shape[:2]), _class_of(roi))


def _class_of(roi: "ImagejRoi") -> str:
    """Its name without ImageJ's count, as in cell-2; or its group, if the name is only numbers."""
    name = re.sub(r"(-\d+)+$", "", words.class_name(roi.name))
    if re.fullmatch(r"[\da-fA-F]{8,}|\d*", name):
        return str(roi.group or "")
    return name


def _shape(roi: "ImagejRoi", size: Size) -> Shape:
    from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE

    if roi.composite:
        rings = [shapes.polygon(size, ring) for ring in roi.coordinates(multi=True)]
        return shapes.joined(size, rings, holes=True)
    if roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        corners = np.array(roi.coordinates(), float)
        return shapes.polygon(
            size, _spline(corners) if roi.options & ROI_OPTIONS.SPLINE_FIT else corners
        )
    corners = np.array([[roi.left, roi.top], [roi.right, roi.bottom]])
    if roi.roitype == ROI_TYPE.OVAL:
        return shapes.ellipse(size, corners.mean(0), (corners[1] - corners[0]) / 2)
    if roi.roitype == ROI_TYPE.RECT and roi.subtype == ROI_SUBTYPE.UNDEFINED:
        return shapes.box(size, corners)
    return shapes.nothing(size)


def _spline(nodes: Picture) -> Picture:
    """Points on the closed curve through the nodes, which are all that the file holds."""
    from scipy.interpolate import CubicSpline

    closed = np.r_[nodes, nodes[:1]]
    steps = np.sqrt(np.linalg.norm(np.diff(closed, axis=0), axis=1)).clip(0.001)
    along = np.r_[0, steps.cumsum()]
    curve = CubicSpline(along, closed, bc_type="periodic")
    return np.asarray(curve(np.linspace(0, along[-1], 16 * len(nodes))))
