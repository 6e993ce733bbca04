"""The files of weights and vocabularies: NumPy .npz archives, with no pickled objects.

`about` is JSON with the format's version and the settings. `bank` is there if it was not the
default one.
"""

import json
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast
from zipfile import BadZipFile

import numpy as np

from pbfast.boundaries.settings import Settings
from pbfast.files import FilePath

_T = TypeVar("_T")
Parts = Mapping[str, Any]  # the arrays, and the entries of `about`


def write(file: BinaryIO, version: int, settings: Settings, parts: Parts, **more: object) -> None:
    about = {"format": version, **vars(settings), **more}
    bank = about.pop("bank")
    np.savez(file, about=json.dumps(about), **parts, **({} if bank is None else {"bank": bank}))


def read(path: FilePath, version: int, content: str, parse: Callable[[Settings, Parts], _T]) -> _T:
    """A file is parsed again only when it has changed."""
    status = Path(path).stat()
    on_disk = status.st_ino, status.st_mtime_ns, status.st_size
    return cast(_T, _read(Path(path).absolute(), version, content, parse, on_disk))


@lru_cache(8)
def _read(
    path: Path, version: int, content: str, parse: Callable[[Settings, Parts], object], _: object
) -> object:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            parts = ChainMap(json.loads(archive["about"].item()), cast(Any, archive))
            if parts["format"] != version:
                raise ValueError(f"its format is {parts['format']}, which needs a newer pbfast")
            settings = Settings().changed(*(parts.get(field.name) for field in fields(Settings)))
            return parse(settings, parts)
    except (BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not hold {content}: {error}") from error
