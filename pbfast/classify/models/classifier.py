"""A network with its normalisation, and running it on images."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn

from pbfast.backends import devices
from pbfast.classify.data import to_float
from pbfast.classify.models import cpu_convolution, networks, pretrained
from pbfast.classify.models.activations import capture_outputs, eval_mode, logits_of
from pbfast.classify.models.fastnet import Whitening
from pbfast.classify.runs.run_settings import CUSTOM_MODEL, RunSettings

_IMAGE_DIMS = 1, 2, 3
_EPSILON = 1e-6
_CPU_BATCH_PIXELS = 1 << 16
_CPU_PRETRAINED_BATCH_PIXELS = 1 << 18  # their larger weights are cast once a batch
_GPU_BATCH_PIXELS = 1 << 21
_STATISTICS_IMAGES = 4096


class Classifier(nn.Module):
    """Gives logits for float (N, C, H, W) images, with 8 and 16 bits scaled to [0, 1]."""

    mean: Tensor
    std: Tensor
    peak_range: list[float] | None = None  # the lowest and highest peak of a training image
    usual_median = 0.0  # of a training image, which is near its background
    temperature = 1.0  # divides the logits, so that confidences are calibrated

    def __init__(
        self, settings: RunSettings, custom: nn.Module | None = None, fetch_weights: bool = False
    ) -> None:
        super().__init__()
        self.settings = settings
        self.network: nn.Module
        name, classes, size = settings.model, len(settings.classes), settings.size
        if settings.is_from_timm:
            self.network = pretrained.network(name, classes, size, fetch_weights)
        elif name != CUSTOM_MODEL:
            self.network = networks.network(name, classes, size)
            cpu_convolution.use_in(self.network)
        elif custom is None:
            raise ValueError("the run trained your own nn.Module: pass it as network= in Python")
        else:
            self.network = copy.deepcopy(custom)
        if name != CUSTOM_MODEL:  # it is faster, but a user's module may not work with it
            self.network.to(memory_format=torch.channels_last)
        channels = 3 if settings.is_from_timm else settings.channels
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("std", torch.ones(channels, 1, 1))

    def on(self, device: torch.device) -> "Classifier":
        """Moved there. On a CPU, timm's plain attention is faster in bfloat16 than the fused."""
        if device.type == "cpu" and devices.has_bfloat16(device):
            for layer in self.modules():
                if hasattr(layer, "fused_attn"):
                    vars(layer)["fused_attn"] = False
        return self.to(device)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def fit_normalisation(self, images: Tensor) -> None:
        """Takes a pretrained network's own statistics, or those of the stored training images.

        Deep images always get the latter, since they may fill a sliver of their range.
        """
        own = getattr(self.network, "pretrained_cfg", None) if self.settings.pretrained else None
        if own and self.settings.eight_bit and len(own["mean"]) == len(self.mean):
            self.mean[:, 0, 0], self.std[:, 0, 0] = self.mean.new_tensor([own["mean"], own["std"]])
            return
        step = ceil(len(images) / _STATISTICS_IMAGES)
        sample = to_float(images[::step]).to(self.device)
        self.mean[:, 0, 0] = sample.mean((0, 2, 3))
        self.std[:, 0, 0] = sample.std((0, 2, 3)).clamp(min=_EPSILON)
        for layer in self.modules():
            if isinstance(layer, Whitening):
                layer.fit(self.normalised(sample))

    def normalised(self, images: Tensor, masks: Tensor | None = None) -> Tensor:
        """The network's input; with masks, its background is 0."""
        if self.settings.normalise == "dataset":
            mean, std = self.mean, self.std
        else:
            std, mean = torch.std_mean(images, _IMAGE_DIMS, keepdim=True)
        if masks is not None and self.settings.normalise == "mask":
            count = masks.sum(_IMAGE_DIMS, keepdim=True) * images.shape[1]
            mean = (images * (masks / count.clamp(min=_EPSILON))).sum(_IMAGE_DIMS, keepdim=True)
        inputs = (images - mean) / std.clamp(min=_EPSILON)
        if masks is not None:
            inputs = inputs * masks
        if self.settings.model == CUSTOM_MODEL:
            return inputs.contiguous()
        return inputs.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)

    def forward(self, images: Tensor, masks: Tensor | None = None) -> Tensor:
        inputs = self.normalised(images, masks)
        logits = logits_of(self.network, inputs).float()
        if self.settings.mirror and not self.training:
            logits = (logits + logits_of(self.network, inputs.flip(3))) / 2
        return logits / self.temperature

    @devices.memory_errors()
    def logits(self, images: Tensor, masks: Tensor | None = None) -> Tensor:
        """For any number of stored images. The result is on the CPU."""
        pixels = _GPU_BATCH_PIXELS
        if self.device.type == "cpu":
            pixels = _CPU_PRETRAINED_BATCH_PIXELS if self.settings.pretrained else _CPU_BATCH_PIXELS
        with eval_mode(self), torch.no_grad(), autocast(self.device):
            parts = [self(*batch) for batch in self.batches(images, masks, pixels)]
        return torch.cat(parts).cpu()

    def outputs(self, images: Tensor, layers: Iterable[nn.Module]) -> dict[nn.Module, Tensor]:
        """What these layers give for a few stored images, in the order in which they finish."""
        with eval_mode(self), torch.no_grad(), capture_outputs(*layers) as outputs:
            self.network(self.normalised(to_float(images)))
        return outputs

    def batches(self, images: Tensor, masks: Tensor | None, pixels: int) -> Iterator[list[Tensor]]:
        """Stored images and any masks as floats on the device, about so many pixels at a time."""
        step = max(pixels // self.settings.size**2, 1)
        stored = [images] if masks is None else [images, masks]
        for start in range(0, len(images), step):
            yield [to_float(x[start : start + step].to(self.device)) for x in stored]


def accuracy(logits: Tensor, labels: Tensor) -> float:
    """In per cent."""
    return 100 * int((logits.argmax(1) == labels.cpu()).sum()) / len(labels)


def autocast(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=devices.has_bfloat16(device))
