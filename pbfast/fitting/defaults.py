"""The defaults of `fit`, apart from it so that the command line can name them and start quickly."""

STEPS = 4000
DRAWINGS = 0.08
VALIDATION = 0.2
