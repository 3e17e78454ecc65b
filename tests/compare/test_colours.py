import numpy as np
import pytest
from drawings import BLUE, CLEAR, GREEN, RED, clutter, degenerate_pictures, drawing, rows_of

from intarsia.compare import colours
from intarsia.records.mosaic import objects
from intarsia.records.palette import MOST_COLOURS, Palette, palette

RED_AND_BLUE = np.array([[47.3, 141.1, 30.4], [31.6, -11.0, -102.0]])


def banded(first, second, share):
    picture = drawing(second, size=(100, 60))
    picture[:, : round(100 * share)] = first
    return picture


def test_a_palette_holds_the_main_colours_and_their_shares():
    found = palette(rows_of(banded(BLUE, RED, 0.25)))
    assert found.colours == pytest.approx(RED_AND_BLUE, abs=4)
    assert found.shares == pytest.approx([0.75, 0.25], abs=0.02)


def test_transparency_is_no_colour():
    assert palette(rows_of(banded(RED, CLEAR, 0.5))[0]).shares == pytest.approx([1])
    assert len(palette(rows_of(drawing(CLEAR))).shares) == 0


def test_a_busy_image_has_a_short_palette_that_finds_it():
    stored = rows_of(*map(clutter, range(40)))
    found = palette(stored[37])
    assert len(found.shares) <= MOST_COLOURS
    assert found.shares.sum() == pytest.approx(1)
    assert colours.distances(found, stored).argmin() == 37


def test_images_rank_by_colours_and_their_shares():
    stored = rows_of(banded(RED, BLUE, 0.7), banded(RED, BLUE, 0.3), drawing(GREEN))
    found = colours.distances(Palette(RED_AND_BLUE, np.array([70, 30])), stored)
    assert found == pytest.approx([0, 0.19, 0.9], abs=0.05)
    assert colours.distances(Palette(RED_AND_BLUE, np.array([3, 7])), stored).argmin() == 1


def test_each_wanted_colour_is_explained_by_an_object():
    wanted, stored = Palette(RED_AND_BLUE, np.array([1, 1])), rows_of(banded(BLUE, RED, 0.75))
    explanation = colours.explain(wanted, stored)[0]
    partners = [pair.image_object for pair in explanation.pairs]
    assert objects(stored).colours[partners] == pytest.approx(RED_AND_BLUE, abs=4)
    assert [pair.costs.colour for pair in explanation.pairs] == pytest.approx([0.46, 0], abs=0.04)
    assert explanation.costs.colour == pytest.approx(colours.distances(wanted, stored)[0])


def test_blank_and_tiny_images_get_defined_distances():
    wanted, stored = Palette(RED_AND_BLUE[:1], np.ones(1)), rows_of(*degenerate_pictures())
    found = colours.distances(wanted, stored)
    assert np.isfinite(found).all()
    assert found[[0, 4]] == pytest.approx([1, 0], abs=0.01)
    assert colours.explain(wanted, stored)[0].pairs == []
