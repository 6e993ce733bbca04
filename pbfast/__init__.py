"""Fast pb-lite boundary detection."""

from pbfast.boundaries.baselines import canny, sobel
from pbfast.boundaries.clustering import kmeans
from pbfast.boundaries.convolution import correlate
from pbfast.boundaries.filters import dog_bank, filter_bank, gabor_bank, lm_bank
from pbfast.boundaries.gradients import half_disc_gradient, half_discs
from pbfast.boundaries.pipeline import pblite, stages
from pbfast.boundaries.stages import Stages
from pbfast.boundaries.vocabulary import Vocabulary, fit_vocabulary
from pbfast.boundaries.weights import SHIPPED_WEIGHTS, Weights
from pbfast.figures import explain
from pbfast.fitting.fit import fit
from pbfast.images import read_image
from pbfast.scoring.benchmark import score
from pbfast.scoring.metrics import Score

__all__ = [
    "SHIPPED_WEIGHTS",
    "Score",
    "Stages",
    "Vocabulary",
    "Weights",
    "canny",
    "correlate",
    "dog_bank",
    "explain",
    "filter_bank",
    "fit",
    "fit_vocabulary",
    "gabor_bank",
    "half_disc_gradient",
    "half_discs",
    "kmeans",
    "lm_bank",
    "pblite",
    "read_image",
    "score",
    "sobel",
    "stages",
]
