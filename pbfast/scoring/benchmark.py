"""The protocol of Martin, Fowlkes and Malik 2004, as in the BSDS500 benchmark."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from pbfast import backends, checks
from pbfast.image import reading
from pbfast.lines import thinning
from pbfast.scoring import cost, metrics
from pbfast.scoring._matching import count
from pbfast.scoring.truth import Truth, boundaries, checked, named, paired

TOLERANCE = 0.0075  # BSDS's
_GREATEST_TOLERANCE = 0.1


def score(
    maps: Iterable[reading.Image],
    truths: Iterable[Truth],
    *,
    thresholds: int = 99,
    suppress: bool = False,
    regions: bool = False,
    tolerance: float = TOLERANCE,
    threads: int | None = None,
    progress: Callable[[], object] = lambda: None,
) -> metrics.Score:
    """Score boundary maps against ground truth: `.ods`, `.ois`, `.ap`, `.curve` and `.images`.

    Args:
        maps: For each image, an (H, W) array or a file, white on black.
        truths: For each image, a list of boundary maps, one an annotator; one map; their
            mean; or a .mat file.
        thresholds: How many, evenly spaced between 0 and 1.
        suppress: Apply non-maximum suppression first, for detectors whose maps are thick.
        regions: The truths are label maps, whose borders are the boundaries.
        tolerance: How far a match may be, as a share of the diagonal. NYUD uses 0.011.
        threads: By default, one for each core.
        progress: Called after each image.
    """
    engine = backends.choose(None, threads)
    pairs = paired(maps, truths)
    steps = checks.integer(thresholds, "thresholds", 1, 9999)
    levels = np.arange(1, steps + 1) / (steps + 1)
    if checks.fraction(tolerance, "tolerance") > _GREATEST_TOLERANCE:
        raise ValueError(
            f"tolerance is a share of the diagonal, at most {_GREATEST_TOLERANCE}, not {tolerance}"
        )
    counts = np.empty((len(pairs), steps, 4), np.int64)
    scales_in_16_bits: dict[int, int] = {}

    def count_one(index: int, scale: int | None = None) -> None:
        given, truth = pairs[index]
        with named(given, index):
            stored = reading.map_pixels(given, "boundary")
            scale = scale or reading.map_scale(stored, "boundary")
            if stored.dtype.kind == "u" and stored.itemsize == 2:
                scales_in_16_bits[index] = scale
            pb = reading.in_unit_range(stored, scale)
            if np.mean(pb > 0.5) > 0.5:
                raise ValueError("the map is mostly white; invert it, to white boundaries on black")
            if suppress:
                pb = thinning.suppress(pb, replace(engine, threads=1))
            passed = levels.astype(np.float32).searchsorted(pb, "right")
            distance = tolerance * np.hypot(*pb.shape)
            drawn = checked(boundaries(truth, regions), pb.shape)
            cost.check(passed, drawn, distance)
            counts[index] = count(passed, drawn, distance, steps)

    def count_and_report(index: int) -> None:
        count_one(index)
        progress()

    engine.run(*(partial(count_and_report, index) for index in range(len(pairs))))
    # A detector's maps share one scale, so among maps of 0 to 65535, one below 256 is faint.
    if 65535 in scales_in_16_bits.values():
        faint = [index for index, scale in scales_in_16_bits.items() if scale < 65535]
        engine.run(*(partial(count_one, index, 65535) for index in faint))
    return metrics.summarise(counts, levels)
