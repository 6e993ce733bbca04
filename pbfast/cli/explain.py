from pathlib import Path
from typing import Annotated

from typer import Argument

from pbfast.cli import options, output
from pbfast.detector import Detector


def explain(
    out: options.Out,
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="[IMAGE]...", help="Files or folders; by default, a demo photo."),
    ] = None,
    scale: options.Scale = None,
    weights: options.Weights = None,
    clusters: options.Clusters = None,
    radii: options.Radii = None,
    orientations: options.Orientations = None,
    color_space: options.ColorSpace = None,
    seed: options.KMeansSeed = 0,
    canny_weight: options.CannyWeight = None,
    sobel: options.Baseline = None,
    canny: options.Baseline = None,
    threads: options.Threads = None,
) -> None:
    """Draw every step of pb-lite: the filters, the half discs, and each image's maps and results.

    Example: pbfast explain photo.jpg -o figures/
    """
    from pbfast.figures import explanation

    classic = Detector(
        combine="classic",
        scale=scale,
        clusters=clusters,
        radii=radii,
        orientations=orientations,
        color_space=color_space,
        seed=seed,
        canny_weight=canny_weight,
        threads=threads,
    )
    figures = explanation.saved(
        inputs or [], out, options.baselines(sobel, canny), classic, weights
    )
    output.figures(figures, out)
