"""From boundaries to regions, superpixels, outlines and polygons."""

from pbfast.extensions import include_installed

include_installed(__path__, __name__)
