"""The detector as a torch module."""

from pbfast.extensions import require

require("torch", "pbfast.nn", "torch")

from pbfast.nn.boundaries import Boundaries  # noqa: E402

__all__ = ["Boundaries"]
