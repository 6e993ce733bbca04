"""The official CIFAR-10 files, in their Python or their binary version."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from pbfast.classify.data import Data, pictures

CLASSES = "airplane automobile bird cat deer dog frog horse ship truck".split()  # noqa: SIM905
_FOLDERS = ".", "cifar-10-batches-py", "cifar-10-batches-bin"
SIDE = 32

# All that a pickle of arrays may refer to. NumPy 2 renamed numpy.core to numpy._core.
_PICKLED_NAMES = {
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.numeric", "_frombuffer"),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("_codecs", "encode"),
}


def folder(root: Path) -> Path | None:
    return next((root / name for name in _FOLDERS if any((root / name).glob("data_batch_*"))), None)


def download(root: Path) -> None:
    """Unless it is there."""
    if folder(root):
        return
    from torchvision.datasets import CIFAR10

    try:
        CIFAR10(root, download=True)
    except (OSError, RuntimeError) as error:
        raise OSError(
            f"CIFAR-10 could not be downloaded ({error}). Fetch {CIFAR10.url} elsewhere, "
            "unpack it, and give its folder as --data"
        ) from error


def read(place: Path, size: int) -> Data:
    suffix = ".bin" if any(place.glob("data_batch_*.bin")) else ""

    def examples(*names: str) -> list[pictures.Example]:
        return [
            pictures.Example(pictures.resized(image, size), label)
            for name in names
            for image, label in _batch(place / f"{name}{suffix}")
        ]

    train = examples(*(f"data_batch_{i}" for i in range(1, 6)))
    return Data(CLASSES, *pictures.subsets(train, examples("test_batch")))


class _ArraysOnly(pickle.Unpickler):
    """Builds NumPy arrays, and imports or runs nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        current = module.replace("numpy.core.", "numpy._core.")
        if (current, name) not in _PICKLED_NAMES:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return super().find_class(current, name)


def _batch(path: Path) -> list[tuple[pictures.Picture, int]]:
    with path.open("rb") as file:
        try:
            if path.suffix == ".bin":
                records = np.fromfile(file, np.uint8).reshape(-1, 1 + 3 * SIDE**2)
                planes, labels = records[:, 1:], records[:, 0].tolist()
            else:
                loaded = _ArraysOnly(file, encoding="latin1").load()
                entries = {k if isinstance(k, str) else k.decode(): v for k, v in loaded.items()}
                planes, labels = entries["data"], entries["labels"]
            if planes.dtype != np.uint8 or not planes.size:
                raise ValueError("it holds no 8-bit images")
            if not set(labels) <= set(range(len(CLASSES))):
                raise ValueError("its labels are not 0 to 9")
            images = planes.reshape(-1, 3, SIDE, SIDE).transpose(0, 2, 3, 1)
            return list(zip(images, map(int, labels), strict=True))
        except Exception as error:  # a damaged pickle can raise any class
            raise ValueError(f"{path} is not a batch of CIFAR-10: {error}") from error
