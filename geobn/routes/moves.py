"""States and the moves between them: all that a search needs, with no geometry."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from geobn.arrays import FloatArray, IntArray, boundaries, owners, ranges


@dataclass(frozen=True)
class Tree:
    """The cheapest way from every state to one camera."""

    cost_to_go: FloatArray
    #: -1 at the camera, where it is out of reach, and in one last extra place.
    successor: IntArray
    arrivals: IntArray


@dataclass(eq=False)
class Moves:
    #: By state: its link, and how many moves leave it.
    link: IntArray
    fan: IntArray
    #: By move, in order of the state left: the state entered, and the cost in each period.
    head: IntArray
    move_cost: FloatArray
    #: By view: the state to depart from, and the camera.
    departure: IntArray
    camera: IntArray
    #: States by views: 1 where the state is on the view's link.
    watched: sparse.csc_array

    @property
    def size(self) -> int:
        return len(self.link)

    @cached_property
    def first_move(self) -> IntArray:
        return boundaries(self.fan)[:-1]

    @cached_property
    def tail(self) -> IntArray:
        return owners(self.fan)

    @cached_property
    def _reversed(self) -> sparse.csr_array:
        """The number of each move, by the state entered and the state left."""
        return self.forward(np.arange(len(self.head), dtype=np.int32)).T.tocsr()

    def forward(self, value_of_move: Any) -> sparse.csr_array:
        layout = self.head.astype(np.int32), boundaries(self.fan).astype(np.int32)
        return sparse.csr_array((value_of_move, *layout), (self.size, self.size))

    def backward(self, cost: FloatArray) -> sparse.csr_array:
        order = self._reversed
        return sparse.csr_array((cost[order.data], order.indices, order.indptr), order.shape)

    @cached_property
    def cheapest_backward(self) -> sparse.csr_array:
        """No period and no silence makes a move cost less than this."""
        return self.backward(self.move_cost.min(axis=0))

    def priced(self, period: int, silence_cost: FloatArray | None = None) -> "Priced":
        """The moves in one period, with a cost for passing each view unseen."""
        cost, silence = self.move_cost[period], None
        if silence_cost is not None:
            silence = self.watched @ silence_cost
            cost = cost + silence[self.head]
        return Priced(self, cost, self.backward(cost), silence)

    def arrivals(self, view: int) -> IntArray:
        watched = self.watched
        return watched.indices[watched.indptr[view] : watched.indptr[view + 1]].astype(np.int64)

    def within(self, states: IntArray) -> "Moves":
        """Only these states, which are in rising order, renumbered from 0."""
        local = np.full(self.size, -1)
        local[states] = np.arange(len(states))
        moves = ranges(self.first_move[states], self.fan[states])
        moves = moves[local[self.head[moves]] >= 0]
        return Moves(
            self.link[states],
            np.bincount(local[self.tail[moves]], minlength=len(states)),
            local[self.head[moves]],
            self.move_cost[:, moves],
            local[self.departure],
            self.camera,
            self.watched[states].sorted_indices(),
        )


@dataclass(frozen=True)
class Priced:
    chain: Moves
    #: Of each move.
    cost: FloatArray
    backward: sparse.csr_array
    #: The part of the cost of entering each state that is for passing a camera unseen.
    silence: FloatArray | None = None

    def tree(
        self, view: int, origins: IntArray, guess: float, margin: float = 0, first_try: float = 1
    ) -> Tree:
        """Search back from a view until the origins are passed by a margin.

        The search stops at the guessed cost, or a part of it, if that proves enough.
        """
        arrivals = self.chain.arrivals(view)
        for share in (*np.unique([first_try, first_try**0.5, 1]), np.inf):
            limit = share * max(guess, 1e-9) + margin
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

    def cost_via(self, states: IntArray, limit: float) -> tuple[FloatArray, FloatArray]:
        """By view: the least cost from it to any of the states, and from any of them to it."""
        there, onward = (
            dijkstra(matrix, indices=states, min_only=True, limit=limit)
            for matrix in (self.backward, self._forward)
        )
        watched = self.chain.watched
        to_view = np.minimum.reduceat(onward[watched.indices], watched.indptr[:-1])
        return there[self.chain.departure], to_view

    @cached_property
    def _forward(self) -> sparse.csr_array:
        return self.chain.forward(self.cost)
