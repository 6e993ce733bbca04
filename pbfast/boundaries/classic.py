"""Step 4 as published: the mean gradient times the weighted baselines."""

from pbfast.backends import Engine
from pbfast.backends.protocol import DiscOutlines, Floats
from pbfast.boundaries.cues import Cues


def product(cues: Cues, discs: DiscOutlines, w: float, out: Floats, engine: Engine) -> None:
    """The gradients are computed only where the thin baselines leave something to multiply."""

    def band(rows: slice) -> None:
        at = ..., rows, slice(None)
        out[at] = w * cues.canny[at] + (1 - w) * cues.sobel[at]
        engine.kernels.half_disc_product(cues.labels, discs, rows.start, out[at])

    engine.run(*engine.bands(band, out.shape))
