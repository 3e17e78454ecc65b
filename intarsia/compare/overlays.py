"""The matcher's overlay of a query on an image, as one dot product."""

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.common.compiling import compiled
from intarsia.compare.alignment import Method
from intarsia.compare.patches import CLEAR_LIGHTNESS, ORIENTATIONS, view
from intarsia.compare.terms import Terms
from intarsia.compare.tone_features import FEW_ANCHORS, ToneFeatures
from intarsia.compare.verification import FLAT_OUTLINE, FLAT_PATTERN, template_of
from intarsia.records.mosaic import OPACITY, TONE, artwork, read_only

# Where the ground does not matter, a transparent patch is this much like any colour. Raising it picks more cut-outs.
_CLEAR_LIKENESS = 0.45


class Overlay:
    """A vector holds colour features, edges and the pattern of tones, each summed over 2 × 2 patches."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self._side = side = method.tolerance.patches
        self._tones = ToneFeatures(FEW_ANCHORS - (CLEAR_LIGHTNESS, 0, 0), method.tolerance.half_colour)
        halving = np.repeat(np.eye(side // 2, dtype=np.float32), 2, axis=0)
        self._pooling = np.kron(halving, halving) / 2
        # The projection spends its directions on what counts under the default weights.
        self._gains = np.sqrt(self._shares(method.weights))
        self.width = (self._tones.width + ORIENTATIONS + 3) * self._pooling.shape[1]

    def vectors(self, rows: Rows, boxes: Floats) -> Floats:
        patches, edges = _views(read_only(rows), boxes.astype(np.float32), self._side)
        likeness, opacity = self._tones.likeness(patches[:, TONE]), patches[:, OPACITY, None]
        likeness *= opacity
        if not self._method.tolerance.open_ground:
            likeness += (1 - opacity) * _CLEAR_LIKENESS
        evenly = np.full(self._side**2, self._side**-2, np.float32)
        return self._joined(likeness, edges, patches[:, TONE], evenly, evenly, self._gains.tolist())

    def probe(self, query: Rows, box: Floats, weights: Terms) -> Floats:
        """Its dot product with a vector is about 1 for a perfect match, and 0 for none."""
        patches, patch_weights, edges, edge_weights = template_of(query, box, self._method.tolerance)
        tones, origin = patches[TONE].reshape(1, 3, -1), np.array([[-CLEAR_LIGHTNESS], [0], [0]], np.float32)
        faded = origin + (tones - origin) * (1 - self._method.tolerance.exaggeration * float(artwork(query)[0]))
        likeness = self._tones.likeness(faded) * patch_weights.ravel() * self._side**2
        gains = (self._shares(weights) / self._gains).tolist()
        edges = edges.reshape(1, ORIENTATIONS, -1)
        return np.asarray(self._joined(likeness, edges, tones, edge_weights.ravel(), patch_weights.ravel(), gains)[0])

    def _joined(
        self, likeness: Floats, edges: Floats, tones: Floats, by_edge: Floats, by_tone: Floats, gains: list[float]
    ) -> Floats:
        colour_gain, shape_gain, layout_gain = gains
        colour = self._tones.whitening @ self._pooled(likeness) * (colour_gain / self._side)
        shape = self._pooled(_standardised(edges, by_edge, FLAT_OUTLINE)) * (shape_gain * self._side)
        layout = self._pooled(_standardised(tones, by_tone, FLAT_PATTERN)) * (layout_gain * self._side)
        return np.concatenate([colour, shape, layout], axis=1).reshape(len(colour), -1)

    def _pooled(self, planes: Floats) -> Floats:
        return np.asarray(planes.reshape(-1, planes.shape[2]) @ self._pooling).reshape(*planes.shape[:2], -1)

    @staticmethod
    def _shares(weights: Terms) -> Floats:
        """A correlation spans twice the range of its cost."""
        shares = np.array([weights.colour, weights.shape / 2, weights.layout / 2]) + 1e-9
        return np.asarray(shares / shares.sum())


def _standardised(planes: Floats, weights: Floats, flat: float) -> Floats:
    """Centred, scaled and weighted, so that a dot product is a correlation."""
    centred = planes - (planes @ weights)[..., None]
    spread = np.sqrt((centred**2 @ weights).sum(axis=1) + flat)
    return np.asarray(centred * weights / spread[:, None, None])


@compiled
def _views(rows: Rows, boxes: Floats, side: int) -> tuple[Floats, Floats]:
    patches = np.empty((len(rows), 5, side * side), np.float32)
    edges = np.empty((len(rows), ORIENTATIONS, side * side), np.float32)
    for image in range(len(rows)):
        own_patches, own_edges = view(rows, image, boxes[image], side)
        patches[image], edges[image] = own_patches.reshape(5, -1), own_edges.reshape(ORIENTATIONS, -1)
    return patches, edges
