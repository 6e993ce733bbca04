"""What a user asks of `train` or `split`, and the defaults that fill in the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import ceil

import torch
from torch import nn

from pbfast import checks
from pbfast.classify.data import Data, Subset
from pbfast.classify.models import pretrained
from pbfast.classify.models.networks import NETWORKS
from pbfast.classify.runs.run_settings import CUSTOM_MODEL, MAX_SEEDS, NORMALISATIONS, RunSettings
from pbfast.classify.training import augmentation, backgrounds, recipes
from pbfast.classify.training.invariance import Decision, Judge
from pbfast.classify.training.methods import WITH_PRIMARY

_EPOCHS = {"fastnet": 8, "fastnet-wide": 16}  # of the fast recipe; 30 for the other networks
_SHORT_TUNING = 64  # steps


@dataclass(frozen=True)
class Choices:
    """Checked before any data is read. None leaves a choice to us."""

    model: str | nn.Module
    epochs: int | None
    batch_size: int | None
    lr: float | None
    seed: int
    mirror: bool | None
    tint: bool | None
    second_runs: bool
    recipe: str = "fast"
    augment: str = "always"
    method: str | None = None  # this and the rest are for `split`
    normalise: str | None = "dataset"
    layer: str | None = None
    seeds: int = 1

    def __post_init__(self) -> None:
        checks.one_of(self.recipe, ("fast", "paper"), "recipe")
        checks.one_of(self.augment, augmentation.MODES, "augment")
        checks.one_of(self.normalise or "dataset", NORMALISATIONS, "normalise")
        checks.integer(self.seed, "seed", 0)
        checks.integer(self.seeds, "seeds", 1, MAX_SEEDS)
        if self.epochs is not None:
            checks.integer(self.epochs, "epochs", self._min_epochs)
        if self.batch_size is not None:
            checks.integer(self.batch_size, "batch_size", 2)
        if self.lr is not None:
            checks.positive_numbers([self.lr], "the learning rate")
        if self.recipe == "paper" and self.is_pretrained:
            raise ValueError(f"the paper recipe trains from scratch, and would ruin {self.model}")

    @cached_property
    def is_pretrained(self) -> bool:
        if isinstance(self.model, str):
            return self.model not in NETWORKS
        return self.recipe != "paper" and pretrained.looks_trained(self.model)

    def settings(self, data: Data) -> tuple[RunSettings, str]:
        """With the reasons for mirroring and tinting, or for leaving them out."""
        count, size, _, channels = data.train.images.shape
        # An image's own statistics would carry its background into the primary's input, so only
        # images whose offset drifts get them.
        normalise = self.normalise or (
            "image" if backgrounds.is_raw(data.train.images) else "dataset"
        )
        mirroring, tinting = self._mirroring_and_tinting(data.train, normalise)
        batch_size = self.batch_size or self._default_batch_size(count)
        epochs = self.epochs or self._default_epochs(count, batch_size)
        settings = RunSettings(
            model=self.model if isinstance(self.model, str) else CUSTOM_MODEL,
            recipe=self.recipe,
            augment=self.augment,
            epochs=epochs,
            batch_size=batch_size,
            lr=self.lr or self._lower_lr(epochs * ceil(count / batch_size)),
            seed=self.seed,
            size=size,
            channels=channels,
            classes=data.classes,
            data=data.digest(),
            eight_bit=data.train.images.dtype == torch.uint8,
            normalise=normalise,
            mirror=mirroring.use and self.recipe == "fast" and not self.method,
            method=self.method,
            seeds=self.seeds,
            pretrained=self.is_pretrained,
            mirroring=mirroring.use,
            tinting=tinting.use,
        )
        return settings, f"Mirroring: {mirroring}\nTinting: {tinting}"

    @property
    def _min_epochs(self) -> int:
        """One for each step of the method."""
        return 3 if self.method in WITH_PRIMARY else 1

    def _default_batch_size(self, image_count: int) -> int:
        if self.is_pretrained:
            return 32
        if self.method:
            return 64
        if self.recipe == "paper":
            return 128
        return min(max(image_count // 32, 32), 256)  # an epoch should have 32 steps

    def _default_epochs(self, image_count: int, batch_size: int) -> int:
        """A small set gets more, so that the network sees enough images."""
        if self.is_pretrained:
            return self._min_epochs * min(max(500 // image_count, 1), 10)
        if self.method:
            return min(max(72_000 // image_count, 12), 200)
        if self.recipe == "paper":
            return 50
        return min(max(500 * batch_size // image_count, _EPOCHS.get(str(self.model), 30)), 60)

    def _lower_lr(self, steps: int) -> float | None:
        """Adam's first steps are mostly noise, which a short tuning has no time to undo."""
        if self.is_pretrained and not self.method and steps < _SHORT_TUNING:
            return recipes.TUNING_LR * steps / _SHORT_TUNING
        return None

    def _mirroring_and_tinting(self, train: Subset, normalise: str) -> tuple[Decision, Decision]:
        @cache
        def judge() -> Judge:
            images = train if self.method else replace(train, masks=None)
            return Judge(images, normalise_each=normalise != "dataset")

        def decided(asked: bool | None, test: Callable[[Judge], Decision] | None) -> Decision:
            if self.augment == "none":
                return Decision(False, "nothing is augmented")
            if asked is not None:
                return Decision(asked, "you chose so")
            if self.recipe == "paper":
                return Decision(True, "the study's recipe has it")
            if self.is_pretrained:
                return Decision(False, "the network is pretrained")
            return test(judge()) if test else Decision(False, "the recipe has none")

        tinting_test = Judge.tinting if self.method else None
        return decided(self.mirror, Judge.mirroring), decided(self.tint, tinting_test)
