"""The distinct questions that gaps ask, and their likeliest answers.

Gaps repeat the same few pairs of cameras, so everything costly is done per case, and all the cases
that end at one camera share one search.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.routes.paths import Paths


@dataclass(frozen=True)
class Cases:
    from_view: IntArray
    to_view: IntArray
    period: IntArray
    #: Which of ``outages`` holds.
    outage: IntArray
    #: Sets of cameras that were down together. The first is empty.
    outages: tuple[tuple[int, ...], ...] = ((),)

    @classmethod
    def plain(cls, from_view: IntArray, to_view: IntArray) -> "Cases":
        """Off-peak, with no camera down."""
        zeros = np.zeros(len(from_view), np.int64)
        return cls(from_view, to_view, zeros, zeros)

    def __len__(self) -> int:
        return len(self.from_view)

    def take(self, rows: IntArray) -> "Cases":
        columns = (self.from_view, self.to_view, self.period, self.outage)
        from_view, to_view, period, outage = (column[rows] for column in columns)
        return Cases(from_view, to_view, period, outage, self.outages)


@dataclass(frozen=True)
class Likeliest:
    """Each case's cheapest path as links, and its cost: empty and infinite if there is none."""

    paths: Paths
    cost: FloatArray

    def take(self, rows: IntArray) -> "Likeliest":
        return Likeliest(self.paths.take(rows), self.cost[rows])

    def updated(self, rows: IntArray, new: "Likeliest") -> "Likeliest":
        source = np.arange(len(self.cost))
        source[rows] = len(self.cost) + np.arange(len(rows))
        both = Likeliest(Paths.stack([self.paths, new.paths]), np.append(self.cost, new.cost))
        return both.take(source)


@dataclass(frozen=True)
class Listed:
    """Routes as links, each with its case and its probability there."""

    paths: Paths
    case: IntArray
    probability: FloatArray

    @classmethod
    def stack(cls, parts: Sequence["Listed"]) -> "Listed":
        return cls(
            Paths.stack([each.paths for each in parts]),
            np.concatenate([np.empty(0, np.int64), *(each.case for each in parts)]),
            np.concatenate([np.empty(0), *(each.probability for each in parts)]),
        )

    def take(self, rows: IntArray) -> "Listed":
        return Listed(self.paths.take(rows), self.case[rows], self.probability[rows])

    def among(self, cases: IntArray) -> "Listed":
        """The same, given what each of its cases is in a longer list."""
        return Listed(self.paths, cases[self.case], self.probability)

    def entries(self, cases: int, links: int) -> sparse.csr_array:
        """Cases by links: the chance of entering the link by one of these routes."""
        places = self.case, np.arange(len(self.case))
        shares = sparse.csr_array((self.probability, places), (cases, len(self.case)))
        return shares @ self.paths.without(1).incidence(links)


@dataclass(frozen=True)
class Answers:
    """What a method makes of the cases."""

    #: A case's best route comes before its others.
    routes: Listed
    #: By link: the vehicles expected to enter it during a gap.
    entries: FloatArray
    #: By link: whether it is on a plausible route between some pair of cameras.
    plausible: BoolArray
    #: Each case's vehicles take fixed routes (walked, remembered, or the only one), but for the
    #: share that is spread over all routes by the logit.
    fixed: Listed
    spread: FloatArray
