"""A linear probe: fitting a pretrained network's last layer alone, before the rest is tuned.

Tuning from a random head would send large, meaningless gradients into good features.
"""

from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.classify.models.activations import capture_outputs, eval_mode
from pbfast.classify.models.classifier import Classifier, autocast
from pbfast.classify.training import calibration

_IMAGES = 800  # in all, unless that leaves a class fewer than the next
_IMAGES_PER_CLASS = 50
_MIN_VIEWS = 256  # fewer images are each augmented several times
_BATCH = 16
_PENALTY = 10.0  # on the squared weights, against the summed loss, for features of deviation 1
_ITERATIONS = 100
_FOLDS = 10

_Head = nn.Linear | nn.Conv2d


def fit(
    classifier: Classifier, labels: Tensor, logits_for: Callable[[Tensor], Tensor]
) -> float | None:
    """`logits_for` runs the classifier on the training images of these indices, augmented.

    Returns the temperature that cross-validation finds, as a share of the logits' spread: tuning
    changes their scale. A network that is not pretrained, or does not end in a linear layer, is
    left as it is.
    """
    if not classifier.settings.pretrained:
        return None
    class_count = len(classifier.settings.classes)
    indices = _sample(labels, class_count)
    with eval_mode(classifier), torch.no_grad(), autocast(classifier.device), ExitStack() as hooks:
        classifier.training = True  # or it would also run the mirror image
        heads = _heads(classifier, partial(logits_for, indices[:1]))
        if not heads:
            return None
        features: dict[nn.Module, list[Tensor]] = {head: [] for head in heads}

        def keep(head: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            features[head].append(inputs[0].flatten(1).float())

        for head in heads:
            hooks.enter_context(head.register_forward_pre_hook(keep))
        for batch in torch.split(indices, _BATCH):
            logits_for(batch)
    # Each class counts as much as it does in the whole set.
    counts, sampled = (x.bincount(minlength=class_count) for x in (labels, labels[indices]))
    class_weights = counts / sampled.clamp(min=1)
    for head in heads:
        inputs = torch.cat(features[head])
        _logistic_regression(head, inputs, labels[indices], class_weights)
    return _temperature(head, inputs, labels.cpu(), indices.cpu(), class_weights)


def _temperature(
    head: _Head, features: Tensor, labels: Tensor, indices: Tensor, class_weights: Tensor
) -> float | None:
    """All views of an image are in one fold, and together they count as one image."""
    images, image_of_view = torch.unique(indices, return_inverse=True)
    if len(images) < calibration.MIN_IMAGES:
        return None

    def logits_of(layer: _Head, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, layer.weight.flatten(1), layer.bias).detach().cpu()

    trial, logits, targets = deepcopy(head), logits_of(head, features), labels[indices]
    spread = calibration.spread(logits)
    for fold in calibration.folds(labels[images], _FOLDS):
        held_out = fold[image_of_view]
        kept_labels = targets[~held_out].to(features.device)
        _logistic_regression(trial, features[~held_out], kept_labels, class_weights)
        logits[held_out] = logits_of(trial, features[held_out])
    weights = class_weights.cpu()[targets]
    temperature = calibration.from_held_out(logits, targets, weights * len(images) / weights.sum())
    return temperature / spread if spread else None


def _heads(classifier: Classifier, run_on_one_image: Callable[[], object]) -> list[_Head]:
    """The last layer, if it is linear or a 1x1 convolution. A network of timm may have several."""
    network = classifier.network
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    with capture_outputs(*layers) as outputs:
        run_on_one_image()
    last = list(outputs) if hasattr(network, "pretrained_cfg") else list(outputs)[-1:]
    return [
        layer
        for layer in layers
        if layer in last
        and outputs[layer].numel() == len(layer.weight) == len(classifier.settings.classes)
        and layer.weight.shape[2:] in ((), (1, 1))
    ]


def _sample(labels: Tensor, class_count: int) -> Tensor:
    most = max(_IMAGES // class_count, _IMAGES_PER_CLASS)
    order = torch.randperm(len(labels), device=labels.device)
    indices = torch.cat([order[labels[order] == label][:most] for label in range(class_count)])
    return indices.repeat(max(_MIN_VIEWS // len(indices), 1))


def _logistic_regression(
    head: _Head, features: Tensor, labels: Tensor, class_weights: Tensor
) -> None:
    mean = features.mean(0) * (head.bias is not None)
    scale = (features - mean).std().clamp(min=1e-6)
    standardised = (features - mean) / scale
    weight = torch.zeros_like(head.weight.flatten(1), requires_grad=True)
    bias = weight.new_zeros(len(weight), requires_grad=head.bias is not None)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = functional.linear(standardised, weight, bias)
        penalty = _PENALTY / 2 * weight.square().sum() / len(labels)
        total = functional.cross_entropy(logits, labels, class_weights) + penalty
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    with torch.no_grad():
        head.weight.copy_((weight / scale).view_as(head.weight))
        if head.bias is not None:
            head.bias.copy_(bias - weight / scale @ mean)
