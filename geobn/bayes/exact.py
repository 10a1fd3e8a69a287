"""The best network of all, by dynamic programming over sets of variables."""

from itertools import combinations

import numpy as np

from geobn.arrays import FloatArray
from geobn.bayes.constraints import Constraints
from geobn.bayes.scores import Parents, Scorer
from geobn.errors import InputError

MAX_VARIABLES = 16


def exact_search(scorer: Scorer, constraints: Constraints) -> list[Parents]:
    count = len(scorer.sizes)
    if count > MAX_VARIABLES:
        raise InputError(f'Exact search takes up to {MAX_VARIABLES} variables. Use "tabu".')
    sets, bits = np.arange(1 << count), 1 << np.arange(count)
    # Whole numbers add exactly, so that equivalent networks tie the same way every time.
    own = np.array([_family_scores(scorer, constraints, child) for child in range(count)])
    own = np.round(own * 1e6)
    within = own.copy()
    for bit in bits:
        halves = within.reshape(count, -1, 2, bit)
        np.maximum(halves[:, :, 1], halves[:, :, 0], out=halves[:, :, 1])

    best, last = np.zeros(len(sets)), np.zeros(len(sets), np.int64)
    for size in range(1, count + 1):
        layer = sets[np.bitwise_count(sets) == size]
        rest = layer ^ bits[:, None]
        totals = np.where(rest < layer, best[rest] + np.take_along_axis(within, rest, 1), -np.inf)
        best[layer], last[layer] = totals.max(axis=0), totals.argmax(axis=0)

    parents: list[Parents] = [()] * count
    remaining = int(sets[-1])
    while remaining:
        child = int(last[remaining])
        remaining ^= 1 << child
        chosen = np.where(sets & ~remaining, -np.inf, own[child]).argmax()
        parents[child] = tuple(np.flatnonzero(chosen & bits).tolist())
    return parents


def _family_scores(scorer: Scorer, constraints: Constraints, child: int) -> FloatArray:
    """By the bits of the set of parents."""
    count = len(scorer.sizes)
    needed = tuple(np.flatnonzero(constraints.required[:, child]).tolist())
    free = np.flatnonzero(constraints.allowed[:, child] & ~constraints.required[:, child])
    scores = np.full(1 << count, -np.inf)
    scores[sum(1 << each for each in needed)] = scorer.family(child, needed)
    for size in range(constraints.max_parents - len(needed)):
        for some in combinations(free[:-1].tolist(), size):
            parents = tuple(sorted(needed + some))
            later = free[free > max(some, default=-1)]
            more = scorer.extensions(child, parents)[later]
            scores[sum(1 << each for each in parents) | (1 << later)] = more
    return scores
