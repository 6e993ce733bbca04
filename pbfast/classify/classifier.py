"""A network with its normalisation, and running it on images."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from pbfast import devices
from pbfast.classify import networks
from pbfast.classify.data import floats
from pbfast.classify.fastnet import Whitening
from pbfast.classify.settings import OWN_NETWORK, Settings

_IMAGE = 1, 2, 3
_TINY = 1e-6
_CPU_PIXELS, _GPU_PIXELS = 1 << 16, 1 << 21  # in a batch of predictions
_FITTED_ON = 4096


class Classifier(nn.Module):
    """Gives logits for float (N, C, H, W) images, with 8 and 16 bits scaled to [0, 1]."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: Settings, own: nn.Module | None = None) -> None:
        super().__init__()
        self.settings = settings
        if settings.model != OWN_NETWORK:
            self.network: nn.Module = networks.network(
                settings.model, len(settings.classes), settings.size
            )
        elif own is None:
            raise ValueError("the run trained your own nn.Module: pass it as network= in Python")
        else:
            self.network = copy.deepcopy(own)
        self.register_buffer("mean", torch.zeros(settings.channels, 1, 1))
        self.register_buffer("std", torch.ones(settings.channels, 1, 1))

    def placed(self, device: torch.device) -> "Classifier":
        """Only our own networks are known to work with channels last."""
        own = self.settings.model == OWN_NETWORK
        layout = torch.preserve_format if own else torch.channels_last
        self.to(device=device, memory_format=layout)  # type: ignore[call-overload]
        return self

    def adapt(self, images: Tensor) -> None:
        """Take the statistics of the stored training images."""
        sample = floats(images[:: -(-len(images) // _FITTED_ON)]).to(self.mean.device)
        self.mean[:, 0, 0] = sample.mean((0, 2, 3))
        self.std[:, 0, 0] = sample.std((0, 2, 3)).clamp(min=_TINY)
        for layer in self.modules():
            if isinstance(layer, Whitening):
                layer.fit(self.normalised(sample))

    def normalised(self, images: Tensor, masks: Tensor | None = None) -> Tensor:
        """The network's input; with masks, its background is 0."""
        if self.settings.normalise == "dataset":
            mean, std = self.mean, self.std
        else:
            std, mean = torch.std_mean(images, _IMAGE, keepdim=True)
        if masks is not None and self.settings.normalise == "mask":
            weights = masks / (masks.sum(_IMAGE, keepdim=True) * images.shape[1]).clamp(min=_TINY)
            mean = (images * weights).sum(_IMAGE, keepdim=True)
        inputs = (images - mean) / std.clamp(min=_TINY)
        inputs = inputs if masks is None else inputs * masks
        if self.settings.model == OWN_NETWORK:
            return inputs.contiguous()
        return inputs.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)

    def forward(self, images: Tensor, masks: Tensor | None = None) -> Tensor:
        inputs = self.normalised(images, masks)
        logits: Tensor = self.network(inputs).float()
        if self.settings.mirror and not self.training:
            logits = (logits + self.network(inputs.flip(3))) / 2
        return logits

    def logits(self, images: Tensor, masks: Tensor | None = None) -> Tensor:
        """For any number of stored images, on the CPU."""
        device = self.mean.device
        batches = self.batches(images, masks, _CPU_PIXELS if device.type == "cpu" else _GPU_PIXELS)
        with evaluating(self), torch.no_grad(), fast_precision(device):
            parts = [self(*batch) for batch in batches]
        return torch.cat(parts).cpu()

    def batches(self, images: Tensor, masks: Tensor | None, pixels: int) -> Iterator[list[Tensor]]:
        """Stored images and any masks as floats on the device, about so many pixels at a time."""
        step, given = max(pixels // self.settings.size**2, 1), (images, masks)
        for first in range(0, len(images), step):
            some = (x[first : first + step] for x in given if x is not None)
            yield [floats(x.to(self.mean.device)) for x in some]


def fast_precision(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=devices.has_bfloat16(device))


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def watching(*modules: nn.Module) -> Iterator[dict[nn.Module, Any]]:
    """The outputs of these modules, in the order in which they finish."""
    outputs: dict[nn.Module, Any] = {}

    def keep(module: nn.Module, _: object, output: Any) -> Any:
        outputs[module] = output
        return output.clone() if isinstance(output, Tensor) else None  # the next may work in place

    hooks = [module.register_forward_hook(keep) for module in modules]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()


def named_layer(network: nn.Module, name: str) -> nn.Module:
    try:
        return network.get_submodule(name)
    except AttributeError:
        names = ", ".join(name for name, _ in network.named_children())
        raise ValueError(f"the network has no layer {name!r}; its top level has {names}") from None
