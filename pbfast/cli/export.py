from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pbfast
from pbfast import files
from pbfast.cli import options
from pbfast.extensions import require


def export(
    out: Annotated[Path, Option("--out", "-o", help="The file for the model (.onnx).")],
    run: Annotated[
        Path | None, Argument(help="A finished run of a classifier. By default, the detector.")
    ] = None,
    scale: options.Scale = None,
    weights: options.Weights = None,
    vocabulary: options.Vocabulary = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the file if it exists.")
    ] = False,
) -> None:
    """Write the detector, or a classifier, as an ONNX model for images of any size.

    Example: pbfast export -o edges.onnx
    """
    if run and (scale or weights or vocabulary):
        raise ValueError("--scale, --weights and --vocabulary are for the detector, not for a run")
    if run and run.is_file():
        raise ValueError(f"{run} is not the folder of a run; for a detector, use --weights {run}")
    if out.is_dir() or (out.exists() and not overwrite):
        raise ValueError(f"{out} exists; name another file, or replace a file with --overwrite")
    for module in ("torch", "onnxscript"):
        require(module, "pbfast export", "export")
    # The file is opened first, so that a place that cannot be written costs no wait.
    files.remove_unfinished(out.parent, [out.name])
    with files.written_whole(out) as file:
        from pbfast.exporting import models

        if run:
            file.write(models.of_classifier(pbfast.open_run(run).classifier(device="cpu")))
        else:
            detector = pbfast.Detector(scale=scale, weights=weights, vocabulary=vocabulary)
            file.write(models.of_detector(detector))
    outputs = "probabilities and logits" if run else "soft and thin"
    print(f"from image, RGB (N, 3, H, W) in [0, 1], to {outputs}: {out}")
