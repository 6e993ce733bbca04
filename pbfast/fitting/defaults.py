"""The defaults of `fit`, apart from it so that the command line can name them and start quickly."""

DRAWINGS = 0.08
VALIDATION = 0.2

_MOST_STEPS = 4000
_FEWEST_STEPS = 300
_STEPS_AN_IMAGE = 40


def default_steps(image_count: int, from_scratch: bool) -> int:
    """Trained weights need only a short run to learn what a few images can teach."""
    if from_scratch:
        return _MOST_STEPS
    return min(max(_STEPS_AN_IMAGE * image_count, _FEWEST_STEPS), _MOST_STEPS)
