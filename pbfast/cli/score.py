import json
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Option

import pbfast
from pbfast.cli import options
from pbfast.scoring.folders import pairs


def score(
    maps: Annotated[
        list[Path], Argument(metavar="MAPS...", help="A folder of maps for each detector.")
    ],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The folder of ground truth.")],
    thresholds: Annotated[int, Option(help="How many, evenly spaced.")] = 99,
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
    names = options.names(only)
    files = {str(folder): pairs(folder, truth, names) for folder in maps}
    with tqdm(total=sum(map(len, files.values())), unit="image", disable=None, leave=False) as bar:
        scores = {
            name: pbfast.score(
                found,
                found.values(),
                thresholds=thresholds,
                suppress=suppress,
                regions=regions,
                threads=threads,
                progress=bar.update,
            )
            for name, found in files.items()
        }
    if not as_json:
        print("  ODS    OIS     AP  threshold  maps")
    for name, s in scores.items():
        each = (
            dict(zip((path.stem for path in files[name]), s.images, strict=True))
            if per_image
            else {}
        )
        if as_json:
            extra = {"images": {image: vars(p) for image, p in each.items()}} if each else {}
            print(json.dumps({"ods": s.ods, "ois": s.ois, "ap": s.ap} | extra))
            continue
        print(f"{s.ods:.3f}  {s.ois:.3f}  {s.ap:.3f}  {s.best.threshold:9.3f}  {name}")
        for image, p in each.items():
            detail = f"recall {p.recall:.3f}, precision {p.precision:.3f}"
            print(f"{p.f:12.3f}{p.threshold:18.3f}    {image} ({detail})")
    if plot:
        from pbfast.figures.precision_recall import precision_recall

        plot.parent.mkdir(parents=True, exist_ok=True)
        precision_recall(scores).savefig(plot)
