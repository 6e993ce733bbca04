"""`pbfast.nn.Boundaries` as an ONNX model."""

from torch import Tensor, nn

from pbfast.exporting import graphs
from pbfast.nn import Boundaries

_MAP = "batch", 1, "height", "width"


class _BothMaps(nn.Module):
    def __init__(self, boundaries: Boundaries) -> None:
        super().__init__()
        self.boundaries = boundaries

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.boundaries.soft_and_thin(image)


def exported(boundaries: Boundaries) -> bytes:
    metadata = {"threshold": f"{boundaries.threshold:g}"}
    return graphs.serialised(_BothMaps(boundaries), {"soft": _MAP, "thin": _MAP}, metadata)
