"""The features of a frozen vision transformer, which `timm` fetches from its hub on first use."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.arrays import Array
from pbfast.backends import devices
from pbfast.extensions import require
from pbfast.learned import hub
from pbfast.learned.designs import FEATURE_STEP

_FAMILY = "vit_*_dinov2*"
_DEPTHS = 4  # the features are the tokens after each quarter of the blocks
_LONGEST_WINDOW = 48  # cells
_OVERLAP = 4


class Backbone(nn.Module):
    """Gives (N, channels, H / 16, W / 16) for (N, 3, H, W) in [0, 1]."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = _pretrained(name)
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            values = torch.tensor(self.model.pretrained_cfg[key], device="cpu")
            self.register_buffer(buffer, values[:, None, None], persistent=False)
        self.requires_grad_(False).eval()

    def forward(self, rgb: Tensor) -> Tensor:
        """Attention costs the square of the area, so a large picture is halved, with an overlap."""
        if torch.compiler.is_exporting():  # one graph must serve every size
            return self.whole(rgb)
        axis = 2 if rgb.shape[2] >= rgb.shape[3] else 3
        cells = -(-rgb.shape[axis] // FEATURE_STEP)
        if cells <= _LONGEST_WINDOW:
            return self.whole(rgb)
        middle = cells // 2
        first, _ = rgb.tensor_split([(middle + _OVERLAP) * FEATURE_STEP], axis)
        _, second = rgb.tensor_split([(middle - _OVERLAP) * FEATURE_STEP], axis)
        before = self.forward(first).narrow(axis, 0, middle)
        after = self.forward(second).narrow(axis, _OVERLAP, cells - middle)
        return torch.cat([before, after], axis)

    def whole(self, rgb: Tensor) -> Tensor:
        """In one window. A cell is shrunk to one patch."""
        model, (height, width) = self.model, rgb.shape[2:]
        rows, columns = ((side + FEATURE_STEP - 1) // FEATURE_STEP for side in (height, width))
        margins = 0, columns * FEATURE_STEP - width, 0, rows * FEATURE_STEP - height
        patch = model.patch_embed.patch_size[0]
        small = functional.interpolate(
            functional.pad(rgb, margins, "replicate"),
            (rows * patch, columns * patch),
            mode="bicubic",
        )
        normalised = (small - self.mean) / self.deviation
        blocks = [len(model.blocks) * (i + 1) // _DEPTHS - 1 for i in range(_DEPTHS)]
        tokens = model.forward_intermediates(
            normalised.to(model.pos_embed.dtype), blocks, output_fmt="NLC", intermediates_only=True
        )
        joined = torch.cat([functional.layer_norm(some, some.shape[2:]) for some in tokens], 2)
        return joined.reshape(rgb.shape[0], rows, columns, -1).permute(0, 3, 1, 2)


def features_of_levels(name: str, levels: Array, threads: int | None) -> Tensor:
    """float32 (..., H / 16, W / 16, channels) for uint8 (..., H, W, 3), an array or a tensor."""
    given = levels if isinstance(levels, Tensor) else torch.tensor(levels, device="cpu")
    rgb = given.reshape(-1, *given.shape[-3:]).permute(0, 3, 1, 2) / 255
    with devices.using_threads(threads), devices.memory_errors():
        cells: Tensor = _fastest(name, rgb.device)(rgb).permute(0, 2, 3, 1).float()
    return cells.reshape(*given.shape[:-3], *cells.shape[1:])


@cache
def _fastest(name: str, device: torch.device) -> Backbone:
    with torch.inference_mode(False):
        backbone = Backbone(name).to(device)
        if devices.has_bfloat16(device):
            backbone.model.bfloat16()
            # On a CPU, torch's fused attention is slow in bfloat16.
            for block in backbone.model.blocks:
                block.attn.fused_attn = device.type != "cpu"
    return backbone


def _pretrained(name: str) -> Any:
    require("timm", 'weights="accurate"', "torch")
    import timm

    # The name may come from a file, and timm would take a prefix such as "hf-hub:" for an address.
    if name not in timm.list_pretrained(_FAMILY):
        raise ValueError(f"the weights name {name!r}, which is not one of timm's DINOv2 models")
    with torch.random.fork_rng([]):
        return hub.fetched(name, dynamic_img_size=True)
