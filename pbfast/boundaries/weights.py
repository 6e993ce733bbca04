"""The weights of a learned step 4.

A file is an `archives` archive with the settings of training. Each layer has `<name>.kernel`,
(outputs, inputs, size, size), and `<name>.bias`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pbfast import checks
from pbfast.backends.protocol import Floats
from pbfast.boundaries import archives
from pbfast.boundaries.layers import kernel_shapes
from pbfast.boundaries.settings import Settings
from pbfast.files import FilePath, written_whole

FORMAT = 1
_KERNEL_DTYPE = np.float16
SHIPPED_WEIGHTS = Path(__file__).with_name("bsds500.npz")


@dataclass(frozen=True, eq=False)
class Weights:
    settings: Settings
    layers: dict[str, tuple[Floats, Floats]]  # kernel and bias

    def agreeing(self, *given: Any) -> Settings:
        """These weights' settings, after a check that a user's arguments to `changed` agree."""
        if names := self.settings.differences(self.settings.changed(*given)):
            raise ValueError(
                f"the weights were not fitted with this choice of {' and '.join(names)}: use "
                'combine="classic" (--combine classic), or make weights for it with `pbfast fit`'
            )
        return self.settings

    def save(self, path: FilePath) -> None:
        with written_whole(Path(path)) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        parts: dict[str, Any] = {}
        for name, (kernel, bias) in self.layers.items():
            parts |= {f"{name}.kernel": kernel.astype(_KERNEL_DTYPE), f"{name}.bias": bias}
        archives.write(file, FORMAT, self.settings, parts)


def rounded(kernel: Floats) -> Floats:
    """As a file holds it, so that weights give the same maps before and after saving."""
    return kernel.astype(_KERNEL_DTYPE).astype(np.float32)


def load(weights: "Weights | FilePath | None") -> Weights:
    """Weights from a file; None for those that come with pbfast."""
    if isinstance(weights, Weights):
        return weights
    path = SHIPPED_WEIGHTS if weights is None else weights
    return archives.read(path, FORMAT, "weights from `pbfast fit`", _parse)


def _parse(settings: Settings, parts: archives.Parts) -> Weights:
    layers = {}
    for name, shape in kernel_shapes(settings.gradients_per_map).items():
        kernel, bias = (
            checks.floats(parts[f"{name}.{p}"], name, [1, 4]) for p in ("kernel", "bias")
        )
        layers[name] = kernel.reshape(shape), bias.reshape(shape[0])
    return Weights(settings, layers)
