"""Fitting the costs to stretches of known routes, by penalised maximum likelihood.

Each stretch is set against every route between its ends within a fixed corridor. The corridors
make one sparse system, so the likelihood and its gradient take one factorisation.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.csgraph import dijkstra

from geobn.arrays import FloatArray, IntArray, boundaries, owners, ranges, totals
from geobn.cluster import Workers
from geobn.routes import logit
from geobn.routes.cases import Cases
from geobn.routes.chain import Chain
from geobn.routes.costs import Costs, with_extra
from geobn.routes.linear import factorise
from geobn.routes.memory import ERRAND
from geobn.routes.paths import Paths
from geobn.routes.search import Search, search_each

#: What the costs are thought to be before any route is seen, and how far off that may be.
PRIOR = Costs(0.04, 0.04, 0.04, 0.04, 0.04, 0.4, 5.0, 0.03, 0, 0, 0, 0.4, 0.4)
_DOUBT = Costs(0.015, 0.015, 0.015, 0.015, 0.015, 0.4, 2.0, 0.05, 0.3, 0.3, 0.4, 0.3, 0.4)
_LEAST = Costs(0.005, 0.005, 0.005, 0.005, 0.005, 0, 0, 0.005)
# The same for the extra cost of a link that is 100 m long.
EXTRA_DOUBT = 0.3
SLACK = 10.0
# A known route's own excess counts for this much, so that its neighbours are in the corridor.
OWN_EXCESS = 0.3
STRETCHES_AT_ONCE, MAX_STATES = 200, 600_000
SHARPEST = 1.3
COST_STEPS, EXTRA_STEPS = 18, 10


@dataclass(frozen=True)
class Corridors:
    """Many stretches' corridors, with their states numbered on from each other."""

    #: By move.
    tail: IntArray
    head: IntArray
    left: IntArray
    entered: IntArray
    stretch: IntArray
    taken: FloatArray
    #: By state.
    cost_to_go: FloatArray
    origins: IntArray
    #: The stretches that were left out.
    errands: int

    def _solved(self, excess: FloatArray) -> tuple[FloatArray, Any, FloatArray] | None:
        """Each move's weight, the factors and each state's weight, unless the sum diverges."""
        move_weight, size = np.exp(-excess.clip(-50)), len(self.cost_to_go)
        try:
            factors = factorise(size, self.tail, self.head, move_weight, "NATURAL")
        except RuntimeError:
            return None
        weight = factors.solve((self.cost_to_go == 0).astype(float))
        if not ((weight >= 0) & (weight < 1e250)).all() or weight[self.origins].min() < 1e-250:
            return None
        return move_weight, factors, weight

    def _excess(self, cost: FloatArray) -> FloatArray:
        return cost + self.cost_to_go[self.head] - self.cost_to_go[self.tail]

    def shortfall(self, cost: FloatArray) -> float:
        """How many more best routes are exactly right than their probabilities say."""
        if (solved := self._solved(self._excess(cost))) is None:
            return np.nan
        backward = sparse.csr_array((cost, (self.head, self.tail)), (len(self.cost_to_go),) * 2)
        arrivals = np.flatnonzero(self.cost_to_go == 0)
        least = dijkstra(backward, indices=arrivals, min_only=True)[self.origins]
        own = np.bincount(np.cumsum(np.diff(self.stretch, prepend=-1) != 0) - 1, cost * self.taken)
        stated = np.exp(self.cost_to_go[self.origins] - least) / solved[2][self.origins]
        return float((own < least + 1e-9).sum() - stated.mean() * (len(own) + self.errands))

    def surprise(self, cost: FloatArray) -> tuple[float, FloatArray]:
        """Minus the log-likelihood, infinite if it diverges, and each move's expected use."""
        if (solved := self._solved(excess := self._excess(cost))) is None:
            return np.inf, self.taken
        move_weight, factors, weight = solved
        reached = factors.solve(totals(self.origins, 1 / weight[self.origins], len(weight)), "T")
        expected = reached[self.tail] * move_weight * weight[self.head]
        return float(excess @ self.taken + np.log(weight[self.origins]).sum()), expected


def find_corridors(
    chain: Chain, cases: Cases, stretches: Paths, workers: Workers
) -> Corridors | None:
    """For as many stretches, from the first, as there is room for. Errands are left out."""
    cost, links = chain.cost_along(stretches, cases.period), len(chain.graph.length_m)
    _, leaving, entering = stretches.turns()
    given = np.empty(len(cases), object)
    turns = np.split(leaving * links + entering, boundaries(stretches.counts - 1)[1:-1])
    given[:] = [_Known(*each) for each in zip(turns, cost, strict=True)]
    legal, states = np.flatnonzero(np.isfinite(cost)), 0
    found: dict[int, tuple[Any, ...]] = {}
    for start in range(0, len(legal), STRETCHES_AT_ONCE):
        chosen = legal[start : start + STRETCHES_AT_ONCE]
        how: dict[str, Any] = {"guess": cost[chosen], "margin": 3, "workers": workers}
        for rows, own in search_each(
            chain, cases.take(chosen), partial(_corridors, links), given[chosen], **how
        ):
            found |= {row: each for row, each in zip(chosen[rows], own, strict=True) if each}
            states += sum(len(each[-2]) for each in own if each)
        if states > MAX_STATES:
            break
    if not found:
        return None
    tail, head, left, entered, taken, to_go, origin = zip(*found.values(), strict=True)
    first = boundaries(np.array([len(each) for each in to_go]))[:-1]
    owner = owners(np.array([len(each) for each in tail]))
    return Corridors(
        np.concatenate(tail) + first[owner],
        np.concatenate(head) + first[owner],
        np.concatenate(left),
        np.concatenate(entered),
        np.array(list(found))[owner],
        np.concatenate(taken).astype(float),
        np.concatenate(to_go),
        np.array(origin) + first,
        len(legal[: start + STRETCHES_AT_ONCE]) - len(found),
    )


@dataclass(frozen=True)
class _Known:
    turns: IntArray
    cost: float


def _corridors(links: int, search: Search, given: Any) -> list[tuple[Any, ...] | None]:
    chain, to_go = search.priced.chain, search.tree.cost_to_go
    leading = np.flatnonzero(search.tree.successor >= 0)
    moves = ranges(chain.first_move[leading], chain.fan[leading])
    moves = moves[np.isfinite(to_go[chain.head[moves]])]
    tail, head = chain.tail[moves], chain.head[moves]
    excess = (search.priced.cost[moves] + to_go[head] - to_go[tail]).clip(1e-9)
    turn = chain.link[tail] * links + chain.link[head]
    layout = head.astype(np.int32), boundaries(np.bincount(tail, None, chain.size)).astype(np.int32)
    found: list[tuple[Any, ...] | None] = []
    for origin, known in zip(search.origins, given, strict=True):
        if known.cost - to_go[origin] > ERRAND:
            found.append(None)
            continue
        own = np.isin(turn, known.turns, kind="sort")
        eased = np.where(own, OWN_EXCESS * excess, excess)
        onward = sparse.csr_array((eased, *layout), (chain.size,) * 2)
        kept = np.flatnonzero(dijkstra(onward, indices=origin, limit=SLACK)[tail] + eased <= SLACK)
        # A turn may be made from several copies of its link, but the route took it once.
        taken = np.zeros(len(kept), bool)
        taken[_walk(origin, known.turns, tail[kept], head[kept], turn[kept], own[kept])] = True
        states, local = np.unique([tail[kept], head[kept]], return_inverse=True)
        # Farthest first makes the system nearly triangular.
        order = np.argsort(-to_go[states], kind="stable")
        place = np.argsort(order)
        ends = place[local.reshape(2, -1)]
        start = place[np.searchsorted(states, origin)]
        found.append((*ends, *np.divmod(turn[kept], links), taken, to_go[states][order], start))
        if taken.sum() < len(known.turns):
            found[-1] = None
    return found


def _walk(
    state: int, turns: IntArray, tail: IntArray, head: IntArray, turn: IntArray, own: Any
) -> list[int]:
    move_of = {(tail[move], turn[move]): move for move in np.flatnonzero(own).tolist()}
    moves = []
    for each in turns:
        if (state, each) not in move_of:
            break
        moves.append(move_of[state, each])
        state = head[moves[-1]]
    return moves


def fit_costs(corridors: Corridors, features: FloatArray, start: Costs) -> Costs:
    prior, doubt, least = (np.array(astuple(each)) for each in (PRIOR, _DOUBT, _LEAST))
    weights = np.array(astuple(start))
    # On a grid of short blocks the sum over routes may diverge at first.
    for _ in range(30):
        if np.isfinite(corridors.surprise(features @ weights)[0]):
            break
        weights *= logit.SHARPENING_STEP

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        value, expected = corridors.surprise(features @ weights)
        off = (weights - prior) / doubt
        return value + off @ off / 2, (corridors.taken - expected) @ features + off / doubt

    curvature = corridors.taken @ features**2 + doubt**-2
    return Costs(*_minimise(loss, weights, curvature, least, COST_STEPS).tolist())


def fit_extras(corridors: Corridors, cost: FloatArray, length_m: FloatArray) -> FloatArray:
    """What each link costs beyond its features, drawn towards nothing."""
    links, which = np.unique(corridors.entered, return_inverse=True)
    precision = 1 / (EXTRA_DOUBT**2 * (length_m[links] / 100).clip(0.01, 10))

    def loss(extra: FloatArray) -> tuple[float, FloatArray]:
        total, slope = with_extra(cost, extra[which])
        value, expected = corridors.surprise(total)
        gradient = totals(which, (corridors.taken - expected) * slope, len(links))
        return value + precision @ extra**2 / 2, gradient + precision * extra

    expected = corridors.surprise(cost)[1]
    curvature = totals(which, expected * (1 - expected).clip(0.05), len(links)) + precision
    extra, zeros = np.zeros(len(length_m)), np.zeros(len(links))
    extra[links] = _minimise(loss, zeros, curvature, zeros - np.inf, EXTRA_STEPS)
    return extra


def fit_sharpness(corridors: Corridors, cost: FloatArray) -> float:
    """What to multiply costs by, so that best routes are right as often as they claim.

    A few wild routes make the fitted costs too low for everyone else.
    """
    at_first, sharper = (corridors.shortfall(each * cost) for each in (1, SHARPEST))
    if not at_first > 0 or not at_first > sharper:
        return 1.0
    trust = len(corridors.origins) / (len(corridors.origins) + 100)
    return 1 + trust * (SHARPEST - 1) * min(at_first / (at_first - sharper), 1)


def _minimise(
    loss: Callable[[FloatArray], tuple[float, FloatArray]],
    start: FloatArray,
    curvature: FloatArray,
    least: FloatArray,
    steps: int,
) -> FloatArray:
    scale, worst = curvature**-0.5, 0.0

    def scaled(point: FloatArray) -> tuple[float, FloatArray]:
        nonlocal worst
        value, gradient = loss(point * scale)
        # The line search can step back from a high value, but not from an infinite one.
        worst = max(worst, value) if np.isfinite(value) else worst
        return min(value, 2 * worst + 1), gradient * scale

    bounds, options = optimize.Bounds(least / scale), {"maxiter": steps, "ftol": 1e-4}
    found = optimize.minimize(
        scaled, start / scale, method="L-BFGS-B", jac=True, bounds=bounds, options=options
    )
    return found.x * scale
