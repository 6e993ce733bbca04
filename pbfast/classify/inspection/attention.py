"""Where a network looks: Grad-CAM (Selvaraju et al. 2017), and measures of background bias."""

from math import ceil, log

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast import checks
from pbfast.backends import devices
from pbfast.classify.data import to_float
from pbfast.classify.models.activations import capture_outputs, eval_mode, logits_of, named_layer
from pbfast.classify.models.classifier import Classifier, accuracy
from pbfast.classify.training import backgrounds

_MIN_SIDE = 3  # of a map that is fine enough to show a place
_BATCH_PIXELS = 1 << 17
_MAX_MEASURED = 1000  # images
_MAX_MEASURED_PRETRAINED = 50  # each of which costs a hundred times more


@devices.memory_errors()
def maps(network: nn.Module, inputs: Tensor, layer: str | None, target: int | None) -> Tensor:
    """(N, H, W) in [0, 1], for the predicted classes or for one. The network is left as it is."""
    if layer is None:
        layers = [module for name, module in network.named_modules() if name.count(".") < 2]
        # Between a transformer's blocks, tokens are not normalised, and their maps are noisy.
        if hasattr(network, "num_prefix_tokens"):
            layers += [module for module in network.modules() if isinstance(module, nn.LayerNorm)]
            layers = list(dict.fromkeys(layers))
    else:
        layers = [named_layer(network, layer)]
    with torch.inference_mode(False), torch.enable_grad(), eval_mode(network):
        with capture_outputs(*layers) as outputs:
            # An input that wants a gradient makes a graph even if all layers are frozen.
            logits = logits_of(network, inputs.detach().clone().requires_grad_())
        score = _scores(logits, target).sum()
        activations, gradients = _last_map(list(outputs.values()), score, network, inputs)
    weights = gradients.float().mean((2, 3), keepdim=True)
    coarse = (weights * activations.float()).sum(1, keepdim=True).relu()
    heat: Tensor = functional.interpolate(coarse, inputs.shape[2:], mode="bilinear")[:, 0]
    return heat / heat.amax((1, 2), keepdim=True).clamp(min=torch.finfo().tiny)


def _scores(logits: Tensor, target: int | None) -> Tensor:
    if logits.ndim == 1 or logits.shape[1] == 1:  # one logit speaks for class 1, and against 0
        logits = torch.stack([-logits.flatten(), logits.flatten()], 1)
    if target is None:
        return logits.amax(1)
    if not 0 <= target < logits.shape[1]:
        raise ValueError(f"target must be from 0 to {logits.shape[1] - 1}, not {target}")
    return logits[:, target]


def _last_map(
    outputs: list[Tensor], score: Tensor, network: nn.Module, inputs: Tensor
) -> tuple[Tensor, Tensor]:
    """The last output that leads to the score, and its gradient, both as (N, C, H, W)."""
    candidates = [
        (output, found)
        for output in reversed(outputs)
        if output.requires_grad and (found := _as_map(output.detach(), network, inputs)) is not None
    ]
    # Maps that are too coarse are tried last.
    candidates.sort(key=lambda pair: min(pair[1].shape[2:]) < _MIN_SIDE)
    for output, activations in candidates:
        (gradient,) = torch.autograd.grad(score, output, retain_graph=True, allow_unused=True)
        gradients = None if gradient is None else _as_map(gradient, network, inputs)
        # After a transformer's last attention, only the class token may lead to the score.
        if gradients is not None and (output.ndim == 4 or gradients.any()):
            return activations, gradients
    raise ValueError("Grad-CAM needs a layer that gives (N, C, H, W) maps; name one as layer")


def _as_map(output: Tensor, network: nn.Module, inputs: Tensor) -> Tensor | None:
    """(N, C, H, W), also from the (N, tokens, C) of a vision transformer of timm."""
    if output.ndim == 4:
        return output.movedim(_channel_dim(output, network, inputs), 1)
    prefix = getattr(network, "num_prefix_tokens", None)
    if prefix is None or output.ndim != 3 or output.shape[1] <= prefix:
        return None
    patches = output[:, prefix:].mT
    count, aspect = patches.shape[2], inputs.shape[2] / inputs.shape[3]
    rows = max(round((count * aspect) ** 0.5), 1)
    fits = count % rows == 0 and abs(log(rows**2 / count / aspect)) < 0.5 / rows
    return torch.unflatten(patches, 2, (rows, -1)) if fits else None


def _channel_dim(output: Tensor, network: nn.Module, inputs: Tensor) -> int:
    """1, or 3 for a layer that gives (N, H, W, C), as those of Swin do."""
    _, first, middle, last = output.shape
    convolved = {m.out_channels for m in network.modules() if isinstance(m, nn.Conv2d)}
    if first in convolved and last not in convolved:
        return 1
    # A map has about the aspect ratio of the input.
    aspect = inputs.shape[2] / inputs.shape[3]
    return 3 if abs(log(first / middle / aspect)) < abs(log(middle / last / aspect)) else 1


def of_stored(
    classifier: Classifier,
    images: Tensor,
    masks: Tensor | None = None,
    layer: str | None = None,
    target: int | str | None = None,
) -> Tensor:
    """`maps` for any number of stored images. The result is on the CPU."""
    if isinstance(target, str):
        classes = classifier.settings.classes
        target = classes.index(checks.one_of(target, classes, "target"))
    batches = classifier.batches(images, masks, _BATCH_PIXELS)
    inputs = (classifier.normalised(*batch) for batch in batches)
    return torch.cat([maps(classifier.network, x, layer, target).cpu() for x in inputs])


def bias(
    classifier: Classifier,
    images: Tensor,
    masks: Tensor,
    labels: Tensor | None,
    logits: Tensor,
    layer: str | None = None,
) -> dict[str, float]:
    """In per cent. If the network looks nowhere in particular, its share is the mask's area."""
    most = _MAX_MEASURED_PRETRAINED if classifier.settings.pretrained else _MAX_MEASURED
    step = ceil(len(images) / most)
    heat = of_stored(classifier, images[::step], layer=layer)
    inside = to_float(masks[::step].cpu())[:, 0]
    totals = heat.sum((1, 2))
    shares = ((heat * inside).sum((1, 2)) / totals)[totals > 0]
    swapped_logits = classifier.logits(backgrounds.swapped(images, masks))
    measures = {
        "gradcam_in_mask": 100 * float(shares.sum()) / max(len(shares), 1),
        "mask_area": 100 * float(inside.mean()),
        "swapped_agreement": accuracy(swapped_logits, logits.argmax(1)),
    }
    if labels is not None:
        measures["accuracy"] = accuracy(logits, labels)
        measures["swapped_accuracy"] = accuracy(swapped_logits, labels)
    return measures
