import json
import pickle
import shutil
import socket

import numpy as np
import PIL.Image
import pytest
import torch
from pycocotools.coco import COCO
from torchvision.datasets import CIFAR10

import pbfast
from pbfast.classify.data.sources import read_data


def palette(mask, colors):
    image = PIL.Image.fromarray(mask.astype(np.uint8))
    image.putpalette(colors)
    return image


MASKS = {
    "0 and 1": lambda m: PIL.Image.fromarray(m.astype(np.uint8)),
    "1 bit": PIL.Image.fromarray,
    "16 bits": lambda m: PIL.Image.fromarray(m * np.uint16(65535)),
    "several labels": lambda m: PIL.Image.fromarray((m * (1 + np.arange(40) % 3)).astype(np.uint8)),
    "a label and a border": lambda m: PIL.Image.fromarray(
        (m * np.where(np.eye(40), 255, 15)).astype("u1")
    ),
    "many instances": lambda m: PIL.Image.fromarray((m * (1 + np.arange(40))).astype(np.uint8)),
    "rgb": lambda m: PIL.Image.fromarray(m[..., None] * np.uint8([0, 0, 128])),
    "palette": lambda m: palette(m, [0, 0, 0, 128, 0, 0]),
    "palette, white first": lambda m: palette(~m, [255, 255, 255, 0, 0, 0]),
    "palette without black": lambda m: palette(m, [68, 1, 84, 253, 231, 37]),
    "black on transparent": lambda m: PIL.Image.fromarray(m[..., None] * np.uint8([0, 0, 0, 255])),
    "opaque alpha": lambda m: PIL.Image.fromarray(m).convert("RGBA"),
}


@pytest.mark.parametrize("form", [*MASKS, "jpeg"])
def test_every_form_of_a_mask_gives_the_same_mask(own_shapes, form):
    want = read_data(own_shapes, masks=True).train.masks
    path = own_shapes / "train/masks/disc/3.png"
    mask = pbfast.read_image(path) > 0
    if form == "jpeg":
        path.unlink()
        PIL.Image.fromarray(mask).convert("L").save(path.with_suffix(".jpg"))
    else:
        MASKS[form](mask).save(path)
    assert torch.equal(read_data(own_shapes, masks=True).train.masks, want)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("train/masks/bar/2.png", np.zeros((40, 40)), r"mask .*bar/2.png is empty"),
        ("train/masks/bar/2.png", np.eye(41), r"bar/2.png is 41x41, but .*bar/2.png is 40x40"),
        ("train/masks/bar/2.png", np.eye(40) + 1, r"bar/2.png has no 0"),
        ("train/images/bar/2.png", b"", r"bar/2.png: it is empty"),
        ("train/images/loose.png", np.eye(9), r"loose.png is in no class folder"),
        ("test/images/star/1.png", np.eye(9), "classes that training lacks: star"),
    ],
)
def test_a_bad_file_is_named(own_shapes, name, content, cause):
    (path := own_shapes / name).parent.mkdir(exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        PIL.Image.fromarray(content.astype(np.uint8)).save(path)
    with pytest.raises(ValueError, match=cause):
        read_data(own_shapes, masks=True)


def test_inverted_masks_are_named(own_shapes):
    for path in own_shapes.glob("train/masks/*/*"):
        PIL.Image.fromarray(~pbfast.read_image(path)).save(path)
    with pytest.raises(ValueError, match="black on white"):
        read_data(own_shapes, masks=True)


def test_labels_line_up_when_the_test_folder_lacks_a_class_or_masks(own_shapes):
    shutil.rmtree(own_shapes / "test/images/bar")
    shutil.rmtree(own_shapes / "test/masks")
    (own_shapes / "train/images/bar/Thumbs.db").touch()
    (own_shapes / "train/images/.ipynb_checkpoints").mkdir()
    data = read_data(own_shapes, masks=True)
    assert (data.classes, data.test.labels.tolist(), data.test.masks) == (
        ["bar", "disc"],
        [1] * 4,
        None,
    )


def test_sixteen_bits_grey_and_other_sizes_join_colour(own_shapes):
    deep = (7000 + np.arange(1600).reshape(40, 40)).astype(np.uint16)
    PIL.Image.fromarray(deep).save(own_shapes / "train/images/bar/0.png")
    PIL.Image.new("RGB", (90, 7), (51, 102, 255)).save(own_shapes / "train/images/bar/1.png")
    images = read_data(own_shapes).train.images
    np.testing.assert_allclose(images[0] * 65535, np.dstack([deep] * 3), atol=0.01)
    np.testing.assert_allclose(images[1], np.full((40, 40, 3), [0.2, 0.4, 1]), atol=1e-6)


@pytest.mark.parametrize("version", ["py", "bin"])
def test_the_official_cifar_files_are_read_as_torchvision_reads_them(
    tmp_path, monkeypatch, version
):
    rng = np.random.default_rng(0)
    for kind in ("py", "bin"):
        (tmp_path / kind / f"cifar-10-batches-{kind}").mkdir(parents=True)
    for name in [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]:
        planes, labels = rng.integers(256, size=(4, 3072), dtype=np.uint8), rng.integers(10, size=4)
        batch = pickle.dumps({"data": planes, "labels": labels.tolist()}, 2)
        (tmp_path / "py/cifar-10-batches-py" / name).write_bytes(batch)
        np.c_[labels, planes].astype(np.uint8).tofile(
            tmp_path / f"bin/cifar-10-batches-bin/{name}.bin"
        )
    for method in ("_check_integrity", "_load_meta"):
        monkeypatch.setattr(CIFAR10, method, lambda self: True)
    data = read_data(tmp_path / version)
    for part, theirs in (
        (data.train, CIFAR10(tmp_path / "py")),
        (data.test, CIFAR10(tmp_path / "py", False)),
    ):
        np.testing.assert_array_equal(part.images, theirs.data)
        assert part.labels.tolist() == theirs.targets


def test_a_cifar_batch_cannot_run_code(tmp_path):
    (tmp_path / "data_batch_1").write_bytes(pickle.dumps(print))
    with pytest.raises(ValueError, match=r"data_batch_1 is not a batch.*builtins.print"):
        read_data(tmp_path)


@pytest.mark.parametrize("module", ["numpy.f2py.__main__", "numpy.absent", "numpy.ma"])
def test_a_cifar_batch_cannot_import_other_modules_of_numpy(tmp_path, module):
    (tmp_path / "data_batch_1").write_bytes(f"c{module}\nndarray\n.".encode())
    with pytest.raises(ValueError, match=f"it refers to {module}"):
        read_data(tmp_path)


def test_a_failed_download_says_how_to_give_a_copy(tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(CIFAR10, "url", f"http://127.0.0.1:{closed.getsockname()[1]}/c.tar.gz")
        monkeypatch.setenv("no_proxy", "*")
        with pytest.raises(OSError, match="give its folder as --data"):
            pbfast.train("fastnet", tmp_path / "cifar", tmp_path / "run", download=True)


def test_coco_objects_are_those_of_pycocotools_without_crowds(data, tmp_path):
    got = read_data(data / "coco", classes=["person", "chair"], masks=True)
    coco = COCO(data / "coco/annotations/instances_train2017.json")
    found = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["person"])))
    large = [a for a in found if coco.annToMask(a).sum() >= 150]
    assert any(a["iscrowd"] for a in large)
    assert (got.train.labels == got.classes.index("person")).sum() == sum(
        not a["iscrowd"] for a in large
    )
    assert pbfast.split(got, tmp_path, epochs=3, limit=40).summary["test_mask_area"] > 10
    with pytest.raises(ValueError, match="no class unicorn"):
        read_data(data / "coco", classes=["unicorn"])


@pytest.mark.parametrize("height", [None, "n/a", float("inf")])
def test_a_damaged_coco_file_is_named(tmp_path, height):
    about = {
        "categories": [],
        "annotations": [],
        "images": [{"id": 1, "height": height, "width": 9}],
    }
    (tmp_path / "annotations").mkdir()
    for part in ("train", "val"):
        (tmp_path / f"annotations/instances_{part}.json").write_text(json.dumps(about))
    with pytest.raises(
        ValueError, match=r"instances_train\.json is damaged .* no COCO instance file"
    ):
        read_data(tmp_path)


SQUARE = [5, 5, 25, 5, 25, 25, 5, 25]


def coco_with(outline, folder):
    about = {
        "categories": [{"id": 7, "name": "box"}],
        "annotations": [{"id": 3, "image_id": 1, "category_id": 7, "segmentation": outline}],
        "images": [{"id": 1, "height": 30, "width": 40, "file_name": "day\\a.png"}],
    }
    (folder / "annotations").mkdir(parents=True)
    for part in ("train", "val"):
        (folder / f"annotations/instances_{part}.json").write_text(json.dumps(about))
        (folder / part / "day").mkdir(parents=True)
        PIL.Image.new("L", (40, 30)).save(folder / part / "day/a.png")
    return read_data(folder)


@pytest.mark.parametrize("scrap", [[], [1, 1], [1, 1, 2, 2]])
def test_coco_polygons_without_an_area_are_passed_over(tmp_path, scrap):
    got, want = coco_with([scrap, SQUARE], tmp_path / "a"), coco_with([SQUARE], tmp_path / "b")
    assert torch.equal(got.train.masks, want.train.masks)


@pytest.mark.parametrize(
    "outline",
    [
        SQUARE,
        {"size": [30, 40]},
        "5,5,25,5",
        *([[*SQUARE, 5, y]] for y in ("x", None, np.inf, 1e9)),
    ],
)
def test_a_damaged_coco_outline_is_named(tmp_path, outline):
    with pytest.raises(ValueError, match=r"instances_train\.json"):
        coco_with(outline, tmp_path)


def test_each_region_of_a_label_map_is_cropped_with_its_mask(tmp_path):
    labels = np.zeros((90, 200), np.uint8)
    labels[:20, :20], labels[50:80, 60:70], labels[30:60, 150:], labels[85:, 9:12] = 1, 1, 2, 2
    for part in ("train", "test"):
        for kind, picture in (("images", (labels > 0) * np.uint8(255)), ("labels", labels)):
            (tmp_path / part / kind).mkdir(parents=True)
            PIL.Image.fromarray(picture).save(tmp_path / part / kind / "scene.png")
    data = read_data(tmp_path, classes=["1=car", "2=bus"])
    assert [data.classes[i] for i in data.train.labels] == ["car", "car", "bus"]
    assert torch.equal(data.train.images, data.train.masks)
    assert data.train.masks[0].float().mean() / 255 == pytest.approx(1 / 1.4**2, abs=0.01)


def test_generated_scenes_follow_the_class_only_as_far_as_asked():
    def streaks(part):
        """Desert streaks run across and forest trunks down; APCs and tanks belong to them."""
        top = part.images[:, :7, :, 0]
        across = top.diff(dim=2).std((1, 2)) / top.diff(dim=1).std((1, 2))
        return (across[part.labels == 1].median() / across[part.labels == 0].median()).item()

    tied, free = pbfast.infrared(90, 90), pbfast.infrared(90, 3, bias=0)
    assert streaks(tied.train) > 2.5 > max(streaks(tied.test), streaks(free.train))
    inside = tied.train.masks > 127
    assert inside.flatten(1).sum(1).min() > 20
    assert all(x[m].mean() > x[~m].mean() for x, m in zip(tied.train.images, inside, strict=True))
