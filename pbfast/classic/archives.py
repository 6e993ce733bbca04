"""The files of weights and vocabularies: NumPy .npz archives, with no pickled objects.

`about` is JSON with the format's version and the settings. `bank` is there if it was not the
default one.
"""

import json
import zlib
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, TypeVar, cast
from zipfile import BadZipFile

import numpy as np

from pbfast.classic.settings import Settings
from pbfast.files import FilePath

_T = TypeVar("_T")
Parts = Mapping[str, Any]  # the arrays, and the entries of `about`

# What zipfile, NumPy and our own parsers raise for a damaged archive. Each entry has a checksum.
_DAMAGE = (
    AttributeError,
    BadZipFile,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zlib.error,
)


def write(file: BinaryIO, version: int, settings: Settings, parts: Parts, **more: object) -> None:
    about = {"format": version, **vars(settings), **more}
    bank = about.pop("bank")
    if bank is not None:
        parts = {**parts, "bank": bank}
    np.savez(file, about=json.dumps(about).encode(), **parts)


def read(path: FilePath, newest: int, content: str, parse: Callable[[Settings, Parts], _T]) -> _T:
    """Of any format up to `newest`. A file is parsed again only when it has changed."""
    status = Path(path).stat()
    identity = status.st_ino, status.st_mtime_ns, status.st_size
    return cast(_T, _read(Path(path).absolute(), newest, content, parse, identity))


@lru_cache(8)
def _read(
    path: Path, newest: int, content: str, parse: Callable[[Settings, Parts], object], _: object
) -> object:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                parts = ChainMap(json.loads(archive["about"].item()), cast(Any, archive))
                if parts["format"] not in range(1, newest + 1):
                    raise ValueError(f"its format is {parts['format']}, which needs a newer pbfast")
                given = (parts.get(field.name) for field in fields(Settings))
                return parse(Settings().changed(*given), parts)
        except _DAMAGE as error:
            raise ValueError(f"{path} does not hold {content}: {error}") from error
