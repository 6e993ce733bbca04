"""The features of a frozen vision transformer, which `timm` fetches from its hub on first use."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pbfast import devices
from pbfast.network.designs import FEATURE_STEP

_DEPTHS = 4  # the features are the tokens after each quarter of the blocks


@torch.no_grad()
def features(name: str, rgb: Tensor) -> Tensor:
    """(N, channels, H / 16, W / 16) for (N, 3, H, W) in [0, 1]; a cell is shrunk to one patch."""
    model = _model(name, rgb.device)
    height, width = rgb.shape[2:]
    whole = functional.pad(rgb, (0, -width % FEATURE_STEP, 0, -height % FEATURE_STEP), "replicate")
    patch = model.patch_embed.patch_size[0]
    size = [side // FEATURE_STEP * patch for side in whole.shape[2:]]
    small = functional.interpolate(whole, size, mode="bicubic")
    mean, deviation = (rgb.new_tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    normalised = (small - mean[:, None, None]) / deviation[:, None, None]
    blocks = [len(model.blocks) * (i + 1) // _DEPTHS - 1 for i in range(_DEPTHS)]
    tokens = model.forward_intermediates(
        normalised.to(model.pos_embed.dtype), blocks, output_fmt="NLC", intermediates_only=True
    )
    joined = torch.cat([functional.layer_norm(some, some.shape[2:]) for some in tokens], 2)
    return joined.unflatten(1, [side // patch for side in size]).permute(0, 3, 1, 2)


@cache
def _model(name: str, device: torch.device) -> Any:
    import timm

    model: Any = timm.create_model(name, pretrained=True, dynamic_img_size=True)
    if devices.has_bfloat16(device):
        model.bfloat16()
        for block in model.blocks:  # on a CPU, torch's fused attention is slow in bfloat16
            block.attn.fused_attn = device.type != "cpu"
    return model.to(device).eval().requires_grad_(False)
