"""Finding the compiled modules and the optional libraries."""

from collections.abc import MutableSequence
from importlib.util import find_spec
from pathlib import Path
from sysconfig import get_path


def include_installed(path: MutableSequence[str], package: str) -> None:
    """Let a package also import from its installed copy.

    After `pip install .`, Python started in the source folder imports the source, which has no
    compiled modules.
    """
    path.append(str(Path(get_path("platlib"), *package.split("."))))


def require(module: str, purpose: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ModuleNotFoundError(f"{purpose} needs {module}: pip install 'pbfast[{extra}]'")
