"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from pbfast.image import reading
from pbfast.image.formats.bands import checked_bands
from pbfast.learned.weights import NAMED_WEIGHTS


def _scale(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise BadParameter(f"it takes a number or auto, not {text!r}") from None


def _weights(text: str) -> Path | str:
    """A name as it is; a path so that a worker in another folder finds it."""
    return text if text in NAMED_WEIGHTS else Path(text).absolute()


def _integers(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise BadParameter(f"it takes whole numbers with commas between, not {text!r}") from None


def _numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise BadParameter(f"it takes numbers with a comma between, not {text!r}") from None


Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders.")]
Out = Annotated[Path, Option("--out", "-o", help="The folder for the results.")]
Scale = Annotated[
    Any,
    Option(
        parser=_scale,
        metavar="NUMBER|auto",
        help="Detect at this multiple of the size, up to 4. By default, the weights' own choice.",
    ),
]
Weights = Annotated[
    Any,
    Option(
        parser=_weights, metavar="FILE|accurate", help="From pbfast fit, or the slower, best ones."
    ),
]
ValueRange = Annotated[
    Any, Option(parser=_numbers, metavar="LOW,HIGH", help="The values of black and white.")
]
NoData = Annotated[float | None, Option(help="The value, or nan, of pixels that hold no data.")]
KMeansSeed = Annotated[int, Option(help="Seeds k-means.")]
CannyWeight = Annotated[float | None, Option(help="For classic: Canny's share of the baseline.")]
Baseline = Annotated[
    Path | None,
    Option(exists=True, help="For classic: your own map, or a folder of maps named as the images."),
]
Bands = Annotated[
    Any,
    Option(
        parser=lambda text: checked_bands(_integers(text)),
        metavar="R,G,B",
        help="The bands to use, from 1: one as grey, or three as colour.",
    ),
]
Clusters = Annotated[
    Any, Option(parser=_integers, metavar="T,B,C", help="Texton, brightness and colour labels.")
]
Radii = Annotated[Any, Option(parser=_integers, metavar="R,...", help="Half-disc radii in pixels.")]
Orientations = Annotated[int | None, Option(help="Half-disc orientations.")]
ColorSpace = Annotated[str | None, Option(help="lab or rgb.")]
Threads = Annotated[int | None, Option(help="By default, one for each core.")]
Device = Annotated[str | None, Option(help="By default cuda if there is a GPU, or else cpu.")]
Backend = Annotated[str | None, Option(help="native, numba, torch or numpy.")]
BatchDevice = Annotated[str | None, Option(help="Such as cuda; files then go in batches.")]
Combine = Annotated[str, Option(help="Step 4: learned or classic.")]
Vocabulary = Annotated[Path | None, Option(resolve_path=True, help="From pbfast.fit_vocabulary.")]
Size = Annotated[str | None, Option(help="The longer side of the page, such as 210mm.")]
LineWidth = Annotated[str | None, Option(help="Such as 0.3mm; without a unit, in pixels.")]
Frames = Annotated[bool, Option("--frames", help="A file for each frame of a video.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Regions = Annotated[
    bool,
    Option("--regions", help="The ground truth is label maps; their borders are the boundaries."),
]


def baselines(sobel: Path | None, canny: Path | None) -> dict[str, reading.Maps]:
    given = {"sobel": sobel, "canny": canny}
    return {name: reading.Maps(path.absolute()) for name, path in given.items() if path}


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]
