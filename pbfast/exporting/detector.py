"""`pbfast.nn.Boundaries` as an ONNX model."""

from pbfast.exporting import graphs
from pbfast.nn import Boundaries

_MAP = "batch", 1, "height", "width"


def exported(boundaries: Boundaries) -> bytes:
    metadata = {"threshold": f"{boundaries.threshold:g}"}
    outputs = {"soft": _MAP, "thin": _MAP}
    return graphs.serialised(boundaries, Boundaries.soft_and_thin, outputs, metadata)
