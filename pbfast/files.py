"""Finding files in folders, writing files whole, and naming damaged ones."""

import errno
import logging
import os
import stat
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

FilePath = str | os.PathLike[str]

log = logging.getLogger("pbfast")


@dataclass
class Listing:
    """What a folder holds, apart from hidden files and folders."""

    files: list[Path] = field(default_factory=list)  # in order
    failures: list[str] = field(default_factory=list)  # each names what cannot be read, and why
    loops: list[str] = field(default_factory=list)  # each names a link to a folder that holds it


def listing(folder: Path, suffixes: Collection[str]) -> Listing:
    """The files with these lower-case suffixes, through links. It logs what it passes over."""
    found = Listing()
    others: Counter[str] = Counter()
    visited: dict[Path, Path] = {}  # each real folder, and the path by which it was reached
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        real = current.resolve()
        if current != folder and _leads_back(current, real, folder):
            found.loops.append(f"{current} is a link to a folder that holds it")
            continue
        if visited.setdefault(real, current) != current:
            log.warning("passed over %s: it is the same folder as %s", current, visited[real])
            continue
        try:
            with os.scandir(current) as scan:
                entries = sorted(scan, key=attrgetter("name"))
        except OSError as error:
            if current == folder:
                raise
            found.failures.append(f"cannot read {current}: {error.strerror}")
            continue
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = current / entry.name
            suffix = path.suffix.lower()
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.is_symlink() and os.path.isdir(entry):  # noqa: PTH112 (never raises)
                waiting.append(path)  # last, so that a folder goes by its own name if it can
            elif suffix in suffixes:
                if failure := unreadable(path):
                    found.failures.append(failure)
                else:
                    found.files.append(path)
            elif not suffix and entry.is_symlink() and (failure := unreadable(path)):
                found.failures.append(failure)  # it may have been a folder
            else:
                others[suffix or "without a suffix"] += 1
    if others:
        counts = ", ".join(f"{number} {suffix}" for suffix, number in others.most_common())
        log.warning("passed over other files in %s: %s", folder, counts)
    found.files.sort()
    return found


def under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of `listing`, for work that needs them all: a failure is a ValueError."""
    found = listing(folder, suffixes)
    if found.failures:
        raise ValueError("; ".join(found.failures))
    for loop in found.loops:  # they hide no file
        log.warning("%s", loop)
    return found.files


def unreadable(path: Path) -> str | None:
    """Why this is not a file to open, if it is not. Opening a named pipe would wait for ever."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        link = "it is a link that loops" if error.errno == errno.ELOOP else "it is a broken link"
        return f"cannot read {path}: {link if os.path.lexists(path) else error.strerror}"
    return None if stat.S_ISREG(mode) else f"cannot read {path}: it is a pipe, socket or device"


def _leads_back(path: Path, real: Path, top: Path) -> bool:
    if not path.is_symlink():
        return False
    above = (parent for parent in path.parents if parent.is_relative_to(top))
    return any(parent.resolve().is_relative_to(real) for parent in above)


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


@contextmanager
def parsing(path: Path, advice: str = "") -> Iterator[None]:
    """Parsers raise errors of a dozen classes for damaged bytes. Each becomes one line."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise ValueError(f"{path} is damaged ({cause}){advice}") from error


def printable(text: str) -> str:
    """File names may hold bytes that are no characters."""
    return text.encode(errors="replace").decode()


def _prefix(name: str) -> str:
    return f".pbfast-{sha256(os.fsencode(name)).hexdigest()[:16]}"
