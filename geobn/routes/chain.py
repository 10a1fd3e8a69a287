"""The chain of turns between cameras, with the cost of each."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries, owners, ranges, totals
from geobn.network.graph import RoadGraph
from geobn.network.tags import usual_width_m
from geobn.routes.cameras import Views
from geobn.routes.conditions import Conditions
from geobn.routes.paths import Paths
from geobn.routes.rings import full_circles


@dataclass(frozen=True)
class Costs:
    """A route's probability is proportional to exp(-cost)."""

    per_second: float = 0.06
    per_radian: float = 1.0
    per_u_turn: float = 5.0
    per_segment: float = 0.05
    #: A road of half the usual width feels 2 ** this times as long.
    narrowness: float = 0.25


@dataclass(frozen=True)
class Tree:
    """The cheapest way from every state to one camera."""

    cost_to_go: FloatArray
    #: -1 at the camera, where it is out of reach, and in one last extra place.
    successor: IntArray
    arrivals: IntArray


class Chain:
    """The graph's states, and then one state to depart from for each view.

    Nothing leads into a departure, so a vehicle can leave a link and later arrive on it.
    """

    def __init__(
        self, graph: RoadGraph, views: Views, conditions: Conditions, costs: Costs
    ) -> None:
        self.graph, self.views, self.costs = graph, views, costs
        observed = conditions.speed_kmh
        #: By period and link.
        self.seconds: FloatArray = (
            3.6 * graph.length_m / np.where(np.isnan(observed), graph.speed_kmh, observed)
        )
        squeeze = np.repeat(usual_width_m(graph.segments), 2) / conditions.width_m
        feel = np.nan_to_num(squeeze, nan=1).clip(0.25, 4) ** costs.narrowness
        self.driving_cost: FloatArray = costs.per_second * self.seconds * feel

        legal = graph.turns
        legal_cost = self._cost_of(legal.link[legal.tail], legal.link[legal.head]).min(axis=0)
        turns = graph.turns_without(full_circles(graph, legal_cost))
        self.departure: IntArray = len(turns.link) + np.arange(len(views))
        self.link: IntArray = np.concatenate([turns.link, views.link])
        self.size = len(self.link)
        fan = np.bincount(turns.tail, minlength=len(turns.link))
        copied = ranges(boundaries(fan)[views.link], fan[views.link])
        self.fan: IntArray = np.concatenate([fan, fan[views.link]])
        self.first_move: IntArray = boundaries(self.fan)[:-1]
        self.tail: IntArray = owners(self.fan)
        self.head: IntArray = np.concatenate([turns.head, turns.head[copied]])

        self._entered = self.link[self.head]
        self._move_cost = self._cost_of(self.link[self.tail], self._entered)
        self._by_head = np.argsort(self.head, kind="stable")
        self._backward = sparse.csr_array(
            (
                np.ones(len(self.head)),
                self.tail[self._by_head].astype(np.int32),
                boundaries(np.bincount(self.head, minlength=self.size)).astype(np.int32),
            ),
            shape=(self.size, self.size),
        )

    def _cost_of(self, left: IntArray, entered: IntArray) -> FloatArray:
        """By period, the cost of turning from links into others and driving those."""
        turning = self.costs.per_radian * self.graph.turn_angle(left, entered)
        turning += self.costs.per_u_turn * (left == entered ^ 1) + self.costs.per_segment
        return turning + self.driving_cost[:, entered]

    def priced(self, period: int, silence_cost: FloatArray | None = None) -> "Priced":
        """The chain in one period, with a cost for passing each view unseen."""
        cost = self._move_cost[period]
        if silence_cost is not None:
            cost = cost + self.on_links(silence_cost)[self._entered]
        backward = self._backward.copy()
        backward.data = cost[self._by_head]
        return Priced(self, cost, backward)

    def on_links(self, value_of_view: FloatArray | BoolArray) -> FloatArray:
        return totals(self.views.link, value_of_view, len(self.graph.length_m))

    def arrivals(self, view: int) -> IntArray:
        link, links = self.views.link[view], len(self.graph.length_m)
        return np.append(link, links + np.flatnonzero(self.link[links : self.departure[0]] == link))

    def is_direct(self, from_view: IntArray, to_view: IntArray) -> BoolArray:
        """Whether the second view lies further along the first one's link."""
        link, offset_m = self.views.link, self.views.offset_m
        return (link[from_view] == link[to_view]) & (offset_m[from_view] < offset_m[to_view])

    def between(
        self, paths: Paths, from_view: IntArray, to_view: IntArray, value_of_link: FloatArray
    ) -> FloatArray:
        """Sum a value along paths, without the parts before one camera and after the other."""
        return paths.total(value_of_link) - self.overhang(from_view, to_view, value_of_link)

    def overhang(self, from_view: IntArray, to_view: IntArray, value: FloatArray) -> FloatArray:
        link = self.views.link
        done = self.views.offset_m / self.graph.length_m[link].clip(1e-9)
        return (value[link] * done)[from_view] + (value[link] * (1 - done))[to_view]


@dataclass(frozen=True)
class Priced:
    chain: Chain
    #: Of each move.
    cost: FloatArray
    backward: sparse.csr_array

    def tree(self, view: int, origins: IntArray, guess: float, margin: float = 0) -> Tree:
        """Search back from a view until the origins are passed by a margin.

        The search stops at the guessed cost if that proves enough.
        """
        arrivals = self.chain.arrivals(view)
        for limit in (guess + margin, np.inf):
            cost_to_go, successor, _ = dijkstra(
                self.backward,
                indices=arrivals,
                min_only=True,
                return_predecessors=True,
                limit=limit,
            )
            if cost_to_go[origins].max(initial=0) + margin <= limit:
                break
        return Tree(cost_to_go, np.append(successor.clip(-1), -1), arrivals)

    def cost_from(self, view: int) -> FloatArray:
        """The least cost from a view to every link."""
        chain = self.chain
        to_link = np.full(len(chain.graph.length_m), np.inf)
        to_state = dijkstra(self.backward.T.tocsr(), indices=chain.departure[view])
        np.minimum.at(to_link, chain.link, to_state)
        return to_link
