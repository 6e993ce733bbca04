"""Ordinary training and the methods of `split`, as phases of the classifiers' training loop.

Arif, Yong and Mahalanobis, arXiv 2201.09144: a primary network learns from masked images, and a
secondary one learns to give its activations for the unmasked ones.
"""

import copy
from dataclasses import replace
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.classify.data import Subset
from pbfast.classify.models.activations import capture_outputs, eval_mode, named_layer
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.models.networks import NETWORKS
from pbfast.classify.training import augmentation, backgrounds, probe, recipes
from pbfast.classify.training.loop import Phase

DEFAULT = "swap"
WITH_PRIMARY = "split-swap", "split", "split-frozen"
METHODS = DEFAULT, *WITH_PRIMARY, "standard", "masked"

_MATCH_LR = 1e-3  # the paper's
_TUNE_LR = 1e-4  # the paper's
_PRIMARY_SHARE = 0.3  # of the epochs; every method gets the same number in all
_TUNE_SHARE = 0.2
_MAX_SHIFT = 1 / 8  # of the side
_MATCH_WEIGHT = 0.5
_RIM_SHARE = 0.5  # of the pasted objects keep a few pixels of their original background


class Method:
    def __init__(self, classifier: Classifier, train: Subset) -> None:
        self.settings = classifier.settings
        self.train = train
        self.secondary = self.primary = classifier  # the secondary is the one that is kept
        if self.settings.method in WITH_PRIMARY:
            self.primary = copy.deepcopy(classifier)
        self.networks: nn.Module = classifier
        if self.settings.method:
            self.networks = nn.ModuleDict({"primary": self.primary, "secondary": classifier})

    def phases(self) -> list[Phase]:
        name, epochs = self.settings.method or "train", self.settings.epochs
        if name not in WITH_PRIMARY:
            swap, masked = name == "swap", name == "masked"
            return [self._supervised(name, self.secondary, epochs, swap=swap, masked=masked)]
        primary_epochs = max(round(_PRIMARY_SHARE * epochs), 1)
        primary = self._supervised(
            "primary", self.primary, primary_epochs, swap=name == "split-swap", masked=True
        )
        if name == "split-swap":
            return [primary, self._match_and_tune(epochs - primary_epochs)]
        tune_epochs = max(round(_TUNE_SHARE * epochs), 1)
        match = self._match(epochs - primary_epochs - tune_epochs)
        return [primary, match, self._tune(tune_epochs, frozen=name == "split-frozen")]

    def _supervised(
        self,
        name: str,
        classifier: Classifier,
        epochs: int,
        *,
        swap: bool = False,
        masked: bool = False,
    ) -> Phase:
        """Cross-entropy alone. On masked images, this is step 1."""

        def logits_for(indices: Tensor, epoch: int = 0) -> Tensor:
            if self.settings.method:
                images, masks = self._batch(indices, epoch, swap)
            else:
                images = augmentation.ordinary(self.train.images, indices, epoch, classifier)
            logits: Tensor = classifier(images, masks if masked else None)
            return logits

        def loss(indices: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
            logits = logits_for(indices, epoch)
            return self._cross_entropy(logits, indices), logits

        return Phase(
            name,
            epochs,
            classifier,
            make_optimiser=partial(recipes.optimiser, classifier, self.settings),
            loss=loss,
            masked=masked,
            on_start=partial(probe.fit, classifier, self.train.labels, logits_for),
            find_unused_parameters=self.settings.model not in NETWORKS,
        )

    def _match(self, epochs: int) -> Phase:
        """Step 2: only the layers up to the matched one get a gradient."""

        def loss(indices: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
            wanted, got, logits = self._activations(*self._batch(indices, epoch, swap=False))
            return functional.mse_loss(got, wanted), logits

        return replace(
            self._supervised("match", self.secondary, epochs),
            on_start=self._copy_primary,
            make_optimiser=partial(self._papers_optimiser, _MATCH_LR),
            loss=loss,
            find_unused_parameters=True,
        )

    def _tune(self, epochs: int, frozen: bool) -> Phase:
        """Step 3."""
        name = self.settings.layer

        def make_optimiser() -> recipes.Optimiser:
            if frozen:
                network = self.secondary.network
                order = list(self.secondary.outputs(self.train.images[:1], network.modules()))
                for layer in order[: order.index(named_layer(network, name)) + 1]:
                    layer.requires_grad_(False).eval()
            if not any(parameter.requires_grad for parameter in self.secondary.parameters()):
                raise ValueError(f"nothing is left to train after the layer {name!r}")
            return self._papers_optimiser(_TUNE_LR)

        phase = self._supervised("tune", self.secondary, epochs)
        return replace(phase, on_start=lambda: None, make_optimiser=make_optimiser)

    def _match_and_tune(self, epochs: int) -> Phase:
        """Steps 2 and 3 at once, on swapped backgrounds."""

        def loss(indices: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
            wanted, got, logits = self._activations(*self._batch(indices, epoch, swap=True))
            energy = wanted.square().mean().clamp(min=1e-8)
            mismatch = _MATCH_WEIGHT * functional.mse_loss(got, wanted) / energy
            return self._cross_entropy(logits, indices) + mismatch, logits

        phase = self._supervised("match and tune", self.secondary, epochs)
        return replace(phase, on_start=self._copy_primary, loss=loss)

    def _papers_optimiser(self, lr: float) -> recipes.Optimiser:
        """The paper's rates would ruin a pretrained network."""
        if self.settings.pretrained:
            return recipes.optimiser(self.secondary, self.settings)
        return recipes.adam(self.secondary, lr)

    def _copy_primary(self) -> None:
        self.secondary.load_state_dict(self.primary.state_dict())

    def _batch(self, indices: Tensor, epoch: int, swap: bool) -> tuple[Tensor, Tensor]:
        """Images and masks, augmented together."""
        train, size, mirror = self.train, self.settings.size, self.settings.mirroring
        assert train.masks is not None
        every = torch.ones_like(indices, dtype=torch.bool)
        view = augmentation.flip_and_shift(size, indices, every, epoch, _MAX_SHIFT, mirror)
        images, masks = view.of(train.images), view.of(train.masks)
        if self.settings.tinting:
            images = augmentation.tinted(images)
        if not swap:
            return images, masks
        donors = torch.randint_like(indices, len(train))
        donor_view = augmentation.flip_and_shift(size, donors, every, epoch, _MAX_SHIFT, mirror)
        cutouts = masks
        if self.settings.method == "split-swap":
            cutouts = backgrounds.with_soft_rim(masks, _RIM_SHARE)
        scenes = donor_view.of(self._backgrounds)
        return backgrounds.pasted(images, cutouts, scenes, backgrounds.is_raw(train.images)), masks

    @cached_property
    def _backgrounds(self) -> Tensor:
        assert self.train.masks is not None
        return backgrounds.without_objects(self.train.images, self.train.masks)

    def _cross_entropy(self, logits: Tensor, indices: Tensor) -> Tensor:
        labels, smoothing = self.train.labels[indices], self.settings.label_smoothing
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing)

    def _activations(self, images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Those of the primary for masked images, those of the secondary, and its logits."""
        primary_layer = named_layer(self.primary.network, self.settings.layer)
        secondary_layer = named_layer(self.secondary.network, self.settings.layer)
        with capture_outputs(primary_layer, secondary_layer) as outputs:
            with eval_mode(self.primary), torch.no_grad():
                self.primary(images, masks)
            logits = self.secondary(images)
        return outputs[primary_layer].float(), outputs[secondary_layer].float(), logits


def matched_layer(classifier: Classifier, name: str | None, images: Tensor) -> str:
    """The named one, or else "features", or else the last block that gives a map or tokens."""
    if name is not None:
        if not classifier.outputs(images, [named_layer(classifier.network, name)]):
            raise ValueError(f"the layer {name!r} is not run, or gives no tensor")
        return name
    names = {m: name for name, m in classifier.network.named_modules() if name.count(".") < 2}
    outputs = classifier.outputs(images, names)
    if any(names[layer] == "features" for layer in outputs):
        return "features"
    for layer, output in reversed(outputs.items()):
        if sum(length > 1 for length in output.shape[1:]) > 1:
            return str(names[layer])
    raise ValueError("no layer of the network gives a map to match; name one as layer")
