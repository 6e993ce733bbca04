from collections import OrderedDict
from copy import deepcopy
from statistics import stdev

import pytest
import torch
from torch import nn

import pbfast
from pbfast.classify.data import to_float
from pbfast.classify.training import loop


def test_the_default_ignores_a_background_that_fools_standard_training(tmp_path, device):
    data = pbfast.infrared(300, 150)
    standard, default = (
        pbfast.split(
            data,
            tmp_path / str(i),
            epochs=30,
            batch_size=32,
            device=device,
            second_runs=False,
            **options,
        ).summary
        for i, options in enumerate([{"method": "standard"}, {}])
    )
    assert default["test_accuracy"] > standard["test_accuracy"] + 25
    assert default["test_gradcam_in_mask"] > standard["test_gradcam_in_mask"] + 10


def own_network():
    layers = {"conv": nn.Conv2d(3, 6, 3), "norm": nn.BatchNorm2d(6), "relu": nn.ReLU(inplace=True)}
    layers |= {"pool": nn.AdaptiveAvgPool2d(1), "flat": nn.Flatten(), "linear": nn.Linear(6, 2)}
    return nn.Sequential(OrderedDict(layers))


@pytest.mark.parametrize(
    ("method", "tuned"), [("split", "conv norm linear"), ("split-frozen", "linear")]
)
def test_each_step_trains_its_own_layers(shapes_folder, tmp_path, monkeypatch, method, tuned):
    after, record = {}, loop.Loop._record

    def watched(self, phase, optimiser):
        after[phase.name] = deepcopy(self.networks.state_dict())
        return record(self, phase, optimiser)

    def changed(first, second):
        return {
            key.split(".")[2]
            for key in first
            if "network" in key and not torch.equal(first[key], second[key])
        }

    def of(name, which):
        return {k.replace(which, "it"): v for k, v in after[name].items() if k.startswith(which)}

    monkeypatch.setattr(loop.Loop, "_record", watched)
    network = own_network()
    before = network.conv.weight.clone()
    run = pbfast.split(
        shapes_folder,
        tmp_path,
        model=network,
        layer="norm",
        method=method,
        epochs=10,
        second_runs=False,
    )
    assert [row["phase"] for row in run.metrics] == ["primary"] * 3 + ["match"] * 5 + ["tune"] * 2
    assert changed(of("primary", "primary"), of("match", "secondary")) == {"conv", "norm"}
    assert changed(of("match", "secondary"), of("tune", "secondary")) == set(tuned.split())
    assert not changed(of("primary", "primary"), of("tune", "primary"))
    assert torch.equal(network.conv.weight, before)
    assert len(pbfast.predict(run, shapes_folder / "test/images", network=network)) == 8
    with pytest.raises(ValueError, match="network="):
        pbfast.predict(run, shapes_folder / "test/images")


def test_seeds_give_mean_and_deviation_and_normalising_needs_no_mask(tmp_path):
    data = pbfast.infrared(30, 30)
    run = pbfast.split(
        data, tmp_path, method="split", normalise="mask", epochs=3, seed=4, seeds=3, validation=0.2
    )
    assert [seed.path.name for seed in run.seeds] == ["seed-4", "seed-5", "seed-6"]
    for key in ("test_gradcam_in_mask", "validation_swapped_accuracy"):
        values = [seed.summary[key] for seed in run.seeds]
        assert (run.summary[key], run.summary[f"{key}_std"]) == pytest.approx(
            (sum(values) / 3, stdev(values))
        )
    assert run.summary["test_gradcam_in_mask_std"] > 0
    normalised, images, masks = (
        run.classifier(device="cpu").normalised,
        to_float(data.test.images),
        to_float(data.test.masks),
    )
    torch.testing.assert_close(normalised(images), normalised(images * 2 + 0.1), atol=1e-3, rtol=0)
    masked = normalised(images, masks)[:, :1]
    assert masked.mean((1, 2, 3)).abs().max() < 1e-3
    assert not masked[masks == 0].any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "best"}, "method must be one of"),
        ({"model": "linear"}, "convolutional"),
        ({"layer": "middle"}, "no layer 'middle'.*features, head"),
        ({"epochs": 2, "method": "split"}, "epochs must be an integer of at least 3"),
        ({"bias": 0.5}, "generated set"),
        ({"model": nn.Conv2d(1, 2, 3)}, r"does not turn \(N, 3, 40, 40\)"),
        ({"model": nn.Flatten()}, "for 2 classes"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(shapes_folder, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.split(shapes_folder, tmp_path / "run", **{"model": "simple"} | options)
    assert not (tmp_path / "run").exists()
