"""What several commands print."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path

import typer
from tqdm import tqdm


def complain(problem: object) -> None:
    tqdm.write(f"pbfast: {problem}", sys.stderr)


class Notes(logging.Handler):
    """Prints what pbfast logs, such as the files that it passes over."""

    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def figures(results: Iterable[Path | str], out: Path) -> None:
    """Follows figures as they are saved. A string is what went wrong with one image."""
    saved = failed = 0
    for result in tqdm(results, unit="figure", disable=None, leave=False):
        if isinstance(result, Path):
            saved += 1
        else:
            failed += 1
            complain(result)
    noun = "figure" if saved == 1 else "figures"
    print(f"{saved} {noun}: {out}")
    if failed:
        raise typer.Exit(1)
