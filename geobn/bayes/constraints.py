"""Which arcs a search may use, and which it must."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from geobn.arrays import BoolArray
from geobn.bayes.options import LearnOptions
from geobn.errors import InputError


@dataclass(frozen=True)
class Constraints:
    """Matrices by parent and child."""

    allowed: BoolArray
    required: BoolArray
    max_parents: int

    @classmethod
    def of(cls, names: Sequence[str], options: LearnOptions) -> "Constraints":
        """Constraints on variables that were screened out are moot."""
        tier_of = {name: i for i, tier in enumerate(options.tiers) for name in tier}
        if len(tier_of) < sum(map(len, options.tiers)):
            raise InputError("A variable is in more than one tier.")
        tier = np.array([tier_of.get(name, np.nan) for name in names])
        required, forbidden = np.zeros((2, len(names), len(names)), bool)
        for matrix, arcs in ((required, options.required), (forbidden, options.forbidden)):
            for parent, child in arcs:
                if parent in names and child in names:
                    matrix[names.index(parent), names.index(child)] = True
        allowed = ~(tier[:, None] > tier) & ~forbidden & ~np.eye(len(names), dtype=bool)
        for parent, child in np.argwhere(required & ~allowed):
            raise InputError(
                f"The arc {names[parent]} -> {names[child]} is required, but is forbidden or "
                "runs against the tiers."
            )
        if options.required:
            parents_first([np.flatnonzero(column).tolist() for column in required.T], names)
        return cls(allowed, required, max(options.max_parents, int(required.sum(axis=0).max())))


def parents_first(parents: Sequence[Sequence[int]], names: Sequence[str]) -> list[int]:
    try:
        return list(TopologicalSorter(dict(enumerate(parents))).static_order())
    except CycleError as error:
        cycle = " -> ".join(names[each] for each in error.args[1])
        raise InputError(f"The arcs form a cycle: {cycle}.") from error
