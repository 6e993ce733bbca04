"""All that decides a run's result. A run folder stores it as settings.json."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from pbfast import checks
from pbfast.classify.models import pretrained
from pbfast.classify.models.networks import MAX_SIZE, MIN_SIZE, NETWORKS

CUSTOM_MODEL = "custom"  # the model's name where the user gave an `nn.Module`
NORMALISATIONS = "dataset", "image", "mask"
MAX_SEEDS = 1000


@dataclass(frozen=True)
class RunSettings:
    model: str
    recipe: str
    augment: str
    epochs: int
    batch_size: int
    lr: float | None  # None for the recipe's own
    seed: int
    size: int
    channels: int
    classes: list[str]
    data: str  # a digest of the images, masks and labels
    eight_bit: bool = True  # whether all training images had 8 bits
    normalise: str = "dataset"
    mirror: bool = False  # predictions average an image with its mirror image
    method: str | None = None  # of split training
    layer: str = "features"
    seeds: int = 1
    pretrained: bool = False  # it gets a probe, and then gentle tuning
    keep_shape: bool = True  # pictures are padded to a square, not squeezed
    mirroring: bool = False  # of training images
    tinting: bool = False

    @property
    def is_from_timm(self) -> bool:
        return self.model != CUSTOM_MODEL and self.model not in NETWORKS

    @property
    def label_smoothing(self) -> float:
        if self.pretrained or self.recipe == "paper":
            return 0
        return 0.1 if self.method else 0.2

    def to_json(self) -> dict[str, Any]:
        """The file calls the learning rate "rate"."""
        return {"rate" if name == "lr" else name: value for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RunSettings":
        """Raises a TypeError or a ValueError for what no run has stored."""
        stored = _of_format_1(stored) | stored
        settings = cls(**{"lr" if name == "rate" else name: v for name, v in stored.items()})
        for field in fields(cls):
            expected: Any = {"classes": list, "lr": float | int | None}.get(field.name, field.type)
            if not isinstance(value := getattr(settings, field.name), expected):
                raise TypeError(f"{field.name} cannot be {value!r}")
        if len(settings.classes) < 2 or not all(isinstance(c, str) for c in settings.classes):
            raise ValueError("classes must be at least two names")
        if settings.channels not in (1, 3):
            raise ValueError("channels must be 1 or 3")
        if settings.is_from_timm:
            pretrained.checked(settings.model)
        checks.one_of(settings.normalise, NORMALISATIONS, "normalise")
        checks.integer(settings.size, "size", MIN_SIZE, MAX_SIZE)
        checks.integer(settings.seeds, "seeds", 1, MAX_SEEDS)
        return settings


def _of_format_1(stored: dict[str, Any]) -> dict[str, bool]:
    """What release 0.3.0 always did, and so did not store."""
    augmented = stored["augment"] != "none"
    tinted = stored["recipe"] == "paper" or stored.get("method") is not None
    return {"keep_shape": False, "mirroring": augmented, "tinting": augmented and tinted}
