"""One small data set, saved in each layout that people have."""

import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch

import pbfast
from pbfast.classify.data.sources import read_data


def save(path, content, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        Path(path).write_text(content, "utf-8")
    else:
        PIL.Image.fromarray(content).save(path, **options)


def assert_same(got, want):
    assert got.classes == want.classes
    assert got.digest() == want.digest()


@pytest.mark.parametrize("name", ["val", "valid", "Validation"])
def test_validation_images_stand_in_for_test_images(own_shapes, shapes_folder, name):
    (own_shapes / "test").rename(own_shapes / name)
    assert_same(read_data(own_shapes), read_data(shapes_folder))
    shutil.copytree(own_shapes / "train", own_shapes / "test")
    data = read_data(own_shapes)
    assert (len(data.validation), len(data.test)) == (8, 32)


def test_one_folder_of_classes_has_a_fifth_of_each_held_out(own_shapes, caplog):
    (own_shapes / "train/images/disc").rename(own_shapes / "train/images/train")
    data = read_data(own_shapes / "train/images")
    assert data.description().splitlines() == [
        "Images: 26 training, 6 test; 40x40, colour",
        "2 classes: bar (13), train (13)",
    ]
    assert len(torch.cat([data.train.images, data.test.images]).unique(dim=0)) == 32
    assert "6 files are held out" in caplog.text


def test_unlabelled_test_images_are_passed_over(own_shapes, caplog):
    shutil.rmtree(own_shapes / "test")
    shutil.copytree(own_shapes / "train/images/bar", own_shapes / "test")
    assert len(read_data(own_shapes).test) == 6
    assert "images that are in no class folder (16)" in caplog.text


@pytest.mark.parametrize("place", ["images", "masks"])
@pytest.mark.parametrize("masks", [False, True])
def test_masks_named_x_mask_are_masks_and_never_photos(own_shapes, shapes_folder, place, masks):
    for path in sorted(own_shapes.glob("*/masks/*/*.png")):
        folder = path.parents[2] / place / path.parent.name
        mask = pbfast.read_image(path)
        path.unlink()
        even = np.arange(40) % 2 == 0
        save(folder / f"{path.stem}_mask.png", mask * even)
        save(folder / f"{path.stem}_mask_1.png", mask * ~even)
    if place == "images":
        for split in ("train", "test"):
            shutil.rmtree(own_shapes / split / "masks")
    assert_same(read_data(own_shapes, masks=masks), read_data(shapes_folder, masks=masks))


@pytest.mark.parametrize("masks", [False, True])
def test_each_class_may_hold_images_and_masks(shapes_folder, tmp_path, masks):
    for folder in shapes_folder.glob("*/*/*"):
        split, kind, name = folder.parts[-3:]
        shutil.copytree(folder, tmp_path / split / name / kind)
    assert_same(read_data(tmp_path, masks=masks), read_data(shapes_folder, masks=masks))


def test_notes_among_class_folders_change_nothing(own_shapes, shapes_folder):
    save(own_shapes / "train.json", '{"images": [], "annotations": [], "categories": []}')
    for name in ("classes.names", "train/README.txt", "train/images/bar/0.txt"):
        save(own_shapes / name, "a note")
    assert_same(read_data(own_shapes), read_data(shapes_folder))


def test_images_without_a_mask_are_named_used_whole_and_not_measured(own_shapes, tmp_path, caplog):
    for path in [*own_shapes.glob("train/masks/*/1*.png"), *own_shapes.glob("test/masks/bar/*")]:
        path.unlink()
    data = read_data(own_shapes, masks=True)
    assert (~data.train.has_background()).sum() == 14
    assert "14 of the 32 images" in caplog.text
    assert str(own_shapes / "train/images/bar/1.png") in caplog.text
    area = pbfast.split(data, tmp_path / "run", epochs=3).summary["test_mask_area"]
    assert area == pytest.approx(100 * np.pi * 9**2 / 40**2, abs=1)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("drawn_on", ["stored", "displayed"])
def test_a_mask_lies_on_its_object_whatever_the_exif_tag(tmp_path, orientation, drawn_on):
    mask = np.zeros((40, 60), np.uint8)
    mask[4:16, 5:25] = 255
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    for folder in (tmp_path / "train", tmp_path / "test"):
        save(image := folder / "images/a/x.jpg", mask, exif=exif, quality=100)
        displayed = (pbfast.read_image(image) > 127) * np.uint8(255)
        save(folder / "masks/a/x.png", mask if drawn_on == "stored" else displayed)
    train = read_data(tmp_path, masks=True).train
    assert (train.images.int() - train.masks).abs().max() < 8


# Left, top, width and height in a scene of 100x80 pixels.
BOXES = {"car": (10, 20, 30, 20), "no": (55, 10, 20, 50)}
SCENE = np.random.default_rng(0).integers(256, size=(80, 100, 3), dtype=np.uint8)


def corners(x, y, w, h):
    return [x, y, x + w, y, x + w, y + h, x, y + h]


def coco(outlines=False):
    annotations = [
        {"id": i, "image_id": 1, "category_id": i, "bbox": box}
        | {"segmentation": [corners(*box)] if outlines else []}
        for i, box in enumerate(BOXES.values(), 1)
    ]
    categories = [{"id": i, "name": name} for i, name in enumerate(["things", *BOXES])]
    images = [{"id": 1, "file_name": "a.png", "height": 80, "width": 100}]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


def yolo(extra=""):
    return "".join(
        f"{i} {(x + w / 2) / 100} {(y + h / 2) / 80} {w / 100} {h / 80}{extra}\r\n"
        for i, (x, y, w, h) in enumerate(BOXES.values())
    )


def voc():
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}.0</ymax></bndbox></object>"
        for name, (x, y, w, h) in BOXES.items()
    )
    return f"<annotation><size><width>100</width><height>80</height></size>{objects}</annotation>"


def label_map():
    labels = np.zeros((80, 100), np.uint8)
    for i, (x, y, w, h) in enumerate(BOXES.values(), 1):
        labels[y - 2 : y + h + 2, x - 2 : x + w + 2] = 255  # a void rim
        labels[y : y + h, x : x + w] = i
    return labels


# Each file is written twice, with * as train and as valid or val.
LAYOUTS = {
    "COCO from Roboflow": {"*/a.png": SCENE, "*/_annotations.coco.json": coco(outlines=True)},
    "COCO with boxes": {"*/a.png": SCENE, "*/labels.json": coco()},
    "COCO from CVAT": {"images/*/a.png": SCENE, "annotations/instances_*.json": coco()},
    "YOLO from Roboflow": {
        "*/images/a.png": SCENE,
        "*/labels/a.txt": yolo(),
        "data.yaml": "names: [car, no]",
    },
    "YOLO with keypoints": {
        "images/*/a.png": SCENE,
        "labels/*/a.txt": yolo(" 0.5 0.5 2"),
        "set.yml": "kpt_shape: [1, 3]\nnames:\n  0: car\n  1: no\n",
    },
    "YOLO from CVAT": {
        "obj_*_data/a.png": SCENE,
        "obj_*_data/a.txt": yolo(" 0.9"),
        "obj.names": "\ufeffcar\nno\n",
    },
    "VOC from Roboflow": {"*/a.png": SCENE, "*/a.xml": voc()},
    "VOC": {"JPEGImages/*.png": SCENE, "Annotations/*.xml": voc(), "ImageSets/Main/*.txt": "*\n"},
}


def written(root, layout):
    for split in ("train", "val"):
        for name, content in layout.items():
            content = content.replace("*", split) if isinstance(content, str) else content
            save(root / name.replace("*", split), content)
    return root


@pytest.fixture(scope="module")
def from_label_maps(tmp_path_factory):
    layout = {"*/images/a.png": SCENE, "*/labels/a.png": label_map()}
    return written(tmp_path_factory.mktemp("maps"), layout)


def test_a_void_value_is_no_class_unless_it_is_asked_for(from_label_maps):
    assert read_data(from_label_maps).classes == ["1", "2"]
    assert read_data(from_label_maps, classes=["1", "255"]).classes == ["1", "255"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_of_scenes_gives_the_same_objects(tmp_path, from_label_maps, layout):
    root = written(tmp_path, LAYOUTS[layout])
    assert_same(read_data(root), read_data(from_label_maps, classes=["1=car", "2=no"]))
    assert read_data(root, classes=["no"]).classes == ["no"]


def test_a_yolo_polygon_is_the_mask(tmp_path):
    layout = {"*/a.png": SCENE, "*/a.txt": "0 0.3 0.25 0.7 0.25 0.3 0.75"}
    masks = read_data(written(tmp_path, layout)).train.masks
    assert masks.float().mean() / 255 == pytest.approx(0.5 / 1.4**2, abs=0.02)


def test_the_objects_of_one_scene_stay_in_one_split(tmp_path):
    for i in range(10):
        save(tmp_path / f"images/val/{i}.png", np.full((80, 100), i, np.uint8))
        save(tmp_path / f"labels/val/{i}.txt", yolo())
    data = read_data(tmp_path)
    train, test = (set(subset.images.unique().tolist()) for subset in (data.train, data.test))
    assert (len(train), len(test), train & test) == (8, 2, set())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "0 25 30 30 20", "line 1 of .*a.txt.*shares of the image"),
        ("a.txt", "\n0 0,5 0,5 0,2 0,2", "line 2 of .*a.txt"),
        ("a.txt", "0 0.5 0.5", "x, y, width, height"),
        ("a.txt", "0 nan 0.5 0.2 0.2", "shares of the image"),
        ("a.xml", "<annotation>", "a.xml is damaged .* no Pascal VOC file"),
        ("a.xml", voc().replace("xmin", "left"), "no bndbox/xmin"),
        ("a.xml", voc().replace(">100<", ">200<"), "is 200x80, but .*a.png is 100x80"),
    ],
)
def test_a_bad_label_file_is_named(tmp_path, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_data(written(tmp_path, {"*/a.png": SCENE, f"*/{name}": content}))
