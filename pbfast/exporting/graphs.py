"""Tracing a torch module into one ONNX graph that takes images of any number and size."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version

import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from torch import Tensor, nn

from pbfast.exporting.antialiasing import ResizingByProducts

Outputs = Tensor | tuple[Tensor, ...]

_OPSET = 18  # the oldest that torch writes, which the most runtimes read
_AXES = {0: "batch", 2: "height", 3: "width"}
# torch would fix an axis at a length of 1, and tie two axes of equal lengths.
_BATCH, _SIDES = 2, (150, 203)
_PARTS = "pbfast"  # the domain of placeholders


class _Traced(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[[Tensor], Outputs]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, image: Tensor) -> Outputs:
        with ResizingByProducts():
            return self.function(image)


def traced(
    module: nn.Module,
    function: Callable[[Tensor], Outputs],
    outputs: Mapping[str, Sequence[int | str]],
    channels: int = 3,
) -> ir.Model:
    """The model of a function of the module, for float32 (batch, channels, height, width).

    `outputs` has the results' names and shapes.
    """
    with _quietly():
        program = torch.onnx.export(
            _Traced(module, function).eval(),
            (torch.zeros(_BATCH, channels, *_SIDES, device="cpu"),),
            input_names=["image"],
            output_names=list(outputs),
            dynamic_shapes=(_AXES,),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    for output, shape in zip(program.model.graph.outputs, outputs.values(), strict=True):
        output.shape = ir.Shape(shape)
    return program.model


def placeholder(name: str, planes: Tensor) -> Tensor:
    """Stands for a part that is traced on its own, and gives (batch, 1, height, width)."""
    shape = planes.shape[0], 1, *planes.shape[2:]
    return torch.onnx.ops.symbolic(
        f"{_PARTS}::{name}", [planes], dtype=planes.dtype, shape=shape, version=1
    )


def insert(model: ir.Model, parts: Mapping[str, ir.Model]) -> None:
    """Puts a copy of each part in the place of its placeholders. The copies share their weights."""
    for name, part in parts.items():
        graph = part.graph
        for value in list(graph.initializers.values()):  # a function can hold only nodes
            constant = ir.node("Constant", [], {"value": value.const_value})
            graph.insert_before(graph[0], constant)
            value.replace_all_uses_with(constant.outputs[0])
        graph.initializers.clear()
        for node in graph:  # each copy has other sizes
            for output in node.outputs:
                output.shape = None
        function = ir.Function(_PARTS, name, graph=graph, attributes=[])
        model.functions[function.identifier()] = function
    passes.InlinePass()(model)
    passes.LiftConstantsToInitializersPass(size_limit=0)(model)
    passes.DeduplicateHashedInitializersPass()(model)
    passes.RemoveUnusedOpsetsPass()(model)
    passes.NameFixPass()(model)


def serialised(model: ir.Model, metadata: Mapping[str, str]) -> bytes:
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    model.graph.metadata_props.clear()
    model.producer_name, model.producer_version = "pbfast", version("pbfast")
    model.metadata_props.update(metadata)
    data: bytes = ir.to_proto(model).SerializeToString()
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
