"""The commands that the manual and `--help` show, run in order on small files of those names."""

import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy.io import savemat
from typer.main import get_command

import pbfast
from pbfast import cli

ROOT = Path(__file__).parents[2]
SHORTER = {
    "train": "--epochs 1 --no-second-runs",
    "split": "--epochs 3 --limit 12 --no-second-runs",
    "fit": "--steps 1",
}


def commands(page):
    """Those for Dask and torchrun have tests of their own."""
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    lines = re.findall(r"^pbfast ([^#>\n]*)", "".join(blocks).replace("\\\n", ""), re.MULTILINE)
    return [line for line in lines if "--scheduler" not in line]


EXAMPLES = {page.name: commands(page) for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXAMPLES["--help"] = [
    re.search("Example: pbfast ([^>\n]*)", command.help)[1]
    for command in get_command(cli.app).commands.values()
]


@pytest.fixture
def tiny_networks(monkeypatch):
    """In place of timm's pretrained ones, so that classifiers download nothing."""

    def tiny(name, classes, size, with_weights):
        return pbfast.network("simple", classes, size)

    monkeypatch.setattr("pbfast.classify.models.pretrained.network", tiny)


@pytest.fixture
def users_files(run, save, photo, shapes_folder):
    save(
        "photo.jpg",
        *(f"{name}/a.jpg" for name in ("photos", "new", "Images", "BSDS500/images/test")),
    )
    disc = np.hypot(*(np.indices(photo.shape[:2]) - 60)) < 40
    lines = cv2.Canny(disc * np.uint8(255), 1, 1)
    maps = "ground-truth boundaries theirs sobel-maps SobelBaseline CannyBaseline"
    for folder, picture in (dict.fromkeys(maps.split(), lines) | {"masks": disc}).items():
        Path(folder).mkdir()
        PIL.Image.fromarray(picture).save(f"{folder}/a.png")
    Path("BSDS500/groundTruth/test").mkdir(parents=True)
    savemat("BSDS500/groundTruth/test/a.mat", {"groundTruth": [{"Boundaries": lines}]})
    video = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, lines.shape[::-1])
    video.write(photo)
    video.release()
    tifffile.imwrite(
        "scene.tif", np.dstack([photo, photo]), photometric="minisblack", planarconfig="contig"
    )
    tifffile.imwrite(
        "stack.ome.tif",
        photo.transpose(2, 0, 1),
        metadata={"axes": "ZYX"},
        photometric="minisblack",
    )
    outline = {"image_id": 1, "category_id": 1, "segmentation": [[20, 20, 90, 20, 90, 90]]}
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": 150, "width": 128}],
        "annotations": [outline | {"id": 1, "bbox": [20, 20, 70, 70]}],
        "categories": [{"id": 1, "name": "thing"}],
    }
    save("coco/val2017/a.jpg")
    Path("coco/annotations").mkdir()
    Path("coco/annotations/instances_val2017.json").write_text(json.dumps(coco))
    shape = {"label": "thing", "shape_type": "polygon", "points": [[20, 20], [90, 20], [90, 90]]}
    Path("photos/a.json").write_text(json.dumps({"imagePath": "a.jpg", "shapes": [shape]}))
    shutil.copytree(shapes_folder, "objects")
    Path("cifar10").mkdir()
    records = np.random.default_rng(0).integers(10, size=(2, 3073), dtype=np.uint8)
    for name in ("test_batch", *(f"data_batch_{i}" for i in range(1, 6))):
        records.tofile(f"cifar10/{name}.bin")


@pytest.mark.parametrize("place", sorted(name for name, lines in EXAMPLES.items() if lines))
def test_the_examples_succeed(run, users_files, tiny_networks, trained, place):
    if place == "--help":
        shutil.copytree(trained.path, "runs/standard")
    for line in EXAMPLES[place]:
        if line.startswith("export"):  # tracing is slow, and test_export.py runs both forms
            continue
        line = line.replace("runs/*", " ".join(map(str, Path().glob("runs/*"))))
        failed, printed = run(f"{line} {SHORTER.get(line.split()[0], '')}")
        assert not failed, (line, printed)
