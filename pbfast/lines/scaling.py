"""Detecting at a working scale, which need not be the picture's own.

`choice` picks the scale, `resizing` takes pictures and maps there, and `tracing` brings the lines
back.
"""

from pbfast.image.resizing import redrawn, resized, scaled
from pbfast.lines.scales import AUTO, Scale, checked_scale, for_picture
from pbfast.lines.tracing import thin_at_full_size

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
