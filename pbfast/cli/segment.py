from pathlib import Path
from typing import Annotated

from typer import Option

from pbfast.batch.segmenting import Segmenting
from pbfast.cli import batches, options
from pbfast.detector import Detector
from pbfast.image import reading
from pbfast.segmentation.plotting import Page


def segment(
    inputs: options.Inputs,
    out: options.Out,
    regions: Annotated[
        int | None, Option("--regions", "-n", help="Exactly so many regions.")
    ] = None,
    level: Annotated[
        float | None, Option(help="Keep the borders above this, from 0 to 1; lower gives more.")
    ] = None,
    superpixels: Annotated[
        int | None, Option(help="Exactly so many pieces of similar size.")
    ] = None,
    format: Annotated[
        str, Option(help="png (colours), png16, npy or tiff (labels), svg or geojson (polygons).")
    ] = "png",
    overlay: Annotated[bool, Option("--overlay", help="Draw the borders over the photo.")] = False,
    tolerance: Annotated[
        float | None, Option(help="How far polygons are smoothed, in pixels; 0 is exact.")
    ] = None,
    boundaries: Annotated[
        Path | None,
        Option(exists=True, help="Your own boundary map, or a folder of maps named as the images."),
    ] = None,
    size: options.Size = None,
    line_width: options.LineWidth = None,
    frames: options.Frames = False,
    bands: options.Bands = None,
    value_range: options.ValueRange = None,
    nodata: options.NoData = None,
    combine: options.Combine = "learned",
    scale: options.Scale = None,
    weights: options.Weights = None,
    vocabulary: options.Vocabulary = None,
    backend: options.Backend = None,
    device: Annotated[str | None, Option(help="For the detector, such as cuda.")] = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Divide images and videos into regions or superpixels, by default drawn in their mean colours.

    Run it again to finish an interrupted job. Example: pbfast segment photos/ -o regions/
    """
    detector = Detector(
        combine=combine,
        scale=scale,
        weights=weights,
        vocabulary=vocabulary,
        value_range=value_range,
        nodata=nodata,
        backend=backend,
        device=device,
        threads=threads,
    )
    request = Segmenting(
        detector=detector,
        baselines={"boundaries": reading.Maps(boundaries.absolute())} if boundaries else {},
        frames=frames,
        bands=bands,
        regions=regions,
        level=level,
        superpixels=superpixels,
        format=format,
        overlay=overlay,
        tolerance=tolerance,
        page=Page.parse(size, line_width),
    )
    batches.run(request, inputs, out, scheduler)
