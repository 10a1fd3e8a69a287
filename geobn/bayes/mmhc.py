"""Max-min hill climbing: find each variable's neighbours by tests, then climb among those."""

from dataclasses import replace
from itertools import combinations
from math import prod

import numpy as np
from scipy.special import chdtrc

from geobn.arrays import BoolArray, FloatArray
from geobn.bayes.constraints import Constraints
from geobn.bayes.greedy import hill_climb
from geobn.bayes.scores import MAX_TABLE_CELLS, Parents, Scorer

MAX_GIVEN = 3


def mmhc(scorer: Scorer, constraints: Constraints) -> list[Parents]:
    allowed = constraints.allowed & (skeleton(scorer) | constraints.required)
    return hill_climb(scorer, replace(constraints, allowed=allowed))


def skeleton(scorer: Scorer) -> BoolArray:
    """The pairs that no few other variables separate, seen from either side."""
    count = len(scorer.sizes)
    near = ~np.eye(count, dtype=bool)
    for target in range(count):
        near[target] = _neighbours(scorer, target)
    return near & near.T


def _neighbours(scorer: Scorer, target: int) -> BoolArray:
    weakest = association(scorer, target, ())
    weakest[target] = -np.inf
    chosen: list[int] = []
    waiting = np.ones(len(weakest), bool)
    while (candidates := np.where(waiting, weakest, -np.inf)).max() > -np.inf:
        best = int(candidates.round(9).argmax())
        waiting[best] = False
        # Each test covers the chosen as well, so those found to be separated drop out here.
        chosen = [each for each in chosen if weakest[each] > -np.inf]
        # Two variables without an arc are separated by the parents of one of them.
        for size in range(min(MAX_GIVEN, scorer.options.max_parents)):
            for others in combinations(chosen, size):
                given = (*others, best)
                if (weakest > -np.inf).sum() <= (weakest[list(given)] > -np.inf).sum():
                    continue
                strength = association(scorer, target, given)
                strength[list(given)] = np.inf
                np.minimum(weakest, strength, out=weakest)
        chosen.append(best)
    return weakest > -np.inf


def association(scorer: Scorer, target: int, given: Parents) -> FloatArray:
    """Each variable's dependence on the target by a G-test, as a normal deviate; -inf if none."""
    counter, n_log_n = scorer.counter, scorer.n_log_n
    if prod(counter.sizes[each] for each in (target, *given)) > MAX_TABLE_CELLS:
        return np.full(len(counter.sizes), np.inf)
    counts, starts = counter.against_all(given, target), counter.starts[:-1]
    by_column = counts.sum(axis=1)
    by_state = counts[:, :, : counter.starts[1]].sum(axis=2)
    fit = n_log_n[counts].sum(axis=(0, 1)) - n_log_n[by_column].sum(axis=0)
    alone = n_log_n[by_state].sum() - n_log_n[by_state.sum(axis=1)].sum()
    statistic = 2 * (np.add.reduceat(fit, starts) - alone).clip(0)
    # States that never occur in a stratum give it no freedom.
    columns = np.add.reduceat(by_column > 0, starts, axis=1, dtype=np.int64)
    freedom = (((by_state > 0).sum(axis=1) - 1).clip(0) @ (columns - 1).clip(0)).clip(1)
    # Wilson and Hilferty's deviate keeps its order where p-values underflow.
    spread = 2 / (9 * freedom)
    deviate = (np.cbrt(statistic / freedom) - 1 + spread) / np.sqrt(spread)
    return np.where(chdtrc(freedom, statistic) < scorer.options.significance, deviate, -np.inf)
