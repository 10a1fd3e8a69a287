"""The distinct questions that gaps ask, and their likeliest answers.

Gaps repeat the same few pairs of cameras, so everything costly is done per case, and all the cases
that end at one camera share one search.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geobn.arrays import BoolArray, FloatArray, IntArray, members
from geobn.routes.chain import Chain, Priced, Tree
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

    def __len__(self) -> int:
        return len(self.from_view)

    def take(self, rows: IntArray) -> "Cases":
        columns = (self.from_view, self.to_view, self.period, self.outage)
        from_view, to_view, period, outage = (column[rows] for column in columns)
        return Cases(from_view, to_view, period, outage, self.outages)

    def by_destination(
        self, chain: Chain, silence_cost: FloatArray | None
    ) -> Iterator[tuple[IntArray, int, Priced]]:
        """Yield the cases that can share a search, their destination, and their costs."""
        for alike in members(2 * self.outage + self.period):
            down = np.isin(chain.views.camera, self.outages[self.outage[alike[0]]])
            silence = None if silence_cost is None else silence_cost * ~down
            priced = chain.priced(self.period[alike[0]], silence)
            for group in members(self.to_view[alike]):
                yield alike[group], int(self.to_view[alike[group[0]]]), priced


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
class Answers:
    """What a method makes of the cases."""

    #: Routes as links, with the case of each and its probability there. A case's best comes first.
    paths: Paths
    case: IntArray
    probability: FloatArray
    #: By link: the vehicles expected to enter it during a gap.
    entries: FloatArray
    #: By link: whether it is on a plausible route between some pair of cameras.
    plausible: BoolArray


def likeliest(
    chain: Chain,
    cases: Cases,
    silence_cost: FloatArray | None = None,
    guess: FloatArray | None = None,
) -> Likeliest:
    guess = _rough_cost(chain, cases) if guess is None else guess
    cost, parts, order = np.zeros(len(cases)), [], [np.empty(0, np.int64)]
    for rows, view, priced in cases.by_destination(chain, silence_cost):
        direct = chain.is_direct(cases.from_view[rows], cases.to_view[rows])
        origins = chain.departure[cases.from_view[rows]]
        tree = priced.tree(view, origins[~direct], guess[rows].max())
        # On the camera's own link, there is nothing left to choose.
        origins = np.where(direct, tree.arrivals[0], origins)
        cost[rows] = tree.cost_to_go[origins]
        parts.append(_walk(tree, origins).through(chain.link))
        order.append(rows)
    return Likeliest(Paths.stack(parts).take(np.argsort(np.concatenate(order))), cost)


def _walk(tree: Tree, origins: IntArray) -> Paths:
    reachable = np.isfinite(tree.cost_to_go[origins])
    return Paths.following(tree.successor, np.where(reachable, origins, -1))


def straight_m(chain: Chain, cases: Cases) -> FloatArray:
    xy = chain.graph.position(chain.views.link, chain.views.offset_m)
    return np.hypot(*(xy[cases.from_view] - xy[cases.to_view]).T)


def _rough_cost(chain: Chain, cases: Cases) -> FloatArray:
    """More than most routes cost: the straight line at 15 km/h, and a dozen turns."""
    return chain.costs.per_second * straight_m(chain, cases) / (15 / 3.6) + 20
