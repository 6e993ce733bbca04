"""Fast pb-lite boundary detection, CIFAR-10 networks, and split training."""

from importlib import import_module
from typing import TYPE_CHECKING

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
from pbfast.segmentation.merging import Hierarchy, hierarchy, regions, superpixels
from pbfast.segmentation.outlines import Outlines, outlines
from pbfast.segmentation.polygons import Polygon, polygons
from pbfast.segmentation.scores import (
    RegionScore,
    SuperpixelScore,
    score_regions,
    score_superpixels,
)

__all__ = [
    "SHIPPED_WEIGHTS",
    "Hierarchy",
    "Outlines",
    "Polygon",
    "RegionScore",
    "Score",
    "Stages",
    "SuperpixelScore",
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
    "hierarchy",
    "kmeans",
    "lm_bank",
    "outlines",
    "pblite",
    "polygons",
    "read_image",
    "regions",
    "score",
    "score_regions",
    "score_superpixels",
    "sobel",
    "stages",
    "superpixels",
]

# These need torch, so each is imported on first use, and `import *` leaves them out.
if TYPE_CHECKING:
    from pbfast.classify.data.infrared import infrared as infrared
    from pbfast.classify.inference import predict as predict
    from pbfast.classify.inspection import background_bias as background_bias
    from pbfast.classify.inspection import gradcam as gradcam
    from pbfast.classify.networks import network as network
    from pbfast.classify.reporting import report as report
    from pbfast.classify.runs import open_run as open_run
    from pbfast.classify.split_training import split as split
    from pbfast.classify.training import train as train
else:
    _HOMES = {
        "background_bias": "inspection",
        "gradcam": "inspection",
        "infrared": "data.infrared",
        "network": "networks",
        "open_run": "runs",
        "predict": "inference",
        "report": "reporting",
        "split": "split_training",
        "train": "training",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pbfast' has no attribute {name!r}")
        return getattr(import_module(f"pbfast.classify.{_HOMES[name]}"), name)
