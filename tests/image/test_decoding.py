"""Each format in the forms in which programs write it."""

import logging
import struct
import subprocess
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from strategies import rngs

import pbfast
from pbfast.image import formats, reading
from pbfast.image.formats import tiff as tiff_reader

same = np.testing.assert_array_equal
HEIF = Path(__file__).parents[1] / "stored" / "heif"  # made with pillow-heif, from `flag`
TURNED = b"II*\0\x08\0\0\0\1\0" + struct.pack("<HHII", 274, 3, 1, 6) + bytes(4)  # EXIF


@pytest.fixture
def path(tmp_path):
    return tmp_path / "picture"


def encoded(array, kind, **options):
    PIL.Image.fromarray(array).save(file := BytesIO(), kind, **options)
    return file.getvalue()


@given(
    rngs,
    st.sampled_from(["u1", "u2", "i2", "f2", "f4", "f8"]),
    st.sampled_from(["rgb", "minisblack"]),
    st.sampled_from(["contig", "separate"]),
    st.integers(3, 6),
    st.sampled_from([{}, {"tile": (16, 16)}, {"compression": "zstd"}, {"bigtiff": True}]),
    st.sampled_from("<>"),
)
def test_three_bands_are_read_in_any_layout(path, rng, dtype, kind, planes, bands, options, order):
    want = rng.integers(200, size=(19, 23, bands)).astype(dtype)
    tifffile.imwrite(
        path,
        np.moveaxis(want, 2, 0) if planes == "separate" else want,
        photometric=kind,
        planarconfig=planes,
        extrasamples=[0] * (bands - (3 if kind == "rgb" else 1)),
        byteorder=order,
        **options,
    )
    same(pbfast.read_image(path), want[..., :3], strict=True)


def test_two_bands_are_not_grey_and_alpha(path, photo):
    tifffile.imwrite(path, photo[..., :2], photometric="minisblack", planarconfig="contig")
    same(pbfast.read_image(path)[..., :2], photo[..., :2])


@pytest.mark.parametrize(("bits", "factor"), [(1, 255), (2, 85), (4, 17), (10, 1), (14, 1)])
def test_packed_samples_are_unpacked(path, bits, factor):
    stored = np.random.default_rng(0).integers(2**bits, size=(9, 7), dtype=f"u{1 + bits // 8}")
    tifffile.imwrite(path, stored, bitspersample=bits)
    same(pbfast.read_image(path), stored * factor)


@pytest.mark.parametrize("mode", ["P", "LA", "RGBA", "YCbCr", "LAB", "1"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_tiff_shows_what_pillow_wrote(path, photo, mode, compression):
    image = PIL.Image.fromarray(photo).convert(mode)
    image.save(path, "TIFF", compression=compression)
    gap = np.atleast_3d(pbfast.read_image(path)) - np.array(image.convert("RGB"), int)
    assert np.abs(gap).max() <= 2
    assert (formats.first_page(path).indices is not None) == (mode == "P")


def test_overviews_thumbnails_and_masks_are_no_pages(path, photo):
    valid = np.indices(photo.shape[:2])[1] > 9
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(photo[::8, ::8], subfiletype=1)
        tiff.write(photo)
        tiff.write(valid, subfiletype=4, photometric="mask")
        tiff.write(photo[::2, ::2], subfiletype=1)
    got = pbfast.read_image(path)
    same(got.data, photo)
    same(got.mask[..., 0], ~valid)
    assert formats.header(path) == (1, *photo.shape[:2])


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"truncate": True},
        {"ome": True},
        {"volumetric": True, "tile": (16, 16)},
    ],
)
def test_a_stack_has_a_page_for_each_plane(path, options):
    stack = np.random.default_rng(0).integers(9999, size=(5, 19, 23), dtype=np.uint16)
    tifffile.imwrite(path, stack, **options)
    same(list(reading.pages(path)), stack)


def test_a_tiff_that_lacks_its_last_pages_is_refused(path):
    tifffile.imwrite(path, np.ones((5, 19, 23), np.uint8), compression="zlib")
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[3].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(ValueError, match="cut short"):
        formats.header(path)


@pytest.mark.parametrize("name", ["a.NEF", "a.dng", "renamed.tif"])
def test_camera_raw_is_refused_by_name(tmp_path, photo, name):
    with tifffile.TiffWriter(tmp_path / name) as tiff:
        tiff.write(photo[::8, ::8], subfiletype=1, subifds=1)
        tiff.write(photo[..., 1].astype(np.uint16), photometric="cfa")
    with pytest.raises(ValueError, match=f"{name}: it is a camera's raw file"):
        pbfast.read_image(tmp_path / name)


def flag():
    picture = np.zeros((70, 102, 3))
    picture[:32, :48], picture[32:] = (200, 40, 40), (40, 60, 220)
    return picture


def test_heic_is_upright():
    assert np.abs(pbfast.read_image(HEIF / "turned.heic") - flag()).mean() < 3


def test_heic_keeps_its_depth_and_starts_with_its_primary_picture():
    first, second = reading.pages(HEIF / "two-deep.heic")
    assert first.dtype == np.uint16
    assert np.abs(np.array([first, second[::-1]]) / 257 - flag()).mean() < 3


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("shape", [(16, 24), (9, 7, 3), (30, 40, 3), (8, 600), (3, 3, 3)])
def test_jpeg_xl_keeps_its_size_and_depth(path, shape, dtype, container):
    want = np.random.default_rng(0).integers(200, size=shape).astype(dtype)
    options = {"lossless": True, "effort": 1, "usecontainer": container}
    path.write_bytes(imagecodecs.jpegxl_encode(want, **options))
    assert formats.header(path) == (1, *shape[:2])
    same(pbfast.read_image(path), want, strict=True)


def test_an_animated_jpeg_xl_has_pages(path, photo):
    frames = np.array([photo[:20, :30], photo[20:40, :30]])
    path.write_bytes(imagecodecs.jpegxl_encode(frames, lossless=True, effort=1))
    same(list(reading.pages(path)), frames)


def test_a_jpeg_that_was_packed_as_jpeg_xl_is_upright(path, photo):
    jpeg = encoded(np.rot90(photo), "JPEG", quality=98, exif=b"Exif\0\0" + TURNED)
    path.write_bytes(imagecodecs.jpegxl_encode_jpeg(jpeg))
    assert np.abs(pbfast.read_image(path) - photo.astype(int)).mean() < 5


def test_a_huge_jpeg_xl_is_refused_from_its_header(path):
    side_of_30_bits = 0b11 << 1 | 99_999 << 3
    square_with_defaults = 0b1001 << 33
    path.write_bytes(b"\xff\x0a" + (side_of_30_bits | square_with_defaults).to_bytes(9, "little"))
    with pytest.raises(ValueError, match="100,000 x 100,000; the limit"):
        pbfast.read_image(path)


def test_netpbm_is_scaled_by_its_greatest_value(path):
    path.write_bytes(b"P2\n# a comment\n3 1\n15\n0 5 15\n")
    same(pbfast.read_image(path), [[0, 85, 255]])


def chunk(kind, content, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


ODD_CHUNKS = {
    "large text": chunk(b"zTXt", b"XMP\0\0" + zlib.compress(bytes(1 << 22))),
    "large profile": chunk(b"iCCP", b"name\0\0" + zlib.compress(bytes(1 << 22))),
    "wrong checksum": chunk(b"tEXt", b"Author\0me", 1),
    "short": chunk(b"pHYs", b"\1"),
}


@pytest.mark.parametrize("odd", ODD_CHUNKS)
@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_png_opens_upright_whatever_its_metadata(path, photo, odd, place, dtype):
    clean = imagecodecs.png_encode(np.rot90(photo).astype(dtype, order="C"), level=1)
    path.write_bytes(clean[:place] + ODD_CHUNKS[odd] + chunk(b"eXIf", TURNED) + clean[place:])
    same(pbfast.read_image(path), photo)


@given(
    st.sampled_from(
        [
            b"\xe0JFIF",
            b"\xe1Exif\0\0",
            b"\xe1Exif\0\0II*\0\x08\0\0\0",
            b"\xe2ICC_PROFILE\0",
            b"\xe2MPF\0II*\0\x08\0\0\0",
            b"\xedPhotoshop 3.0\08BIM",
            b"\xeeAdobe",
        ]
    ),
    st.binary(max_size=2) | st.binary(max_size=40),
)
def test_a_jpeg_opens_whatever_its_metadata(path, photo, start, rest):
    clean = encoded(photo[..., 0], "JPEG")
    segment = b"\xff" + start[:1] + (len(start + rest) + 1).to_bytes(2) + start[1:] + rest
    path.write_bytes(clean[:2] + segment + clean[2:])
    same(pbfast.read_image(path), PIL.Image.open(BytesIO(clean)))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "WEBP", "AVIF", "JXL", "HEIC"])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 0.95])
def test_a_cut_file_of_any_format_gets_one_line(path, photo, capfd, kind, share):
    if kind == "HEIC":
        content = (HEIF / "turned.heic").read_bytes()
    elif kind == "JXL":
        content = imagecodecs.jpegxl_encode(photo, effort=1)
    else:
        content = encoded(photo[:40, :40], kind)
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match=r"^cannot read .*picture: .+$"):
        pbfast.read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_png_keeps_its_sixteen_bits(path, channels):
    want = np.random.default_rng(0).integers(2**16, size=(9, 7, channels), dtype=np.uint16)
    path.write_bytes(content := imagecodecs.png_encode(want))
    same(formats.first_page(path).values, want, strict=True)
    path.write_bytes(content[:-40])
    with pytest.raises(ValueError, match=r"(?i)truncated"):
        pbfast.read_image(path)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "JPEG2000"])
def test_pillows_size_limit_is_not_ours(path, photo, monkeypatch, kind):
    path.write_bytes(encoded(photo, kind))
    want = np.array(PIL.Image.open(BytesIO(path.read_bytes())).convert("RGB"))
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    same(pbfast.read_image(path), want)


def test_a_large_avif_is_read_as_a_small_one_is(path, photo, monkeypatch):
    path.write_bytes(encoded(photo, "AVIF", speed=10, exif=b"Exif\0\0" + TURNED))
    want = pbfast.read_image(path)
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr(formats.pillow, "_LARGEST_AVIF", 50)
    assert np.abs(pbfast.read_image(path) - want.astype(int)).mean() < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_another_thread_sees_no_setting_change_during_a_read(path, photo, monkeypatch, kind):
    def settings():
        loggers = map(logging.getLogger, ["", "PIL", "tifffile", "imagecodecs"])
        logs = [(logger.level, logger.disabled, logger.handlers[:]) for logger in loggers]
        return PIL.Image.MAX_IMAGE_PIXELS, warnings.filters[:], logs

    def look(*_):
        with ThreadPoolExecutor(1) as other:
            seen.append(other.submit(settings).result())

    path.write_bytes(encoded(photo, kind))
    pbfast.read_image(path)  # so that the libraries are loaded
    before, seen = settings(), []
    for module in (formats.pillow, tiff_reader):
        monkeypatch.setattr(module, "check_size", look)
    pbfast.read_image(path)
    assert seen
    assert all(during == before for during in [*seen, settings()])


def test_jpeg_and_png_need_only_pillow_and_opencv(tmp_path, photo):
    (tmp_path / "a.jpg").write_bytes(encoded(photo, "JPEG"))
    (tmp_path / "b.png").write_bytes(encoded(photo, "PNG"))
    (tmp_path / "c.png").write_bytes(imagecodecs.png_encode(photo * np.uint16(257)))
    program = "import pbfast, sys; list(map(pbfast.read_image, sys.argv[1:])); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, *tmp_path.iterdir()]).split()
    assert not {b"tifffile", b"imagecodecs", b"scipy", b"av"}.intersection(loaded)
