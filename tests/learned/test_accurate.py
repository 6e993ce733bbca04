"""`weights="accurate"`, whose backbone comes from a hub."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import pbfast
from pbfast.learned import backbone
from pbfast.learned.weights import load_weights


@pytest.fixture
def disc():
    y, x = np.mgrid[:75, :90]
    inside = np.hypot(y - 35, x - 55) < 22
    return np.where(inside[..., None], (200, 60, 40), (30, 90, 160)).astype("u1"), inside


@pytest.mark.usefixtures("online")
@pytest.mark.parametrize("backend", [None, "torch"])
def test_it_outlines_a_disc_off_centre(disc, backend):
    image, inside = disc
    pb = pbfast.pblite(image, weights="accurate", backend=backend)
    assert pbfast.score([pb], [inside], regions=True, tolerance=0.015).ods > 0.9


@pytest.mark.usefixtures("online")
def test_fitting_can_start_from_it(disc, tmp_path):
    image, inside = disc
    pbfast.fit([image], [inside], regions=True, steps=1, start="accurate").save(tmp_path / "w")
    fitted, shipped = load_weights(tmp_path / "w"), load_weights("accurate")
    assert (fitted.backbone, fitted.views) == (shipped.backbone, shipped.views)
    assert (fitted.network.kernels["d1"] != shipped.network.kernels["d1"]).any()


def test_a_file_cannot_name_an_address_as_its_backbone():
    weights = replace(load_weights("accurate"), backbone="local-dir:elsewhere")
    with pytest.raises(ValueError, match="not one of timm's DINOv2 models"):
        pbfast.pblite(np.eye(4), weights=weights)


def test_the_windows_of_a_large_picture_put_each_cell_in_its_place(monkeypatch):
    without_a_model = backbone.Backbone.__new__(backbone.Backbone)
    torch.nn.Module.__init__(without_a_model)

    def means(self, rgb):
        assert max(rgb.shape) <= 48 * 16
        return torch.nn.functional.avg_pool2d(rgb, 16, ceil_mode=True)

    monkeypatch.setattr(backbone.Backbone, "whole", means)
    monkeypatch.setattr(backbone, "_fastest", lambda name, device: without_a_model)
    levels = np.random.default_rng(0).integers(256, size=(801, 1700, 3), dtype=np.uint8)
    want = torch.nn.functional.avg_pool2d(
        torch.tensor(levels).movedim(2, 0) / 255, 16, ceil_mode=True
    )
    torch.testing.assert_close(backbone.features_of_levels("", levels, 1), want.movedim(0, 2))
