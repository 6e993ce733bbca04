"""timm's own tiny networks stand in, with random weights: nothing is downloaded."""

import copy
import json
from dataclasses import replace
from functools import partial

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

import pbfast
from pbfast.classify.data import pictures, to_float
from pbfast.classify.data.sources import read_data
from pbfast.classify.models import pretrained
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.training import calibration, probe, summary
from pbfast.exporting.models import of_classifier

VIT, RESNET = "test_vit.r160_in1k", "test_resnet.r160_in1k"


@pytest.fixture
def hub(monkeypatch):
    """The weights that were fetched, by name."""
    create, fetched = timm.create_model, {}

    def fetch(name, with_weights=False, **options):
        if "dinov2" in name:
            options |= {"depth": 2, "embed_dim": 24, "init_values": 1}
        network = create(name, False, **options)
        if with_weights:
            fetched[name] = {key: value.clone() for key, value in network.state_dict().items()}
        return network

    monkeypatch.setattr(timm, "create_model", fetch)
    return fetched


def test_split_takes_dinov2_for_a_folder_and_its_run_needs_no_hub(hub, shapes_folder, tmp_path):
    run = pbfast.split(shapes_folder, tmp_path / "run", epochs=1)
    settings = run.settings
    assert (settings.model, settings.size, settings.method) == (pretrained.DEFAULT, 112, "swap")
    assert (settings.mirroring, settings.tinting) == (False, False)
    assert run.summary["test_accuracy"] == 100
    hub.clear()
    found = pbfast.predict(run.path, shapes_folder / "test/images")
    assert [one.label for one in found] == ["bar"] * 4 + ["disc"] * 4
    (heat,) = pbfast.gradcam(run.path, found[0].path)
    assert (heat.shape, heat.max()) == ((40, 40), pytest.approx(1, abs=0.2))
    assert run.classifier().mean.flatten().tolist() == pytest.approx([0.485, 0.456, 0.406])
    assert not hub


@pytest.mark.parametrize("name", [VIT, RESNET])
def test_tuning_moves_only_the_last_layers_and_those_little(hub, shapes_folder, tmp_path, name):
    run = pbfast.train(name, shapes_folder, tmp_path, size=32, epochs=3)
    assert run.summary["test_accuracy"] == 100
    moves = {
        key: float((value - hub[name][key]).abs().max())
        for key, value in run.classifier(device="cpu").network.state_dict().items()
        if not key.startswith(("head.", "fc."))
    }
    values = list(moves.values())
    assert not any(values[: len(values) // 2])
    assert 0 < max(values) < 1e-3


@pytest.mark.parametrize(
    ("name", "method", "layer"), [(VIT, "split-swap", "norm"), (RESNET, "split-frozen", "layer4")]
)
def test_the_layer_to_match_is_found_and_deep_grey_gets_its_own_statistics(
    hub, tmp_path, name, method, layer
):
    data = pbfast.infrared(12, 6, size=64)
    run = pbfast.split(data, tmp_path, model=name, method=method, epochs=3, normalise="dataset")
    assert run.settings.layer == layer
    inputs = run.classifier(device="cpu").normalised(to_float(data.train.images))
    assert (inputs.shape[1], inputs.std()) == (3, pytest.approx(1, abs=0.01))


def test_eight_bit_grey_is_normalised_as_the_same_picture_in_colour(hub, shapes_folder, tmp_path):
    data = read_data(shapes_folder, size=32)
    grey = replace(data.train, images=data.train.images[..., :1])
    run = pbfast.train(VIT, replace(data, train=grey, test=grey), tmp_path, epochs=1)
    classifier, images = run.classifier(device="cpu"), to_float(grey.images)
    torch.testing.assert_close(classifier.normalised(images), 2 * images.expand(-1, 3, -1, -1) - 1)


def test_the_probe_is_scikit_learns_logistic_regression(trained):
    settings = replace(
        trained.settings, model="custom", classes=list("abc"), pretrained=True, mirror=False
    )
    head = nn.Linear(5, 3)
    labels = torch.arange(300) % 3
    features = torch.randn(300, 5) + labels[:, None] * torch.tensor([1, 0, -1, 0, 0]) + 3
    features /= (features - features.mean(0)).std()
    classifier = Classifier(settings, head)
    probe.fit(classifier, labels, lambda indices: classifier.network(features[indices]))
    want = LogisticRegression(C=0.1, tol=1e-8).fit(features, labels).predict_proba(features)
    got = classifier.network(features).softmax(1).detach()
    np.testing.assert_allclose(got, want, atol=0.005)


def test_the_probe_is_calibrated_on_images_that_it_has_not_seen(trained):
    """With more features than images it fits them all, though little tells the classes apart."""
    settings = replace(trained.settings, model="custom", pretrained=True, mirror=False)
    labels = torch.arange(2200) % 2

    def overconfidence():
        features = torch.randn(2200, 400)
        features[:, :8] += 0.7 * labels[:, None]
        classifier = Classifier(settings, nn.Linear(400, 2))
        share = probe.fit(classifier, labels[:120], lambda rows: classifier.network(features[rows]))
        seen, new = classifier.network(features).detach().split([120, 2080])
        accuracy = (new.argmax(1) == labels[120:]).float().mean()
        temperatures = 1, share * calibration.spread(seen)
        return [(new / t).softmax(1).amax(1).mean() - accuracy for t in temperatures]

    plain, calibrated = np.mean([overconfidence() for _ in range(16)], 0)  # 120 images are few
    assert abs(calibrated) < 0.04 < plain


def test_train_needs_no_name_and_keeps_its_calibration_when_resumed(
    hub, shapes_folder, tmp_path, monkeypatch
):
    start = partial(pbfast.train, None, shapes_folder, size=42, epochs=2)
    whole = start(tmp_path / "whole")
    assert (whole.settings.model, whole.settings.pretrained) == (pretrained.DEFAULT, True)
    assert whole.settings.lr == pytest.approx(3e-5 * 2 / 64)  # it has only two steps
    with monkeypatch.context() as patch:
        patch.delattr(summary, "finish")
        with pytest.raises(AttributeError):
            start(tmp_path / "stopped")
    monkeypatch.setattr(probe, "fit", lambda *_: pytest.fail("the probe is fitted again"))
    assert start(tmp_path / "stopped").summary["temperature"] == whole.summary["temperature"]


def test_a_users_trained_module_is_recognised_and_tuned_gently(trained, shapes_folder, tmp_path):
    for fresh in (*map(pbfast.network, ["fastnet", "simple", "vgg11"]), timm.create_model(VIT)):
        assert not pretrained.looks_trained(fresh)
    own = pbfast.network("simple", 2)
    with torch.no_grad():  # neighbouring taps of trained kernels are alike
        for kernel in (p for p in own.parameters() if p.ndim == 4):
            kernel += 3 * kernel.mean((2, 3), keepdim=True)
    run = pbfast.train(own, shapes_folder, tmp_path, epochs=3)
    assert (run.settings.pretrained, run.summary["test_accuracy"]) == (True, 100)
    tuned = run.classifier(own, "cpu").network.features.state_dict()
    torch.testing.assert_close(tuned, own.features.state_dict(), rtol=0, atol=2e-4)


def test_an_exported_run_agrees_with_predict_on_pictures_of_any_shape(
    hub, shapes_folder, photo, tmp_path
):
    run = pbfast.train(VIT, shapes_folder, tmp_path, size=32, epochs=1)
    classifier = run.classifier(device="cpu")
    session = onnxruntime.InferenceSession(of_classifier(classifier))
    for picture in (photo, photo[:50], photo[:, :21], photo[:1]):
        (got,) = session.run(["logits"], {"image": np.float32([picture.transpose(2, 0, 1) / 255])})
        square = pictures.stacked([pictures.resized(picture / 255, 32)], 3)
        np.testing.assert_allclose(got, classifier(to_float(square)).detach(), atol=1e-3)


def test_offline_the_message_names_a_way_out(shapes_folder, tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise FileNotFoundError("no connection")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(OSError, match="--model simple"):
        pbfast.split(shapes_folder, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_names_and_default_sizes():
    assert pretrained.checked("resnet18") == pretrained.checked("timm/resnet18.a1_in1k")
    assert pretrained.checked("resnet50") == "resnet50"  # ours, from scratch
    assert [pretrained.default_size(pretrained.DEFAULT, side) for side in (96, 500)] == [112, 224]
    assert pretrained.default_size(VIT, 32) == 160
    assert pretrained.default_size("vit_base_patch32_224.augreg_in1k", 32) == 128


@pytest.mark.parametrize("name", ["dla34.in1k", "halonet26t.a1h_in1k"])
def test_a_network_that_cannot_run_at_half_its_size_keeps_its_own(name):
    assert pretrained.default_size(name, 64) == timm.get_pretrained_cfg(name).input_size[-1]


@pytest.mark.parametrize("name", ["dla46_c.in1k", "deit_tiny_distilled_patch16_224.fb_in1k"])
def test_the_probe_fits_a_convolution_as_head_and_each_of_two_heads(hub, trained, name):
    settings = replace(trained.settings, model=name, size=32, pretrained=True, mirror=False)
    classifier, labels = Classifier(settings), torch.arange(16) % 2
    images = torch.rand(16, 3, 32, 32) + labels.view(-1, 1, 1, 1)
    before = copy.deepcopy(classifier.network.get_classifier())
    probe.fit(classifier, labels, lambda indices: classifier(images[indices]))
    heads = before, classifier.network.get_classifier()
    for old, new in zip(*(h if isinstance(h, tuple) else [h] for h in heads), strict=True):
        assert not torch.equal(old.weight, new.weight)
    assert classifier.eval()(images).argmax(1).tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("resnet18.best", {}, "must be one of"),
        ("hf-hub:timm/resnet18.a1_in1k", {}, "must be one of"),
        (pretrained.DEFAULT, {"size": 100}, "multiple of 14"),
        (RESNET, {"recipe": "paper"}, "from scratch"),
    ],
)
def test_a_mistake_is_named(hub, shapes_folder, tmp_path, name, options, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.train(name, shapes_folder, tmp_path, **options)


def test_a_run_folder_cannot_name_a_place_to_load_from(trained, tmp_path):
    stored = json.loads((trained.path / "settings.json").read_text())
    (tmp_path / "settings.json").write_text(json.dumps(stored | {"model": "local-dir:models"}))
    with pytest.raises(ValueError, match="is damaged"):
        pbfast.open_run(tmp_path)
