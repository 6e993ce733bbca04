from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pbfast import files
from pbfast.cli import options
from pbfast.extensions import require


def export(
    out: Annotated[Path, Option("--out", "-o", help="The file for the model (.onnx).")],
    run: Annotated[
        Path | None, Argument(help="A finished run of a classifier. By default, the detector.")
    ] = None,
    weights: options.Weights = None,
    vocabulary: options.Vocabulary = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the file if it exists.")
    ] = False,
) -> None:
    """Write the detector, or a classifier, as an ONNX model for images of any size.

    Example: pbfast export -o edges.onnx
    """
    if run and (weights or vocabulary):
        raise ValueError("--weights and --vocabulary are for the detector, not for a run")
    if run and run.is_file():
        raise ValueError(f"{run} is not the folder of a run; for a detector, use --weights {run}")
    if out.is_dir() or (out.exists() and not overwrite):
        raise ValueError(f"{out} exists; name another file, or replace a file with --overwrite")
    for module in ("torch", "onnxscript"):
        require(module, "pbfast export", "export")
    # The file is opened first, so that a place that cannot be written costs no wait.
    files.remove_unfinished(out.parent, [out.name])
    with files.written_whole(out) as file:
        file.write(_classifier(run) if run else _detector(weights, vocabulary))
    outputs = "probabilities and logits" if run else "soft and thin"
    print(f"from image, RGB (N, 3, H, W) in [0, 1], to {outputs}: {out}")


def _detector(weights: str | None, vocabulary: Path | None) -> bytes:
    from pbfast.exporting import detector
    from pbfast.nn import Boundaries

    return detector.exported(Boundaries(options.weights(weights), vocabulary=vocabulary))


def _classifier(run: Path) -> bytes:
    from pbfast.classify.runs.run import open_run
    from pbfast.exporting import classifiers

    return classifiers.exported(open_run(run).classifier(device="cpu"))
