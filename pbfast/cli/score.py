import json
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Option

import pbfast
from pbfast.batch import stamps
from pbfast.cli import options, output
from pbfast.scoring.benchmark import TOLERANCE
from pbfast.scoring.metrics import Point, Score
from pbfast.scoring.pairing import pairs


def score(
    maps: Annotated[
        list[Path], Argument(metavar="MAPS...", help="A folder of maps for each detector.")
    ],
    truth: Annotated[
        Path, Argument(metavar="TRUTH", help="The folder of ground truth, or a COCO file.")
    ],
    thresholds: Annotated[int, Option(help="How many, evenly spaced.")] = 99,
    tolerance: Annotated[
        float, Option(help="How far a match may be, as a share of the diagonal; NYUD uses 0.011.")
    ] = TOLERANCE,
    only: Annotated[
        str | None,
        Option(metavar="NAME,...", help="Score these images only, named without suffix."),
    ] = None,
    suppress: Annotated[
        bool, Option("--suppress", help="Non-maximum suppression first, for thick maps.")
    ] = False,
    regions: options.Regions = False,
    per_image: Annotated[bool, Option("--per-image", help="Each image's best point too.")] = False,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, a line for each detector.")
    ] = False,
    plot: Annotated[Path | None, Option(help="Draw precision against recall in this file.")] = None,
    threads: options.Threads = None,
) -> None:
    """Score boundary maps with the BSDS benchmark: ODS, OIS and AP.

    Example: pbfast score edges/ BSDS500/groundTruth/test --plot pr.png
    """
    if plot and not plot.suffix:
        plot = plot.with_suffix(".png")
    names = options.names(only)
    files = {str(folder): pairs(folder, truth, names) for folder in maps}
    with tqdm(total=sum(map(len, files.values())), unit="image", disable=None, leave=False) as bar:
        scores = {
            name: pbfast.score(
                found,
                found.values(),
                thresholds=thresholds,
                tolerance=tolerance,
                suppress=suppress,
                regions=regions,
                threads=threads,
                progress=bar.update,
            )
            for name, found in files.items()
        }
    if not as_json:
        print("  ODS    OIS     AP  threshold  maps")
    for name, result in scores.items():
        images = {}
        if per_image:
            stems = [path.stem for path in files[name]]
            images = dict(zip(stems, result.images, strict=True))
        if as_json:
            _print_json(result, images)
        else:
            _print_rows(name, result, images)
    if plot:
        from pbfast.figures.precision_recall import precision_recall

        path = stamps.free_path(plot)
        precision_recall(scores).save(path)
        if path != plot:
            output.complain(
                f"{plot} is kept, as it is not an untouched plot; the new one is {path}"
            )


def _print_json(result: Score, images: dict[str, Point]) -> None:
    line: dict[str, object] = {"ods": result.ods, "ois": result.ois, "ap": result.ap}
    if images:
        line["images"] = {image: vars(point) for image, point in images.items()}
    print(json.dumps(line))


def _print_rows(name: str, result: Score, images: dict[str, Point]) -> None:
    scores = f"{result.ods:.3f}  {result.ois:.3f}  {result.ap:.3f}"
    print(f"{scores}  {result.best.threshold:9.3f}  {name}")
    for image, point in images.items():
        detail = f"recall {point.recall:.3f}, precision {point.precision:.3f}"
        print(f"{point.f:12.3f}{point.threshold:18.3f}    {image} ({detail})")
