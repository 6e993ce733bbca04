from functools import partial

import cv2
import numpy as np
import pytest
import torch

import pbfast
from pbfast.detector import COMBINERS

same = np.testing.assert_array_equal


@pytest.mark.parametrize("combine", COMBINERS)
@pytest.mark.parametrize("options", [{}, {"scale": 0.5, "seed": 3}])
def test_an_images_own_vocabulary_gives_its_usual_map(photo, stored, tmp_path, combine, options):
    """With a step 4 that has no vocabulary of its own."""
    weights = stored / "weights.npz" if combine == "learned" else None
    detect = partial(pbfast.pblite, combine=combine, weights=weights)
    pbfast.fit_vocabulary(photo // 2, **options).save(tmp_path / "words")
    for image in (photo // 2, photo // 2 / 255):
        same(detect(image, vocabulary=tmp_path / "words"), detect(photo // 2, **options))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_what_stands_still_does_not_flicker(backend, photo, dtype):
    """A white object passes in front of a dim scene."""
    frames = [photo.astype(dtype) // 2 for _ in range(3)]
    frames[1][130:, :20] = frames[2][135:, 40:70] = 255
    words = pbfast.fit_vocabulary(frames)
    first, *others = (
        pbfast.pblite(frame, combine="classic", vocabulary=words, backend=backend)[:90]
        for frame in frames
    )
    assert first.any()
    np.testing.assert_allclose(others, [first] * 2, atol=1e-6)


def test_frames_beyond_the_fitted_range_keep_their_edges(photo):
    for fitted, frame in [(photo // 16, photo), (photo / 1, photo / 255), (photo / 255, photo / 1)]:
        same(
            pbfast.stages(frame, vocabulary=pbfast.fit_vocabulary(fitted)).sobel,
            pbfast.sobel(photo),
        )


def test_frames_may_differ_in_size_and_colour_or_be_a_batch(photo, photo_path, device):
    batch = torch.tensor(np.array([photo] * 20), device=device).movedim(-1, 1)
    for frames in ([photo[..., 0], photo_path], batch):
        words = pbfast.fit_vocabulary(frames, clusters=(9, 4, 5))
        s = pbfast.stages(batch[:2], combine="classic", vocabulary=words, backend="torch")
        assert [len(m.unique()) for m in (s.textons, s.brightness, s.color)] == [9, 4, 5]


def test_a_vocabulary_that_does_not_fit_is_named(photo):
    with pytest.raises(ValueError, match="vocabulary was fitted with another clusters"):
        pbfast.pblite(photo, vocabulary=pbfast.fit_vocabulary(photo, clusters=(9, 4, 5)))
    with pytest.raises(ValueError, match="does not hold a vocabulary"):
        pbfast.pblite(photo, vocabulary=pbfast.SHIPPED_WEIGHTS)
    with pytest.raises(ValueError, match="one dtype"):
        pbfast.fit_vocabulary([photo, photo / 255])


@pytest.mark.parametrize("combine", COMBINERS)
def test_a_videos_frames_are_seen_at_the_scales_of_a_picture(photo_path, tmp_path, combine):
    scene = cv2.resize(pbfast.read_image(photo_path), (1920, 1080))
    pbfast.fit_vocabulary([scene, scene[::-1]]).save(tmp_path / "words")
    detect = partial(pbfast.stages, combine=combine, vocabulary=tmp_path / "words")
    assert detect(scene).scale == detect(scene, scale="auto").scale == 0.25
    assert detect(scene, scale=0.1).scale == 0.1

    alone = pbfast.pblite(scene, combine=combine, scale="auto")
    nearby = cv2.dilate(detect(scene).pb, np.ones((5, 5)))
    assert np.mean(nearby[alone > 0.4] > 0.2) > 0.95


def test_a_vocabulary_of_format_1_has_a_scale_of_1(photo, stored):
    large = cv2.resize(photo, (700, 700))
    assert pbfast.stages(large, vocabulary=stored / "vocabulary.npz").scale == 1
    assert pbfast.stages(large, vocabulary=stored / "vocabulary.npz", scale=0.2).scale == 0.2
