"""The chain of turns between cameras, with the cost of each."""

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries, ranges, totals
from geobn.network.graph import RoadGraph
from geobn.routes.cameras import Views
from geobn.routes.conditions import Conditions
from geobn.routes.costs import Costs, Habits, Pricing
from geobn.routes.moves import Moves
from geobn.routes.paths import Paths
from geobn.routes.rings import full_circles

LARGE, FAR_M = 250_000, 5_000.0


class Chain(Moves):
    """The graph's states, and then one state to depart from for each view.

    Nothing leads into a departure, so a vehicle can leave a link and later arrive on it.
    """

    def __init__(
        self,
        graph: RoadGraph,
        views: Views,
        conditions: Conditions,
        costs: Costs,
        habits: Habits | None = None,
    ) -> None:
        self.graph, self.views, self.costs = graph, views, costs
        pricing = Pricing(graph, conditions)
        #: By period and link.
        self.seconds, self.driving_cost = pricing.seconds, pricing.driving_cost(costs)

        legal = graph.turns
        legal_cost = pricing.cost(legal.link[legal.tail], legal.link[legal.head], costs, habits)
        turns = graph.turns_without(full_circles(graph, legal_cost.min(axis=0)))
        del legal_cost
        link = np.concatenate([turns.link, views.link])
        fan = np.bincount(turns.tail, minlength=len(turns.link))
        copied = ranges(boundaries(fan)[views.link], fan[views.link])
        fan, head = np.append(fan, fan[views.link]), np.append(turns.head, turns.head[copied])
        links, states = len(graph.length_m), np.arange(len(turns.link))
        on_link = sparse.csc_array((np.ones(len(states)), (states, turns.link)), (len(link), links))
        parts = (
            link,
            fan,
            head,
            pricing.cost(np.repeat(link, fan), link[head], costs, habits),
            len(turns.link) + np.arange(len(views)),
            views.camera,
            on_link[:, views.link].sorted_indices(),
        )
        super().__init__(*parts)
        #: The same without the roads' geometry, to send to other processes.
        self.moves = Moves(*parts)

    def repriced(self, move_cost: FloatArray) -> "Chain":
        other = copy(self)
        other.moves, other.move_cost = replace(self.moves, move_cost=move_cost), move_cost
        return other

    def by_time_alone(self) -> "Chain":
        """A chain whose searches find the fastest path, as a baseline."""
        return self.repriced(0.06 * self.seconds[:, self.link[self.head]] + 1e-6)

    def on_links(self, value_of_view: FloatArray | BoolArray) -> FloatArray:
        return totals(self.views.link, value_of_view, len(self.graph.length_m))

    def is_direct(self, from_view: IntArray, to_view: IntArray) -> BoolArray:
        """Whether the second view lies further along the first one's link."""
        link, offset_m = self.views.link, self.views.offset_m
        return (link[from_view] == link[to_view]) & (offset_m[from_view] < offset_m[to_view])

    def is_stranded(self, from_view: IntArray, to_view: IntArray) -> BoolArray:
        """Whether only the second view leads to the main network, so the first cannot reach it."""
        leads = self._leads_to_main
        return ~leads[self.departure[from_view]] & self._all_arrivals_lead[to_view]

    @cached_property
    def _leads_to_main(self) -> BoolArray:
        backward = self.backward(np.ones(len(self.head)))
        component = connected_components(backward, connection="strong")[1]
        start = (component == np.bincount(component).argmax()).argmax()
        leads = np.zeros(self.size, bool)
        leads[breadth_first_order(backward, start, return_predecessors=False)] = True
        return leads

    @cached_property
    def _all_arrivals_lead(self) -> BoolArray:
        return ~self._leads_to_main @ self.watched == 0

    @cached_property
    def view_xy(self) -> FloatArray:
        return self.graph.position(self.views.link, self.views.offset_m)

    def is_far(self, from_view: IntArray, to_view: IntArray) -> BoolArray:
        """Whether an exact search between them would cover too much of a very large network."""
        return (self.size > LARGE) & (self.straight_m(from_view, to_view) > FAR_M)

    def straight_m(self, from_view: IntArray, to_view: IntArray) -> FloatArray:
        return np.hypot(*(self.view_xy[from_view] - self.view_xy[to_view]).T)

    def cost_along(self, paths: Paths, period: IntArray) -> FloatArray:
        """The cost of paths of links; infinite for one that takes a turn which is not allowed."""
        state, cost = paths.steps[paths.starts].copy(), np.zeros(len(paths))
        for place in range(1, paths.counts.max(initial=0)):
            going = np.flatnonzero((paths.counts > place) & np.isfinite(cost))
            fan = self.fan[state[going]]
            path, move = np.repeat(going, fan), ranges(self.first_move[state[going]], fan)
            taken = self.link[self.head[move]] == paths.steps[paths.starts[path] + place]
            path, move = path[taken], move[taken]
            onward = cost[path] + self.move_cost[period[path], move]
            cost[going] = np.inf
            cost[path], state[path] = onward, self.head[move]
        return cost

    def between(
        self, paths: Paths, from_view: IntArray, to_view: IntArray, value_of_link: FloatArray
    ) -> FloatArray:
        """Sum a value along paths, without the parts before one camera and after the other."""
        return paths.total(value_of_link) - self.overhang(from_view, to_view, value_of_link)

    def overhang(self, from_view: IntArray, to_view: IntArray, value: FloatArray) -> FloatArray:
        link = self.views.link
        done = self.views.offset_m / self.graph.length_m[link].clip(1e-9)
        return (value[link] * done)[from_view] + (value[link] * (1 - done))[to_view]
