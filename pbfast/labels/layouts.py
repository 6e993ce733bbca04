"""The one reader of labelled data: it finds the layout of a folder, and lists its scenes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pbfast import files
from pbfast.image import formats, reading
from pbfast.labels import class_folders, coco, imagej, inventory, label_maps, labelme, voc, yolo
from pbfast.labels.inventory import Inventory
from pbfast.labels.left_out import LeftOut
from pbfast.labels.scenes import Scene

_SAMPLED = 50  # scenes whose objects are compared with their folders


def read(root: Path, classes: Sequence[str], with_masks: bool) -> tuple[list[Scene], LeftOut]:
    """Either every scene has a class as a whole, or none has.

    Scenes without objects of the `classes` may be missing, and label maps are named by them.
    """
    picture_suffixes = formats.suffixes()
    paths = files.under(root, picture_suffixes | inventory.SUFFIXES)
    found = Inventory(root, paths, root, [x for x in paths if x.suffix.lower() in picture_suffixes])
    scenes = drawn(found, classes) or label_maps.read(found, classes)
    if not scenes:
        if found.used:  # a reader knew the files
            found.left_out.report()
            raise ValueError(f"none of the labels in {root} can be used")
        class_folders.check_no_other_labels(found)
        scenes = class_folders.read(found, with_masks)
        found.used.update(found.images)
    elif not classes and (whole := _as_class_folders(found, scenes, with_masks)):
        return whole
    unused = set(paths) - found.used - {scene.image for scene in scenes}
    found.left_out.add("images without labels", unused & set(found.images))
    found.left_out.add("other files", unused - set(found.images))
    return scenes, found.left_out


def drawn(found: Inventory, classes: Sequence[str] = ()) -> list[Scene]:
    """The scenes of the first format of shapes that the files have, if any."""
    return (
        coco.read(found, classes)
        or yolo.read(found)
        or voc.read(found, classes)
        or labelme.read(found)
        or imagej.read(found)
    )


def _as_class_folders(
    found: Inventory, scenes: list[Scene], with_masks: bool
) -> tuple[list[Scene], LeftOut] | None:
    """Label files may lie beside images that are sorted into classes. They are then masks.

    That is so if few images have one, or if their objects say no more than the folders do.
    """
    if any(scene.source.parent != scene.image.parent for scene in scenes):
        return None
    plain = replace(found, left_out=LeftOut())
    try:
        whole = class_folders.read(plain, with_masks)
    except ValueError:
        return None
    folder_of = {scene.image: scene.name for scene in whole}
    if len(set(folder_of.values())) < 2:
        return None
    if 2 * len(scenes) > len(whole):
        folders, names = defaultdict(set), defaultdict(set)
        for scene in scenes[:: len(scenes) // _SAMPLED + 1]:
            objects = scene.objects(reading.pixels(scene.image, name=str(scene.image)), LeftOut())
            for name in {scene.name, *(one.name for one in objects if not one.void)} - {""}:
                folders[name].add(folder_of.get(scene.image))
                names[folder_of.get(scene.image)].add(name)
        if any(len(x) > 1 for x in folders.values()) or any(len(x) > 1 for x in names.values()):
            return None
    if not with_masks or any(scene.read for scene in whole):
        plain.left_out.add("label files in folders of classes", {x.source for x in scenes})
        return whole, plain.left_out
    outlines = {scene.image: scene.read for scene in scenes}
    return [scene._replace(read=outlines.get(scene.image)) for scene in whole], plain.left_out
