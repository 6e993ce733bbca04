from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Option

import pbfast
from pbfast import files
from pbfast.cli import options
from pbfast.fitting.defaults import DRAWINGS, VALIDATION, default_steps
from pbfast.scoring.pairing import pairs
from pbfast.scoring.truth import Truth


def fit(
    folders: Annotated[
        list[Path],
        Argument(
            metavar="IMAGES TRUTH...",
            help="A folder of images and one of ground truth; more pairs may follow.",
        ),
    ],
    out: Annotated[Path, Option("--out", "-o", help="The file for the weights (.npz).")],
    steps: Annotated[
        int | None,
        Option(help="Each is four random views. By default 4,000, or fewer with --start."),
    ] = None,
    lr: Annotated[
        float | None, Option(help="The highest learning rate; lower by default with --start.")
    ] = None,
    drawings: Annotated[float, Option(help="The share of generated views.")] = DRAWINGS,
    validation: Annotated[float, Option(help="The share of images held out.")] = VALIDATION,
    regions: options.Regions = False,
    scale: options.Scale = None,
    start: Annotated[
        str | None,
        Option(metavar="WEIGHTS", help="Go on from 'shipped', 'accurate' or a file."),
    ] = None,
    clusters: options.Clusters = None,
    radii: options.Radii = None,
    orientations: options.Orientations = None,
    color_space: options.ColorSpace = None,
    seed: Annotated[int, Option(help="Seeds the initial weights and the views.")] = 0,
    device: options.Device = None,
    threads: options.Threads = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the file if it exists.")
    ] = False,
) -> None:
    """Train the learned step 4 on images with known boundaries.

    Run it again to go on after an interruption.

    Example: pbfast fit photos/ masks/ --regions --start shipped -o mine.npz
    """
    from pbfast.fitting.own_images import Validation

    if len(folders) % 2:
        raise ValueError("each folder of images needs a folder of ground truth after it")
    if out.is_dir() or (out.exists() and not overwrite):
        raise ValueError(f"{out} exists; name another file, or replace a file with --overwrite")
    found: dict[Path, Truth] = {}
    for images, truth in zip(folders[::2], folders[1::2], strict=True):
        found |= pairs(images, truth, spare_labels=True)
    if steps is None:
        steps = default_steps(len(found), from_scratch=start is None)
    validations: list[Validation] = []
    # The file is opened first, so that a place that cannot be written costs no training.
    files.remove_unfinished(out.parent, [out.name])
    with files.written_whole(out) as file, tqdm(total=steps, unit="step", disable=None) as bar:

        def progress(loss: float) -> None:
            bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
            bar.update()

        weights = pbfast.fit(
            found,
            found.values(),
            steps=steps,
            lr=lr,
            drawings=drawings,
            validation=validation,
            regions=regions,
            scale=scale,
            start=start,
            seed=seed,
            checkpoints=out.parent,
            device=device,
            threads=threads,
            progress=progress,
            resumed=bar.update,
            scored=validations.append,
            clusters=clusters,
            radii=radii,
            orientations=orientations,
            color_space=color_space,
        )
        weights.write(file)
    ((held_out, before, after),) = validations
    where = f"{_images(len(held_out))} held out" if held_out else "the training images"
    change = f"{before.ods:.3f} before, {after.ods:.3f} after" if before else f"{after.ods:.3f}"
    print(f"ODS on {where}: {change}; the best threshold is {weights.threshold:.2f}")
    print(f"fitted on {_images(len(found) - len(held_out))}: {out}")


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count} images"
