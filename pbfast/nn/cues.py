"""The inputs of step 4's network, from float32 (N, 3, H, W) pixels of 0 to 255."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.backends import disc_filters, formulas
from pbfast.classic import baselines
from pbfast.classic.settings import Settings
from pbfast.classic.textons import TONES
from pbfast.classic.vocabulary import Vocabulary
from pbfast.learned import probabilities
from pbfast.nn.operations import Constant, Filters, with_margins

_HYSTERESIS_REACH = 48  # pixels along a chain; `pblite` follows it to its end


class Colors(nn.Module):
    """The three colour planes."""

    def __init__(self, color_space: str) -> None:
        super().__init__()
        self.tones = Constant(TONES[color_space][1])
        self.is_lab = color_space == "lab"

    def forward(self, pixels: Tensor) -> Tensor:
        table = self.tones()
        below = pixels.detach().clamp(0, 254).long()
        lower, upper = table[below], table[below + 1]
        colors: Tensor = lower + (upper - lower) * (pixels - below)
        return torch.stack(formulas.lab(torch, colors.unbind(1)), 1) if self.is_lab else colors


class Gradients(nn.Module):
    """Steps 1 to 3: Tg, Bg and Cg at every second label. Labels jump, so nothing flows back."""

    def __init__(self, settings: Settings, vocabulary: Vocabulary, label_step: int) -> None:
        super().__init__()
        self.step = label_step
        self.colors = Colors(settings.color_space)
        self.bank = Filters(vocabulary.bank, label_step)
        self.centres = nn.ModuleList(Constant(centres) for centres in vocabulary.centres)
        self.discs = Constant(disc_filters.filters(settings.discs(label_step)))

    def forward(self, pixels: Tensor) -> Tensor:
        pixels, discs = pixels.detach(), self.discs()
        reach = discs.shape[-1] // 2
        # Unlike a slice, pooling gives a size that torch can prove equal to the convolution's.
        sampled = functional.max_pool2d(pixels, 1, self.step)
        planes = self.bank(_grey(pixels))[:, 0], _grey(sampled), self.colors(sampled)
        gradients = []
        for values, constant in zip(planes, self.centres, strict=True):
            centres = constant()
            labels = formulas.nearest(torch, values.permute(0, 2, 3, 1), centres)
            counted = torch.arange(centres.shape[0], device=pixels.device)
            padded = with_margins(labels, reach, reach)
            gradients.append(disc_filters.chi_squared(padded, counted, discs))
        return torch.cat(gradients, 1)


class Edges(nn.Module):
    """The x and y Sobel responses of each colour, then the Sobel baseline, and last Canny's."""

    def __init__(self, color_space: str) -> None:
        super().__init__()
        self.colors = Colors(color_space)
        self.operators = Filters(probabilities.SOBEL)
        self.for_sobel = Filters(baselines.derivatives(baselines.SOBEL_SIGMA))
        self.for_canny = Filters(baselines.derivatives(baselines.CANNY_SIGMA))

    def forward(self, pixels: Tensor) -> Tensor:
        colors = self.colors(pixels)
        sobel = _ridges(self.for_sobel(colors), baselines.SOBEL_FLOOR)
        high, low = baselines.CANNY_STEP, baselines.CANNY_LOW * baselines.CANNY_STEP
        canny = _hysteresis(_ridges(self.for_canny(colors.detach()), low), high, low)
        return torch.cat([self.operators(colors).flatten(1, 2), sobel, canny], 1)


def _grey(pixels: Tensor) -> Tensor:
    grey: Tensor = formulas.luma(pixels.unbind(1)) / 255
    return grey[:, None]


def _ridges(derivatives: Tensor, floor: float) -> Tensor:
    along_x, along_y = with_margins(derivatives, 1, 1).unbind(2)
    ridges: Tensor = formulas.ridges(torch, along_x, along_y, floor)
    return ridges[:, None]


def _hysteresis(ridges: Tensor, high: float, low: float) -> Tensor:
    """`Backend.hysteresis` in a fixed number of steps, each of which spreads pixels by a pixel."""
    level = (ridges / high).floor().clamp(max=baselines.CANNY_THRESHOLDS)
    highest = (ridges / low).floor()
    for _ in range(_HYSTERESIS_REACH):
        level = torch.minimum(functional.max_pool2d(level, 3, 1, 1), highest)
    return level / baselines.CANNY_THRESHOLDS
