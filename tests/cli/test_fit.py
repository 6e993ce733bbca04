import re
import sys

import numpy as np
import PIL.Image
import pytest

import pbfast


@pytest.fixture(autouse=True)
def folders(tmp_path, photo):
    for folder, array in (("images", photo), ("masks", np.tri(150, 128, dtype=np.uint8))):
        (tmp_path / folder).mkdir()
        PIL.Image.fromarray(array).save(tmp_path / folder / "a.png")


def test_fitted_weights_serve_detect_and_are_not_overwritten(run, tmp_path, photo):
    command = "fit images masks --regions --steps 2 --radii 4,8 --orientations 4 -o w.npz"
    failed, printed = run(command)
    assert not failed
    assert re.fullmatch(
        r"ODS on the training images: 0\.\d+; .*\nfitted on 1 image: w.npz\n", printed
    )
    assert not run("detect images --weights w.npz -o out --format npy")[0]
    stages = pbfast.stages(photo, weights=tmp_path / "w.npz")
    assert stages.texton_gradient.shape[:2] == (2, 4)
    np.testing.assert_array_equal(np.load(tmp_path / "out/a.npy"), stages.pb)
    assert "--overwrite" in run(command)[1]


def test_a_failed_fit_names_the_image_and_leaves_no_file(run, tmp_path):
    failed, printed = run("fit images masks -o w.npz")
    assert failed
    assert "images/a.png" in printed
    assert "--regions" in printed
    assert {path.name for path in tmp_path.iterdir()} == {"images", "masks"}


def test_without_torch_the_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pbfast[torch]" in run("fit images masks --regions -o w.npz")[1]
