"""Training step 4 on a user's own images."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pbfast import backends, checks
from pbfast.boundaries.planes import eight_bit
from pbfast.boundaries.settings import Settings
from pbfast.boundaries.weights import Weights, load
from pbfast.extensions import require
from pbfast.files import FilePath
from pbfast.images import Image, pixels
from pbfast.scoring.truth import Truth, annotators, named, paired

STEPS, RATE, DRAWINGS = 4000, 0.0035, 0.08


def fit(
    images: Iterable[Image],
    truths: Iterable[Truth],
    *,
    steps: int = STEPS,
    rate: float = RATE,
    drawings: float = DRAWINGS,
    regions: bool = False,
    start: Weights | FilePath | None = None,
    bank: ArrayLike | None = None,
    clusters: Sequence[int] | None = None,
    radii: Iterable[int] | None = None,
    orientations: int | None = None,
    color_space: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda loss: None,
) -> Weights:
    """Train the learned step 4, for `pblite(weights=...)`. The result has `.save(path)`.

    Args:
        images: Arrays, PIL images or paths.
        truths: For each image, its boundaries, in any form that `score` takes.
        steps: Each is a batch of four random 320x320 views.
        rate: The highest learning rate.
        drawings: The share of views that are generated shapes and textures.
        regions: The truths are label maps, whose borders are the boundaries.
        start: Weights to go on from, such as `pbfast.SHIPPED_WEIGHTS`.
        bank, clusters, radii, orientations, color_space: As in `pblite`; the weights record them.
        seed: Seeds the initial weights and the views.
        threads: By default, one for each core.
        progress: Called with the loss after each step.
    """
    require("torch", "fitting", "torch")
    from pbfast import devices
    from pbfast.fitting import model, samples

    engine = backends.choose(None, threads)
    steps, seed = checks.integer(steps, "steps", 1), checks.integer(seed, "seed", 0)
    rate, drawings = (
        checks.fraction(rate, "rate", zero=False),
        checks.fraction(drawings, "drawings"),
    )
    given = bank, clusters, radii, orientations, color_space
    earlier = None if start is None else load(start)
    settings = earlier.agreeing(*given) if earlier else Settings().changed(*given)
    examples = []
    for i, (image, truth) in enumerate(paired(images, truths)):
        with named(image, i):
            rgb = eight_bit(pixels(image))
            lines = np.array(annotators(truth, rgb.shape[:2], regions), np.float32)
            examples.append((rgb, np.asarray(lines.mean(0))))
    if not any(lines.any() for _, lines in examples):
        raise ValueError("the ground truth has no boundaries")

    network = model.Network(settings, seed)
    if earlier:
        network.start_from(earlier)
    batches = samples.Samples(examples, settings, drawings, seed, engine).batches(steps)
    with devices.using_threads(engine.threads):
        model.train(network, batches, steps, rate, progress)
    return network.weights()
