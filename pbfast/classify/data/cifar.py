"""The official CIFAR-10 files, in their Python or their binary version."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from pbfast.classify.data import Data, pictures

CLASSES = "airplane automobile bird cat deer dog frog horse ship truck".split()  # noqa: SIM905
_FOLDERS = ".", "cifar-10-batches-py", "cifar-10-batches-bin"
_SIDE = 32


def folder(root: Path) -> Path | None:
    return next((root / name for name in _FOLDERS if any((root / name).glob("data_batch_*"))), None)


def download(root: Path) -> None:
    from torchvision.datasets import CIFAR10

    try:
        CIFAR10(root, download=True)
    except (OSError, RuntimeError) as error:
        raise OSError(
            f"CIFAR-10 could not be downloaded ({error}). Fetch {CIFAR10.url} elsewhere, "
            "unpack it, and give its folder as --data"
        ) from error


def read(place: Path, size: int | None) -> Data:
    suffix = ".bin" if any(place.glob("data_batch_*.bin")) else ""
    names = [f"data_batch_{i}" for i in range(1, 6)], ["test_batch"]
    lists: list[list[pictures.Example]] = [
        [
            (pictures.fitted(image, size or _SIDE), label, None)
            for name in batches
            for image, label in _batch(place / f"{name}{suffix}")
        ]
        for batches in names
    ]
    return Data(CLASSES, *pictures.parts(*lists))


class _ArraysOnly(pickle.Unpickler):
    """Builds NumPy arrays, and runs nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if (module.split(".")[0], name) not in {
            *(("numpy", part) for part in ("_reconstruct", "_frombuffer", "ndarray", "dtype")),
            ("_codecs", "encode"),
        }:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def _batch(path: Path) -> list[tuple[pictures.Picture, int]]:
    with path.open("rb") as file:
        try:
            if path.suffix == ".bin":
                records = np.fromfile(file, np.uint8).reshape(-1, 1 + 3 * _SIDE**2)
                planes, labels = records[:, 1:], records[:, 0].tolist()
            else:
                loaded = _ArraysOnly(file, encoding="latin1").load()
                entries = {k if isinstance(k, str) else k.decode(): v for k, v in loaded.items()}
                planes, labels = entries["data"], entries["labels"]
            images = planes.reshape(-1, 3, _SIDE, _SIDE).transpose(0, 2, 3, 1)
            return [(x, range(len(CLASSES)).index(y)) for x, y in zip(images, labels, strict=True)]
        except (pickle.UnpicklingError, AttributeError, EOFError, KeyError, ValueError) as error:
            raise ValueError(f"{path} is not a batch of CIFAR-10: {error}") from error
