"""The learned detector in tensor operations, none of which depends on a pixel's value."""

from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from numbers import Real

import torch
from torch import Tensor, nn

from pbfast.backends import formulas
from pbfast.classic.vocabulary import Vocabulary
from pbfast.convnet.module import NetworkModule, cropped, pixel_input
from pbfast.detector import Detector, detector_for
from pbfast.files import FilePath
from pbfast.learned.backbone import Backbone
from pbfast.learned.designs import FEATURE_STEP
from pbfast.learned.probabilities import Learned
from pbfast.learned.weights import Weights, load_weights
from pbfast.lines import scales, thinning
from pbfast.nn import cues, octaves
from pbfast.nn.operations import Filters, Scaling, extended

_NARROWEST_RANGE = 1 / 3  # that is stretched in full


class Boundaries(nn.Module):
    """Maps RGB (N, 3, H, W) in [0, 1] to soft boundaries (N, 1, H, W), with gradients.

    The map is that of `pblite(thin=False)`, in float32. The weights are frozen.

    Args:
        weights: "accurate", a result of `fit`, or its file. By default, the shipped ones.
        vocabulary: A result of `fit_vocabulary`, or its file, in place of the weights' own.
        detector: A `Detector`, in place of those two.
    """

    def __init__(
        self,
        weights: Weights | FilePath | None = None,
        *,
        vocabulary: Vocabulary | FilePath | None = None,
        detector: Detector | None = None,
    ) -> None:
        super().__init__()
        given = {"weights": weights, "vocabulary": vocabulary}
        options = {name: value for name, value in given.items() if value is not None}
        detector = detector_for("Boundaries", options, detector)
        if not isinstance(method := detector.method, Learned):
            raise ValueError('the module and its export need combine="learned"')
        if unused := detector.given_options().keys() & {"bands", "bgr", "nodata", "value_range"}:
            raise ValueError(f"the module takes RGB from 0 to 1: leave out {min(unused)}")
        weights, scale = method.weights, detector.working_scale
        self.network = NetworkModule.of(weights.network)
        self.threshold, self.canny_boost = weights.threshold, weights.canny_boost
        self.sees_octaves = scale == scales.AUTO
        self.refiner = NetworkModule.of(weights.refiner) if weights.refiner else None
        self.scale = float(scale) if isinstance(scale, Real) else 1.0
        self.scaling = Scaling(self.scale)
        self.blur = Filters(thinning.BLUR)

        self.cues = nn.ModuleDict()
        if "gradients" in weights.input_names:
            words = method.vocabulary or _borrowed_vocabulary(weights)
            self.cues["gradients"] = cues.Gradients(weights.settings, words, weights.label_step)
        elif detector.vocabulary is not None:
            raise ValueError("these weights use no vocabulary")
        if "edges" in weights.input_names:
            self.cues["edges"] = cues.Edges(weights.settings.color_space)

        self.backbone = Backbone(weights.backbone) if weights.backbone else None
        self.views = [(Scaling(view.scale), view.flipped) for view in weights.views]
        self.requires_grad_(False).eval()

    def forward(self, image: Tensor) -> Tensor:
        pixels, is_flat = _stretched(_checked(image))
        return _blanked(self._soft(self._strength(pixels, self._steps_for(image)), image), is_flat)

    def soft_and_thin(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The soft map, and the thin one that `pblite` gives by default."""
        return self.maps(image, self._steps_for(image))

    def maps(self, image: Tensor, steps: octaves.Steps | None) -> tuple[Tensor, Tensor]:
        """`soft_and_thin` through these steps, or else at one scale."""
        pixels, is_flat = _stretched(_checked(image))
        strength = self._strength(pixels, steps)
        soft, thin = self._soft(strength, image), self._thin(strength, image)
        thin = octaves.cleaned(thin, steps) if steps else thin
        return _blanked(soft, is_flat), _blanked(thin, is_flat)

    def steps(self) -> octaves.Steps | None:
        """None if the scale is a number."""
        refine = None if self.refiner is None else partial(octaves.refined, self.refiner)
        steps = octaves.Steps(self._at_one_scale, refine, octaves.long_lines)
        return steps if self.sees_octaves else None

    def _steps_for(self, image: Tensor) -> octaves.Steps | None:
        """`torch.export` does not finish with several octaves of unknown size."""
        is_any_size = any(isinstance(side, torch.SymInt) for side in image.shape[2:])
        return None if torch.compiler.is_exporting() and is_any_size else self.steps()

    def _soft(self, strength: Tensor, image: Tensor) -> Tensor:
        bright = thinning.brightened(strength, self.threshold)
        return self.scaling.restored(bright, image).clamp(0, 1)

    def _thin(self, strength: Tensor, image: Tensor) -> Tensor:
        with _without_autocast(image):
            blurred = self.blur(self.scaling.restored(strength, image))[:, 0]
        slack = thinning.SLACK * min(self.scale, 1)
        thin: Tensor = formulas.peaks(torch, blurred, thinning.FLOOR, slack)
        return thin

    def _strength(self, pixels: Tensor, steps: octaves.Steps | None) -> Tensor:
        """The probability of a boundary, at the finest scale."""
        if steps:
            return octaves.blended(pixels, steps)
        return self._at_one_scale(self.scaling.scaled(pixels))

    def _at_one_scale(self, pixels: Tensor) -> Tensor:
        if self.backbone is None:
            return self._probabilities(pixels)
        return torch.stack([self._of_view(pixels, *view) for view in self.views]).mean(0)

    def _probabilities(self, pixels: Tensor) -> Tensor:
        with _without_autocast(pixels):
            inputs = {name: cue(pixels) for name, cue in self.cues.items()}
        inputs["pixels"] = pixel_input(pixels)
        if self.backbone is not None:
            inputs["features"] = self.backbone(pixels / 255)
        dtype = next(self.network.parameters()).dtype
        logits = self.network({name: values.to(dtype) for name, values in inputs.items()})
        probabilities: Tensor = logits[:, None].float().sigmoid()
        if "edges" in inputs:
            probabilities = probabilities * (1 + self.canny_boost * inputs["edges"][:, -1:])
        return probabilities

    def _of_view(self, pixels: Tensor, scaling: Scaling, flipped: bool) -> Tensor:
        """The backbone takes whole patches. A mirrored margin adds no edge."""
        shown = scaling.scaled(pixels)
        shown = shown.flip(3) if flipped else shown
        height, width = shown.shape[2:]
        padded = shown
        for axis, side in ((-2, height), (-1, width)):
            patches = (side + FEATURE_STEP - 1) // FEATURE_STEP
            padded = extended(padded, axis, 0, patches * FEATURE_STEP - side)
        found = cropped(self._probabilities(padded), height, width)
        return scaling.restored(found.flip(3) if flipped else found, pixels)


def _checked(image: Tensor) -> Tensor:
    if image.ndim != 4 or image.shape[1] not in (1, 3):
        raise ValueError(f"the image must be (N, 3 or 1, H, W), not {tuple(image.shape)}")
    if not image.is_floating_point():
        raise ValueError(f"the image must hold floats from 0 to 1, not {image.dtype}")
    return image.float().expand(-1, 3, -1, -1)


def _stretched(image: Tensor) -> tuple[Tensor, Tensor]:
    """Each picture's range as shades of 0 to 255, and whether the picture has one colour.

    The range counts as a constant: else the darkest and the brightest pixel would get the sum of
    all the others' gradients. The gain is bounded, so that faint noise does not become edges.
    """
    values = image.detach()
    lows, highs = values.amin((2, 3), keepdim=True), values.amax((2, 3), keepdim=True)
    low, high = lows.amin(1, keepdim=True), highs.amax(1, keepdim=True)
    gain = 1 / (high - low).clamp(min=_NARROWEST_RANGE)
    unused = 1 - gain * (high - low)
    black = unused * low.clamp(0, 1)  # a bright, faint picture stays bright
    is_flat = (highs - lows).amax(1, keepdim=True) == 0
    return ((image - low) * gain + black) * 255, is_flat.float()


def _blanked(maps: Tensor, is_flat: Tensor) -> Tensor:
    """A flat picture's map is 0. It keeps its gradient, so that a loss can start from one."""
    return maps - maps.detach() * is_flat


def _borrowed_vocabulary(weights: Weights) -> Vocabulary:
    """k-means cannot be traced, so weights that run it on each picture borrow a vocabulary."""
    if borrowed := load_weights(None).vocabulary:
        with suppress(ValueError):
            borrowed.check_fits(weights.settings)
            return borrowed
    raise ValueError(
        "these weights have no vocabulary: make one for their settings with "
        "`pbfast.fit_vocabulary`, and give it as vocabulary= (--vocabulary)"
    )


def _without_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    """Labels and peaks come from small differences, which need float32."""
    kind = tensor.device.type
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()
