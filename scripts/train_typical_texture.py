"""Write the mean histograms that the texture section is centred on. A change needs a new section version.

The pictures are generated: heaps of "dead leaves" whose sizes follow a power law, which have the edge
statistics of natural photos (Lee, Mumford and Huang, 2001).
"""

import cv2
import numpy as np

from intarsia.common.arrays import Picture
from intarsia.sections.texture import TYPICAL_FILE, histograms

PICTURES = 300
CANVAS = 512


def dead_leaves(random: np.random.Generator) -> Picture:
    cast = random.normal([50, 2, 10], [12, 8, 14])  # L*a*b*; daylight scenes lean to yellow.
    canvas = np.full((CANVAS, CANVAS, 3), cast, np.float32)
    radii = random.uniform(300.0**-2, 3.0**-2, random.integers(300, 4000)) ** -0.5 * random.uniform(1, 3)
    for radius in np.sort(radii.astype(int))[::-1]:
        colour = random.normal(cast, [22, 9, 13]).tolist()
        centre = random.integers(0, CANVAS, 2)
        if random.random() < 0.8:
            cv2.circle(canvas, centre.tolist(), int(radius), colour, cv2.FILLED)
        else:
            cv2.rectangle(canvas, (centre - radius).tolist(), (centre + radius).tolist(), colour, cv2.FILLED)
    canvas[..., 0] += random.normal(0, random.uniform(0, 4), (CANVAS, CANVAS))
    rgb = cv2.cvtColor(cv2.pyrDown(canvas), cv2.COLOR_Lab2RGB)
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA) * 255, np.uint8)


def main() -> None:
    random = np.random.default_rng(0)
    typical = np.mean([histograms(dead_leaves(random)) for _ in range(PICTURES)], axis=0)
    np.savetxt(TYPICAL_FILE, typical, "%.4f", header="Written by scripts/train_typical_texture.py")


if __name__ == "__main__":
    main()
