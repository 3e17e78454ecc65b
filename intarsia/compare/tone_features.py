"""Features of a tone, such that the dot product of two tones' features is how alike the matcher finds them."""

import itertools

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.compare.colours import HALF_COLOUR


class ToneFeatures:
    """A tone is described by its likeness to some anchors, whitened (the Nyström method)."""

    def __init__(self, anchors: Floats, half: float) -> None:
        self._anchors = (anchors / half).astype(np.float32)
        self._half = np.float32(half)
        strengths, directions = np.linalg.eigh(self.likeness(anchors.T))
        self.whitening = (directions / np.sqrt(strengths)).T.astype(np.float32)
        self.width = len(anchors)

    def likeness(self, tones: Floats) -> Floats:
        """(..., anchors, n) for (..., 3, n) tones. Sum it as needed, and then multiply by `whitening`."""
        scaled = tones.astype(np.float32) / self._half
        gaps = -2 * self._anchors @ scaled
        gaps += (scaled**2).sum(axis=-2, keepdims=True)
        gaps += 1 + (self._anchors**2).sum(axis=1, keepdims=True)
        return np.asarray(np.reciprocal(gaps, out=gaps))

    def mixed(self, tones: Floats, shares: Floats) -> Floats:
        """(..., anchors): the mean features of (..., 3, n) tones with (..., n) shares."""
        return np.asarray((self.likeness(tones) @ shares[..., None].astype(np.float32))[..., 0] @ self.whitening.T)


_HUES = [(0, 0), *((45 * np.cos(angle), 45 * np.sin(angle)) for angle in np.arange(6) * np.pi / 3)]
FEW_ANCHORS = np.array([(lightness, *hue) for lightness in (10, 45, 85) for hue in _HUES])
MANY_ANCHORS = np.array(
    [*itertools.product((5, 28, 50, 72, 95), (-45, -22, 0, 22, 45, 75), (-70, -45, -22, 0, 22, 50))]
)
TONES = ToneFeatures(MANY_ANCHORS, HALF_COLOUR)
"""As the search by colours compares them."""
