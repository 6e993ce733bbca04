"""The one rule for writing results: replace only what is provably pbfast's own untouched output.

Each result ends in a stamp, in a form that programs which open such files ignore. The stamp holds
a checksum of the file's name and bytes, so a result that was edited or renamed is the user's.
"""

import gzip
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pbfast import files
from pbfast.image.formats import png

SOFTWARE = "pbfast"  # what a PNG result names as its maker
SIGNATURE = png.chunk(b"tEXt", f"Software\0{SOFTWARE}".encode())  # editors keep it

_STAMP = re.compile(rb"pbfast stamp 2 (\w*):(\w*):(\w*):(\w{32})")
_TAIL_BYTES = 256
_BLOCK_BYTES = 1 << 20
# In these formats the stamp stands before the bytes that close the file.
_CLOSING = {".png": png.END, ".json": b"}", ".geojson": b"}"}


class Stamp(NamedTuple):
    """What a result was made from, as digests. A result of no single input leaves them empty."""

    source: str = ""  # where the input is
    content: str = ""  # what the input holds
    settings: str = ""


def digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def writing_path(target: Path, stamp: Stamp | None = None) -> Iterator[Path]:
    """A hidden path to write a result to. It is then stamped, and takes the target's place.

    Raises FileExistsError if the target is the user's. A JSON file must hold an object.
    """
    with files.unfinished(target) as path:
        yield path
        with path.open("r+b") as file:
            _append(stamp or Stamp(), file, target)
        check_replaceable(target, stamp)


@contextmanager
def writing(target: Path, stamp: Stamp | None = None) -> Iterator[BinaryIO]:
    """Like `writing_path`, for writers that take an open file."""
    with writing_path(target, stamp) as path, path.open("wb") as file:
        yield file


def read(path: Path) -> Stamp | None:
    """The stamp of an untouched result, or None for any other file."""
    try:
        if not path.is_file():
            return None
        tail = _tail(path)
        if not (found := _STAMP.search(tail)):
            return None
        source, content, settings, checksum = (part.decode() for part in found.groups())
        ending = _ending(found[0], path)
        with path.open("rb") as file:
            length = file.seek(0, os.SEEK_END) - len(ending)
            untouched = tail.endswith(ending) and _checksum(file, length, path) == checksum
    except OSError:
        return None
    return Stamp(source, content, settings) if untouched else None


def is_replaceable(path: Path) -> bool:
    """Whether there is nothing at this path, or nothing of the user's."""
    return not os.path.lexists(path) or read(path) is not None or _is_cut_short(path)


def check_replaceable(path: Path, stamp: Stamp | None = None) -> None:
    """With a stamp, the result of another input is in the way too."""
    old = read(path)
    if old is None and not is_replaceable(path):
        raise FileExistsError(f"{path} is in the way: it is not an untouched result of pbfast")
    # The same place is an input that has changed; the same content, one that has moved.
    if stamp and old and old.source not in ("", stamp.source) and old.content != stamp.content:
        raise FileExistsError(f"{path} is in the way: it is the result of another input")


def free_path(wanted: Path, is_taken: Callable[[Path], bool] = lambda path: False) -> Path:
    """For a result of no single input: report.md, or else report.2.md, report.3.md and so on."""
    path, numbers = wanted, count(2)
    while is_taken(path) or not is_replaceable(path) or read(path) not in (None, Stamp()):
        path = wanted.with_stem(f"{wanted.stem}.{next(numbers)}")
    return path


def is_result(path: Path) -> bool:
    """Whether pbfast made this file, even if it was edited since."""
    try:
        return path.is_file() and (b"pbfast stamp " in _tail(path) or _is_signed(path))
    except OSError:
        return False


def _is_signed(path: Path) -> bool:
    with path.open("rb") as file:
        texts = (file.read(len(SIGNATURE)) for kind, _ in png.chunks(file) if kind == b"tEXt")
        return SIGNATURE in texts


def _is_cut_short(path: Path) -> bool:
    """Whether this is the mere start of a PNG result, as after a power cut."""
    try:
        return path.is_file() and _is_signed(path) and png.END not in path.read_bytes()
    except OSError:
        return False


def _append(stamp: Stamp, file: BinaryIO, target: Path) -> None:
    length = file.seek(0, os.SEEK_END)
    if closing := _CLOSING.get(target.suffix.lower()):
        start = file.seek(max(length - _TAIL_BYTES, 0))
        length = start + file.read().rindex(closing)
    fields = ":".join([*stamp, _checksum(file, length, target)])
    file.seek(length)
    file.write(_ending(f"pbfast stamp 2 {fields}".encode(), target))
    file.truncate()


def _ending(text: bytes, path: Path) -> bytes:
    """The last bytes of a stamped file."""
    match path.suffix.lower():
        case ".png":
            return png.chunk(b"pbFS", text) + png.END
        case ".json" | ".geojson":
            return b', "pbfast": "%s"}\n' % text
        case ".html" | ".md" | ".svg":
            return b"\n<!-- %s -->\n" % text
        case ".svgz":
            return gzip.compress(b"<!-- %s -->" % text, compresslevel=0, mtime=0)
        case ".eps" | ".pdf" | ".pgf" | ".ps":
            return b"\n%% %s\n" % text
        case _:  # a `free` box in an MP4; JPEG, TIFF, WebP, npy and npz allow bytes after their end
            return (8 + len(text)).to_bytes(4) + b"free" + text


def _checksum(file: BinaryIO, length: int, path: Path) -> str:
    """Of the name and the first `length` bytes."""
    checksum = hashlib.sha256(os.fsencode(path.name.casefold()))
    file.seek(0)
    for start in range(0, length, _BLOCK_BYTES):
        checksum.update(file.read(min(_BLOCK_BYTES, length - start)))
    return checksum.hexdigest()[:32]


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        return file.read()
