from typing import Annotated

from typer import Option

from pbfast.batch.detection import Detection
from pbfast.cli import batches, options
from pbfast.detector import Detector
from pbfast.segmentation.plotting import Page


def detect(
    inputs: options.Inputs,
    out: options.Out,
    format: Annotated[
        str, Option(help="png (for the eye), png16, npy or tiff (the map), svg or geojson (lines).")
    ] = "png",
    invert: Annotated[bool, Option("--invert", help="Black on white.")] = False,
    threshold: Annotated[float | None, Option(help="Binary edges: pb above this.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="Draw them over the photo.")] = False,
    soft: Annotated[bool, Option("--soft", help="Wide, soft edges, as HED gives.")] = False,
    size: options.Size = None,
    line_width: options.LineWidth = None,
    shortest: Annotated[str | None, Option(help="Leave out shorter lines, such as 2mm.")] = None,
    centerlines: Annotated[
        bool, Option(help="In svg and geojson, a drawing's stroke is one line, not two edges.")
    ] = True,
    frames: options.Frames = False,
    bands: options.Bands = None,
    value_range: options.ValueRange = None,
    nodata: options.NoData = None,
    combine: options.Combine = "learned",
    scale: options.Scale = None,
    weights: options.Weights = None,
    vocabulary: options.Vocabulary = None,
    clusters: options.Clusters = None,
    radii: options.Radii = None,
    orientations: options.Orientations = None,
    color_space: options.ColorSpace = None,
    seed: options.KMeansSeed = 0,
    canny_weight: options.CannyWeight = None,
    sobel: options.Baseline = None,
    canny: options.Baseline = None,
    backend: options.Backend = None,
    device: options.BatchDevice = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find the boundaries in images and videos, and save them, by default as white on black PNG.

    Run it again to finish an interrupted job. Example: pbfast detect photos/ -o edges/
    """
    detector = Detector(
        thin=not soft,
        combine=combine,
        scale=scale,
        weights=weights,
        vocabulary=vocabulary,
        value_range=value_range,
        nodata=nodata,
        clusters=clusters,
        radii=radii,
        orientations=orientations,
        color_space=color_space,
        seed=seed,
        canny_weight=canny_weight,
        backend=backend,
        device=device,
        threads=threads,
    )
    request = Detection(
        detector=detector,
        baselines=options.baselines(sobel, canny),
        frames=frames,
        bands=bands,
        format=format,
        invert=invert,
        threshold=threshold,
        overlay=overlay,
        page=Page.parse(size, line_width, shortest),
        centerlines=centerlines,
    )
    batches.run(request, inputs, out, scheduler)
