"""The weights of a learned step 4, and their files. docs/fitting.md describes the format."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pbfast import checks
from pbfast.classic import archives
from pbfast.classic.settings import Settings
from pbfast.classic.vocabulary import Vocabulary
from pbfast.convnet.architecture import Architecture, Input, Layer
from pbfast.convnet.network import IntegerKernel, Network
from pbfast.files import FilePath, written_whole
from pbfast.learned import designs, format_1
from pbfast.lines.scales import Scale, checked_scale

FORMAT = 2
SHIPPED_WEIGHTS = Path(__file__).with_name("bsds500.npz")
NAMED_WEIGHTS = {"shipped": SHIPPED_WEIGHTS, "accurate": Path(__file__).with_name("accurate.npz")}
USUAL_THRESHOLD = 0.14

_COARSEST_LABEL_STEP = 4
_REFINER = "refiner."  # starts the names of its arrays


class View(NamedTuple):
    scale: float = 1
    flipped: bool = False


@dataclass(frozen=True, eq=False)
class Weights:
    network: Network
    settings: Settings
    vocabulary: Vocabulary | None = None  # without one, k-means is fitted to each image
    scale: Scale = 1  # the default of `pblite`
    threshold: float = USUAL_THRESHOLD  # the best one for binary edges
    canny_boost: float = 0  # the network's map is multiplied by 1 + this times Canny's
    backbone: str | None = None  # timm's name of the model that gives the input "features"
    views: tuple[View, ...] = (View(),)  # with a backbone, the map is the mean over these
    refiner: Network | None = None  # does the work of the network on large octaves

    @cached_property
    def input_names(self) -> set[str]:
        return {one.name for one in self.network.architecture.inputs}

    @property
    def label_step(self) -> int:
        """The gradients are taken at every second label."""
        return self.network.architecture.steps.get("gradients", 2 * _COARSEST_LABEL_STEP) // 2

    def check_settings(self, *given: Any) -> None:
        """That a user's arguments to `Settings.changed` agree with these weights."""
        if all(value is None for value in given):
            return
        if names := self.settings.differences(self.settings.changed(*given)):
            raise ValueError(
                f"the weights were not fitted with this choice of {' and '.join(names)}: use "
                'combine="classic" (--combine classic), or make weights for it with `pbfast fit`'
            )

    def save(self, path: FilePath) -> None:
        with written_whole(Path(path)) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        parts = _network_arrays(self.network) | (
            self.vocabulary.arrays() if self.vocabulary else {}
        )
        if self.refiner:
            parts |= {_REFINER + name: part for name, part in _network_arrays(self.refiner).items()}
        archives.write(
            file,
            FORMAT,
            self.settings,
            parts,
            **_tables(self.network),
            refiner=self.refiner and _tables(self.refiner),
            scale=self.scale,
            threshold=self.threshold,
            canny_boost=self.canny_boost,
            backbone=self.backbone,
            views=[view._asdict() for view in self.views],
        )


def load_weights(weights: Weights | FilePath | None) -> Weights:
    """From a file or by name; None for the default ones."""
    if isinstance(weights, Weights):
        return weights
    if weights is None or weights in NAMED_WEIGHTS:
        return _named(str(weights or "shipped"))
    return archives.read(weights, FORMAT, "weights from `pbfast fit`", _parse)


@cache
def _named(name: str) -> Weights:
    return load_weights(NAMED_WEIGHTS[name])


def _tables(network: Network) -> dict[str, Any]:
    inputs, layers = network.architecture.inputs, network.architecture.layers
    return {
        "inputs": [one._asdict() for one in inputs],
        "layers": [one._asdict() for one in layers],
    }


def _architecture(tables: archives.Parts, possible: Callable[[Input], bool]) -> Architecture:
    inputs = tuple(Input(**one) for one in tables["inputs"])
    for one in filterfalse(possible, inputs):
        raise ValueError(f"pbfast cannot supply its input {one.name}")
    return Architecture(inputs, tuple(Layer(**layer) for layer in tables["layers"]))


def _network_arrays(network: Network) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    for layer in network.architecture.convolutions:
        if network.map_scales:
            values, scales = network.integer_kernel(layer)
            parts[f"{layer.name}.kernel"] = values
            parts[f"{layer.name}.kernel_scales"] = scales
        else:
            parts[f"{layer.name}.kernel"] = network.kernels[layer.name].astype(np.float16)
        parts[f"{layer.name}.bias"] = network.biases[layer.name]
    for name, scales in (network.map_scales or {}).items():
        parts[f"{name}.map_scales"] = scales
    return parts


def _parse(settings: Settings, parts: archives.Parts) -> Weights:
    gradients = settings.gradient_channels
    if parts["format"] == 1:
        network = _parse_network(format_1.architecture(gradients), parts)
        return Weights(network, settings, canny_boost=format_1.CANNY_BOOST)
    possible = {("pixels", 4, 1), ("edges", 8, 1)} | {("gradients", gradients, s) for s in (4, 8)}
    architecture = _architecture(
        parts, lambda one: one in possible or bool(one.name == "features" and parts["backbone"])
    )
    refiner = None
    if tables := parts.get("refiner"):
        own = {
            name.removeprefix(_REFINER): parts[name] for name in parts if name.startswith(_REFINER)
        }
        refiner = _parse_network(_architecture(tables, designs.REFINER.inputs.__contains__), own)
    return Weights(
        _parse_network(architecture, parts),
        settings,
        Vocabulary.of_arrays(settings, None, parts) if "textons" in parts else None,
        checked_scale(parts["scale"]),
        checks.fraction(parts["threshold"], "threshold", zero=False),
        checks.fraction(parts["canny_boost"], "canny_boost"),
        parts["backbone"],
        tuple(View(**view) for view in parts["views"]),
        refiner,
    )


def _parse_network(architecture: Architecture, parts: archives.Parts) -> Network:
    def numbers(name: str, *shape: int) -> Any:
        return checks.floats(parts[name], name, [len(shape)]).reshape(shape)

    map_scales = None
    if f"{architecture.layers[0].name}.map_scales" in parts:
        map_scales = {
            name: numbers(f"{name}.map_scales", channels)
            for name, channels in architecture.channels.items()
        }
        checks.positive_numbers([scales.min() for scales in map_scales.values()], "map_scales")
    kernels, biases = {}, {}
    for layer in architecture.convolutions:
        kernel = numbers(f"{layer.name}.kernel", *architecture.kernel_shape(layer))
        if map_scales:
            scales = numbers(f"{layer.name}.kernel_scales", layer.channels)
            kernel = IntegerKernel(kernel, scales).as_floats(map_scales[layer.source])
        kernels[layer.name] = kernel
        biases[layer.name] = numbers(f"{layer.name}.bias", layer.channels)
    return Network(architecture, kernels, biases, map_scales)
