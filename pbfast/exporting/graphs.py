"""Tracing a torch module into one ONNX graph that takes images of any number and size."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor, nn

from pbfast.exporting.antialiasing import ResizingByProducts

Outputs = tuple[Tensor, ...]

_OPSET = 18  # the oldest that torch writes, which the most runtimes read
_AXES = {0: "batch", 2: "height", 3: "width"}
# torch would fix an axis at a length of 1, and tie two axes of equal lengths.
_EXAMPLE = 2, 3, 150, 203


class _Traced(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[[Any, Tensor], Outputs]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, image: Tensor) -> Outputs:
        with ResizingByProducts():
            return self.function(self.module, image)


def serialised(
    module: nn.Module,
    function: Callable[[Any, Tensor], Outputs],
    outputs: Mapping[str, Sequence[int | str]],
    metadata: Mapping[str, str],
) -> bytes:
    """The model of `function(module, image)`, for a float32 image of (batch, 3, height, width).

    `outputs` has the results' names and shapes.
    """
    from onnx_ir import Shape

    with _quietly():
        program = torch.onnx.export(
            _Traced(module, function).eval(),
            (torch.zeros(_EXAMPLE, device="cpu"),),
            input_names=["image"],
            output_names=list(outputs),
            dynamic_shapes=(_AXES,),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model
    for output, shape in zip(model.graph.outputs, outputs.values(), strict=True):
        output.shape = Shape(shape)
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    model.graph.metadata_props.clear()
    model.producer_name, model.producer_version = "pbfast", version("pbfast")
    model.metadata_props.update(metadata)
    data: bytes = program.model_proto.SerializeToString()
    return data


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own insides, which a user can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
