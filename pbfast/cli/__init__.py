"""The `pbfast` command: argument parsing only."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import PIL.Image
import typer

from pbfast import backends, files
from pbfast.checks import MAX_PIXELS
from pbfast.cli import detect, explain, export, fit, output, runs, score, segment, train

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (detect.detect, segment.segment, explain.explain, score.score, fit.fit):
    app.command()(command)
for training_command in (train.train, train.split, runs.report, runs.predict):
    app.command()(training_command)
app.command(context_settings={"ignore_unknown_options": True})(runs.gradcam)
app.command()(export.export)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pbfast {version('pbfast')} ({backends.description()})")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_print_version,
            is_eager=True,
            help="Show the version and back end.",
        ),
    ] = False,
) -> None:
    """Fast pb-lite boundary detection, CIFAR-10 networks, and split training.

    Example: pbfast detect photos/ -o edges/
    """


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # file names may hold bytes that are no characters
        sys.stdout.reconfigure(errors="surrogateescape")
    try:
        with _own_process(), _torch_memory_errors():
            sys.exit(app(sys.argv[1:] or ["--help"], "pbfast", standalone_mode=False))
    except typer.TyperException as error:
        output.complain(f"{error.format_message().rstrip('.')} (see --help)")
        sys.exit(error.exit_code)
    except MemoryError as error:
        sys.exit(f"pbfast: not enough memory. {error}".strip())
    except (ValueError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"pbfast: {error}")


@contextmanager
def _own_process() -> Iterator[None]:
    """A command prints pbfast's notes, and no library's remarks on a file's metadata or size."""
    with ExitStack() as undo, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.|rasterio")
        undo.callback(setattr, PIL.Image, "MAX_IMAGE_PIXELS", PIL.Image.MAX_IMAGE_PIXELS)
        PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS
        silence = dict.fromkeys(["tifffile", "imagecodecs"], logging.NullHandler())
        for name, handler in {files.log.name: output.Notes(), **silence}.items():
            logging.getLogger(name).addHandler(handler)
            undo.callback(logging.getLogger(name).removeHandler, handler)
        yield


@contextmanager
def _torch_memory_errors() -> Iterator[None]:
    """Like `devices.memory_errors`, without importing torch for a command that does not use it."""
    try:
        yield
    except RuntimeError:
        if "torch" not in sys.modules:
            raise
        from pbfast.backends import devices

        with devices.memory_errors():
            raise
