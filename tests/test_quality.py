"""Each shipped detector keeps its documented score and, where BSDS500 is absent, its stored map.

After a change that is meant to alter a map, `python tests/test_quality.py` stores the new ones.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import pbfast
from pbfast.scoring import bsds500

PAGE = Path(__file__).parents[1] / "docs" / "quality.md"
MAPS = Path(__file__).parent / "stored" / "shipped-maps.npz"
DETECTORS = {"default": {}, "accurate": {"weights": "accurate"}, "classic": {"combine": "classic"}}

# Back ends differ by up to 0.03 of a map's sum. Noise in the default's weights, or other settings
# for classic, that cost 0.02 ODS change it by more than 0.1.
TOLERANCE = 0.05


@pytest.fixture(params=DETECTORS)
def name(request):
    if request.param == "accurate":
        request.getfixturevalue("online")
    return request.param


def soft_map(picture, name):
    return pbfast.pblite(picture, scale=1, thin=False, **DETECTORS[name])


def test_the_score_on_held_out_photos_is_the_documented_one(data, name):
    count, ods = re.search(rf"(?m)^\| {name.title()} \| (\d+) \| (\S+) ", PAGE.read_text()).groups()
    pairs = bsds500.pairs(data / "BSDS500", bsds500.HELD_OUT)
    photos, truths = zip(*pairs[:: len(pairs) // int(count)], strict=True)
    maps = [pbfast.pblite(photo, **DETECTORS[name]) for photo in photos]
    assert pbfast.score(maps, truths).ods == pytest.approx(float(ods), abs=0.005)


def test_the_map_is_the_stored_one(name):
    with np.load(MAPS) as stored:
        got, want = soft_map(stored["picture"], name), stored[name]
    assert np.abs(got - want).mean() < TOLERANCE * want.mean()


if __name__ == "__main__":
    picture = np.load(MAPS)["picture"]
    maps = {name: soft_map(picture, name).astype(np.float16) for name in DETECTORS}
    np.savez_compressed(MAPS, picture=picture, **maps)
