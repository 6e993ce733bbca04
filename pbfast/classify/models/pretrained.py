"""Pretrained networks: timm's by name, and telling whether a user's own module is one."""

import re
from statistics import median
from typing import Any

import torch
from torch import nn

from pbfast.classify.models.networks import NETWORKS
from pbfast.learned import hub

DEFAULT = "vit_small_patch14_dinov2.lvd142m"

_MAX_OWN_SIZE = 384  # a larger one, such as DINOv2's 518, costs too much
_USUAL_SIZE = 224
_EARLY_SHARE = 0.75  # of the parameter tensors

_MIN_WIDTH = 16  # of a weight matrix that is judged
_MAX_WIDTH = 256
_TRAINED_RATIO = 1.1


def checked(model: object) -> str | nn.Module:
    """A module, one of our networks, or one of timm's with its weights' tag. It needs no hub."""
    if isinstance(model, nn.Module) or (isinstance(model, str) and model in NETWORKS):
        return model
    import timm

    # Only listed names pass: timm would take a prefix such as "hf-hub:" for an address.
    listed, name = timm.list_pretrained(), str(model).removeprefix("timm/")
    if name in listed:
        return name
    if any(known.startswith(f"{name}.") for known in listed) and _config(name).has_weights:
        return f"{name}.{_config(name).tag}"
    raise ValueError(
        f"the model must be one of {', '.join(map(repr, NETWORKS))}, or a pretrained network of "
        f"timm such as 'resnet18.a1_in1k', not {model!r}"
    )


def _config(name: str) -> Any:
    import timm

    return timm.get_pretrained_cfg(name)


def default_size(name: str, image_side: float) -> int:
    """The network's own size, or half of it for images no larger than that, if it runs there."""
    own: int = _config(name).input_size[-1]
    usual = _USUAL_SIZE if own > _MAX_OWN_SIZE else own
    wanted = [usual // 2, usual] if usual >= _USUAL_SIZE and image_side <= usual / 2 else [usual]
    sizes = (size + -size % _patch_size(name) for size in wanted)
    return next((size for size in sizes if size == own or _runs_at(name, size)), own)


def _runs_at(name: str, size: int) -> bool:
    """Windows and strides tie many networks to some sizes, which their settings do not state."""
    try:
        with torch.device("meta"):  # it finds the shapes, and computes nothing
            network(name, 2, size, with_weights=False).eval()(torch.empty(1, 3, size, size))
    except (AssertionError, RuntimeError, ValueError):
        return False
    return True


def _patch_size(name: str) -> int:
    found = re.search(r"_patch(\d+)", name)
    return int(found[1]) if found else 1


def network(name: str, classes: int, size: int, with_weights: bool) -> nn.Module:
    """With a new head. The weights come from the hub, or from its cache."""
    import timm

    if size % _patch_size(name):
        raise ValueError(f"{name} needs a size that is a multiple of {_patch_size(name)}")
    options: dict[str, Any] = {"img_size": size} if _config(name).fixed_input_size else {}
    create: Any = hub.fetched if with_weights else timm.create_model
    try:
        model: nn.Module = create(name, num_classes=classes, **options)
    except AssertionError as error:
        raise ValueError(f"{name} does not work at a size of {size}") from error
    except OSError as error:
        scratch = "Or train from scratch: --model simple for split, fastnet for train"
        raise OSError(f"{error}. {scratch}") from error
    return model


def early_parameters(network: nn.Module) -> list[nn.Parameter]:
    """Their features serve any task, so tuning changes them little or not at all."""
    parameters = list(network.parameters())
    return parameters[: int(_EARLY_SHARE * len(parameters))]


def looks_trained(network: nn.Module) -> bool:
    """Whether most weight matrices have more structure than random ones.

    The largest singular value of a random m x n matrix is about its root mean square times
    sqrt(m) + sqrt(n). Training raises it well above that.
    """
    ratios = []
    for parameter in network.parameters():
        if nn.parameter.is_lazy(parameter) or parameter.ndim < 2:
            continue
        matrix = parameter.detach().flatten(1)[:_MAX_WIDTH, :_MAX_WIDTH].float().cpu()
        is_dense = matrix.count_nonzero() > 0.9 * matrix.numel()  # unlike a start as the identity
        if min(matrix.shape) >= _MIN_WIDTH and is_dense:
            rows, columns = matrix.shape
            if_random = matrix.square().mean().sqrt() * (rows**0.5 + columns**0.5)
            ratios.append(float(torch.linalg.matrix_norm(matrix, 2) / if_random))
    return bool(ratios) and median(ratios) > _TRAINED_RATIO
