import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pbfast
from pbfast.classify.data import Data, pictures
from pbfast.classify.runs import run_files
from pbfast.classify.training import recipes, train_and_split
from pbfast.training import checkpoints

STORED = Path(__file__).parents[1] / "stored/0.3.0/run"


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained.path, tmp_path / "run")


def test_a_run_of_release_0_3_0_gives_its_predictions_and_a_report(tmp_path):
    frames = list(pbfast.infrared(3, 6, seed=1).test.images.numpy())
    _, labels, confidences = zip(*pbfast.predict(STORED, frames), strict=True)
    assert labels == ("apc", "tank", "truck", "truck", "tank", "truck")
    # As 0.3.0 gave them in float32; bfloat16 moves them a little.
    assert confidences == pytest.approx([0.649, 0.648, 0.632, 0.623, 0.492, 0.637], abs=0.015)
    run = pbfast.open_run(STORED)
    assert (run.settings.lr, len(run.metrics)) == (0.04, 12)
    assert re.search(r"Balanced\*\* +\| 80.0", pbfast.report(run, tmp_path).read_text())


def test_a_run_of_release_0_4_0_gives_its_predictions_and_a_report(tmp_path):
    run = pbfast.open_run(STORED.parents[1] / "0.4.0/run")
    frames = list(pbfast.infrared(3, 6, seed=1).test.images.numpy())
    _, labels, confidences = zip(*pbfast.predict(run, frames), strict=True)
    assert labels == ("apc", "tank", "truck", "truck", "tank", "truck")
    assert confidences == pytest.approx([0.892, 0.767, 0.94, 0.603, 0.68, 0.699], abs=0.02)
    assert (run.settings.lr, run.settings.method, len(run.metrics)) == (0.04, "swap", 12)
    assert re.search(r"Balanced\*\* +\| 83.3", pbfast.report(run, tmp_path).read_text())
    assert (tmp_path / "run-mistakes.png").exists()


def test_settings_keep_the_keys_of_release_0_3_0(trained):
    old, new = (json.loads((path / "settings.json").read_text()) for path in (STORED, trained.path))
    assert list(new)[: len(old)] == list(old)


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_any_flipped_bit_in_the_weights_is_noticed(trained, copy, place, bit):
    content = bytearray((trained.path / "weights.safetensors").read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    (copy / "weights.safetensors").write_bytes(content)
    with pytest.raises(ValueError, match=r"weights.safetensors is damaged \(its checksum"):
        pbfast.open_run(copy).classifier()


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 3000))
def test_a_damaged_checkpoint_is_never_used(tmp_path, place, length):
    state = {"weights": torch.arange(1.0, 2000)}
    checkpoints.write(tmp_path / "checkpoint.pt", state)
    content = bytearray((tmp_path / "checkpoint.pt").read_bytes())
    start = int(place * len(content))
    content[start : start + length] = bytes(len(content[start : start + length]))
    (tmp_path / "checkpoint.pt").write_bytes(content)
    try:
        outcome = checkpoints.read(tmp_path / "checkpoint.pt", "")["weights"].tolist()
    except ValueError as error:
        outcome = str(error)
    assert outcome == state["weights"].tolist() or "checkpoint.pt is damaged" in outcome


@pytest.mark.parametrize("name", ["settings.json", "summary.json", "metrics.csv"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content.splitlines(keepends=True)[0],
        lambda content: bytes(len(content)),
        lambda content: b"\xff" + content,
        lambda content: b"[" * 100_000,
        lambda content: content.replace(b"size", b"x").replace(b"test_", b"x"),
    ],
)
def test_a_damaged_text_file_is_named_in_one_line(copy, tmp_path, name, damage):
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    with pytest.raises(ValueError, match=rf"^.*{name} is damaged.*$"):
        pbfast.report(copy, tmp_path / "report")


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        *(("settings.json", "size", value) for value in ("40", None, 10**9)),
        *(("settings.json", "classes", value) for value in ("ab", [], [1, 2])),
        ("settings.json", "channels", 2),
        ("settings.json", "seeds", 10**12),
        ("settings.json", "model", "alexnet"),
        ("summary.json", "test_accuracy", "high"),
        ("summary.json", "test_confusion", [[1]]),
        ("summary.json", "blocks", [{}]),
        ("summary.json", "peak_range", 1),
        ("summary.json", "temperature", 0),
    ],
)
def test_a_value_that_no_run_stores_is_named(copy, name, key, value):
    (copy / name).write_text(json.dumps(json.loads((copy / name).read_text()) | {key: value}))
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        pbfast.open_run(copy)


def test_torch_out_of_memory_is_a_memory_error(tmp_path, monkeypatch):
    monkeypatch.setattr(recipes.Optimiser, "step", lambda *_: torch.empty(1 << 50))
    with pytest.raises(MemoryError, match="could not allocate"):
        pbfast.train("simple", pbfast.infrared(6, 3), tmp_path)


def test_examples_never_replace_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(train_and_split, "infrared", partial(pbfast.infrared, 6, 6))
    mine = tmp_path / "examples/images/apc/0.png"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    pbfast.split(None, tmp_path, method="standard", epochs=1, overwrite=True)
    assert mine.read_text() == "mine"
    assert len(list(tmp_path.glob("examples/images/*/*.png"))) == 6


def test_a_deep_run_takes_its_own_numbers_in_any_dtype_and_refuses_other_ranges(tmp_path):
    data = pbfast.infrared(30, 3)
    run = pbfast.train("simple", data, tmp_path, epochs=3)
    counts = np.rint(data.test.images[0].numpy() * 65535).astype(np.uint16)
    for folder in (run, STORED):
        forms = [counts, counts.astype("f4"), counts.astype("i4"), counts / 65535]
        confidences = [found.confidence for found in pbfast.predict(folder, forms)]
        assert max(confidences) - min(confidences) < 0.005
        with pytest.raises(ValueError, match="another range of values"):
            pbfast.predict(folder, np.full((32, 32), 250, np.uint8))
    for other in (counts * 8, counts // 16, counts / counts.max()):
        with pytest.raises(ValueError, match="another range of values"):
            pbfast.predict(run, other)


def test_a_hot_pixel_or_an_empty_frame_is_no_other_range(tmp_path):
    rng = np.random.default_rng(0)

    def frame(rows):
        counts = rng.normal(200, 15, (64, 64, 1))
        counts[20 : 20 + rows, 16:48] += 2000
        return counts.astype(np.uint16)

    examples = [
        pictures.Example(pictures.resized(frame(4 + i % 2 * 20), 32), i % 2) for i in range(24)
    ]
    data = Data(["thin", "thick"], *pictures.subsets(examples, examples))
    run = pbfast.train("simple", data, tmp_path, epochs=8, second_runs=False)
    clean, empty = frame(4), frame(0)
    hot, hot_and_empty = clean.copy(), empty.copy()
    hot[5, 5] = hot_and_empty[5, 5] = 65535
    for one, other in ((clean, hot), (clean, hot.astype("f4")), (empty, hot_and_empty)):
        first, second = pbfast.predict(run, [one, other])
        assert second.label == first.label
        assert second.confidence == pytest.approx(first.confidence, abs=0.01)
    for other in (clean * 16, clean // 16):
        with pytest.raises(ValueError, match="another range of values"):
            pbfast.predict(run, other)


def test_an_eight_bit_run_refuses_twelve_bits_in_sixteen(trained, shapes_folder):
    image = pbfast.read_image(shapes_folder / "test/images/bar/0.png").astype(np.uint16) * 16
    with pytest.raises(ValueError, match=r"another range of values \(480 to 3840, as uint16\)"):
        pbfast.predict(trained, image)


def test_a_run_is_loaded_once_to_predict_and_a_users_copy_is_their_own(copy, monkeypatch):
    run, image = pbfast.open_run(copy), np.random.default_rng(0).integers(256, size=(32, 32, 3))
    first = pbfast.predict(run, image)
    for parameter in run.classifier().parameters():
        parameter.data.zero_()
    monkeypatch.delattr(run_files, "read_tensors")
    assert pbfast.predict(run, image) == first
