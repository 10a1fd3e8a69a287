"""The order in which to sum variables out, and which rows to treat together.

Sets of variables are the bits of an integer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from geobn.arrays import BoolArray, IntArray
from geobn.errors import InputError

#: The cells that one row's tables may hold in all: 256 MB.
MAX_CELLS = 1 << 25
# A group of rows costs about as much to set up, for each variable, as this many cells to sum.
GROUP_CELLS = 60_000


@dataclass(frozen=True)
class Group:
    """Rows in all of which the ``fixed`` variables are observed, so need no summing."""

    rows: IntArray
    fixed: int
    order: list[int]
    cells: int


@lru_cache(maxsize=1 << 16)
def members(variables: int) -> tuple[int, ...]:
    return tuple(i for i in range(variables.bit_length()) if variables >> i & 1)


def as_set(variables: Sequence[int]) -> int:
    return sum(1 << int(each) for each in variables)


def elimination_order(families: Sequence[int], sizes: Sequence[int], hidden: int) -> list[int]:
    """Take next the variable whose table is smallest."""
    linked = dict.fromkeys(members(hidden), 0)
    for family in families:
        for each in members(family & hidden):
            linked[each] |= family
    weight = {each: prod(sizes[i] for i in members(near)) for each, near in linked.items()}
    order = []
    while weight:
        order.append(best := min(weight, key=weight.__getitem__))
        del weight[best]
        near = linked.pop(best)
        for each in members(near):
            if each in linked:
                linked[each] = (linked[each] | near) & ~(1 << best)
                weight[each] = prod(sizes[i] for i in members(linked[each]))
    return order


def _tables(families: Sequence[int], order: Sequence[int]) -> Iterator[int]:
    """The variables of the table that each step builds."""
    factors = list(families)
    for variable in order:
        joined, rest = 0, []
        for factor in factors:
            if factor >> variable & 1:
                joined |= factor
            else:
                rest.append(factor)
        factors = [*rest, joined & ~(1 << variable)]
        yield joined


def plan(
    families: Sequence[int], sizes: Sequence[int], observed: BoolArray, kept: int
) -> list[Group]:
    """Split rows by whether the heaviest variables are observed, for as long as that pays."""
    everything = 0
    for family in families:
        everything |= family
    groups, waiting = [], [np.arange(observed.shape[1])]
    while waiting:
        rows = waiting.pop()
        seen = observed[:, rows].sum(axis=1).tolist()
        fixed = as_set([each for each in members(everything) if seen[each] == len(rows)])
        free = [family & ~fixed for family in families]
        order = elimination_order(free, sizes, everything & ~fixed & ~kept)
        cells, saving = 1, dict.fromkeys(order, 0)
        for table in _tables(free, order):
            cells += (size := prod(sizes[each] for each in members(table)))
            for each in members(table & ~kept):
                saving[each] += (size - size // sizes[each]) * seen[each]
        heaviest = max(saving, key=saving.__getitem__, default=None)
        worth = 0 if cells > MAX_CELLS else GROUP_CELLS * len(families)
        if heaviest is not None and saving[heaviest] > worth:
            has = observed[heaviest, rows]
            # The costlier half first, so that a refusal comes at once.
            waiting += [rows[has], rows[~has]]
        elif cells > MAX_CELLS:
            raise InputError(
                f"This network is too large for exact inference: one row would need over "
                f"{MAX_CELLS:,} cells. Use fewer parents or states, or give more evidence."
            )
        else:
            groups.append(Group(rows, fixed, order, cells))
    return groups
