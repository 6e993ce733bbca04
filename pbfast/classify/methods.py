"""The methods of `split`, as phases of the one training loop.

Arif, Yong and Mahalanobis, arXiv 2201.09144: a primary network learns from masked images, and a
secondary one learns to give its activations for the unmasked ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.classify import augmentation, backgrounds, recipes, summary
from pbfast.classify.classifier import Classifier, evaluating, named_layer, watching
from pbfast.classify.data import Data, floats
from pbfast.classify.loop import Phase
from pbfast.classify.settings import OWN_NETWORK, Settings

DEFAULT = "split-swap"
METHODS = DEFAULT, "split", "split-frozen", "standard", "swap", "masked"

_MATCH_RATE, _TUNE_RATE = 1e-3, 1e-4  # the paper's
_PRIMARY_SHARE, _TUNE_SHARE = 0.3, 0.2  # of the epochs; every method gets the same number in all
_REACH, _TINT, _SMOOTHING = 1 / 8, 0.25, 0.1
_MATCH_WEIGHT = 0.5
_LOOSE = 0.5  # the share of objects that are pasted with a rim of their own background


@dataclass(frozen=True)
class Method:
    settings: Settings
    data: Data
    primary: Classifier
    secondary: Classifier  # the one that is kept

    def phases(self) -> list[Phase]:
        name, epochs = self.settings.method, self.settings.epochs
        if name in ("standard", "swap", "masked"):
            return [self._plain(name, self.secondary, epochs, name == "swap", name == "masked")]
        first, last = (max(round(share * epochs), 1) for share in (_PRIMARY_SHARE, _TUNE_SHARE))
        primary = self._plain("primary", self.primary, first, name == DEFAULT, masked=True)
        if name == DEFAULT:
            return [primary, self._joint(epochs - first)]
        return [
            primary,
            self._match(epochs - first - last),
            self._tune(last, name == "split-frozen"),
        ]

    def _plain(
        self, name: str, classifier: Classifier, epochs: int, swap: bool, masked: bool
    ) -> Phase:
        """Cross-entropy alone. On masked images, this is step 1."""

        def loss(chosen: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
            images, masks = self._batch(chosen, epoch, swap)
            logits = classifier(images, masks if masked else None)
            return self._cross_entropy(logits, chosen), logits

        return Phase(
            name,
            epochs,
            classifier,
            lambda: recipes.optimiser(classifier, self.settings),
            loss,
            lambda: summary.evaluated(classifier, self.data.test, masked),
            some_unused=self.settings.model == OWN_NETWORK,
        )

    def _match(self, epochs: int) -> Phase:
        """Step 2: only the layers up to the matched one get a gradient."""
        return replace(
            self._secondary("match", epochs),
            prepare=lambda: recipes.adam(self.secondary, _MATCH_RATE),
            loss=lambda chosen, epoch: self._mismatch(*self._batch(chosen, epoch, swap=False))[:2],
            some_unused=True,
        )

    def _tune(self, epochs: int, frozen: bool) -> Phase:
        """Step 3."""

        def prepare() -> recipes.Optimiser:
            one = self.data.train.images[:1]
            for layer in layers_until(self.secondary, self.settings.layer, one) if frozen else ():
                layer.requires_grad_(False).eval()
            if not any(parameter.requires_grad for parameter in self.secondary.parameters()):
                raise ValueError(
                    f"nothing is left to train after the layer {self.settings.layer!r}"
                )
            return recipes.adam(self.secondary, _TUNE_RATE)

        return replace(self._plain("tune", self.secondary, epochs, False, False), prepare=prepare)

    def _joint(self, epochs: int) -> Phase:
        """Steps 2 and 3 at once, on swapped backgrounds."""

        def loss(chosen: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
            mismatch, logits, energy = self._mismatch(*self._batch(chosen, epoch, swap=True))
            return self._cross_entropy(logits, chosen) + _MATCH_WEIGHT * mismatch / energy, logits

        return replace(self._secondary("match and tune", epochs), loss=loss)

    def _secondary(self, name: str, epochs: int) -> Phase:
        """The secondary starts as a copy of the primary."""
        phase = self._plain(name, self.secondary, epochs, False, False)
        return replace(
            phase, begin=lambda: self.secondary.load_state_dict(self.primary.state_dict())
        )

    def _batch(self, chosen: Tensor, epoch: int, swap: bool) -> tuple[Tensor, Tensor]:
        """Images and masks, augmented together."""
        train, every = self.data.train, torch.ones_like(chosen, dtype=torch.bool)
        assert train.masks is not None
        view = augmentation.fast(self.settings.size, chosen, every, epoch, _REACH)
        images, masks = augmentation.tinted(view.of(train.images), _TINT), view.of(train.masks)
        if swap:
            donors = torch.randint_like(chosen, len(train))
            others = augmentation.fast(self.settings.size, donors, every, epoch, _REACH)
            raw = backgrounds.is_raw(train.images)
            cut = backgrounds.loosened(masks, _LOOSE) if self.settings.method == DEFAULT else masks
            images = backgrounds.pasted(images, cut, others.of(self._backgrounds), raw)
        return images, masks

    @cached_property
    def _backgrounds(self) -> Tensor:
        assert self.data.train.masks is not None
        return backgrounds.without_objects(self.data.train.images, self.data.train.masks)

    def _cross_entropy(self, logits: Tensor, chosen: Tensor) -> Tensor:
        labels = self.data.train.labels[chosen]
        return functional.cross_entropy(logits, labels, label_smoothing=_SMOOTHING)

    def _mismatch(self, images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The layer's mean squared error, the secondary's logits, and the target's mean square."""
        layers = [
            named_layer(c.network, self.settings.layer) for c in (self.primary, self.secondary)
        ]
        with watching(*layers) as outputs:
            with evaluating(self.primary), torch.no_grad():
                self.primary(images, masks)
            logits = self.secondary(images)
        wanted, got = (outputs[layer].float() for layer in layers)
        return functional.mse_loss(got, wanted), logits, wanted.square().mean().clamp(min=1e-8)


def layers_until(classifier: Classifier, name: str, images: Tensor) -> list[nn.Module]:
    """Those that have finished when the named one has."""
    layer = named_layer(classifier.network, name)
    with (
        evaluating(classifier),
        torch.no_grad(),
        watching(*classifier.network.modules()) as outputs,
    ):
        classifier(floats(images))
    if not isinstance(outputs.get(layer), Tensor):
        raise ValueError(f"the layer {name!r} is not run, or gives no tensor")
    order = list(outputs)
    return order[: order.index(layer) + 1]
