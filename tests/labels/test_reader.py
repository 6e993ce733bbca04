"""Each layout gives the right objects on the right image, or a refusal that names the cause."""

import json
import subprocess
import sys
from base64 import b64encode
from io import BytesIO

import numpy as np
import PIL.Image
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as run_lengths
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite

import pbfast
from pbfast.classify.data.sources import read_data
from pbfast.labels import layouts, shapes
from pbfast.scoring.pairing import pairs
from pbfast.scoring.truth import boundaries

PHOTO = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
SQUARES = {"cat": (5, 10, 25, 30), "dog": (40, 20, 70, 50)}  # left, top, right and bottom
CAT, DOG = np.zeros((2, 60, 80), bool)
CAT[10:30, 5:25] = DOG[20:50, 40:70] = True
NUMBERS = np.uint8(CAT + 2 * DOG)
COLOURS = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])
BOTH = [("cat", 400), ("dog", 900)]
YOLO = "0 .1875 .3333 .25 .3333\n1 .6875 .5833 .375 .5\n"


def corners(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def voc(boxes=SQUARES):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (
        f"<object><name>{name}</name><bndbox>{box.format(x + 1, y + 1, *rest)}</bndbox></object>"
        for name, (x, y, *rest) in boxes.items()
    )
    return f"<annotation>{''.join(objects)}</annotation>"


def labelme(*entries, **others):
    listed = [{"label": name, "points": points, **rest} for name, points, rest in entries]
    return json.dumps({"shapes": listed, "imagePath": "..\\elsewhere\\old.jpg", **others})


def coco(*entries, name="a.png"):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": name, "height": 60, "width": 80}],
            "categories": [{"id": name, "name": name} for name in SQUARES],
            "annotations": [{"image_id": 1, "category_id": name, **rest} for name, rest in entries],
        }
    )


def rois(names=SQUARES):
    pairs = zip(names, SQUARES.values(), strict=True)
    return [ImagejRoi.frompoints(corners(*box), name=name) for name, box in pairs]


OUTLINED = labelme(*((name, corners(*box), {}) for name, box in SQUARES.items()))
POLYGONS = [(k, {"segmentation": [np.ravel(corners(*v)).tolist()]}) for k, v in SQUARES.items()]


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, np.ndarray):
                PIL.Image.fromarray(content).save(path)
            elif isinstance(content, list | ImagejRoi):
                roiwrite(path, content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return write


def objects(root, classes=()):
    """Each image's objects, as their class and area."""
    scenes, left_out = layouts.read(root, classes, True)
    found = {
        scene.image.relative_to(root).as_posix(): [
            (one.void or one.name, one.shape.area()) for one in scene.objects(PHOTO, left_out)
        ]
        for scene in scenes
    }
    left_out.report()
    return found


def splits(root):
    return {scene.image.stem: scene.split for scene in layouts.read(root, [], False)[0]}


OUTLINES = {
    "COCO": {"a.json": coco(*POLYGONS, name="C:\\mine\\a.png")},
    "YOLO with confidences": {
        "Labels/a.txt": "".join(
            f"{i} {' '.join(map(str, (np.array(corners(*box)) / (80, 60)).ravel()))} 0.9\n"
            for i, box in enumerate(SQUARES.values())
        ),
        "classes.txt": "cat\ndog",
    },
    "VOC, in another order": {
        "xmls/a.xml": voc(),
        "SegmentationObject/a.png": np.uint8(2 * CAT + DOG),
    },
    "VOC in colour": {"Annotations/a.xml": voc(), "SegmentationObject/a.png": COLOURS[NUMBERS]},
    "VOC from labelme": {
        "SegmentationObject/a.png": NUMBERS,
        "SegmentationClass/a.png": COLOURS[NUMBERS],
        "SegmentationClassVisualization/a.jpg": PHOTO,
        "class_names.txt": "_background_\ncat\ndog",
    },
    "VOC from CVAT": {
        "SegmentationClass/a.png": np.uint8([(0, 0, 0), (9, 9, 9), (7, 7, 7)])[NUMBERS],
        "labelmap.txt": "# label:color_rgb\nbackground:0,0,0::\ncat:9,9,9::\ndog:7,7,7::",
    },
    "labelme": {"drawn/a.json": OUTLINED},
    "labelme under another name": {"b.json": OUTLINED.replace("old.jpg", "a.png")},
    "ImageJ's ZIP": {"rois/a_RoiSet.zip": rois(["cat-1", "dog"])},
    "ImageJ's folder": {f"rois/a/{i}.roi": roi for i, roi in enumerate(rois())},
}


@pytest.mark.parametrize("layout", OUTLINES)
def test_every_format_serves_training_and_scoring_alike(write, layout):
    root = write({"Images/a.png": PHOTO, **OUTLINES[layout]})
    assert objects(root) == {"Images/a.png": BOTH}
    (truth,) = pairs(root / "Images", root).values()
    np.testing.assert_array_equal(boundaries(truth), boundaries(NUMBERS, regions=True))


@pytest.mark.parametrize("suffix", ["xml", "json", "txt"])
def test_frames_of_one_name_keep_their_own_labels(write, caplog, suffix):
    def only(name):
        row = YOLO.splitlines()[name == "dog"]
        drawn = labelme((name, corners(*SQUARES[name]), {}))
        return {"xml": voc({name: SQUARES[name]}), "json": drawn, "txt": row}[suffix]

    files = {f"frames/{clip}/0.png": PHOTO for clip in "abc"} | {"x.names": "cat\ndog"}
    for clip, name in (("a", "cat"), ("b", "dog"), ("d", "cat")):
        files[f"marks/{clip}/0.{suffix}"] = only(name)
    assert objects(write(files)) == {"frames/a/0.png": BOTH[:1], "frames/b/0.png": BOTH[1:]}
    assert "labels that have no image (1)" in caplog.text
    assert "images without labels (1)" in caplog.text


def test_labels_that_fit_two_images_are_refused(write):
    with pytest.raises(ValueError, match=r"0\.xml may belong to .*a.0\.png or to .*b.0\.png"):
        objects(write({"a/0.png": PHOTO, "b/0.png": PHOTO, "Annotations/0.xml": voc()}))


def test_a_region_is_not_given_to_a_box_elsewhere(write):
    files = {"a.png": PHOTO, "a.xml": voc({"cat": SQUARES["cat"]})}
    root = write({**files, "SegmentationObject/a.png": np.uint8(DOG)})
    assert objects(root) == {"a.png": [("cat", 400), ("", 900)]}


def test_corners_may_be_swapped(write):
    swapped = voc().replace("min", "#").replace("max", "min").replace("#", "max")
    assert objects(write({"a.png": PHOTO, "a.xml": swapped})) == {"a.png": BOTH}


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "utf-16"])
def test_xml_is_read_in_its_declared_encoding(write, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>{voc({"猫": SQUARES["cat"]})}'
    root = write({"a.png": PHOTO, "a.xml": text.encode(encoding)})
    assert objects(root) == {"a.png": [("猫", 400)]}


@pytest.mark.parametrize(
    ("name", "extra", "read_as"),
    [("dog", {}, "dog"), ("cat", {"attributes": {}}, "cat"), ("cat", {}, "crowds")],
)
def test_a_brush_mask_is_an_object_and_a_crowd_is_not(write, name, extra, read_as):
    counts = run_lengths.encode(np.asfortranarray(DOG, np.uint8))["counts"].decode()
    brushed = {"iscrowd": 1, "segmentation": {"size": [60, 80], "counts": counts}, **extra}
    root = write({"a.png": PHOTO, "a.json": coco(POLYGONS[0], (name, brushed))})
    assert objects(root) == {"a.png": [("cat", 400), (read_as, 900)]}


def test_an_image_in_two_coco_splits_is_held_out(write):
    listed = {f"instances_{split}.json": coco(*POLYGONS) for split in ("train", "val")}
    root = write({"a.png": PHOTO, **listed})
    assert (splits(root), objects(root)) == ({"a": "validation"}, {"a.png": BOTH})


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "names: [c, d]\ntrain: images/p\nval: [images/q]\ntest: ../test/images"},
        {"data.yaml": "names: [c, d]\npath: /far/away\ntrain: images\nval: images/q"},
        {
            "data.yaml": "names: [c, d]\ntrain: one.txt\nval: two.txt",
            "one.txt": "./images/p/a.png",
            "two.txt": "D:\\set\\images\\q\\b.png",
        },
        {"train.txt": "data/images/p/a.png", "valid.txt": "data/images/q/b.png"},
    ],
)
def test_yolos_splits_are_kept(write, files):
    for name in ("p/a", "q/b"):
        write({f"images/{name}.png": PHOTO, f"labels/{name}.txt": YOLO})
    assert splits(write(files)) == {"a": "train", "b": "validation"}


def test_vocs_lists_tell_frames_of_one_name_apart(write):
    for clip, split in (("p", "train"), ("q", "val")):
        files = {f"JPEGImages/{clip}/0.png": PHOTO, f"Annotations/{clip}/0.xml": voc()}
        root = write({**files, f"ImageSets/Main/{split}.txt": f"{clip}/0\n"})
    assert [scene.split for scene in layouts.read(root, [], False)[0]] == ["train", "validation"]


@pytest.mark.parametrize("keypoints", [" .1 .2 2", " .1 .2 2.0 0 0 0", " .1 .2 1 .2 .2 1"])
def test_keypoints_are_no_polygon(write, keypoints):
    root = write({"a.png": PHOTO, "a.txt": YOLO.replace("\n", f"{keypoints}\n")})
    assert objects(root) == {"a.png": [("0", 400), ("1", 900)]}


def test_labelmes_kinds_of_shape(write, caplog):
    PIL.Image.new("L", (6, 5), 1).save(patch := BytesIO(), "PNG")
    painted = {"shape_type": "mask", "mask": b64encode(patch.getvalue()).decode()}
    drawn = labelme(
        ("pair", corners(0, 0, 10, 10), {"group_id": 0}),
        ("pair", corners(20, 0, 30, 10), {"group_id": 0}),
        ("_background_", corners(2, 2, 4, 4), {}),
        ("box", [[70, 50], [60, 45]], {"shape_type": "rectangle"}),
        ("disc", [[30, 30], [36, 38]], {"shape_type": "circle"}),
        ("cut off", [[-2, 0], [3, 4]], painted),
        ("__ignore__", corners(50, 0, 55, 5), {}),
        ("dot", [[1, 1]], {"shape_type": "point"}),
    )
    want = {"pair": 196, "box": 50, "disc": 100 * np.pi, "cut off": 20, "void areas": 25}
    found = objects(write({"a.png": PHOTO, "a.json": drawn}))["a.png"]
    assert dict(found) == pytest.approx(want, rel=0.02)
    assert "no area in the image (1): dot of a.png" in caplog.text


@pytest.mark.parametrize("name", ["café cat", " cafe\u0301\xa0cat\0", "\x1b[32mcafé  cat\x1b[0m"])
def test_a_class_has_one_spelling(write, name):
    root = write({"a.png": PHOTO, "a.json": labelme((name, corners(*SQUARES["cat"]), {}))})
    assert objects(root) == {"a.png": [("café cat", 400)]}


def test_labelmes_flags_are_classes(write, caplog):
    for i in range(10):
        flags = {"cat": i % 2 == 0, "dog": i % 2 == 1 or i == 0}
        root = write({f"{i}.png": PHOTO, f"{i}.json": labelme(flags=flags)})
    data = read_data(root)
    assert (data.classes, len(data.train) + len(data.test)) == (["cat", "dog"], 9)
    assert "not one flag as their class (1)" in caplog.text


def test_a_label_file_that_is_cut_short_is_named(write):
    with pytest.raises(ValueError, match=r"b\.json is damaged"):
        objects(write({"a.png": PHOTO, "a.json": OUTLINED, "b.png": PHOTO, "b.json": "{"}))


def test_imagejs_kinds_of_shape(write):
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, left=10, top=10, right=50, bottom=30, group=3)
    curved = ImagejRoi.frompoints([[20, 10], [30, 20], [20, 30], [10, 20]], name="0020-0020")
    curved.options |= ROI_OPTIONS.SPLINE_FIT
    path = [0, 0, 0, 1, 9, 0, 1, 9, 9, 1, 0, 9, 4, 0, 3, 3, 1, 6, 3, 1, 6, 6, 1, 3, 6, 4]
    ring = ImagejRoi(roitype=ROI_TYPE.RECT, name="ring", shape_roi_size=len(path))
    ring.multi_coordinates = np.float32(path)
    found = objects(write({"a.tif": PHOTO, "RoiSet.zip": [oval, curved, ring]}))["a.tif"]
    assert dict(found) == pytest.approx({"3": 200 * np.pi, "": 100 * np.pi, "ring": 72}, rel=0.04)


def in_classes(write, files, classes=("control", "treated")):
    for name in classes:
        for i in range(3):
            root = write({f"{name}/{key.format(i)}": value for key, value in files.items()})
    return root


@pytest.mark.parametrize(
    "files",
    [
        {"{}.tif": PHOTO, "{}_masks.tif": NUMBERS, "{}_flows.tif": PHOTO},
        {"{}_img.tif": PHOTO, "{}_cp_masks.png": NUMBERS},
        {"{}.jpg": PHOTO, "{}-gt.png": NUMBERS},
        {"{}.jpg": PHOTO, "Masks/{}.png": NUMBERS},
        {"{}.tif": PHOTO, "{}_rois.zip": rois(["0001-0002", "0003-0004"])},
    ],
)
def test_masks_in_folders_of_classes_are_never_photos(write, files):
    root = in_classes(write, files)
    for with_masks in (False, True):
        data = read_data(root, masks=with_masks, size=80)
        assert (data.classes, len(data.train) + len(data.test)) == (["control", "treated"], 6)
    assert (data.train.masks > 0).sum((1, 2, 3)).tolist() == [1300] * 4


def test_folders_of_clips_are_no_classes(write):
    root = in_classes(write, {"{}.png": PHOTO, "{}.xml": voc()}, ["monday", "tuesday"])
    assert read_data(root).classes == ["cat", "dog"]


def test_a_class_may_be_called_mask(write):
    root = in_classes(write, {"{}_mask.png": PHOTO}, ["mask", "no_mask"])
    data = read_data(root)
    assert (data.classes, len(data.train) + len(data.test)) == (["mask", "no_mask"], 6)


@pytest.mark.parametrize("name", ["images/{split}/{label}", "{label}/{split}"])
def test_a_split_is_no_class_wherever_it_lies(write, name):
    for split in ("train", "test"):
        root = write({name.format(split=split, label=x) + f"/{split}.png": PHOTO for x in "ab"})
    assert splits(root) == {"train": "train", "test": "test"}
    assert read_data(root).classes == ["a", "b"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"JPEGImages/a.jpg": PHOTO, "other/b.jpg": PHOTO}, "no labels are found for .*JPEGImages"),
        ({"rgb/a.png": PHOTO, "truth/a.png": NUMBERS}, "truth holds masks"),
        ({"rgb/a.png": PHOTO, "masks/a.jpg": PHOTO}, "masks holds masks"),
        ({"p/a.png": PHOTO, "q/b.png": PHOTO, "ann/a.png.json": "{}"}, "a.png.json holds labels"),
        ({"images/p/a.png": PHOTO, "annotations.xml": "<annotations/>"}, "xml holds labels"),
        ({"images/p/a.png": PHOTO, "labels/p/a.txt": "Car 0 0 1 2"}, "a.txt holds labels"),
    ],
)
def test_another_layout_is_never_taken_for_classes(write, files, cause):
    with pytest.raises(ValueError, match=f"is not recognised: .*{cause}"):
        read_data(write(files))


def test_what_training_leaves_out_is_counted_and_named(write, caplog):
    train = voc(SQUARES | {"flea": (0, 0, 3, 3), "gone": (90, 0, 99, 9)})
    files = {"train/a.xml": train, "train/b.xml": voc({}), "c.xml": voc()}
    files |= {"val/d.xml": voc(SQUARES | {"cow": (0, 30, 20, 60)})}
    read_data(write(files | {name.replace("xml", "png"): PHOTO for name in files}))
    for message in (
        "fewer than 150 pixels (1): flea of a.png",
        "no area in the image (1): gone of a.png",
        "images that show no object (1)",
        "images that are in no split (1)",
        "classes that training lacks (1): cow of",
    ):
        assert message in caplog.text


def test_boxes_are_no_boundaries(write):
    root = write({"images/a.png": PHOTO, "labels/a.txt": YOLO})
    with pytest.raises(ValueError, match=r"no outlines, for .*a\.png"):
        pairs(root / "images", root / "labels")


@pytest.mark.parametrize("files", [{"a.json": OUTLINED}, {"a_masks.tif": NUMBERS}])
def test_images_and_their_labels_may_share_a_folder(write, files):
    root = write({"a.png": PHOTO, **files})
    found = pairs(root, root, spare_labels=True)
    assert list(found) == [root / "a.png"]
    lines = boundaries(NUMBERS, regions=True)
    assert pbfast.score(lines, found.values(), regions=True, thresholds=1).ods == 1


def test_a_score_needs_every_image_but_fitting_does_not(write, caplog):
    root = write({"in/a.png": PHOTO, "in/b.png": PHOTO, "all.json": coco(*POLYGONS)})
    with pytest.raises(ValueError, match=r"no ground truth for .*b\.png"):
        pairs(root / "in", root / "all.json")
    assert list(pairs(root / "in", root / "all.json", spare_labels=True)) == [root / "in/a.png"]
    assert "images without labels (1)" in caplog.text


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(-20, 100)] * 2), min_size=3, max_size=7))
def test_a_polygon_holds_the_pixels_whose_centres_it_holds(points):
    y, x = np.indices((60, 80)) + 0.5
    outline = shapely.Polygon(points)
    wrong = shapes.polygon((60, 80), points).whole() != shapely.contains_xy(outline, x, y)
    assert (shapely.distance(outline.exterior, shapely.points(x[wrong], y[wrong])) < 0.5).all()


def test_the_reader_needs_no_torch():
    code = "import sys, pbfast.scoring.pairing; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
