"""Telling whether release 0.3.0 made a map from a given input.

Its stamp holds one digest, the recipe, of the settings and the input's content together. So the
settings are guessed: the present command's or the defaults, in every form of output.
"""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from pbfast.batch.stamps import digest

# The version, and the digest of its weights.
_PROGRAM = "0.3.0", "075c5140a1117176c5886b6621b9fc59e7b37ce8c4b53528e5398233353559d2"
_DEFAULTS = {
    "backend": None,
    "canny_weight": None,
    "clusters": None,
    "color_space": None,
    "combine": "learned",
    "device": None,
    "orientations": None,
    "radii": None,
    "scale": 1.0,
    "seed": 0,
    "vocabulary": None,
    "weights": None,
}
_STYLE = "Style(format={!r}, invert={}, threshold={}, overlay={})"


def likely_settings(options: Mapping[str, Any], threshold: float | None) -> set[str]:
    given = {name: options[name] for name in _DEFAULTS if options.get(name) not in (None, "auto")}
    guesses = _DEFAULTS | given, _DEFAULTS, _DEFAULTS | {"combine": "classic"}
    forms = product(["png", "png16", "npy"], [False, True], {None, threshold}, [False, True])
    styles = [_STYLE.format(*form) for form in forms]
    return {
        digest(*_PROGRAM, repr(sorted(guess.items())), style)
        for guess, style in product(guesses, styles)
    }


def matches(
    recipe: str, settings: Iterable[str], content: str, baselines: Mapping[str, str]
) -> bool:
    """`content` and the values of `baselines` are digests of files."""
    return any(digest(one, *baselines, content, *baselines.values()) == recipe for one in settings)
