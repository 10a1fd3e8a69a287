"""The recursive logit: the exact distribution over all routes to one camera.

With ``M[a, b] = exp(-cost)`` for each move, the summed weight ``z`` of all routes from each state
solves ``(I - M) z = arrival``. Costs here are the excess over the cheapest way on, so the best
route weighs exactly 1 and nothing underflows however long it is.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import SuperLU

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group, boundaries, ranges, totals
from geobn.routes.linear import Sweeps, factorise
from geobn.routes.moves import Priced, Tree
from geobn.routes.paths import Paths

#: Roads are left out if the best route over them is e ** this times less likely than the best.
SLACK = 9.0
#: Within this excess, a route is at least a hundredth as likely as the best.
PLAUSIBLE = float(np.log(100))
ALTERNATIVES = 3
SHARPENING_STEP = 1.25
# Beyond this many states, sweeps are quicker than factors.
MOST_FACTORISED = 4_000


@dataclass(frozen=True)
class Corridor:
    """The states worth solving for, renumbered from 0."""

    states: IntArray
    origins: IntArray
    #: The least excess of any route through each state.
    detour: FloatArray
    cost_to_go: FloatArray
    successor: IntArray
    tail: IntArray
    head: IntArray
    excess: FloatArray

    @classmethod
    def between(cls, priced: Priced, tree: Tree, origins: IntArray) -> "Corridor":
        chain, to_go = priced.chain, tree.cost_to_go
        # The first arrival ends a route, so only states with a successor lead anywhere.
        leading = np.flatnonzero(tree.successor >= 0)
        moves = ranges(chain.first_move[leading], chain.fan[leading])
        tail, head = chain.tail[moves], chain.head[moves]
        excess = (priced.cost[moves] + to_go[head] - to_go[tail]).clip(0)
        excess[head == tree.successor[tail]] = 0
        near = excess <= SLACK
        tail, head, excess = tail[near], head[near], excess[near]
        starts = boundaries(np.bincount(tail, minlength=chain.size)).astype(np.int32)
        onward = sparse.csr_array((excess, head.astype(np.int32), starts), (chain.size,) * 2)
        detour = dijkstra(onward, indices=origins, min_only=True, limit=SLACK)

        states = np.flatnonzero(np.isfinite(detour))
        # Farthest first makes the system nearly triangular.
        states = states[np.argsort(-to_go[states], kind="stable")]
        local = np.full(chain.size + 1, -1)
        local[states] = np.arange(len(states))
        tail, head = local[tail], local[head]
        inside = (tail >= 0) & (head >= 0)
        successor = np.append(local[tree.successor[states]], -1)
        moves_inside = tail[inside], head[inside], excess[inside]
        return cls(states, local[origins], detour[states], to_go[states], successor, *moves_inside)


@dataclass(frozen=True)
class Solution:
    corridor: Corridor
    #: What every cost was multiplied by; above 1 only where the sum would have run away.
    sharpness: float
    weight: FloatArray
    factors: SuperLU | Sweeps

    def probability(self, origin: IntArray, excess: FloatArray) -> FloatArray:
        """Of routes with a given excess from origins, which count from 0."""
        return np.exp(-self.sharpness * excess) / self.weight[self.corridor.origins[origin]]

    def visits(self, vehicles: FloatArray) -> FloatArray:
        """The expected passes over each state, given the vehicles that leave each origin.

        With a column of vehicles for each of several groups, there is a column of passes for each.
        """
        origins = self.corridor.origins
        sources = np.zeros((len(self.weight), *vehicles.shape[1:]))
        np.add.at(sources, origins, (vehicles.T / self.weight[origins]).T)
        return (self.factors.solve(sources, "T").T * self.weight).T.clip(0)

    def avoiding(self, barred: BoolArray) -> "Solution":
        """The part of the solution that enters no barred state. Its weights may be 0."""
        corridor = self.corridor
        move_weight = np.exp(-self.sharpness * corridor.excess) * ~barred[corridor.head]
        factors = _factorised(corridor, move_weight, getattr(self.factors, "count", 0))
        weight = factors.solve((corridor.successor[:-1] < 0).astype(float))
        return Solution(corridor, self.sharpness, weight.clip(1e-300), factors)


def solve(corridor: Corridor) -> Solution:
    """Solve at the stated costs, or else at the least multiple of them that is sound.

    On a grid of short blocks, routes multiply faster than their weights fall. Scaling all costs
    alike cures that and keeps the order of the routes.
    """
    sharpness, arrival = 1.0, (corridor.successor[:-1] < 0).astype(float)
    while True:
        move_weight = np.exp(-sharpness * corridor.excess)
        try:
            factors = _factorised(corridor, move_weight)
            solution = Solution(corridor, sharpness, factors.solve(arrival), factors)
        except RuntimeError:
            pass
        else:
            if _is_sound(solution, move_weight):
                return solution
        if sharpness > 1e6:
            raise ArithmeticError("There are more equally good routes than a float can count.")
        sharpness *= SHARPENING_STEP


def _factorised(corridor: Corridor, move_weight: FloatArray, sweeps: int = 0) -> SuperLU | Sweeps:
    system = len(corridor.states), corridor.tail, corridor.head, move_weight
    return Sweeps(*system, sweeps) if len(corridor.states) > MOST_FACTORISED else factorise(*system)


def _is_sound(solution: Solution, move_weight: FloatArray) -> bool:
    """A positive solution proves convergence. Near divergence, routes wander without end."""
    corridor, weight = solution.corridor, solution.weight
    if not ((weight > 0.5) & (weight < 1e280)).all():
        return False
    paid = move_weight * corridor.excess * weight[corridor.head]
    expected_excess = solution.factors.solve(totals(corridor.tail, paid, len(weight))) / weight
    allowed = 3 + corridor.cost_to_go / 4
    return bool((expected_excess <= allowed)[corridor.origins].all())


def best_routes(corridor: Corridor, link: IntArray) -> tuple[Paths, IntArray, FloatArray]:
    """Each origin's best route and its plausible alternatives: states, origin and excess.

    ``link`` gives the link of each state.

    Every route follows the tree except at a few side steps. So the next best is always one that
    was already found, with one more side step after its last.
    """
    aside = (corridor.head != corridor.successor[corridor.tail]) & (corridor.excess <= PLAUSIBLE)
    order = np.flatnonzero(aside)[np.argsort(corridor.tail[aside], kind="stable")]
    side_head, side_excess = corridor.head[order], corridor.excess[order]
    fan = np.bincount(corridor.tail[order], minlength=len(corridor.states))
    first_side = boundaries(fan)

    origin = np.arange(len(corridor.origins))
    excess = np.zeros(len(origin))
    latest = rest = Paths.following(corridor.successor, corridor.origins)
    kept = [(latest, origin, excess)]
    wanted = np.full(len(origin), ALTERNATIVES)
    seen = latest.steps
    # Each candidate: its origin, the part of ``seen`` that it keeps, and its side step.
    pool, pool_excess = np.empty((4, 0), np.int64), np.empty(0)
    # Routes that loop are passed over, which takes a few more rounds.
    for _ in range(3 * ALTERNATIVES):
        begins = len(seen) - len(latest.steps) + latest.starts
        ends = ranges(begins + latest.counts - rest.counts + 1, rest.counts)
        forks = fan[rest.steps]
        path, side = np.repeat(rest.owner, forks), ranges(first_side[rest.steps], forks)
        pool = np.hstack([pool, [origin[path], begins[path], np.repeat(ends, forks), side]])
        pool_excess = np.append(pool_excess, excess[path] + side_excess[side])
        alive = (pool_excess <= PLAUSIBLE) & (wanted[pool[0]] > 0)
        pool, pool_excess = pool[:, alive], pool_excess[alive]
        if not pool_excess.size:
            break
        chosen = best_per_group(pool[0], pool_excess)
        (origin, begin, end, side), excess = pool[:, chosen], pool_excess[chosen]
        pool_excess[chosen] = np.inf

        rest = Paths.following(corridor.successor, side_head[side])
        starts = np.column_stack([begin, len(seen) + rest.starts]).ravel()
        counts = np.column_stack([end - begin, rest.counts]).ravel()
        latest = Paths(
            np.append(seen, rest.steps)[ranges(starts, counts)], end - begin + rest.counts
        )
        seen = np.append(seen, latest.steps)
        simple = np.flatnonzero(~latest.without(1).through(link).loops())
        kept.append((latest.take(simple), origin[simple], excess[simple]))
        wanted[origin[simple]] -= 1
    paths, origins, excesses = zip(*kept, strict=True)
    return Paths.stack(paths), np.concatenate(origins), np.concatenate(excesses)
