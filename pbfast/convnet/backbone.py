"""The features of a frozen vision transformer, which `timm` fetches from its hub on first use."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pbfast import devices
from pbfast.arrays import Array
from pbfast.convnet.designs import FEATURE_STEP

_FAMILY = "vit_*_dinov2*"
_DEPTHS = 4  # the features are the tokens after each quarter of the blocks
_LONGEST_WINDOW = 48  # cells
_OVERLAP = 4


def features_of_levels(name: str, levels: Array, threads: int | None) -> Tensor:
    """float32 (..., H / 16, W / 16, channels) for uint8 (..., H, W, 3), an array or a tensor."""
    given = levels if isinstance(levels, Tensor) else torch.tensor(levels, device="cpu")
    rgb = given.reshape(-1, *given.shape[-3:]).permute(0, 3, 1, 2) / 255
    with devices.using_threads(threads), devices.memory_errors():
        cells = _in_windows(name, rgb).permute(0, 2, 3, 1).float()
    return cells.reshape(*given.shape[:-3], *cells.shape[1:])


def _in_windows(name: str, rgb: Tensor) -> Tensor:
    """Attention costs the square of the area, so a large picture is halved, with an overlap."""
    axis = 2 if rgb.shape[2] >= rgb.shape[3] else 3
    cells = -(-rgb.shape[axis] // FEATURE_STEP)
    if cells <= _LONGEST_WINDOW:
        return features(name, rgb)
    middle = cells // 2
    first, _ = rgb.tensor_split([(middle + _OVERLAP) * FEATURE_STEP], axis)
    _, second = rgb.tensor_split([(middle - _OVERLAP) * FEATURE_STEP], axis)
    before = _in_windows(name, first).narrow(axis, 0, middle)
    after = _in_windows(name, second).narrow(axis, _OVERLAP, cells - middle)
    return torch.cat([before, after], axis)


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
    return joined.reshape(len(rgb), size[0] // patch, size[1] // patch, -1).permute(0, 3, 1, 2)


@cache
def _model(name: str, device: torch.device) -> Any:
    import timm

    # The name may come from a file, and timm would take a prefix such as "hf-hub:" for an address.
    if name not in timm.list_pretrained(_FAMILY):
        raise ValueError(f"the weights name {name!r}, which is not one of timm's DINOv2 models")
    try:
        with torch.random.fork_rng([]), torch.inference_mode(False):
            model: Any = timm.create_model(name, pretrained=True, dynamic_img_size=True)
    except (OSError, RuntimeError) as error:
        raise OSError(
            f"these weights need timm/{name} from huggingface.co, which cannot be reached. "
            "Run once with a network, or copy that model's folder into ~/.cache/huggingface/hub"
        ) from error
    if devices.has_bfloat16(device):
        model.bfloat16()
        for block in model.blocks:  # on a CPU, torch's fused attention is slow in bfloat16
            block.attn.fused_attn = device.type != "cpu"
    return model.to(device).eval().requires_grad_(False)
