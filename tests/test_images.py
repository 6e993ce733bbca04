import struct
import zlib
from warnings import catch_warnings

import cv2
import numpy as np
import PIL.Image
import pytest

import pbfast

same = np.testing.assert_array_equal


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 3)])
def test_sixteen_bits_are_kept(tmp_path, suffix, shape):
    want = np.random.default_rng(0).integers(7000, 7300, shape, np.uint16)
    cv2.imwrite(tmp_path / f"deep.{suffix}", want[..., ::-1] if want.ndim == 3 else want)
    same(pbfast.read_image(tmp_path / f"deep.{suffix}"), want)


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


def test_opaque_files_of_every_kind_show_what_pillow_shows(data):
    compared = 0
    for path in sorted(data.glob("formats/*/*.*")):
        got = pbfast.read_image(path, 0)
        with PIL.Image.open(path) as image:
            if (
                image.mode == "RGB"
                and not image.has_transparency_data
                and not image.getexif().get(0x0112)
            ):
                np.testing.assert_allclose(got / (257 if got.itemsize == 2 else 1), image, atol=1)
                compared += 1
    assert compared > 20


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
