"""Maps in NumPy's .npy and MATLAB's .mat files."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.checks import check_size
from pbfast.files import FilePath, parsing

SUFFIXES = {".npy", ".mat"}


def read(path: FilePath) -> NDArray[Any]:
    if Path(path).suffix.lower() == ".mat":
        return only_matrix(variables(path), path)
    with Path(path).open("rb") as file, parsing(Path(path)):
        return np.lib.format.read_array(file)


def variables(path: FilePath) -> dict[str, Any]:
    """Those of a .mat file. Cells and structures are arrays, as SciPy gives them."""
    from scipy.io import loadmat, matlab

    with Path(path).open("rb") as file, parsing(Path(path), ", or is no MATLAB file"):
        found = None if matlab.matfile_version(file)[0] == 2 else loadmat(file)
    if found is None:
        raise ValueError(f"{path} is in MATLAB's format 7.3; save it with -v7")
    return {name: full(value) for name, value in found.items() if not name.startswith("__")}


def full(value: Any) -> Any:
    """A sparse matrix as an array, and any other value as it is."""
    from scipy.sparse import issparse

    if not issparse(value):
        return value
    check_size(*value.shape)
    return value.toarray()


def only_matrix(found: dict[str, Any], path: FilePath) -> NDArray[Any]:
    """The one variable that can be a map, whatever its name."""
    maps = {
        name: value
        for name, value in found.items()
        if value.dtype.kind in "biuf" and min(value.shape[:2]) > 1
    }
    if len(maps) != 1:
        names = ", ".join(maps) or "none"
        raise ValueError(f"{path} must hold one matrix, but has {names}")
    ((name, matrix),) = maps.items()
    # BSDS's hierarchies have a row and a column between each two pixels, and around all.
    return np.asarray(matrix[2::2, 2::2] if name == "ucm2" else matrix)
