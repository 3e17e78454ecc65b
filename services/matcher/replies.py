"""Explanations as the API shows them."""

from collections.abc import Iterable

import numpy as np

from intarsia.common.colours import to_hex
from intarsia.compare.explanation import Explanation
from intarsia.compare.terms import Terms
from intarsia.records.objects import Objects
from intarsia.v1 import intarsia_pb2 as api


def write_explanations(results: Iterable[api.SearchResult], found: list[Explanation], objects: list[Objects]) -> None:
    """Fill the messages in place, which takes a third of the time of building and copying them."""
    colours = to_hex(np.concatenate([image.colours for image in objects]))
    start = 0
    for result, explanation, image in zip(results, found, objects, strict=True):
        if explanation.box:
            result.box.left, result.box.top, result.box.right, result.box.bottom = explanation.box
        message = result.explanation
        message.mirrored = explanation.mirrored
        _write_costs(message.costs, explanation.costs)
        message.agreeing_components.extend(explanation.agreeing_components)
        message.shares.update(explanation.shares)
        boxes, areas = image.boxes.tolist(), image.areas.tolist()
        for query_object, number, costs in explanation.pairs:
            pair = message.pairs.add(query_object=query_object)
            _write_costs(pair.costs, costs)
            paired, box = pair.image_object, pair.image_object.box
            paired.id, paired.color, paired.area = number, colours[start + number], areas[number]
            box.left, box.top, box.right, box.bottom = boxes[number]
        start += len(areas)


def _write_costs(message: api.Costs, costs: Terms) -> None:
    message.color, message.shape, message.texture = costs.colour, costs.shape, costs.texture
    message.layout, message.model, message.text = costs.layout, costs.model, costs.text
