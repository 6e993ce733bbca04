"""Everything that draws. matplotlib is loaded only when a figure is asked for."""

from typing import TYPE_CHECKING, Any

from pbfast.detector import detector_for
from pbfast.image.reading import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def explain(
    *images: Image, sobel: Image | None = None, canny: Image | None = None, **options: Any
) -> dict[str, "Figure"]:
    """The figures of every step of pb-lite, by name; with no image, for a demo photo.

    The names are "dog-bank", "lm-small-bank", "lm-large-bank", "gabor-bank", "half-discs" and
    "contact-sheet", and for each image "<name>-maps", "<name>-gradients", "<name>-boundaries" and
    "<name>-regions". A file is named by its stem, and anything else as "image-1" and so on.

    The options are those of `pblite`, without `combine`. `sobel` and `canny` may also be folders of
    maps that are named as the images are.
    """
    from pbfast.figures import explanation

    weights = options.pop("weights", None)
    classic = detector_for("explain", options | {"combine": "classic"})
    return dict(explanation.drawn(images, {"sobel": sobel, "canny": canny}, classic, weights))
