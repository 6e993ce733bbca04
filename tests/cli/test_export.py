"""Tracing takes a while, so each kind of model is exported once."""

import json
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from runtimes import RUNTIMES

import pbfast
from pbfast import cli
from pbfast.classify.data import pictures
from pbfast.exporting.antialiasing import ResizingByProducts
from pbfast.exporting.models import _classified


def exported(folder, *arguments):
    path = folder.mktemp("export") / "model.onnx"
    cli.app(["export", *map(str, arguments), "-o", str(path)], standalone_mode=False)
    return path


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    return exported(tmp_path_factory)


@pytest.fixture(scope="module")
def model(tmp_path_factory, trained):
    return exported(tmp_path_factory, trained.path)


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    if request.param == "cv2.dnn" and cv2.getVersionMajor() < 5:
        pytest.skip("models of any size need OpenCV 5")
    return RUNTIMES[request.param]


def as_batch(*pictures):
    return np.ascontiguousarray(np.array(pictures).transpose(0, 3, 1, 2) / np.float32(255))


def test_the_detector_gives_torchs_maps_at_any_size(edges, photo, runtime):
    module, detect = pbfast.nn.Boundaries(), runtime(edges, ["soft", "thin"])
    parts = photo[:67, :95], photo[40:107, 30:125] // 2, np.full((67, 95, 3), 9, np.uint8)
    for image in (as_batch(photo), as_batch(*parts), as_batch(photo[70:75, 60:63])):
        wanted = module.soft_and_thin(torch.tensor(image))
        for got, want in zip(detect(image), wanted, strict=True):
            assert got.shape == want.shape
            assert np.isfinite(got).all()
            assert np.mean(np.abs(got - want.numpy()) > 0.01) < 0.002


def test_one_graph_sees_the_octaves_of_a_large_picture(edges, photo_path):
    large = cv2.resize(pbfast.read_image(photo_path), (1901, 2203), interpolation=cv2.INTER_CUBIC)
    (thin,) = RUNTIMES["ONNX Runtime"](edges, ["thin"])(as_batch(large))
    for one, other in permutations([thin[0, 0], pbfast.pblite(large)]):
        assert np.mean(cv2.dilate(one, np.ones((3, 3)))[other > 0.2] > 0.14) > 0.97


def test_the_detector_describes_itself_and_not_this_computer(edges):
    session = onnxruntime.InferenceSession(edges)
    assert [(one.name, one.shape) for one in (*session.get_inputs(), *session.get_outputs())] == [
        ("image", ["batch", 3, "height", "width"]),
        ("soft", ["batch", 1, "height", "width"]),
        ("thin", ["batch", 1, "height", "width"]),
    ]
    assert 0 < float(session.get_modelmeta().custom_metadata_map["threshold"]) < 1
    assert str(Path(pbfast.__file__).parent).encode() not in edges.read_bytes()
    assert list(edges.parent.iterdir()) == [edges]


def test_a_classifier_agrees_with_predict_at_any_size(model, trained, shapes_folder, runtime):
    metadata = onnxruntime.InferenceSession(model).get_modelmeta().custom_metadata_map
    classes, classify = json.loads(metadata["classes"]), runtime(model, ["probabilities"])
    assert b"Resize" not in model.read_bytes()
    paths = sorted(shapes_folder.glob("test/images/*/*.png"))
    for size in ((40, 40), (171, 130), (27, 33)):
        resized = [cv2.resize(pbfast.read_image(path), size) for path in paths]
        (probabilities,) = classify(as_batch(*resized))
        want = pbfast.predict(trained, resized)
        assert [classes[i] for i in probabilities.argmax(1)] == [one.label for one in want]
        confidences = [one.confidence for one in want]
        np.testing.assert_allclose(probabilities.max(1), confidences, atol=0.02)


def test_a_grey_classifier_sees_what_predict_shows_it(photo):
    class Looking(torch.nn.Flatten):
        settings = type("Settings", (), {"size": 32, "channels": 1, "keep_shape": True})

    _, seen = _classified(Looking(), torch.tensor(as_batch(photo)))
    want = pictures.stacked([pictures.resized(photo, 32)], 1).flatten(1) / 255
    torch.testing.assert_close(seen, want, atol=1.5 / 255, rtol=0)


@given(st.tuples(*[st.integers(2, 40)] * 4), st.sampled_from(["bilinear", "bicubic"]))
def test_the_products_resize_as_torch_does(sides, mode):
    planes = torch.rand(1, 2, *sides[:2])
    want = torch.nn.functional.interpolate(planes, sides[2:], mode=mode, antialias=True)
    with ResizingByProducts():
        got = torch.nn.functional.interpolate(planes, sides[2:], mode=mode, antialias=True)
    torch.testing.assert_close(got, want, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-o mine.onnx", "--overwrite"),
        ("-o . --overwrite", "exists"),
        ("run --scale 1 -o new.onnx", "for the detector"),
        ("mine.onnx -o new.onnx", "--weights"),
        ("nothing -o mine.onnx --overwrite", "nothing"),
        ("run --weights accurate -o new.onnx", "for the detector"),
        ("--weights mine.onnx -o mine.onnx --overwrite", "mine.onnx"),
    ],
)
def test_a_refusal_is_one_line_and_loses_nothing(run, line, cause):
    Path("mine.onnx").write_text("the user's")
    failed, printed = run(f"export {line}")
    assert failed
    assert cause in printed
    assert len(printed.splitlines()) == 1
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [
        ("mine.onnx", "the user's")
    ]
