import numpy as np
import pytest
from hypothesis import given
from strategies import rngs

import pbfast
from pbfast import backends
from pbfast.fitting import generated, views
from pbfast.fitting.samples import Samples
from pbfast.image.value_range import eight_bit
from pbfast.learned.weights import load_weights


def test_training_reads_the_inputs_that_detection_does(photo, monkeypatch):
    read = {}

    def remember(self, network, sources, out):
        out[...] = 0
        for one in network.architecture.inputs:
            read[one.name] = sources[one.name](slice(None), slice(None))

    monkeypatch.setattr(backends.Engine, "run_network", remember)
    pbfast.pblite(photo)
    samples = Samples([], load_weights(None), 0, 0, backends.choose())
    np.testing.assert_equal(samples._inputs(eight_bit(photo), None), read)


@given(rngs)
def test_a_drawings_boundaries_lie_where_it_changes(rng):
    view = generated.drawing((90, 130), rng)
    assert view.rgb.shape == (90, 130, 3)
    around = np.lib.stride_tricks.sliding_window_view(view.rgb, (15, 15), (0, 1))[::3, ::3]
    changes = np.ptp(around, axis=(3, 4)).max(2) > 0
    assert changes[view.target[7:-7:3, 7:-7:3] > 0.9].all()


@given(rngs)
def test_a_view_moves_the_boundaries_with_the_photo(rng):
    rgb, lines = np.zeros((300, 400, 3), np.uint8), np.zeros((300, 400), np.float32)
    rgb[::50], lines[::50] = 255, 1
    view = views.view(views.Example(rgb, lines), (320, 300), rng)
    assert view.target.max() > 0.8
    assert view.target[view.rgb.mean(2) > 0.6 * view.rgb.mean(2).max()].min() > 0.6


def test_fitting_learns_which_boundaries_a_user_wants():
    """Light squares are labelled, and dark ones are not."""
    image, labels = np.full((320, 320, 3), 128, np.uint8), np.zeros((320, 320), int)
    for y, x in np.ndindex(4, 4):
        place = np.s_[20 + 80 * y : 60 + 80 * y, 20 + 80 * x : 60 + 80 * x]
        image[place], labels[place] = ((250, 200, 200), 1) if (x + y) % 2 else ((0, 60, 0), 0)
    fitted = pbfast.fit([image], [labels], regions=True, steps=40, start=pbfast.SHIPPED_WEIGHTS)
    before, after = (
        pbfast.score([pbfast.pblite(image, weights=w)], [labels], regions=True).ods
        for w in (None, fitted)
    )
    assert before < 0.9 < after


def test_a_users_bank_is_stored_with_the_weights(tmp_path, photo):
    bank = pbfast.dog_bank([1, 2], 4, 11)
    pbfast.fit([photo], [np.eye(150, 128)], steps=1, bank=bank).save(tmp_path / "w")
    words = pbfast.fit_vocabulary(photo, bank=bank)
    want = pbfast.stages(photo, combine="classic", vocabulary=words).textons
    np.testing.assert_array_equal(pbfast.stages(photo, weights=tmp_path / "w").textons, want)
    with pytest.raises(ValueError, match="bank"):
        pbfast.pblite(photo, weights=tmp_path / "w", bank=pbfast.filter_bank())


def test_the_seed_decides_the_weights(photo):
    first, again, other = (
        pbfast.fit([photo], [np.eye(150, 128)], steps=2, seed=seed).network.kernels["a2"]
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_an_interrupted_fit_goes_on_to_the_same_weights(photo, tmp_path, monkeypatch):
    monkeypatch.setattr("pbfast.fitting.trainer._CHECKPOINT_SECONDS", 0)

    def fit(**options):
        return pbfast.fit([photo], [np.eye(150, 128)], steps=3, start="shipped", **options)

    def interrupt(loss):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(checkpoints=tmp_path, progress=interrupt)
    losses = []
    resumed = fit(checkpoints=tmp_path, progress=losses.append)
    assert len(losses) == 2
    np.testing.assert_equal(resumed.network.kernels, fit().network.kernels)
    assert not list(tmp_path.iterdir())


def test_held_out_images_are_not_trained_on_and_choose_the_threshold(photo, tmp_path):
    def fit(photos):
        found = []
        truths = [pbfast.canny(photo) > 0.9] * 4
        weights = pbfast.fit(photos, truths, steps=2, start="shipped", scale=2, scored=found.append)
        return weights, found[0]

    weights, (held_out, before, after) = fit([photo] * 4)
    assert len(held_out) == 1
    assert before.ods > 0.3
    assert weights.threshold == pytest.approx(after.best.threshold, abs=1e-3)
    other, _ = fit([255 - photo if i in held_out else photo for i in range(4)])
    np.testing.assert_equal(other.network.kernels, weights.network.kernels)

    weights.save(tmp_path / "w.npz")
    assert load_weights(tmp_path / "w.npz").threshold == weights.threshold
    want = pbfast.pblite(photo, weights=weights, scale=2)
    np.testing.assert_array_equal(pbfast.pblite(photo, weights=tmp_path / "w.npz"), want)


@pytest.mark.parametrize(
    ("count", "start", "steps"), [(1, None, 4000), (1, "shipped", 300), (10, "shipped", 400)]
)
def test_a_few_images_get_a_short_run_from_trained_weights(photo, monkeypatch, count, start, steps):
    class PlannedError(Exception):
        pass

    def trainer(module, steps, *arguments, **options):
        raise PlannedError(steps)

    monkeypatch.setattr("pbfast.fitting.trainer.Trainer", trainer)
    with pytest.raises(PlannedError, match=f"^{steps}$"):
        pbfast.fit([photo] * count, [np.eye(150, 128)] * count, start=start)
