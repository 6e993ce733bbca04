"""What GDAL adds to a TIFF: the roles of its bands, and its several marks of no-data."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import product, takewhile
from os.path import isfile
from pathlib import Path
from typing import Any

import numpy as np
from imagecodecs import lerc_decode
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPage

from pbfast.image.formats.pages import white

_ITEM = re.compile(r'sample="(\d+)" role="(colorinterp|description)">([^<]*)<')


def roles(directory: TiffPage) -> dict[int, str]:
    """By sample: such as "red", "alpha" or "nir". A band's name is more exact than its colour."""
    items = _ITEM.findall(str(directory.tags.valueof("GDAL_METADATA", "")))
    items.sort(key=lambda item: item[1] == "description")
    return {int(sample): text.lower() for sample, _, text in items}


def marks(
    stored: NDArray[Any], directory: TiffPage, later: Iterable[TiffPage], path: Path
) -> NDArray[np.bool_]:
    """The (H, W, samples) that have the no-data value, or lie under the picture's mask."""
    marked = np.ma.getmaskarray(stored).copy()
    values = np.asarray(stored)
    with suppress(ValueError), np.errstate(over="ignore"):
        no_data = float(str(directory.tags.valueof("GDAL_NODATA")).replace(",", "."))
        marked |= (values == no_data) | np.isnan(values)
    # Up to the next picture, the mask may come before or after the overviews.
    for one in takewhile(lambda one: one.is_mask or one.is_reduced, later):
        if one.is_mask and one.shaped[2:4] == stored.shape[:2]:
            marked |= _mask(one)
    if directory.index == 0 and isfile(beside := f"{path}.msk"):  # noqa: PTH113 (never raises)
        with TiffFile(beside) as tiff:
            if tiff.pages.first.shaped[2:4] != stored.shape[:2]:
                raise ValueError(f"its mask, {beside}, has another size")
            marked |= _mask(tiff.pages.first)
    return marked


def _mask(directory: TiffPage) -> NDArray[np.bool_]:
    """(H, W, 1), or a mask for each sample."""
    return np.asarray(np.dstack(list(directory.asarray(squeeze=False)[:, 0] == 0)))


def lerc_samples(directory: TiffPage) -> NDArray[Any]:
    """Masked (H, W, samples). tifffile would give 0 for what each strip or tile leaves out."""
    planes, _, height, width, samples = directory.shaped
    rows, columns = directory.tilelength or directory.rowsperstrip, directory.tilewidth or width
    out = np.ma.masked_array(np.zeros((height, width, planes * samples), directory.dtype), True)
    places = product(range(planes), range(0, height, rows), range(0, width, columns))
    handle = directory.parent.filehandle
    segments = zip(places, directory.dataoffsets, directory.databytecounts, strict=True)
    for (plane, top, left), offset, length in segments:
        if not length:
            continue
        handle.seek(offset)
        values, valid = lerc_decode(handle.read(length), masks=True)
        valid = np.array(True) if valid is None else valid
        if valid.ndim == 3:  # bands with masks of their own come first
            values, valid = np.moveaxis(values, 0, -1), np.moveaxis(valid, 0, -1)
        values, valid = np.atleast_3d(values), np.atleast_3d(valid)
        if values.shape[2] < samples:  # the mask has taken the place of alpha
            alpha = np.broadcast_to(valid, (*values.shape[:2], 1)) * white(values.dtype)
            values = np.dstack([values, alpha.astype(values.dtype)])
        block = np.ma.masked_array(values, np.broadcast_to(~valid, values.shape))
        part = out[top : top + rows, left : left + columns, plane * samples : (plane + 1) * samples]
        part[:] = block[: part.shape[0], : part.shape[1]]
    return out
