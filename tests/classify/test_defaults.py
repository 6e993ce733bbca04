"""Default settings teach no wrong label, and confidences mean what they say."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import rngs

import pbfast
from pbfast.classify.data import Data, Subset, pictures
from pbfast.classify.training import augmentation, calibration
from pbfast.classify.training.invariance import Judge

ORANGE, AMBER, WHITE = (200, 110, 40), (200, 135, 40), (230, 230, 230)
GLYPHS = {
    "b": "#.. ### ###",
    "d": "..# ### ###",
    "o": "### #.# ###",
    "x": "#.# .#. #.#",
    "t": "### .#. .#.",
    "h": "#.# ### #.#",
    "+": ".#. ### .#.",
}


def glyphs(names, colours=None, count=24):
    """One class for each glyph, anywhere near the middle of a noisy picture."""
    rng, examples = np.random.default_rng(0), []
    for label in np.repeat(range(len(names)), count):
        cells = np.array([[c == "#" for c in row] for row in GLYPHS[names[label]].split()])
        top, left = rng.integers(6, 12, 2)
        mask = np.pad(cells.repeat(5, 0).repeat(5, 1), [(top, 17 - top), (left, 17 - left)])
        image = np.where(mask[..., None], colours[label] if colours else WHITE, 70)
        image = (image + rng.normal(0, 5, image.shape)).astype(np.uint8)
        examples.append(pictures.Example(image, int(label), pictures.resized_mask(mask, 32)))
    return pictures.subsets(examples)[0]


@pytest.mark.parametrize(
    ("names", "colours", "mirror", "tint"),
    [
        ("ox", None, True, True),
        ("bd", None, False, True),
        ("bdoxth+", None, False, True),
        ("oo", [ORANGE, AMBER], True, False),
        ("oo", None, False, False),  # nothing tells the classes apart
    ],
)
def test_a_change_is_used_only_if_it_keeps_the_class(names, colours, mirror, tint):
    judge = Judge(glyphs(names, colours, count=40), normalise_each=False)
    assert (judge.mirroring().use, judge.tinting().use) == (mirror, tint)


def test_mirror_images_are_learned_as_two_classes_and_the_decision_is_told(tmp_path, capsys):
    data = Data(["b", "d"], glyphs("bd"), glyphs("bd", count=8))
    run = pbfast.train("simple", data, tmp_path, epochs=15, second_runs=False)
    assert "Mirroring: off, as it confuses classes" in capsys.readouterr().err
    assert (run.summary["test_accuracy"], run.settings.mirror) == (100, False)
    assert list(augmentation.examples(data.train.images, run.settings)) == ["Original", "Shift"]


@pytest.mark.parametrize("command", ["fast", "paper", "split"])
@pytest.mark.parametrize("mirror", [False, True])
def test_the_switches_decide_what_the_network_sees(tmp_path, command, mirror):
    seen, tint = [], not mirror

    class Watching(torch.nn.Linear):
        def forward(self, x):
            if self.training:
                seen.extend(x[:, 0, 16, [6, 25]].tolist())
            return super().forward(x.mean((2, 3)))

    images = torch.full((40, 32, 32, 3), 50, dtype=torch.uint8)
    images[:, :, :16] = 150  # normalised, the left is 1 and the right -1
    subset = Subset(images, torch.arange(40) % 2, torch.full_like(images[..., :1], 255))
    options = {"model": Watching(3, 2), "data": Data(["a", "b"], subset, subset), "out": tmp_path}
    options |= {"epochs": 2, "mirror": mirror, "tint": tint, "second_runs": False}
    if command == "split":
        pbfast.split(**options)
    else:
        pbfast.train(recipe=command, augment="always", **options)
    left, right = np.array(seen).T
    assert (left < right).any() == mirror
    if command != "paper":  # which also adds noise
        assert (abs(abs(left) - 1) > 0.1).any() == tint


@given(rngs, st.integers(40, 200), st.integers(40, 200))
def test_a_disc_stays_round_and_its_mask_stays_on_it(rng, height, width):
    y, x = np.indices((height, width))
    disc = np.hypot(y - rng.integers(18, height - 18), x - rng.integers(18, width - 18)) < 16
    image = pictures.resized(np.where(disc, 200, 40).astype(np.uint8)[..., None], 96)
    mask = pictures.resized_mask(disc, 96)
    rows, columns, _ = np.nonzero(image > 120)
    assert rows.std() == pytest.approx(columns.std(), rel=0.05)
    np.testing.assert_allclose(image, 40 + mask * (160 / 255), atol=2)
    assert pictures.resized_mask(np.ones_like(disc), 96).min() == 255


def test_a_run_of_release_0_3_0_still_squeezes(stored):
    frame = pbfast.infrared(3, 3).test.images[0].numpy()
    square, wide = pbfast.predict(stored / "run", [frame, frame.repeat(3, 1)])
    assert wide.confidence == pytest.approx(square.confidence, abs=0.05)
    assert pbfast.open_run(stored / "run").settings.keep_shape is False


@pytest.mark.parametrize("temperature", [0.4, 2.5])
def test_held_out_labels_give_the_temperature_that_they_were_drawn_with(temperature):
    logits = 2 * torch.randn(5000, 4)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    found = calibration.from_held_out(logits * temperature, labels)
    assert found == pytest.approx(temperature, rel=0.06)


def test_a_sure_run_says_so_and_wrong_validation_labels_make_it_unsure(
    trained, shapes_folder, tmp_path
):
    found = pbfast.predict(trained, shapes_folder / "test/images")
    assert np.mean([one.confidence for one in found]) > 0.95
    subset = glyphs("ox")
    noisy = replace(subset, labels=subset.labels ^ (torch.arange(len(subset)) % 4 == 0))
    run = pbfast.train("simple", Data(["o", "x"], subset, subset, noisy), tmp_path, epochs=12)
    found = pbfast.predict(run, list(subset.images.numpy()))
    assert np.mean([one.confidence for one in found]) == pytest.approx(0.75, abs=0.03)


def noisy_blobs(count, seed):
    """Two classes that overlap, in noise that a network can learn by heart."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    brightness = rng.normal(110 + 20 * labels, 16)[:, None, None, None]
    images = (brightness + rng.normal(0, 30, (count, 32, 32, 1))).clip(0, 255).astype(np.uint8)
    return Subset(torch.tensor(images), torch.tensor(labels))


def test_second_runs_make_an_overfitted_network_honest_and_change_no_weight(tmp_path):
    data = Data(["dark", "bright"], noisy_blobs(200, 0), noisy_blobs(1000, 1))
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(1024, 2))
    options = {"recipe": "paper", "augment": "none", "epochs": 12, "batch_size": 25, "lr": 0.004}
    plain, calibrated = (
        pbfast.train(network, data, tmp_path / str(on), second_runs=on, **options).summary
        for on in (False, True)
    )
    assert plain["weights_sha256"] == calibrated["weights_sha256"]
    assert plain["test_confidence"] > plain["test_accuracy"] + 12
    assert calibrated["test_confidence"] == pytest.approx(plain["test_accuracy"], abs=6)


def test_a_large_set_is_calibrated_without_a_second_run(tmp_path, monkeypatch):
    monkeypatch.delattr(calibration, "cross_validated")
    data = Data(["dark", "bright"], noisy_blobs(5002, 0), noisy_blobs(1000, 1))
    network = torch.nn.Sequential(torch.nn.AvgPool2d(16), torch.nn.Flatten(), torch.nn.Linear(4, 2))
    summary = pbfast.train(network, data, tmp_path, epochs=3, augment="none", lr=0.05).summary
    assert summary["test_confidence"] == pytest.approx(summary["test_accuracy"], abs=4)


@given(rngs, st.integers(2, 6), st.integers(10, 60))
def test_each_image_is_in_one_fold_and_each_class_is_spread_evenly(rng, classes, count):
    labels = torch.tensor(rng.integers(classes, size=count))
    folds = torch.stack(list(calibration.folds(labels, 5)))
    assert (folds.sum(0) == 1).all()
    for label in labels.unique():
        assert folds[:, labels == label].sum(1).max() <= -(-(labels == label).sum() // 5)
