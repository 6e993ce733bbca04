from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm
from typer import Option

from pbfast.batch import cluster, jobs, local
from pbfast.batch.request import Request
from pbfast.batch.results import Style
from pbfast.cli import options, output


def detect(
    inputs: options.Inputs,
    out: options.Out,
    format: Annotated[str, Option(help="png (8 bits), png16 or npy (float32).")] = "png",
    invert: Annotated[bool, Option("--invert", help="Black on white.")] = False,
    threshold: Annotated[float | None, Option(help="Binary edges: pb above this.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="Draw them over the photo.")] = False,
    frames: Annotated[bool, Option("--frames", help="A file for each frame of a video.")] = False,
    combine: Annotated[str, Option(help="Step 4: learned or classic.")] = "learned",
    scale: options.Scale = 1,
    weights: options.Weights = None,
    vocabulary: Annotated[Path | None, Option(help="From pbfast.fit_vocabulary.")] = None,
    clusters: options.Clusters = None,
    radii: options.Radii = None,
    orientations: options.Orientations = None,
    color_space: options.ColorSpace = None,
    seed: options.KMeansSeed = 0,
    canny_weight: options.CannyWeight = None,
    sobel: options.Baseline = None,
    canny: options.Baseline = None,
    backend: Annotated[str | None, Option(help="native, numba, torch or numpy.")] = None,
    device: Annotated[str | None, Option(help="Such as cuda; files then go in batches.")] = None,
    threads: options.Threads = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Find the boundaries in images and videos, and save them, by default as white on black PNG.

    Run it again to finish an interrupted job. Example: pbfast detect photos/ -o edges/
    """
    given = options.settings(clusters, radii, orientations, color_space) | {
        "combine": combine,
        "scale": float(scale),
        "weights": weights and weights.absolute(),
        "vocabulary": vocabulary and vocabulary.absolute(),
        "seed": seed,
        "canny_weight": canny_weight,
        "backend": backend,
        "device": device,
    }
    style = Style(format, invert, threshold, overlay)
    request = Request(given, style, options.baselines(sobel, canny), frames)
    todo = request.plan(inputs, out)
    outcomes: dict[jobs.Job, local.Outcome] = {}
    left = {job: job.input.pages for job in todo}
    with tqdm(total=sum(left.values()), unit="image", disable=None, leave=False) as bar:

        def advanced(job: jobs.Job, pages: int = 1) -> None:
            left[job] -= pages
            bar.update(pages)

        def finished(outcome: local.Outcome) -> None:
            outcomes[outcome.job] = outcome
            advanced(outcome.job, left[outcome.job])
            if outcome.error:
                output.complain(outcome.error)

        if scheduler:
            cluster.run(scheduler, request, threads, todo, finished, output.complain)
        else:
            local.Run(request, threads, finished, advanced)(todo)
    jobs.tidy(todo, lambda job: request.targets(job, outcomes[job].pages))
    failed = sum(bool(outcome.error) for outcome in outcomes.values())
    earlier = sum(outcome.was_done for outcome in outcomes.values())
    first, *others = request.targets(todo[0])
    place = out if others or failed or len(todo) > 1 else out / first.relative_to(out.absolute())
    detail = f" ({earlier} by an earlier run)" if earlier else ""
    print(f"{len(todo) - failed} of {len(todo)} done{detail}: {place}")
    if failed:
        raise typer.Exit(1)
