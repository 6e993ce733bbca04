"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pbfast import images

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders.")]
Out = Annotated[Path, Option("--out", "-o", help="The folder for the results.")]
Scale = Annotated[float, Option(help="Detect at this share of the size, for coarse structure.")]
Weights = Annotated[Path | None, Option(help="From pbfast fit.")]
KMeansSeed = Annotated[int, Option(help="Seeds k-means.")]
CannyWeight = Annotated[float | None, Option(help="For classic: Canny's share of the baseline.")]
Baseline = Annotated[
    Path | None,
    Option(exists=True, help="For classic: your own map, or a folder of maps named as the images."),
]
Clusters = Annotated[
    str | None, Option(metavar="T,B,C", help="Texton, brightness and colour labels.")
]
Radii = Annotated[str | None, Option(metavar="R,...", help="Half-disc radii in pixels.")]
Orientations = Annotated[int | None, Option(help="Half-disc orientations.")]
ColorSpace = Annotated[str | None, Option(help="lab or rgb.")]
Threads = Annotated[int | None, Option(help="By default, one for each core.")]
Device = Annotated[str | None, Option(help="By default cuda if there is a GPU, or else cpu.")]
Regions = Annotated[
    bool,
    Option("--regions", help="The ground truth is label maps; their borders are the boundaries."),
]


def settings(
    clusters: str | None, radii: str | None, orientations: int | None, color_space: str | None
) -> dict[str, Any]:
    return {
        "clusters": _integers(clusters, "--clusters"),
        "radii": _integers(radii, "--radii"),
        "orientations": orientations,
        "color_space": color_space,
    }


def baselines(sobel: Path | None, canny: Path | None) -> dict[str, images.Maps]:
    given = {"sobel": sobel, "canny": canny}
    return {name: images.Maps(path.absolute()) for name, path in given.items() if path}


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def _integers(text: str | None, option: str) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise ValueError(
            f"{option} takes whole numbers with commas between, not {text!r}"
        ) from None
