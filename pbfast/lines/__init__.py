"""From the maps of a method to lines that are a pixel wide, at the size of the picture."""
