import cv2
import numpy as np
import pytest
from scipy import ndimage

import pbfast
from pbfast import backends
from pbfast.classic import baselines, textons


def test_lab_is_opencvs(backend, photo):
    photo[0, :2] = [[0], [255]]
    got = textons.color_planes(photo, "lab", backends.choose(backend))
    floats = photo.astype("f") / 255
    np.testing.assert_allclose(got[0], cv2.cvtColor(floats, cv2.COLOR_RGB2GRAY), atol=1e-6)
    lab = cv2.cvtColor(floats, cv2.COLOR_RGB2Lab) * [1, 2, 2] / 100
    np.testing.assert_allclose(np.moveaxis(got[1:], 0, 2), lab, atol=0.01)


@pytest.mark.parametrize("color_space", ["lab", "rgb"])
@pytest.mark.parametrize("baseline", [pbfast.sobel, pbfast.canny])
def test_a_full_step_gives_one_line_of_strength_one(backend, baseline, color_space):
    step, line = np.zeros((2, 30, 40))
    step[:, 20:], line[:, 20] = 1, 1
    for turns in range(4):
        got = baseline(np.rot90(step, turns), color_space=color_space, backend=backend)
        np.testing.assert_allclose(got, np.rot90(line, turns), atol=1e-4)


def test_sobel_is_scipys_magnitude_on_its_ridges(backend, photo):
    grey = photo[..., 1] / 255
    grey[0, :2] = 0, 1
    blurred = ndimage.gaussian_filter(
        grey, baselines.SOBEL_SIGMA, mode="mirror", radius=round(2.5 * baselines.SOBEL_SIGMA)
    )
    want = np.hypot(*(ndimage.sobel(blurred, axis, mode="mirror") for axis in (0, 1)))
    got = pbfast.sobel(grey, color_space="rgb", backend=backend)
    ridges = (got > 0) & (got < 1)
    assert 0.05 < ridges.mean() < 0.4
    ratios = got[ridges] / want[ridges]
    np.testing.assert_allclose(ratios, np.median(ratios), rtol=1e-3)


def test_canny_lifts_the_weak_part_of_a_strong_edge(backend):
    weak = np.zeros((120, 60))
    weak[:, 30:], weak[0, 0] = 0.2, 1
    joined = weak.copy()
    joined[:, 30:] = np.interp(np.arange(120), [0, 60], [1, 0.2])[:, None]
    alone, lifted = (
        pbfast.canny(x, color_space="rgb", backend=backend)[100, 30] for x in (weak, joined)
    )
    assert 0 < alone < lifted
