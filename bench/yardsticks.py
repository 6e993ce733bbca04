"""The two ways in which people write pb-lite today: plain NumPy, and OpenCV with scikit-learn.

Both do steps 1 to 3 in full on an RGB uint8 photo. Their step 4 is a token, so they are a
reference for speed only. Their sizes are fixed, whatever pbfast's defaults are.
"""

import cv2
import numpy as np
from sklearn.cluster import MiniBatchKMeans

import pbfast

RADII, ORIENTATIONS = (5, 10, 15), 8
BANK = pbfast.filter_bank()
MASKS = [
    half.astype(np.float32)
    for r in RADII
    for pair in pbfast.half_discs(r, ORIENTATIONS)
    for half in pair
]


def inertia(points, labels):
    return sum(
        points[labels == i].var(0, float).sum() * np.sum(labels == i) for i in np.unique(labels)
    )


class Recipe:
    """pb-lite from a way to filter and a way to cluster."""

    def correlate(self, grey):
        return self.filterer(BANK, grey.shape)(grey)

    def gradient(self, labels, count, filter_masks=None):
        filter_masks = filter_masks or self.filterer(MASKS, labels.shape)
        total = np.zeros(labels.shape, np.float32)
        for label in range(count):
            counts = filter_masks((labels == label).astype(np.float32))
            for g, h in zip(counts[::2], counts[1::2], strict=True):
                total += (g - h) ** 2 / (g + h + 0.01)
        return total

    def pblite(self, rgb):
        color = rgb.astype(np.float32) / 255
        grey = color @ np.float32([0.299, 0.587, 0.114])
        filter_masks = self.filterer(MASKS, grey.shape)
        total = 0
        for features, k in [(np.dstack(self.correlate(grey)), 64), (grey, 16), (color, 16)]:
            labels = self.cluster(features.reshape(grey.size, -1), k)
            total += self.gradient(labels.reshape(grey.shape), k, filter_masks)
        return total * np.hypot(*np.gradient(grey))


class PlainNumpy(Recipe):
    """FFT convolution, and ten Lloyd iterations. Like pbfast, it keeps the kernels' spectra."""

    def __init__(self):
        self._spectra = {}

    def filterer(self, kernels, shape):
        size = [(n + 48 + 31) // 32 * 32 for n in shape]
        if (key := (id(kernels), *size)) not in self._spectra:
            padded = (np.pad(k[::-1, ::-1], 24 - len(k) // 2) for k in kernels)
            self._spectra[key] = [np.fft.rfft2(kernel, size) for kernel in padded]
        spectra = self._spectra[key]

        def apply(plane):
            spectrum = np.fft.rfft2(np.pad(plane, 24, "reflect"), size)
            return [
                np.fft.irfft2(spectrum * s, size)[48:, 48:][: shape[0], : shape[1]] for s in spectra
            ]

        return apply

    def cluster(self, points, k):
        centres = points[np.random.default_rng(0).choice(len(points), k, replace=False)]
        for _ in range(10):
            labels = (points @ (-2 * centres.T) + (centres**2).sum(1)).argmin(1)
            members = np.eye(k, dtype=np.float32)[labels]
            centres = members.T @ points / np.maximum(members.sum(0), 1)[:, None]
        return labels


class OpenCV(Recipe):
    """`cv2.filter2D` and `MiniBatchKMeans`."""

    def filterer(self, kernels, shape):
        return lambda plane: [cv2.filter2D(plane, -1, kernel) for kernel in kernels]

    def cluster(self, points, k):
        return MiniBatchKMeans(k, n_init=1, random_state=0).fit_predict(points)
