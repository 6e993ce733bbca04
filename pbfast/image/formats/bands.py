"""Choosing the bands of a picture that are shown as grey, or as red, green and blue."""

from collections.abc import Iterable, Sequence

import numpy as np

from pbfast import checks
from pbfast.image.formats.pages import Layout, Page, missing_pixels

Bands = int | Sequence[int]  # counted from 1, as in GDAL


def checked_bands(bands: Bands | None) -> tuple[int, ...] | None:
    if bands is None:
        return None
    given = bands if isinstance(bands, Iterable) else [bands]
    numbers = tuple(
        checks.integer(band, "each of the bands, which count from 1,", 1) for band in given
    )
    if not 1 <= len(numbers) <= 3:
        raise ValueError(f"bands must be one for grey, or up to three for colour, not {numbers}")
    return numbers


def band_channels(bands: tuple[int, ...], count: int, name: str = "it") -> list[int]:
    """One index or three, into `count` channels. Two must not pass for grey and alpha."""
    if max(bands) > count:
        raise ValueError(f"{name} has no band {max(bands)}: its last is {count}")
    return [band - 1 for band in (bands + bands[-1:] if len(bands) == 2 else bands)]


def chosen(page: Page, bands: tuple[int, ...] | None) -> Page:
    """Grey or RGB, and then any alpha. Without `bands`, those that the file asks for."""
    if bands is None and page.layout is None:
        return page
    values, count = np.asarray(page.values), page.values.shape[2]
    colors, alpha, alpha_is_mask = page.layout or Layout((), None if count % 2 else count)
    shown = band_channels(bands or colors, count)
    missing = np.zeros(values.shape[:2], bool)
    if np.ma.is_masked(page.values):
        missing = missing_pixels(np.ma.getmaskarray(page.values)[..., shown], values.dtype)
    if alpha and alpha - 1 not in shown:
        if alpha_is_mask:
            missing |= values[..., alpha - 1] == 0
        else:
            shown.append(alpha - 1)
    if shown != list(range(count)):
        values = values.take(shown, 2)
    if missing.any():
        values = np.ma.MaskedArray(values, missing[..., None].repeat(len(shown), 2))
    return Page(values, page.indices)
