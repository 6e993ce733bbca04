"""Bands and no-data, in files that GDAL wrote and as GDAL reads them."""

import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import ColorInterp
from strategies import rngs

import pbfast
from pbfast.image import reading

same = np.testing.assert_array_equal
GAP = np.tri(40, 50, -9, bool)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def written(path, bands, **options):
    """An open GeoTIFF with these (count, H, W) bands."""
    sizes = dict(zip(["count", "height", "width"], bands.shape, strict=True))
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 55e5)}
    raster = rasterio.open(path, "w", "GTiff", dtype=bands.dtype, **sizes, **place, **options)
    raster.write(bands)
    return raster


def noise(count, dtype="u1"):
    return np.random.default_rng(0).integers(1, 250, (count, *GAP.shape)).astype(dtype)


@given(rngs, st.integers(1, 7), st.sampled_from([1, 3]), st.sampled_from(["pixel", "band"]))
def test_bands_are_numbered_as_in_gdal(path, rng, count, shown, interleave):
    written(path, noise(count, "u2"), interleave=interleave).close()
    bands = rng.integers(1, count + 1, shown).tolist()
    with rasterio.open(path) as raster:
        same(np.atleast_3d(pbfast.read_image(path, bands=bands)), np.dstack(raster.read(bands)))


@pytest.mark.parametrize("count", [4, 6])
def test_bands_are_the_same_in_files_arrays_and_tensors(path, photo, count):
    stack = np.dstack([photo, photo[::-1]])[..., :count]
    written(path, np.moveaxis(stack, 2, 0)).close()
    want = pbfast.pblite(stack[..., [3, 2, 0]])
    same(pbfast.pblite(path, bands=(4, 3, 1)), want)
    same(pbfast.pblite(stack, bands=(4, 3, 1)), want)
    same(pbfast.regions(stack, bands=4), pbfast.regions(stack[..., 3]))
    tensor = pytest.importorskip("torch").from_numpy(stack).movedim(2, 0)
    same(pbfast.pblite(tensor[None], bands=(4, 3, 1))[0], pbfast.pblite(tensor[[3, 2, 0]]))


def test_a_band_of_a_photo_keeps_its_transparency(tmp_path):
    PIL.Image.fromarray(logo := np.dstack([*noise(3), GAP * np.uint8(255)])).save(
        tmp_path / "a.png"
    )
    assert np.ptp(pbfast.read_image(tmp_path / "a.png", bands=2)[~GAP]) == 0
    same(pbfast.pblite(PIL.Image.fromarray(logo), bands=4), pbfast.pblite(GAP))


@pytest.mark.parametrize(
    ("shape", "bands", "cause"),
    [
        ((9, 9, 5), None, "bands="),
        ((9, 9, 5), 6, "no band 6"),
        ((9, 9, 5), 0, "count from 1"),
        ((9, 9, 5), (1, 2, 3, 4), "up to three"),
        ((5, 90, 90), 1, "moveaxis"),
    ],
)
def test_wrong_bands_are_named(shape, bands, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.pblite(np.zeros(shape), bands=bands)


def test_the_file_says_which_band_is_red_and_the_rest_is_named(path, caplog):
    with written(path, bands := noise(5, "u2")) as raster:
        raster.colorinterp = [
            ColorInterp[c] for c in ["undefined", "blue", "green", "red", "undefined"]
        ]
    same(pbfast.read_image(path), np.dstack(bands[[3, 2, 1]]))
    assert "has 5 bands, of which 4,3,2 are used" in caplog.text


@pytest.mark.parametrize("is_named", [False, True])
def test_infrared_is_not_alpha(path, caplog, is_named):
    bands = noise(4)
    bands[3] = GAP * 255 if is_named else bands[3] * ~GAP
    with written(path, bands) as raster:
        assert raster.colorinterp[3] == ColorInterp.alpha
        if is_named:
            raster.set_band_description(4, "NIR")
    got = pbfast.read_image(path)
    same(got, np.dstack(bands[:3]))
    assert not np.ma.is_masked(got)
    assert "4 bands" in caplog.text


def test_only_the_chosen_bands_decide_what_is_missing(path):
    bands = noise(4, "u2")
    bands[3, GAP] = 0
    written(path, bands, nodata=0).close()
    assert not np.ma.is_masked(pbfast.read_image(path))
    same(pbfast.read_image(path, bands=4).mask, GAP)


@pytest.mark.parametrize(
    "blocks", [{"blockysize": 16}, {"tiled": True, "blockxsize": 32, "blockysize": 16}]
)
@pytest.mark.parametrize("compress", ["lerc", "lerc_zstd"])
@pytest.mark.parametrize(
    ("count", "gaps", "interleave"),
    [
        (1, [0], "band"),
        (3, [1], "band"),
        (3, [1], "pixel"),
        (3, [0, 1, 2], "pixel"),
        (4, [3], "pixel"),
    ],
)
def test_lerc_keeps_its_no_data(path, count, gaps, interleave, compress, blocks):
    bands = noise(count, "u1" if count == 4 else "f4")
    for band in gaps:
        bands[band] = np.where(GAP, *((0, 255) if count == 4 else (np.nan, bands[band])))
    written(path, bands, compress=compress, interleave=interleave, **blocks).close()
    got = np.ma.atleast_3d(pbfast.read_image(path))
    same(got.mask[..., 0], GAP)
    same(got.data[~GAP], np.dstack(bands[:3])[~GAP])


@pytest.mark.parametrize("place", ["before the overviews", "after them", "beside the file"])
def test_a_mask_is_found_wherever_gdal_puts_it(path, place):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=place != "beside the file"):
        written(path, noise(3)).close()
        steps = [lambda r: r.write_mask(~GAP), lambda r: r.build_overviews([2, 4])]
        for step in steps[:: -1 if place == "after them" else 1]:
            with rasterio.open(path, "r+") as raster:
                step(raster)
    same(pbfast.read_image(path).mask[..., 0], GAP)


@pytest.mark.parametrize("shape", [(40, 50, 2), (40, 50, 7), (2, 40, 50, 5)])
def test_an_array_with_its_channels_last_is_no_stack_of_slivers(path, shape):
    tifffile.imwrite(path, array := np.random.default_rng(0).integers(999, size=shape, dtype="u2"))
    same(list(reading.pages(path, (2,))), array[..., 1].reshape(-1, 40, 50))
