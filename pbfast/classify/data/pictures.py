"""Single images and masks at a network's size, and stacking them into tensors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from torch import Tensor

from pbfast import files
from pbfast.backends.formulas import LUMA
from pbfast.classify.data import Data, Subset, stratified_sample

Picture = NDArray[Any]
_T = TypeVar("_T")

_TRAIN_SHARE = 0.8  # of data that has no test images


class Example(NamedTuple):
    image: Picture
    label: int
    mask: Picture | None = None
    path: str | None = None


def resized(pixels: Picture, size: int, keep_shape: bool = True) -> Picture:
    """(H, W, C) as a square: padded with the mean colour of its border, or else squeezed.

    8 bits stay; deeper integers are scaled to [0, 1] as 16.
    """
    if pixels.dtype != np.uint8:
        white = 1 if pixels.dtype.kind in "bf" else 65535
        pixels = (pixels / white).astype(np.float32)
    if not keep_shape or pixels.shape[0] == pixels.shape[1]:
        return _scaled(pixels, size, size)
    rows, columns = place(pixels.shape, size)
    scaled = _scaled(pixels, rows.stop - rows.start, columns.stop - columns.start)
    fill = (scaled[[0, -1]].mean((0, 1)) + scaled[:, [0, -1]].mean((0, 1))) / 2
    square = np.empty((size, size, scaled.shape[2]), scaled.dtype)
    square[:] = fill.round() if scaled.dtype == np.uint8 else fill
    square[rows, columns] = scaled
    return square


def place(shape: Sequence[int], size: int) -> tuple[slice, slice]:
    """The rows and columns of the square that a picture of this shape takes."""
    longer = max(shape[:2])
    height, width = (max((side * size + longer // 2) // longer, 1) for side in shape[:2])
    top, left = (size - height) // 2, (size - width) // 2
    return slice(top, top + height), slice(left, left + width)


def _scaled(pixels: Picture, height: int, width: int) -> Picture:
    if pixels.shape[:2] == (height, width):
        return pixels
    planes = (PIL.Image.fromarray(plane) for plane in np.moveaxis(pixels, 2, 0))
    bilinear = PIL.Image.Resampling.BILINEAR
    return np.dstack([np.asarray(plane.resize((width, height), bilinear)) for plane in planes])


def resized_mask(mask: Picture, size: int, keep_shape: bool = True) -> Picture:
    """The padding is what most of the border is, so a mask that is all object stays so."""
    square = resized(mask[..., None] * np.uint8(255), size, keep_shape)
    if keep_shape:
        is_padding = np.ones((size, size), bool)
        is_padding[place(mask.shape, size)] = False
        square[is_padding] = 255 * (square[is_padding] > 127)
    return square


def stacked(pictures: Sequence[Picture], channels: int) -> Tensor:
    """(N, H, W, channels). It is uint8 only if all pictures are."""
    eight_bit = all(picture.dtype == np.uint8 for picture in pictures)
    shape = len(pictures), *pictures[0].shape[:2], channels
    out = np.empty(shape, np.uint8 if eight_bit else np.float32)
    for i, picture in enumerate(pictures):
        needs_scaling = picture.dtype == np.uint8 and not eight_bit
        if picture.shape[2] > channels:
            rounding = 0.5 if eight_bit else 0
            picture = picture @ np.array(LUMA)[:, None] + rounding
        out[i] = picture / 255 if needs_scaling else picture
    return torch.from_numpy(out)


def subsets(*lists: Sequence[Example]) -> list[Subset]:
    """All in grey if every image is. Where only some have masks, the others are all object."""
    channels = max(example.image.shape[2] for examples in lists for example in examples)

    def subset(examples: Sequence[Example]) -> Subset:
        images, labels, masks, paths = zip(*examples, strict=True)
        stacked_masks = None
        if any(mask is not None for mask in masks):
            whole = np.full((*images[0].shape[:2], 1), 255, np.uint8)
            stacked_masks = stacked([whole if mask is None else mask for mask in masks], 1)
        named = np.array(paths, object) if any(paths) else None
        return Subset(stacked(images, channels), torch.tensor(labels), stacked_masks, named)

    return [subset(examples) for examples in lists]


def assemble(
    classes: list[str], by_split: Mapping[str | None, Sequence[Sequence[Example]]]
) -> Data:
    """From the examples of each file, by split. The objects of one file stay in one split."""
    found = {split: [file for file in group if file] for split, group in by_split.items()}
    train, test, validation = (found.get(split, []) for split in ("train", "test", "validation"))
    if not test:
        test, validation = validation, []
    if not test:
        labels = torch.tensor([file[0].label for file in train])
        is_train = stratified_sample(labels, _TRAIN_SHARE).tolist()
        test = [file for file, kept in zip(train, is_train, strict=True) if not kept]
        train = [file for file, kept in zip(train, is_train, strict=True) if kept]
        if not test:
            raise ValueError("there are no test images, and too few images to hold any out")
        files.log.warning("there are no test images, so %d files are held out", len(test))
    groups = [train, test, validation] if validation else [train, test]
    examples = ([example for file in group for example in file] for group in groups)
    return Data(classes, *subsets(*examples))
