"""Looking into a network: its layers by name, and what they give."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from torch import Tensor, nn


def named_layer(network: nn.Module, name: str) -> nn.Module:
    try:
        return network.get_submodule(name)
    except AttributeError:
        names = ", ".join(name for name, _ in network.named_children())
        raise ValueError(f"the network has no layer {name!r}; its top level has {names}") from None


def main_output(output: object) -> Tensor | None:
    """A module's tensor, or else its "logits", or else the first tensor in its tuple or dict."""
    if isinstance(output, Tensor):
        return output
    if isinstance(output, Mapping):
        output = [output.get("logits"), *output.values()]
    elif hasattr(output, "logits"):
        output = [output.logits]
    for part in output if isinstance(output, list | tuple) else ():
        if (tensor := main_output(part)) is not None:
            return tensor
    return None


def logits_of(network: nn.Module, inputs: Tensor) -> Tensor:
    output = network(inputs)
    logits = main_output(output)
    if logits is None:
        raise ValueError(f"the network gives a {type(output).__name__}, which holds no logits")
    return logits


@contextmanager
def eval_mode(module: nn.Module) -> Iterator[None]:
    """Afterwards, each part is in the mode that it was in."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def capture_outputs(*modules: nn.Module) -> Iterator[dict[nn.Module, Tensor]]:
    """The main outputs of these modules, in the order in which they finish."""
    outputs: dict[nn.Module, Tensor] = {}

    def capture(module: nn.Module, _: object, output: object) -> Tensor | None:
        if (tensor := main_output(output)) is not None:
            outputs[module] = tensor
        # The next layer gets a copy, since it may work in place.
        return output.clone() if isinstance(output, Tensor) else None

    hooks = [module.register_forward_hook(capture) for module in modules]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()
