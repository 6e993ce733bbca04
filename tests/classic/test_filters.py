import numpy as np
import pytest
from scipy import ndimage

import pbfast


def test_the_bank_is_its_four_families():
    families = [
        pbfast.dog_bank(),
        pbfast.lm_bank("small"),
        pbfast.lm_bank("large"),
        pbfast.gabor_bank(),
    ]
    assert [len(family) for family in families] == [64, 48, 48, 40]
    np.testing.assert_array_equal(pbfast.filter_bank(), np.concatenate(families))


def test_all_filters_have_unit_norm_and_only_eight_a_mean():
    bank = pbfast.filter_bank()
    np.testing.assert_allclose(np.abs(bank).sum((1, 2)), 1, rtol=1e-5)
    assert (np.abs(bank.sum((1, 2))) > 1e-5).sum() == 8


def test_dog_is_sobel_of_a_gaussian_turned_through_a_full_circle():
    impulse = np.zeros((49, 49))
    impulse[24, 24] = 1
    sobel = ndimage.sobel(ndimage.gaussian_filter(impulse, 2, truncate=12), 1)
    bank = pbfast.dog_bank([2], 4)
    for turns, got in enumerate(bank):
        np.testing.assert_allclose(got, np.rot90(-sobel, -turns) / np.abs(sobel).sum(), atol=1e-7)


def test_lm_filters_are_three_times_as_long_as_wide():
    first = pbfast.lm_bank("large")[0]
    y, x = np.mgrid[-24:25, -24:25]
    want = x * np.exp(-(x**2) / 4 - y**2 / 36)
    np.testing.assert_allclose(first, want / np.abs(want).sum(), atol=1e-7)


def test_a_gabor_filter_answers_to_its_own_wave():
    y, x = np.mgrid[-24:25, -24:25]
    wave = np.cos(2 * np.pi * (x + y) / 2**0.5 / (2.2 * 3))
    assert (pbfast.gabor_bank() * wave).sum((1, 2)).argmax() == 2 * 8 + 2


@pytest.mark.parametrize("options", [{"size": 10}, {"scales": [0]}, {"orientations": 0}])
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        pbfast.dog_bank(**options)
