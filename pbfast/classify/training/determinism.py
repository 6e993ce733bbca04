"""Making attention's gradients the same in every run on a GPU, so that resuming changes nothing.

They are so only under `torch.use_deterministic_algorithms`. That also makes some common layers
raise, adaptive pooling among them, so it is switched on only for attention's own backward pass.
"""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


def attention_kernels(device: torch.device) -> AbstractContextManager[object]:
    """For the forward pass: all but cuDNN's, whose backward pass has no deterministic form."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(kernels) if device.type == "cuda" else nullcontext()


def backward(loss: Tensor) -> None:
    before = torch.get_deterministic_debug_mode()  # "error" is use_deterministic_algorithms(True)
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if "ScaledDotProduct" in node.name():
                node.register_prehook(lambda _: torch.set_deterministic_debug_mode("error"))
                node.register_hook(lambda *_: torch.set_deterministic_debug_mode(before))
    try:
        torch.autograd.backward(loss)
    finally:
        torch.set_deterministic_debug_mode(before)
