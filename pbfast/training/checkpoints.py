"""The state of an unfinished training, in a file that is written whole and checked when read."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from pbfast import files
from pbfast.backends import devices


def write(path: Path, state: Mapping[str, Any]) -> None:
    content = io.BytesIO()  # torch would turn a full disk into a RuntimeError
    torch.save(state, content)
    with files.written_whole(path) as file:
        file.write(content.getbuffer())


def read(path: Path, advice: str) -> dict[str, Any] | None:
    """With its tensors on the CPU; None if there is no file. `advice` is for a damaged one."""
    if not path.exists():
        return None
    with path.open("rb") as file, files.parsing(path, f"; {advice}"), devices.memory_errors():
        # It is a ZIP archive with a checksum for each tensor, which torch does not look at.
        with zipfile.ZipFile(file) as archive:
            if archive.testzip() is not None:
                raise ValueError("a checksum is wrong")
        file.seek(0)
        return dict(torch.load(file, "cpu", weights_only=True))
