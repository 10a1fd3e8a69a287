"""Counting one family against every other variable at once."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from geobn.arrays import IntArray, boundaries
from geobn.bayes.variables import Codes

# So that counts fit 16 bits, eight or more to an instruction.
BLOCK_ROWS = 65_535


def cell_numbers(codes: Codes, sizes: Sequence[int], variables: Sequence[int]) -> Any:
    """Each row's cell in a table over some variables."""
    narrow = prod(sizes[each] for each in variables) < 1 << 15
    cell = codes[variables[0]].astype(np.int16 if narrow else np.int32)
    for variable in variables[1:]:
        cell *= sizes[variable]
        cell += codes[variable]
    return cell.astype(np.int32, copy=False)


class Counter:
    """Complete data, with one indicator column for each state of each variable."""

    def __init__(self, codes: Codes, sizes: Sequence[int]) -> None:
        self.codes, self.sizes, self.rows = codes, list(sizes), codes.shape[1]
        self.starts: IntArray = boundaries(np.array(sizes))
        #: The variable of each column.
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        state = (np.arange(self.starts[-1]) - self.starts[self.owner]).astype(np.int16)
        self._blocks = []
        for start in range(0, self.rows, BLOCK_ROWS):
            block = codes[:, start : start + BLOCK_ROWS]
            marks = np.ascontiguousarray((block[self.owner] == state[:, None]).T, np.uint16)
            self._blocks.append((start, marks))
        self._adders: dict[tuple[int, int], sparse.csc_array] = {}

    @cached_property
    def pairs(self) -> IntArray:
        """The counts of every pair of states."""
        counts = np.zeros((len(self.owner),) * 2, np.int64)
        for _, marks in self._blocks:
            block = marks.astype(np.float32)
            counts += (block.T @ block).astype(np.int64)
        return counts

    def table(self, variables: Sequence[int]) -> IntArray:
        size = prod(self.sizes[each] for each in variables)
        return np.bincount(cell_numbers(self.codes, self.sizes, variables), minlength=size)

    def against_all(self, parents: Sequence[int], child: int) -> IntArray:
        """Counts by parent configuration, child state, and each state of every variable."""
        if not parents:
            return self.pairs[None, self.starts[child] : self.starts[child + 1]]
        cell = cell_numbers(self.codes, self.sizes, [*parents, child])
        cells = prod(self.sizes[each] for each in (*parents, child))
        parts = (self._adder(cell[i : i + len(marks)], cells) @ marks for i, marks in self._blocks)
        counts = next(parts).astype(np.int64)
        for part in parts:
            counts += part
        return counts.reshape(-1, self.sizes[child], len(self.owner))

    def _adder(self, cell: Any, cells: int) -> sparse.csc_array:
        """The matrix that adds each row to its cell. Making one costs as much as using it."""
        if (shape := (cells, len(cell))) not in self._adders:
            parts = np.ones(len(cell), np.uint16), cell, np.arange(len(cell) + 1, dtype=np.int32)
            self._adders[shape] = sparse.csc_array(parts, shape)
        self._adders[shape].indices = cell
        return self._adders[shape]
