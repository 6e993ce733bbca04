"""Folders of classes, with or without masks, and telling them from other layouts."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pbfast.image import formats, reading
from pbfast.labels import cleaning, masks, shapes, words
from pbfast.labels.inventory import Inventory
from pbfast.labels.left_out import LeftOut
from pbfast.labels.scenes import Object, Scene
from pbfast.labels.shapes import Picture

_Groups = dict[Path, list[Path]]  # the images under each subfolder, and a folder's own

_COMPARED = 4  # names, and folders for each
_LAYOUTS = (
    "pbfast reads <class>/*, images/<class>/*, COCO, YOLO, Pascal VOC, labelme, ImageJ's ROIs, "
    "and images/* with label maps in labels/*"
)


def read(found: Inventory, with_masks: bool) -> list[Scene]:
    if not found.images:
        raise ValueError(f"no images in {found.root}: {_LAYOUTS}")
    return list(_scenes(found.root, found.images, None, with_masks, found.left_out))


def check_no_other_labels(found: Inventory) -> None:
    """Labels in a format that no reader knows show that the folders are no classes."""
    paths = found.with_suffix(".csv", ".json", ".txt", ".xml", ".roi")
    stems = {name for image in found.images for name in words.image_names(image)}
    stems -= words.SPLITS.keys()  # train.txt is a list, though there may be a train.jpg
    image_folders = {image.parent for image in found.images}
    for path in paths:
        is_apart = path.stem in stems and path.parent not in image_folders
        if is_apart or "annotation" in str(path.relative_to(found.root)).lower():
            cause = (
                f"{path} holds labels in another format, or of images that are not there "
                "(if the folders are classes, move it away)"
            )
            raise _unrecognised(found.root, cause)


def _scenes(
    folder: Path, images: list[Path], split: str | None, with_masks: bool, left_out: LeftOut
) -> Iterator[Scene]:
    groups = _grouped(folder, images)
    if split is None and (splits := _split_folders(groups, left_out)):
        for name, place in splits.items():
            yield from _scenes(place, groups[place], name, with_masks, left_out)
        return

    nested = [x for x in groups if words.IMAGE_FOLDER.fullmatch(x.name) and _is_nested(x, groups)]
    if top := next((x for x in nested if x != folder), None):
        photos, apart = groups.pop(top), _mask_folder(groups, left_out)
        groups = _grouped(top, photos)
    else:
        top, apart = folder, None
        _check_are_classes(folder, groups)
    if top != folder and split is None and (splits := _split_folders(groups, left_out)):
        parts = [(name, place, groups[place]) for name, place in splits.items()]
    else:
        parts = [(split or "", top, [path for paths in groups.values() for path in paths])]

    beside, by_products = masks.among([path for *_, paths in parts for path in paths], top)
    left_out.add("by-products of segmenting", by_products)
    if not with_masks:
        left_out.add(
            "masks, which only split training uses", [*beside, *(apart[1] if apart else [])]
        )
    finder = None
    if with_masks and (apart or beside):
        finder = masks.MaskFinder(*apart) if apart else masks.MaskFinder(top, beside)
    for name, place, paths in parts:
        for path in paths:
            if path in beside or path in by_products:
                continue
            if path.parent == place:
                raise _unrecognised(folder, f"{path} is in no class folder")
            label, *below, _ = path.parts[len(place.parts) :]
            own = name or next(filter(None, (words.SPLITS.get(x.lower()) for x in below)), "train")
            yield Scene(path, own, partial(_mask, finder, path) if finder else None, folder, label)


def _grouped(folder: Path, images: list[Path]) -> _Groups:
    groups, depth = defaultdict(list), len(folder.parts)
    for image in images:
        groups[image.parts[depth] if len(image.parts) > depth + 1 else ""].append(image)
    return {folder / name: paths for name, paths in groups.items()}


def _is_nested(folder: Path, groups: _Groups) -> bool:
    return any(path.parent != folder for path in groups[folder])


def _split_folders(groups: _Groups, left_out: LeftOut) -> dict[str, Path]:
    """Those with class folders. Without any, a lone folder named train is a class."""
    named: dict[str, Path] = {}
    for folder in groups:
        split = words.SPLITS.get(folder.name.lower())
        is_parent = any(other.parent == folder for other in groups)
        if split and not is_parent and named.setdefault(split, folder) != folder:
            raise ValueError(f"both {named[split]} and {folder} could be the {split} images")
    labelled = {split: folder for split, folder in named.items() if _is_nested(folder, groups)}
    if not labelled and len(named) < 2:
        return {}
    if "train" not in labelled:
        parent = next(iter(named.values())).parent
        raise _unrecognised(parent, "train is missing, or has no class folders")
    for folder, paths in groups.items():
        if folder not in labelled.values():
            lacks = "class folder" if folder in named.values() else "split"
            left_out.add(f"images that are in no {lacks}", paths)
    return labelled


def _mask_folder(groups: _Groups, left_out: LeftOut) -> tuple[Path, list[Path]] | None:
    """Among the folders beside images/."""
    named = [folder for folder in groups if words.LABEL_FOLDER.fullmatch(folder.name)]
    best = min(named, key=lambda folder: folder.name.lower() != "masks", default=None)
    for folder in groups.keys() - {best}:
        left_out.add("pictures that are outside the folder of images", groups[folder])
    return (best, groups[best]) if best else None


def _check_are_classes(folder: Path, groups: _Groups) -> None:
    """Folders of images and of their masks are not, whatever they are called."""
    advice = "if these are classes, move their folders into one named images"
    twins = defaultdict(list)
    for group, paths in groups.items():
        if group == folder:
            continue
        if words.IMAGE_FOLDER.fullmatch(group.name):
            raise _unrecognised(folder, f"no labels are found for {group} ({advice})")
        for path in paths:
            twins[words.label_names(path)[-1]].append((group, path))
    shared = [dict(pairs) for pairs in twins.values() if len(dict(pairs)) > 1]
    suspects = [_mask_among(paths) for paths in shared[:: len(shared) // _COMPARED + 1]]
    if (suspect := next(filter(None, suspects), None)) and 2 * suspects.count(suspect) > len(
        suspects
    ):
        raise _unrecognised(folder, f"{suspect} holds masks of the images beside it ({advice})")


def _mask_among(paths: dict[Path, Path]) -> Path | None:
    """Of pictures with one name: the folder of one that is flat where another is a photo."""
    for folder in paths:
        # A class may well be called "mask".
        if words.LABEL_FOLDER.fullmatch(folder.name) and folder.name.lower() != "mask":
            return folder
    busy = {}  # the share of pixels that differ from their neighbour
    for folder, path in list(paths.items())[:_COMPARED]:
        values = reading.pixels(formats.first_page(path).values[..., :1], name=str(path))
        busy[folder] = values.shape, cleaning.differences(values)[1].sum() / values.size
    for folder, (size, share) in busy.items():
        if share and any(x == size and other > max(0.5, 5 * share) for x, other in busy.values()):
            return folder
    return None


def _mask(finder: masks.MaskFinder, image: Path, pixels: Picture) -> list[Object]:
    mask = finder.find(image, pixels)
    return [] if mask is None else [Object(shapes.of_mask(mask), "")]


def _unrecognised(folder: Path, cause: str) -> ValueError:
    return ValueError(f"the layout of {folder} is not recognised: {cause}; {_LAYOUTS}")
