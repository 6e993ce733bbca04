"""The protocol of Martin, Fowlkes and Malik 2004, as in the BSDS500 benchmark."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from pbfast import backends, checks, images
from pbfast.boundaries import suppression
from pbfast.scoring import metrics
from pbfast.scoring._matching import count
from pbfast.scoring.truth import Truth, annotators, named, paired

TOLERANCE = 0.0075  # how far a match may be, as a share of the diagonal


def score(
    maps: Iterable[images.Image],
    truths: Iterable[Truth],
    *,
    thresholds: int = 99,
    suppress: bool = False,
    regions: bool = False,
    threads: int | None = None,
    progress: Callable[[], object] = lambda: None,
) -> metrics.Score:
    """Score boundary maps against ground truth: `.ods`, `.ois`, `.ap`, `.curve` and `.images`.

    Args:
        maps: For each image, an (H, W) array or a file, white on black.
        truths: For each image, a list of boundary maps, one an annotator; one map; or a BSDS .mat.
        thresholds: How many, evenly spaced between 0 and 1.
        suppress: Apply non-maximum suppression first, for detectors whose maps are thick.
        regions: The truths are label maps, whose borders are the boundaries.
        threads: By default, one for each core.
        progress: Called after each image.
    """
    engine = backends.choose(None, threads)
    pairs = paired(maps, truths)
    n = checks.integer(thresholds, "thresholds", 1, 9999)
    levels = np.arange(1, n + 1) / (n + 1)
    counts = np.empty((len(pairs), n, 4), np.int64)

    def count_one(i: int, given: images.Image, truth: Truth) -> None:
        with named(given, i):
            pb = images.strength(given, "boundary")
            if np.mean(pb > 0.5) > 0.5:
                raise ValueError("the map is mostly white; invert it, to white boundaries on black")
            if suppress:
                pb = suppression.suppress(pb, replace(engine, threads=1))
            passed = levels.astype(np.float32).searchsorted(pb, "right")
            distance = TOLERANCE * np.hypot(*pb.shape)
            counts[i] = count(passed, annotators(truth, pb.shape, regions), distance, n)
        progress()

    engine.run(*(partial(count_one, i, *pair) for i, pair in enumerate(pairs)))
    return metrics.summarise(counts, levels)
