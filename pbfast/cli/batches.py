"""Running a command over files, with its progress bar, its failures and its last line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer
from tqdm import tqdm

from pbfast.batch import cluster, resuming
from pbfast.batch.jobs import Job
from pbfast.batch.local import Outcome, Runner
from pbfast.batch.request import Request
from pbfast.cli import output


def run(
    request: Request[Any],
    inputs: Sequence[Path],
    out: Path,
    scheduler: str | None,
) -> None:
    unopened: list[str] = []
    todo = request.plan(inputs, out, unopened.append)
    for failure in unopened:
        output.complain(failure)
    outcomes = _with_progress(request, todo, scheduler)
    targets = {outcome.job: request.targets(outcome.job, outcome.pages) for outcome in outcomes}
    resuming.tidy(targets)

    total = len(todo) + len(unopened)
    done = sum(not outcome.error for outcome in outcomes)
    earlier = sum(outcome.was_done for outcome in outcomes)
    place = out
    if done == total == len(targets[todo[0]]) == 1:
        place = out / targets[todo[0]][0].relative_to(out.absolute())
    detail = f" ({earlier} by an earlier run)" if earlier else ""
    print(f"{done} of {total} done{detail}: {place}")
    if done < total:
        raise typer.Exit(1)


def _with_progress(request: Request[Any], todo: list[Job], scheduler: str | None) -> list[Outcome]:
    outcomes: list[Outcome] = []
    threads = request.detector.threads
    pages_left = {job: job.input.pages for job in todo}
    with tqdm(total=sum(pages_left.values()), unit="image", disable=None, leave=False) as bar:

        def advanced(job: Job, pages: int = 1) -> None:
            pages_left[job] -= pages
            bar.update(pages)

        def finished(outcome: Outcome) -> None:
            outcomes.append(outcome)
            advanced(outcome.job, pages_left[outcome.job])
            if outcome.error:
                output.complain(outcome.error)

        if scheduler:
            cluster.run(scheduler, request, threads, todo, finished)
        else:
            Runner(request, threads, finished, advanced).run(todo)
    return outcomes
