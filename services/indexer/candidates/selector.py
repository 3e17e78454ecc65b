"""Holds the codes of an index's slots, and picks those that a search should rank."""

import math

import numpy as np

from intarsia.common.arrays import Integers, Mask, Rows
from intarsia.compare.terms import Terms
from intarsia.indexer.candidates.codebooks import Codebooks
from intarsia.indexer.candidates.estimates import SlotCodes
from intarsia.records.packing import join, rows_of, unpack
from intarsia.search.features import Features
from intarsia.search.mode import Budget
from intarsia.search.ranking import Asked
from intarsia.search.registry import Registry
from intarsia.v1.indexer_pb2 import SelectCandidatesRequest


class Selector:
    def __init__(self, registry: Registry, codebooks: Codebooks) -> None:
        self._registry, self._coders = registry, codebooks.coders
        self._holders = {key: coder.holder() for key, coder in codebooks.coders.items()}

    def extend(self, codes: Rows) -> None:
        for key, holder in self._holders.items():
            holder.extend(codes[key])

    def choose(
        self, request: SelectCandidatesRequest, matching: Mask, count: int, budget: int, tiebreak: Integers
    ) -> tuple[Integers, bytes]:
        """The most promising of the `count` matching slots, and the mode's notes on them."""
        search, codes = request.search, SlotCodes(self._coders, self._holders, tiebreak, matching, count)
        mode = self._registry.mode_of(search)
        sections = Features(self._registry, request.collection).of_query(mode)
        if search.exact or count <= budget or any(view.key not in self._coders for view in mode.views(sections)):
            slots = codes.everything()
        else:
            query = unpack(request.query, sections)
            asked = Asked(search, query, Terms.of_message(mode.used_weights(search, query)))
            liked = rows_of(unpack(request.liked, sections)) if mode.examples_pick else []
            whole = Budget(budget, budget, request.is_budget_open)
            shared = whole._replace(picks=math.ceil(budget / max(len(liked), 1)))  # The examples share a second budget.
            picked = [mode.pick(codes, asked._replace(query=example), shared) for example in liked]
            slots = np.unique(np.concatenate([mode.pick(codes, asked, whole), *picked]))
        if not (mode.notes and len(slots)):
            return slots, b""
        queries = unpack(join([request.query, request.liked, request.disliked]), sections)
        return slots, mode.notes(codes.only(slots), queries).tobytes()
