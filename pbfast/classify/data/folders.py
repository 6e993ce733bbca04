"""Images that have a class as a whole, as in folders of classes."""

from collections.abc import Callable
from math import ceil
from pathlib import Path
from statistics import median

import numpy as np
import PIL.Image

from pbfast import files
from pbfast.classify.data import Data, Subset, pictures
from pbfast.classify.data.pictures import Example
from pbfast.image import formats, reading
from pbfast.labels import shapes
from pbfast.labels.left_out import LeftOut, first_few, read_all
from pbfast.labels.scenes import Scene

_MEASURED_IMAGES = 50  # their median side decides the default size
_MIN_THREADED_SIDE = 100  # decoding smaller files is mostly Python
_INVERTED = 0.7  # masks that cover more of the border, and less of the rest, mark the background


def read(
    scenes: list[Scene],
    size_for: Callable[[float], int],
    with_masks: bool,
    thread_count: int,
    left_out: LeftOut,
) -> Data:
    """`size_for` gives the size for images of a typical side."""
    train = [scene for scene in scenes if scene.split == "train"]
    labels = {name: label for label, name in enumerate(sorted({scene.name for scene in train}))}
    if unknown := {scene.name: scene.source for scene in scenes if scene.name not in labels}:
        names = ", ".join(sorted(unknown))
        raise ValueError(f"{min(unknown.values())} has classes that training lacks: {names}")
    if with_masks and not any(scene.read for scene in train):
        raise ValueError(
            f"{train[0].source} has no masks: it must hold images/<class>/x.jpg and "
            "masks/<class>/x.png, or <class>/x.jpg and <class>/x_mask.png"
        )

    side = median(read_all(_longer_side, train[:: ceil(len(train) / _MEASURED_IMAGES)], 1))
    size = size_for(side)
    thread_count = thread_count if side > _MIN_THREADED_SIDE else 1

    def example(scene: Scene) -> Example:
        pixels, mask = reading.pixels(scene.image, name=str(scene.image)), None
        if parts := [one.shape for one in scene.objects(pixels, left_out) if not one.void]:
            mask = pictures.resized_mask(shapes.joined(pixels.shape[:2], parts).whole(), size)
        return Example(pictures.resized(pixels, size), labels[scene.name], mask, str(scene.image))

    by_split = {}
    for split in dict.fromkeys(scene.split for scene in scenes):
        own = [scene for scene in scenes if scene.split == split]
        examples = read_all(example, own, thread_count)
        if any(scene.read for scene in own):
            _report_missing_masks(own, examples)
        by_split[split] = [[example] for example in examples]
    left_out.report()
    data = pictures.assemble(list(labels), by_split)
    _check_not_inverted(data.train, train[0].source)
    return data


def write(subset: Subset, classes: list[str], folder: Path) -> None:
    """As {images,masks}/<class>/*.png, except over an image that is there.

    They carry no stamp, since commands must take them as inputs.
    """
    assert subset.masks is not None
    for i, label in enumerate(subset.labels):
        name = Path(classes[label], f"{i}.png")
        if (folder / "images" / name).exists():
            continue
        for kind, stored in (("masks", subset.masks), ("images", subset.images)):
            picture = stored[i].squeeze(2).numpy()
            if picture.dtype != np.uint8:
                picture = np.rint(picture.clip(0, 1) * 65535).astype(np.uint16)
            if not (path := folder / kind / name).exists():
                with files.written_whole(path) as file:
                    PIL.Image.fromarray(picture).save(file, "PNG")


def _longer_side(scene: Scene) -> int:
    header = formats.header(scene.image)
    return max(header.height, header.width)


def _report_missing_masks(scenes: list[Scene], examples: list[Example]) -> None:
    folder = scenes[0].source
    missing = [str(x.image) for x, one in zip(scenes, examples, strict=True) if one.mask is None]
    if len(missing) == len(scenes):
        raise ValueError(f"no mask in {folder} has the name of an image, such as {missing[0]}")
    if missing:
        files.log.warning(
            "%d of the %d images in %s have no mask, and are used whole: %s",
            *(len(missing), len(scenes), folder, first_few(missing)),
        )


def _check_not_inverted(train: Subset, folder: Path) -> None:
    if train.masks is None:
        return
    given = train.masks[train.has_background()]
    cover = given.sum(0) / (255 * max(len(given), 1))
    if cover[[0, -1]].mean() > cover.mean().clamp(min=_INVERTED):
        raise ValueError(f"the masks in {folder} are black on white; invert them")
