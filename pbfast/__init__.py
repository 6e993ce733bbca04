"""Fast pb-lite boundary detection, CIFAR-10 networks, and split training.

`__init__.pyi` lists the public names. Each is imported on first use.
"""

import re
from importlib import import_module
from pathlib import Path

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import (\w+)", _STUB)}

# These need torch, so `import *` leaves them out.
_ON_TORCH = "background_bias gradcam infrared network nn open_run predict report split train"
__all__ = sorted(_HOMES.keys() - set(_ON_TORCH.split()))


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pbfast' has no attribute {name!r}")
    if _HOMES[name] == ".":
        return import_module(f".{name}", __name__)
    return globals().setdefault(name, getattr(import_module(_HOMES[name], __name__), name))


def __dir__() -> list[str]:
    return sorted(_HOMES)
