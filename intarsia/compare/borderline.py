"""Every distance runs from 0 to 1, and one of 0.5 is a borderline match."""

import numpy as np

from intarsia.common.arrays import Floats

BORDERLINE = 0.5


def centred(distances: Floats, borderline: float) -> Floats:
    """Bends distances so that this one becomes 0.5. Their order is kept, and so is infinity."""
    bent = np.interp(distances, (0, borderline, 1), (0, BORDERLINE, 1))
    return np.where(np.isinf(distances), distances, bent.astype(distances.dtype))
