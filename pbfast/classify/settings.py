"""All that decides a run's result. A run folder stores it as settings.json."""

from dataclasses import dataclass

OWN_NETWORK = "custom"  # the model's name where the user gave an `nn.Module`


@dataclass(frozen=True)
class Settings:
    model: str
    recipe: str
    augment: str
    epochs: int
    batch_size: int
    rate: float | None  # None for the recipe's own
    seed: int
    size: int
    channels: int
    classes: list[str]
    data: str  # a digest of the images, masks and labels
    eight_bit: bool = True  # whether all training images were
    normalise: str = "dataset"
    mirror: bool = False  # predictions average an image with its mirror image
    method: str | None = None  # of split training
    layer: str = "features"
    seeds: int = 1
