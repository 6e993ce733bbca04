"""What either form of step 4 starts from: the three maps and the two baselines."""

from dataclasses import dataclass
from functools import partial

from pbfast import images
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats, Labels, SeparableBank
from pbfast.boundaries import baselines, maps
from pbfast.boundaries.settings import Settings
from pbfast.boundaries.vocabulary import Vocabulary
from pbfast.threads import Task


@dataclass(frozen=True, eq=False)
class Cues:
    planes: Floats  # (4, H, W)
    bank: SeparableBank
    centres: maps.Centres
    labels: Labels  # textons, brightness and colour, at every `step`-th row and column
    sobel: Floats
    canny: Floats

    @property
    def color(self) -> Floats:
        return self.planes[..., 1:, :, :]


def find_cues(
    planes: Floats,
    settings: Settings,
    seed: int,
    step: int,
    engine: Engine,
    vocabulary: Vocabulary | None = None,
    sobel: images.Image | None = None,
    canny: images.Image | None = None,
) -> Cues:
    """The serial parts (k-means, hysteresis) run beside the banded ones, to keep all cores busy."""
    color = planes[..., 1:, :, :]
    first: list[Task] = []
    if vocabulary:
        bank, centres = vocabulary.bank, {i: engine.own(c) for i, c in vocabulary.centres.items()}
    else:
        bank = settings.projection()
        centres, first = maps.fit(planes, bank, settings.clusters, seed, engine)
    labels, second = maps.assign(planes, bank, centres, step, engine)
    if canny is None:
        canny, tasks = baselines.canny_ridges(color, engine)
        first += tasks
        second.insert(0, partial(baselines.canny_sweep, canny, engine))
    else:
        canny = baselines.supplied(canny, "canny", color, engine)
    if sobel is None:
        sobel, tasks = baselines.sobel_ridges(color, engine)
        first += tasks
    else:
        sobel = baselines.supplied(sobel, "sobel", color, engine)
    engine.run(*first)
    engine.run(*second)
    return Cues(planes, bank, centres, labels, sobel, canny)
