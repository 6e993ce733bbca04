"""GDAL reads results back at their source's place, and a stack gives a stack."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
import pyogrio.raw
import pytest
import rasterio
import shapely
import tifffile
from outputs import files
from rasterio.control import GroundControlPoint

import pbfast
from pbfast import extensions


def moved(transform, points):
    matrix = np.reshape(transform, (3, 3))
    return points @ matrix[:2, :2].T + matrix[:2, 2]


same = np.testing.assert_array_equal
PICTURE = np.full((60, 80), 60, np.uint8)
PICTURE[20:40, 40:70], PICTURE[:, :10] = 200, 0
NORTH_UP = rasterio.Affine(10, 0, 5e5, 0, -10, 55e5)
TURNED = rasterio.Affine(8, -6, 5e5, -6, -8, 55e5)
CORNERS = [GroundControlPoint(y, x, *moved(TURNED, [(x, y)])[0]) for y in (0, 60) for x in (0, 80)]
PLACES = {
    "projected": ("a.tif", {"crs": "EPSG:32633", "transform": NORTH_UP}),
    "degrees": (
        "a.tif",
        {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, 15, 0, -0.1, 50)},
    ),
    "no code": (
        "a.tif",
        {"crs": "+proj=laea +lat_0=51 +lon_0=7 +ellps=GRS80", "transform": TURNED},
    ),
    "control points": ("a.tif", {"crs": "EPSG:32633", "gcps": CORNERS}),
    "notes beside it": ("a.png", {"crs": "EPSG:32633", "transform": TURNED}),
}


def put(name, **place):
    with rasterio.open(name, "w", None, 80, 60, 1, dtype="uint8", nodata=0, **place) as raster:
        raster.write(PICTURE, 1)


def place_of(path):
    with rasterio.open(path) as raster:
        points, crs = raster.gcps
        return crs or raster.crs, raster.transform, [(p.row, p.col, p.x, p.y) for p in points]


def in_pixels(path, place):
    """The shapes that GDAL reads, after a check of their system of coordinates."""
    about, _, shapes, _ = pyogrio.raw.read(path)
    assert rasterio.CRS.from_user_input(about["crs"]) == rasterio.CRS.from_user_input(place["crs"])
    inverse = ~place.get("transform", TURNED)
    return shapely.transform(shapely.from_wkb(shapes), lambda xy: moved(inverse, xy))


@pytest.mark.parametrize(("name", "place"), PLACES.values(), ids=PLACES)
def test_results_lie_where_their_source_does(run, name, place):
    put(name, **place)
    for command in ("detect", "segment --tolerance 0"):
        assert not run(f"{command} {name} -o {command[0]} --format geojson")[0]
        assert not run(f"{command.split()[0]} {name} -o {command[0]} --format tiff")[0]
        assert place_of(f"{command[0]}/a.tif") == place_of(name)
    square = shapely.box(40, 20, 70, 40)
    assert shapely.hausdorff_distance(in_pixels("s/a.geojson", place), square).min() < 2
    assert shapely.hausdorff_distance(in_pixels("d/a.geojson", place), square.exterior).min() < 3
    features = json.loads(Path("s/a.geojson").read_text())["features"]
    assert all(shapely.geometry.shape(one["geometry"]).exterior.is_ccw for one in features)


def test_no_data_stays_no_data(run):
    put("a.tif", **(place := PLACES["projected"][1]))
    for command, function in ("detect", pbfast.pblite), ("segment", pbfast.regions):
        run(f"{command} a.tif -o {command} --format tiff")
        with rasterio.open(f"{command}/a.tif") as raster:
            got = raster.read(1, masked=True)
        same(got.mask, PICTURE == 0)
        same(got.filled(0), np.asarray(function("a.tif")), strict=True)
    run("detect a.tif -o out --overlay")
    assert not pbfast.read_image("out/a.png")[:, :10].any()
    run("segment a.tif -o out --format geojson")
    assert shapely.area(in_pixels("out/a.geojson", place)).sum() == pytest.approx(60 * 70)


def test_a_changed_world_file_makes_the_result_again(run):
    PIL.Image.fromarray(PICTURE).save("a.jpg")
    for left in (100, 200):
        Path("a.jgw").write_text(f"2\n0\n0\n-2\n{left + 1}\n499\n")
        run("detect a.jpg -o out --format tiff")
        assert place_of("out/a.tif")[1] == rasterio.Affine(2, 0, left, 0, -2, 500)


def test_without_rasterio_vectors_are_refused_and_not_misplaced(run, monkeypatch, tmp_path):
    put("a.tif", **PLACES["projected"][1])
    monkeypatch.setattr(extensions, "find_spec", lambda name: None)
    assert "pbfast[geo]" in run("segment a.tif -o out --format geojson")[1]
    assert not run("segment a.tif -o out --format tiff")[0]
    assert files(tmp_path / "out") == {"a.tif"}


@pytest.mark.parametrize(
    ("kind", "axes", "sizes"),
    [
        ("imagej", "TZYX", {"unit": "um", "spacing": 2.5}),
        ("ome", "CZYX", {"PhysicalSizeX": 0.25, "PhysicalSizeZ": 2.5}),
    ],
)
@pytest.mark.parametrize(("command", "function"), [("detect", "pblite"), ("segment", "regions")])
def test_a_stack_gives_a_stack_of_the_same_scale(
    run, tmp_path, kind, axes, sizes, command, function
):
    planes = [np.roll(PICTURE, 3 * i, 0) for i in range(6)]
    notes = {kind: True, "resolution": (4, 2), "metadata": {"axes": axes, **sizes}}
    tifffile.imwrite("a.tif", np.reshape(planes, (2, 3, 60, 80)), **notes)
    assert run(f"{command} a.tif -o out --format tiff")[1] == "1 of 1 done: out/a.tif\n"
    with tifffile.TiffFile("out/a.tif") as tiff:
        assert (tiff.series[0].axes, tiff.series[0].shape) == (axes, (2, 3, 60, 80))
        same(tiff.asarray().reshape(6, 60, 80), list(map(getattr(pbfast, function), planes)))
        assert tiff.pages[0].get_resolution() == (4, 2)
        found = (
            tiff.imagej_metadata or tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        )
    assert sizes.items() <= found.items()
    assert "earlier" in run(f"{command} a.tif -o out --format tiff")[1]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_a_scan_keeps_its_dots_per_inch(run, save, name):
    save(name, dpi=(300, 150))
    run(f"detect {name} -o out --format tiff")
    with PIL.Image.open("out/a.tif") as image:
        assert image.info["dpi"] == pytest.approx((300, 150), abs=0.1)


def test_a_command_takes_bands(run, photo):
    stack = np.dstack([photo * 0, photo[..., :2]])
    tifffile.imwrite("a.tif", stack, photometric="minisblack", planarconfig="contig")
    assert "--bands" in run("detect a.tif -o out --format npy")[1]
    assert run("detect a.tif -o out --format npy --bands 5")[1] == "1 of 1 done: out/a.npy\n"
    same(np.load("out/a.npy"), pbfast.pblite(photo[..., 1]))
    assert "a.tif: it has no band 6" in run("segment a.tif -o out --bands 6,5,4")[1]
