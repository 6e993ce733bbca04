import re
import struct
import zlib
from warnings import catch_warnings

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

import pbfast
from pbfast.image import reading

same = np.testing.assert_array_equal


@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 3)])
def test_sixteen_bits_are_kept(tmp_path, suffix, shape):
    want = np.random.default_rng(0).integers(7000, 7300, shape, np.uint16)
    cv2.imwrite(tmp_path / f"deep.{suffix}", want[..., ::-1] if want.ndim == 3 else want)
    same(pbfast.read_image(tmp_path / f"deep.{suffix}"), want, strict=True)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i2", ">u2", "<u4", "<i4", ">i4", "<f4", ">f4"])
def test_tiff_samples_keep_their_sign_and_byte_order(tmp_path, dtype, compression):
    ends = np.finfo("f2") if "f" in dtype else np.iinfo(dtype)
    want = np.linspace(float(ends.min), float(ends.max), 63).reshape(9, 7).astype(dtype)
    tifffile.imwrite(
        tmp_path / "a.tif", want, byteorder=want.dtype.byteorder, compression=compression
    )
    same(pbfast.read_image(tmp_path / "a.tif"), want)


def test_each_tiff_page_has_its_own_type(tmp_path):
    pages = np.uint8([[1, 200]]), np.int8([[-5, 5]]), np.uint8([[3, 4]])
    for page in pages:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    for got, want in zip(reading.pages(tmp_path / "a.tif"), pages, strict=True):
        same(got, want, strict=True)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cut_deep_tiff_is_named(tmp_path, photo, compression):
    tifffile.imwrite(
        path := tmp_path / "cut.tif", photo[..., 0] / np.float32(3), compression=compression
    )
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(ValueError, match=r"cut\.tif"):
        pbfast.read_image(path)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_tiff_whose_zero_is_white_is_inverted(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", dtype([[0, 9]]), photometric="miniswhite")
    same(pbfast.read_image(tmp_path / "a.tif"), np.iinfo(dtype).max - dtype([[0, 9]]))


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_deep_tiff_pages_are_upright_in_any_layout(tmp_path, orientation, planes, compression):
    pages = np.random.default_rng(0).integers(256, size=(2, 9, 7, 3), dtype=np.uint8)
    stored = pages.transpose(0, 3, 1, 2) if planes == "separate" else pages
    tags = [(274, "H", 1, orientation, False)]
    for name, values in (("8", stored), ("16", stored + np.uint16(7000))):
        options = {"photometric": "rgb", "planarconfig": planes, "compression": compression}
        tifffile.imwrite(tmp_path / name, values, extratags=tags, **options)
    same(pbfast.read_image(tmp_path / "16", 1) - 7000, pbfast.read_image(tmp_path / "8", 1))


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_kept_beside_alpha_and_hidden_colour_is_not(tmp_path, suffix):
    rgba = np.random.default_rng(0).integers(7000, 7300, (9, 7, 4), np.uint16)
    rgba[..., 3], rgba[:4, :, 3] = 65535, 0
    cv2.imwrite(tmp_path / f"deep.{suffix}", rgba[..., [2, 1, 0, 3]])
    got = pbfast.read_image(tmp_path / f"deep.{suffix}")
    same(got[4:], rgba[4:, :, :3])
    assert (got[:4] == 65535).all()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_exif_rotation_is_applied(tmp_path, photo, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(photo)).save(tmp_path / f"turned.{suffix}", exif=exif)
    same(pbfast.read_image(tmp_path / f"turned.{suffix}"), photo)


def test_cmyk_is_converted(tmp_path, photo):
    PIL.Image.fromarray(photo).convert("CMYK").save(tmp_path / "print.tif")
    same(pbfast.read_image(tmp_path / "print.tif"), photo)


def test_no_page_is_dropped_silently(tmp_path):
    first, second = (PIL.Image.new("L", (4, 3), value) for value in (10, 20))
    first.save(tmp_path / "two.tif", save_all=True, append_images=[second])
    assert pbfast.read_image(tmp_path / "two.tif", page=1)[0, 0] == 20
    for page, cause in ((None, "2 pages"), (2, "page must be")):
        with pytest.raises(ValueError, match=cause):
            pbfast.read_image(tmp_path / "two.tif", page)


@pytest.mark.parametrize("length", [0, 5, 20_000])
def test_a_cut_file_is_named(tmp_path, photo_path, length):
    (tmp_path / "cut.jpg").write_bytes(photo_path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"cut\.jpg"):
        pbfast.read_image(tmp_path / "cut.jpg")


def test_files_of_every_kind_show_what_pillow_shows_at_their_own_depth(data):
    paths = sorted(data.glob("formats/*/*.*"))
    assert len(paths) == 129
    for path in paths:
        got = np.atleast_3d(pbfast.read_image(path, 0))
        with PIL.Image.open(path) as image:
            deep = re.search(r";1[26]", str(image.tile)) and path.suffix != ".bmp"
            upright = PIL.ImageOps.exif_transpose(image)
        assert got.itemsize > 1 or not deep, path
        if upright.mode[0] in "IF":
            want, shown = (
                np.atleast_3d(upright),
                np.array(upright) != upright.info.get("transparency"),
            )
        else:
            rgba = np.array(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))
            want = rgba[..., :3]
            shown = rgba[..., 3] == 255 if rgba.shape[2] == 4 else np.ones(want.shape[:2], bool)
            got = got / (257 if deep else 1)
        assert np.abs(got - want.astype(float))[shown].max(initial=0) <= 1, path


def test_a_transparent_value_of_deep_grey_is_hidden(tmp_path):
    PIL.Image.fromarray(np.uint16([[900, 40_000, 50_000]])).save(
        tmp_path / "a.png", transparency=900
    )
    same(pbfast.read_image(tmp_path / "a.png"), [[0, 40_000, 50_000]])


def png_header(width, height):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    size = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + size) + chunk(b"IDAT")


@pytest.mark.parametrize("warnings", ["error", "ignore"])
@pytest.mark.parametrize(
    ("side", "cause"), [(16_000, "truncated"), (17_000, "the limit is"), (90_000, "the limit is")]
)
def test_the_size_limit_is_applied_to_the_header(tmp_path, side, cause, warnings):
    (tmp_path / "huge.png").write_bytes(png_header(side, side))
    pillows = PIL.Image.MAX_IMAGE_PIXELS
    with catch_warnings(action=warnings), pytest.raises(ValueError, match=f"huge.png.*{cause}"):
        pbfast.read_image(tmp_path / "huge.png")
    assert pillows == PIL.Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("shape", [(2, 9, 7, 3), (1, 9, 7, 1), (9, 7, 3)])
def test_a_tensor_may_have_its_channels_last(shape):
    torch = pytest.importorskip("torch")
    tensor = torch.rand(shape)
    assert reading.pixels_and_no_data(tensor)[0].equal(tensor)
    assert reading.pixels_and_no_data(tensor.movedim(-1, -3))[0].equal(tensor)


def test_a_tensor_that_could_be_either_has_its_channels_first():
    torch = pytest.importorskip("torch")
    assert reading.pixels_and_no_data(torch.rand(2, 3, 9, 4))[0].shape == (2, 9, 4, 3)


@pytest.mark.parametrize("inks", [(0,), (255,), (0, 255), (0, 0, 0, 0, 255), (0, 128, 255)])
def test_every_part_of_a_logo_stands_out_from_the_background(inks):
    logo = np.zeros((30, 20 * len(inks) + 10, 4), np.uint8)
    for i, ink in enumerate(inks):
        logo[10:20, 20 * i + 10 : 20 * i + 20] = ink, ink, ink, 255
    background = int(reading.pixels(logo)[0, 0, 0])
    assert min(abs(background - ink) for ink in inks) > 60
