"""Matching the files of a folder to their ground truth.

An image's ground truth is in any format of `pbfast.labels`, or else it is NAME.mat, NAME.npy,
NAME.png (or any other image format), or a folder NAME with one map for each annotator.
"""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from pbfast import files, threads
from pbfast.files import FilePath
from pbfast.image import formats, reading
from pbfast.labels import inventory, layouts, masks, words
from pbfast.labels.inventory import NO_IMAGE, Inventory
from pbfast.labels.left_out import LeftOut, first_few, read_all
from pbfast.labels.scenes import BOXES, Scene
from pbfast.scoring.truth import Truth


def pairs(
    folder: FilePath,
    truth: FilePath,
    only: Collection[str] | None = None,
    spare_labels: bool = False,
) -> dict[Path, Truth]:
    """Each file of `folder` with its ground truth, from a folder or from one COCO file.

    `only` names the images to take. Ground truth without an image is an error, unless
    `spare_labels` allows it; images that nobody has drawn shapes on are then passed over too.
    """
    folder, truth = Path(folder), Path(truth)
    found = _inventory(
        folder, truth, formats.suffixes() if spare_labels else reading.map_suffixes()
    )
    scenes = {scene.image: scene for scene in layouts.drawn(found)}
    truths: dict[Path, Truth] = {**scenes} if scenes else {**_maps(found)}

    images = [image for image in found.images if only is None or image.stem in only]
    if absent := sorted(set(only or []) - {image.stem for image in images}):
        raise ValueError(f"{folder} has no image named {first_few(absent)}")
    missing = [str(image) for image in images if image not in truths]
    if missing and not (scenes and spare_labels):
        raise ValueError(f"{truth} has no ground truth for {first_few(missing)}")
    found.left_out.add("images without labels", missing)
    if only is not None:
        found.left_out.names.pop(NO_IMAGE, None)
    elif not spare_labels and (spare := found.left_out.names[NO_IMAGE]):
        raise ValueError(f"{folder} has no image for {first_few(spare)}")

    chosen = [scenes[image] for image in images if image in scenes]
    usable = read_all(partial(_has_outlines, left_out=found.left_out), chosen, threads.count(None))
    boxed = {scene.image for scene, is_usable in zip(chosen, usable, strict=True) if not is_usable}
    if boxed and (not spare_labels or len(boxed) == len(chosen)):
        names = first_few(sorted(map(str, boxed)))
        raise ValueError(f"{truth} has only boxes or flags, and no outlines, for {names}")
    found.left_out.add("images without outlines", boxed)
    found.left_out.report()
    return {image: truths[image] for image in images if image in truths and image not in boxed}


def _inventory(folder: Path, truth: Path, suffixes: set[str]) -> Inventory:
    """The two folders may be one, or lie one within the other."""
    listed = files.under(folder, suffixes | inventory.SUFFIXES)  # which may be the ground truth
    images = [path for path in listed if path.suffix.lower() in suffixes]
    if not images:
        raise ValueError(f"no images in {folder}")
    if truth.is_file():
        return Inventory(truth.parent, [truth], folder, images)
    paths = files.under(truth, reading.map_suffixes() | inventory.SUFFIXES)
    # Compared by where they lead, since one folder may be named in two ways.
    real = {path: path.resolve() for path in (*images, *paths)}
    if set(map(real.get, images)) & set(map(real.get, paths)):
        labels, by_products = masks.among(images, folder.parent)
        images = sorted(set(images) - labels - by_products)
        taken = {real[path] for path in (*images, *by_products)}
        paths = [path for path in paths if real[path] not in taken] or paths
    return Inventory(truth, paths, folder, images)


def _maps(found: Inventory) -> dict[Path, list[Path]]:
    """Each image's file, or the files of its folder."""
    names = {name for image in found.images for name in words.image_names(image)}
    names -= {part for x in found.images for part in x.parent.relative_to(found.image_root).parts}
    annotators: dict[Path, list[Path]] = {}
    for path in found.with_suffix(*reading.map_suffixes()):
        in_own_folder = path.parent != found.root and path.parent.name in names
        key = path.parent.with_name(f"{path.parent.name}.folder") if in_own_folder else path
        annotators.setdefault(key, []).append(path)
    matched = found.matched(annotators)
    found.account(key for key in annotators if key not in matched)
    by_image = inventory.by_image(matched)
    return {image: annotators[inventory.only_one(keys, image)] for image, keys in by_image.items()}


def _has_outlines(scene: Scene, left_out: LeftOut) -> bool:
    """An image that shows no object has all its outlines; one with only boxes has none."""
    own = LeftOut()
    numbers = scene.label_map(own)
    for reason, names in own.names.items():
        left_out.add(reason, names)
    return not scene.name and bool(numbers.any() or not own.names[BOXES])
