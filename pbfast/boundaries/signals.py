"""The inputs of the learned step 4, the same in training and in use."""

import numpy as np

from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.boundaries.convolution import separable
from pbfast.boundaries.cues import Cues
from pbfast.boundaries.settings import Settings
from pbfast.threads import Task

LABEL_STEP = 2  # the cues must have labels at every second row and column

_SOBEL = separable([[1, 2, 1], [-1, 0, 1]], [[-1, 0, 1], [1, 2, 1]], [0, 1], np.eye(2))


def edges(cues: Cues, top: int, out: Floats, engine: Engine) -> list[Task]:
    """Tasks that fill in the x and y Sobel responses of each colour, then the two baselines."""

    def band(rows: slice) -> None:
        part, source = out[..., rows, :], slice(top + rows.start, top + rows.stop)
        indices = np.arange(source.start, source.stop)
        for i in range(3):
            pair = part[..., 2 * i : 2 * i + 2, :, :]
            engine.kernels.correlate(cues.color[..., i, :, :], _SOBEL, indices, pair)
        part[..., 6, :, :] = cues.sobel[..., source, :]
        part[..., 7, :, :] = cues.canny[..., source, :]

    return engine.bands(band, out[..., 0, :, :].shape)


def gradients(cues: Cues, settings: Settings, top: int, out: Floats, engine: Engine) -> list[Task]:
    """Tasks that fill in Tg, Bg and Cg at every fourth pixel, counted over every second."""
    *batch, channels, height, width = out.shape
    discs, chi = settings.discs(LABEL_STEP), out.reshape(*batch, 3, channels // 3, height, width)

    def band(rows: slice) -> None:
        engine.kernels.half_disc_grid(cues.labels, discs, top + rows.start, chi[..., rows, :])

    return engine.bands(band, (*batch, height, 8 * width), tile=16)
