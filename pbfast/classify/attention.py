"""Where a network looks: Grad-CAM (Selvaraju et al. 2017), and measures of background bias."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.classify import backgrounds, summary
from pbfast.classify.classifier import Classifier, evaluating, named_layer, watching
from pbfast.classify.data import floats

_LEAST_SIDE = 3  # of a map that says where
_PIXELS_AT_ONCE, _MOST_MEASURED = 1 << 17, 1000


def maps(network: nn.Module, inputs: Tensor, layer: str | None, target: int | None) -> Tensor:
    """(N, H, W) in [0, 1], for the predicted classes or for one. The network is left as it is."""
    if layer is None:
        layers = [module for name, module in network.named_modules() if name.count(".") < 2]
    else:
        layers = [named_layer(network, layer)]
    with torch.inference_mode(False), torch.enable_grad(), evaluating(network):
        with watching(*layers) as outputs:
            # This makes a graph even if all is frozen.
            logits = network(inputs.detach().clone().requires_grad_())
        found = [
            x for x in outputs.values() if isinstance(x, Tensor) and x.ndim == 4 and x.requires_grad
        ]
        if not found:
            raise ValueError(
                "Grad-CAM needs a layer that gives (N, C, H, W) maps; name one as layer"
            )
        if target is not None and not 0 <= target < logits.shape[1]:
            raise ValueError(f"target must be from 0 to {logits.shape[1] - 1}, not {target}")
        activations = ([x for x in found if min(x.shape[2:]) >= _LEAST_SIDE] or found)[-1]
        scores = logits.amax(1) if target is None else logits[:, target]
        (gradients,) = torch.autograd.grad(scores.sum(), activations)
    weighted = gradients.float().mean((2, 3), keepdim=True) * activations.detach().float()
    heat: Tensor = functional.interpolate(
        weighted.sum(1, keepdim=True).relu(), inputs.shape[2:], mode="bilinear"
    )[:, 0]
    return heat / heat.amax((1, 2), keepdim=True).clamp(min=torch.finfo().tiny)


def of_stored(
    classifier: Classifier,
    images: Tensor,
    masks: Tensor | None = None,
    layer: str | None = None,
    target: int | None = None,
) -> Tensor:
    batches = classifier.batches(images, masks, _PIXELS_AT_ONCE)
    inputs = (classifier.normalised(*batch) for batch in batches)
    return torch.cat([maps(classifier.network, x, layer, target).cpu() for x in inputs])


def bias(
    classifier: Classifier,
    images: Tensor,
    masks: Tensor,
    labels: Tensor | None,
    layer: str | None = None,
) -> dict[str, float]:
    """In per cent. If the network looks nowhere in particular, its share is the mask's area."""
    step = -(-len(images) // _MOST_MEASURED)
    heat, inside = (
        of_stored(classifier, images[::step], layer=layer),
        floats(masks[::step].cpu())[:, 0],
    )
    totals = heat.sum((1, 2))
    shares = ((heat * inside).sum((1, 2)) / totals)[totals > 0]
    own, other = (classifier.logits(x) for x in (images, backgrounds.swapped(images, masks)))
    measures = {
        "gradcam_in_mask": 100 * float(shares.sum()) / max(len(shares), 1),
        "mask_area": 100 * float(inside.mean()),
        "swapped_agreement": summary.accuracy(other, own.argmax(1)),
    }
    if labels is not None:
        measures["accuracy"] = summary.accuracy(own, labels)
        measures["swapped_accuracy"] = summary.accuracy(other, labels)
    return measures
