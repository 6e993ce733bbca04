"""Files that earlier releases wrote give the maps that those releases made of them."""

import numpy as np
import pytest

import pbfast
from pbfast.learned.weights import load_weights


def assert_same_map(got, want):
    """A ridge that is nearly a tie may move by rounding."""
    assert want.max() > 0.5
    assert np.mean(np.abs(got - want) > 1e-3) < 0.002


@pytest.fixture
def maps(stored):
    with np.load(stored / "maps.npz") as archive:
        return dict(archive)


def test_weights_of_format_1(backend, photo, stored, maps):
    files = {"weights": stored / "weights.npz", "vocabulary": stored / "vocabulary.npz"}
    assert_same_map(pbfast.pblite(photo, backend=backend, **files), maps["learned"])


def test_a_vocabulary_of_format_1(photo, stored, maps):
    got = pbfast.pblite(photo, combine="classic", vocabulary=stored / "vocabulary.npz")
    assert_same_map(got, maps["classic"])


@pytest.mark.parametrize(
    ("combine", "option", "tolerance"),
    [("learned", "weights", 0.02), ("classic", "vocabulary", 0.002)],  # 7, 8 and 32 bits differ
)
def test_the_files_of_release_0_4(backend, stored, combine, option, tolerance):
    folder = stored.with_name("0.4.0")
    with np.load(folder / "maps.npz") as archive:
        picture, want = archive["picture"], archive[combine]
    file = {option: folder / f"{option}.npz"}
    got = pbfast.pblite(picture, combine=combine, scale=1, thin=False, backend=backend, **file)
    assert np.abs(got - want).mean() < tolerance * want.mean()


def test_weights_of_format_1_lose_nothing_when_saved_again(photo, stored, tmp_path):
    load_weights(stored / "weights.npz").save(tmp_path / "again.npz")
    old, new = (
        pbfast.pblite(photo, weights=w) for w in (stored / "weights.npz", tmp_path / "again.npz")
    )
    np.testing.assert_array_equal(new, old)


def test_fitting_goes_on_from_weights_of_format_1(photo, stored, maps):
    fitted = pbfast.fit([photo], [maps["learned"] > 0.2], steps=1, start=stored / "weights.npz")
    assert pbfast.score([pbfast.pblite(photo, weights=fitted)], [maps["learned"] > 0.2]).ods > 0.9
