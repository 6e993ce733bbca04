"""Finding files in folders, and writing files whole."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

FilePath = str | os.PathLike[str]


def under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files with these lower-case suffixes, in order, without hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


class ByStem:
    """The files under a folder, found by the name of the image that they belong to."""

    def __init__(self, folder: Path, suffixes: Collection[str]) -> None:
        self.folder = folder
        self.files: dict[str, list[Path]] = {}
        for file in under(folder, suffixes):
            self.files.setdefault(file.stem, []).append(file)

    def one(self, stem: str, owner: Path) -> Path:
        matches = self.files.get(stem, [])
        if len(matches) != 1:
            found = ", ".join(map(str, matches)) or "none"
            raise ValueError(
                f"{self.folder} must hold one image named {stem} for {owner}, but has {found}"
            )
        return matches[0]


@contextmanager
def written_whole(target: Path) -> Iterator[BinaryIO]:
    """A file that takes the target's place once it is complete, and vanishes otherwise."""
    with unfinished(target) as path, path.open("wb") as file:
        yield file


@contextmanager
def unfinished(target: Path) -> Iterator[Path]:
    """Like `written_whole`, for writers that take a path. It is hidden, and has the same suffix."""
    target.parent.mkdir(parents=True, exist_ok=True)
    path = target.with_name(f"{_prefix(target.name)}-{uuid4().hex}{target.suffix}")
    try:
        yield path
        path.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(path)):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise
    finally:
        path.unlink(missing_ok=True)


def remove_unfinished(folder: Path, names: Collection[str]) -> None:
    """What killed processes left of the files with these names."""
    prefixes = set(map(_prefix, names))
    for path in folder.glob(".pbfast-*"):
        if "-".join(path.name.split("-")[:2]) in prefixes:
            path.unlink(missing_ok=True)


def printable(text: str) -> str:
    """File names may hold bytes that are no characters."""
    return text.encode(errors="replace").decode()


def _prefix(name: str) -> str:
    return f".pbfast-{sha256(os.fsencode(name)).hexdigest()[:16]}"


def _raise(error: OSError) -> None:
    raise error
