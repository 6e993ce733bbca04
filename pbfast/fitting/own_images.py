"""Training step 4 on a user's own images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pbfast import backends, checks
from pbfast.backends import Engine
from pbfast.classic.settings import Settings
from pbfast.classic.vocabulary import Vocabulary, fit_vocabulary
from pbfast.detector import pblite
from pbfast.extensions import require
from pbfast.files import FilePath
from pbfast.fitting.defaults import DRAWINGS, VALIDATION, default_steps
from pbfast.fitting.views import Example
from pbfast.image import resizing
from pbfast.image.reading import Image, picture
from pbfast.learned import designs
from pbfast.learned.weights import Weights, load_weights
from pbfast.lines import scales
from pbfast.scoring.benchmark import score
from pbfast.scoring.metrics import Score
from pbfast.scoring.truth import Truth, annotators_mean, named, paired

LR_FROM_SCRATCH = 0.0015
LR_FROM_START = 0.001

_MOST_HELD_OUT = 40
_CALIBRATION_VIEWS = 48


class Validation(NamedTuple):
    images: list[int]  # the places of those that were held out; empty if there were too few
    before: Score | None  # of `start`
    after: Score  # on the held-out images, or else on all


def fit(
    images: Iterable[Image],
    truths: Iterable[Truth],
    *,
    steps: int | None = None,
    lr: float | None = None,
    drawings: float = DRAWINGS,
    validation: float = VALIDATION,
    regions: bool = False,
    scale: scales.Scale | None = None,
    start: Weights | FilePath | None = None,
    bank: ArrayLike | None = None,
    clusters: Sequence[int] | None = None,
    radii: Iterable[int] | None = None,
    orientations: int | None = None,
    color_space: str | None = None,
    seed: int = 0,
    checkpoints: FilePath | None = None,
    device: object = None,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda loss: None,
    resumed: Callable[[int], object] = lambda done: None,
    scored: Callable[[Validation], object] = lambda validation: None,
) -> Weights:
    """Train the learned step 4, for `pblite(weights=...)`. The result has `.save(path)`.

    Args:
        images: Arrays, PIL images or paths.
        truths: For each image, its boundaries, in any form that `score` takes.
        steps: Each is a batch of four random views, about 320 pixels square. By default 4,000;
            with `start`, 40 for each image, from 300 up to that.
        lr: The highest learning rate; 0.0015 by default, or 0.001 with `start`.
        drawings: The share of views that are generated shapes and textures.
        validation: The share of the images, up to 40, that is held out to score the weights and
            to choose their `.threshold`.
        regions: The truths are label maps, whose borders are the boundaries.
        scale: Train at this multiple of the images' size, or at "auto"; `pblite` then does the
            same. By default that of `start`, or else "auto".
        start: Weights to go on from: "shipped", "accurate", a result of `fit` or its file.
        bank, clusters, radii, orientations, color_space: As in `pblite`; the weights record them.
        seed: Seeds the initial weights, the held-out images and the views.
        checkpoints: A folder for the state of training. The same call then goes on from there.
        device: By default CUDA if there is a GPU, or else the CPU.
        threads: By default, one for each core.
        progress: Called with the loss after each step.
        resumed: Called before training, with the number of steps that a checkpoint holds.
        scored: Called at the end with the scores before and after.
    """
    require("torch", "fitting", "torch")
    from pbfast.backends import devices
    from pbfast.convnet.module import NetworkModule
    from pbfast.fitting import trainer
    from pbfast.fitting.samples import Samples

    engine, place = backends.choose(None, threads), devices.checked(device)
    seed = checks.integer(seed, "seed", 0)
    if lr is None:
        lr = LR_FROM_SCRATCH if start is None else LR_FROM_START
    lr = checks.fraction(lr, "lr", zero=False)
    drawings = checks.fraction(drawings, "drawings")
    validation = checks.fraction(validation, "validation")
    given = bank, clusters, radii, orientations, color_space
    if start is None:
        first = _untrained(Settings().changed(*given), seed)
    else:
        first = replace(load_weights(start), refiner=None)  # it has learned the old boundaries
        first.check_settings(*given)
    if scale is not None:
        first = replace(first, scale=scales.checked_scale(scale))

    pairs = paired(images, truths)
    if steps is None:
        steps = default_steps(len(pairs), from_scratch=start is None)
    steps = checks.integer(steps, "steps", 1)
    examples = [_examples(*pair, i, regions, first.scale, engine) for i, pair in enumerate(pairs)]
    held_out = _held_out([octaves[0] for octaves in examples], validation, seed)
    trained_on = [one for i, octaves in enumerate(examples) if i not in held_out for one in octaves]
    if start is None:  # with a vocabulary of their own, they need no k-means and can be exported
        first = replace(first, vocabulary=_vocabulary(trained_on, first.settings, seed, threads))
    samples = Samples(trained_on, first, drawings, seed, engine)

    def scored_with(weights: Weights) -> Score:
        chosen = [pairs[i] for i in held_out] or pairs[:_MOST_HELD_OUT]
        maps = [pblite(image, weights=weights, threads=threads) for image, _ in chosen]
        return score(maps, [truth for _, truth in chosen], regions=regions, threads=threads)

    before = None if start is None else scored_with(first)
    checkpoint = None
    if checkpoints is not None:
        name = _digest(trained_on, first, steps, lr, drawings, seed)
        checkpoint = Path(checkpoints, f".pbfast-fit-{name}.pt")
    with devices.using_threads(engine.threads), devices.memory_errors():
        module = NetworkModule.of(first.network)
        loop = trainer.Trainer(module, steps, lr, place, checkpoint=checkpoint)
        resumed(loop.done)
        loop.train(samples.batches, progress)
        map_scales = None
        if first.network.architecture.inputs == designs.inputs(first.settings.gradient_channels):
            map_scales = trainer.map_scales(module, map(samples.sample, range(_CALIBRATION_VIEWS)))
    fitted = replace(first, network=module.network(map_scales))
    after = scored_with(fitted)
    scored(Validation(held_out, before, after))
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    return replace(fitted, threshold=round(after.best.threshold, 3)) if after.ods else fitted


def _untrained(settings: Settings, seed: int) -> Weights:
    from pbfast.convnet.module import NetworkModule

    module = NetworkModule(designs.default(settings.gradient_channels))
    module.randomise(seed)
    return Weights(module.network(), settings, scale="auto")


def _vocabulary(
    examples: list[Example], settings: Settings, seed: int, threads: int | None
) -> Vocabulary:
    fitted = fit_vocabulary(
        [example.rgb for example in examples],
        scale=1,
        bank=settings.bank,
        clusters=settings.clusters,
        color_space=settings.color_space,
        seed=seed,
        threads=threads,
    )
    return Vocabulary(settings, None, fitted.bank, fitted.centres)


def _examples(
    image: Image, truth: Truth, index: int, regions: bool, scale: scales.Scale, engine: Engine
) -> list[Example]:
    """One for each octave that the weights will be shown, the coarsest first."""
    with named(image, index):
        pixels, no_data = picture(image, False, engine)
        lines = annotators_mean(truth, pixels.shape[:2], regions)
    examples = []
    for rgb, factor, *_ in scales.octaves(pixels, scale):
        shape = rgb.shape[:2]
        # Across a line, the values still add up to the share of annotators who drew it.
        drawn = resizing.resized(lines, shape) / np.float32(factor)
        has_data = None if no_data is None else resizing.resized(np.float32(~no_data), shape)
        examples.append(Example(rgb, drawn, has_data=has_data))
    return examples


def _held_out(examples: list[Example], share: float, seed: int) -> list[int]:
    """Only images with boundaries can be scored, and at least two of those are left to train on."""
    labelled = [i for i, example in enumerate(examples) if example.boundaries.any()]
    if not labelled:
        raise ValueError("the ground truth has no boundaries")
    count = min(round(share * len(examples)), _MOST_HELD_OUT, max(len(labelled) - 2, 0))
    return sorted(np.random.default_rng(seed).permutation(labelled)[:count].tolist())


def _digest(examples: list[Example], start: Weights, *settings: float) -> str:
    """Of all that decides the result, so that a checkpoint serves only its own training."""
    content = BytesIO()
    start.write(content)
    digest = sha256(content.getbuffer())
    digest.update(repr(settings).encode())
    for example in examples:
        digest.update(example.rgb.tobytes())
        digest.update(example.boundaries.tobytes())
    return digest.hexdigest()[:16]
