"""Many paths in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries, owners, ranges


@dataclass(frozen=True)
class Paths:
    """The links or states of one path after another. A path may be empty."""

    steps: IntArray
    counts: IntArray

    @classmethod
    def following(cls, successor: IntArray, starts: IntArray) -> "Paths":
        """Walk from each start until there is no successor. ``successor[-1]`` must be -1."""
        rows = [starts]
        # Looking for the end costs more than a few idle steps.
        while (rows[-1] >= 0).any():
            for _ in range(12):
                rows.append(successor[rows[-1]])
        return cls.from_padded(np.array(rows).T)

    @classmethod
    def from_padded(cls, matrix: IntArray) -> "Paths":
        used = matrix >= 0
        return cls(matrix[used], used.sum(axis=1))

    @classmethod
    def of(cls, paths: Sequence[IntArray]) -> "Paths":
        counts = np.array([len(each) for each in paths], np.int64)
        return cls(np.concatenate([np.empty(0, np.int64), *paths]), counts)

    @classmethod
    def single(cls, steps: IntArray) -> "Paths":
        return cls(steps, np.ones(len(steps), np.int64))

    @classmethod
    def empty(cls, count: int) -> "Paths":
        return cls(np.empty(0, np.int64), np.zeros(count, np.int64))

    @classmethod
    def stack(cls, parts: Sequence["Paths"]) -> "Paths":
        none = [np.empty(0, np.int64)]
        steps, counts = [each.steps for each in parts], [each.counts for each in parts]
        # A city's routes have tens of millions of steps.
        return cls(np.concatenate(none + steps, dtype=np.int32), np.concatenate(none + counts))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> IntArray:
        return boundaries(self.counts)[:-1]

    @cached_property
    def owner(self) -> IntArray:
        return owners(self.counts)

    def take(self, rows: IntArray) -> "Paths":
        return Paths(self.steps[ranges(self.starts[rows], self.counts[rows])], self.counts[rows])

    def through(self, table: IntArray) -> "Paths":
        """The same paths with every step looked up in a table."""
        return Paths(table[self.steps], self.counts)

    def without(self, first: int, last: int = 0) -> "Paths":
        """The same paths less some steps at each end."""
        counts = (self.counts - first - last).clip(0)
        return Paths(self.steps[ranges(self.starts + first, counts)], counts)

    def turns(self) -> tuple[IntArray, IntArray, IntArray]:
        """Each move from a step to the next: its path, and those two steps."""
        onward = self.without(1)
        return onward.owner, self.without(0, 1).steps, onward.steps

    def loops(self) -> BoolArray:
        """Whether each path takes some step twice."""
        size = self.steps.max(initial=0) + 1
        visits = np.sort(self.owner * size + self.steps)
        return np.bincount(visits[1:][np.diff(visits) == 0] // size, minlength=len(self)) > 0

    def fingerprints(self) -> IntArray:
        """Equal for paths over the same steps."""
        tokens = pd.util.hash_array(np.arange(self.steps.max(initial=0) + 1) + 1).view(np.int64)
        sums, used = np.zeros(len(self), np.int64), self.counts > 0
        sums[used] = np.add.reduceat(tokens[self.steps], self.starts[used])
        return sums

    def total(self, value_of_step: FloatArray) -> FloatArray:
        return self.incidence(len(value_of_step)) @ value_of_step

    def load(self, weight_of_path: FloatArray, size: int) -> FloatArray:
        """The weight that passes over each link."""
        return weight_of_path @ self.incidence(size)

    def incidence(self, size: int) -> sparse.csr_array:
        parts = np.ones(len(self.steps)), self.steps, boundaries(self.counts)
        return sparse.csr_array(parts, (len(self), size))
