"""Array types, and indexing for rows of unequal length."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]


def ranges(starts: IntArray, counts: IntArray) -> IntArray:
    """Concatenate ``arange(start, start + count)`` for every start and count."""
    out = np.repeat(starts - np.cumsum(counts) + counts, counts)
    out += np.arange(len(out))
    return out


def owners(counts: IntArray) -> IntArray:
    """The row that each element belongs to, given the rows' lengths."""
    return np.repeat(np.arange(len(counts)), counts)


def within_rows(counts: IntArray) -> IntArray:
    """Each element's position in its own row, given the rows' lengths."""
    return ranges(np.zeros_like(counts), counts)


def boundaries(counts: IntArray) -> IntArray:
    """Where each row starts, then where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def totals(group: IntArray, weights: FloatArray | BoolArray, groups: int) -> FloatArray:
    """The sum of the weights in each group."""
    return np.bincount(group, weights, groups).astype(float, copy=False)


def best_per_group(group: IntArray, loss: FloatArray) -> IntArray:
    """The position of each group's smallest loss, in group order; ties go to the first."""
    order = np.lexsort((loss, group))
    return order[np.diff(group[order], prepend=-1) != 0]


def members(group: IntArray) -> list[IntArray]:
    """The positions that hold each distinct value, in order of value. None is negative."""
    if not len(group):
        return []
    # NumPy sorts 16-bit numbers by radix, several times faster.
    order = np.argsort(group.astype(np.min_scalar_type(group.max())), kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
