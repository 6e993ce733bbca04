"""Detecting at a working scale, which need not be the picture's own.

`choice` picks the scale, `resizing` takes pictures and maps there, and `tracing` brings the lines
back.
"""

from pbfast.boundaries.scaling.choice import AUTO, Scale, checked_scale, for_picture
from pbfast.boundaries.scaling.resizing import redrawn, resized, scaled
from pbfast.boundaries.scaling.tracing import thin_at_full_size

__all__ = [
    "AUTO",
    "Scale",
    "checked_scale",
    "for_picture",
    "redrawn",
    "resized",
    "scaled",
    "thin_at_full_size",
]
