"""Routes drawn at random from each case's distribution, to stand for all its routes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from geobn.arrays import FloatArray, IntArray, owners, ranges, totals
from geobn.cluster import Workers
from geobn.jobs import Progress, portion
from geobn.routes.cases import Listed
from geobn.routes.inference import Solved
from geobn.routes.paths import Paths
from geobn.routes.posterior import Weighed
from geobn.routes.search import Search

# Draws are shared among cases, within these limits, until they hold about this many links.
FEWEST, MOST, TOTAL_LINKS = 12, 400, 12_000_000
# Most wrong metres come from a few long detours, which the logit thinks all but impossible. So this
# share of drivers is taken to mind the costs only this much.
STRAY_SHARE, STRAY_CARE = 0.5, 0.25


@dataclass(frozen=True)
class Draws:
    """Distinct routes in order of case, with vehicles in place of probabilities."""

    routes: Listed
    #: For each, the route that would be inferred in its place.
    best: Paths
    links: int

    @cached_property
    def driven(self) -> sparse.csr_array:
        return _sets(self.routes.paths, self.links)

    @cached_property
    def wrong(self) -> sparse.csr_array:
        """The links that are driven but not inferred, or inferred but not driven."""
        return abs(self.driven - _sets(self.best, self.links))

    @property
    def vehicles(self) -> FloatArray:
        return self.routes.probability


def _sets(paths: Paths, links: int) -> sparse.csr_array:
    places = paths.owner.astype(np.int32), paths.steps.astype(np.int32)
    return sparse.csr_array(
        (np.ones(len(paths.steps), np.float32), places), (len(paths), links)
    ).minimum(1)


def draw_routes(solved: Solved, workers: Workers, progress: Progress) -> Draws:
    demand, answers = solved.demand, solved.answers
    vehicles = _thinned(demand.vehicles, demand.likeliest.paths.counts)
    size = np.sqrt(vehicles)
    counts = TOTAL_LINKS * size / max(size @ demand.likeliest.paths.counts, 1e-9)
    given = np.column_stack([counts.clip(FEWEST, MOST), np.arange(len(size))]).astype(np.int64)
    found = [replace(answers.fixed, probability=(1 - STRAY_SHARE) * answers.fixed.probability)]
    searched = ~solved.chain.is_direct(demand.cases.from_view, demand.cases.to_view)
    for number, (model, share) in enumerate(
        [(solved, (1 - STRAY_SHARE) * answers.spread), (_straying(solved), STRAY_SHARE * searched)]
    ):
        step = portion(progress, number / 2, (number + 1) / 2)
        for rows, drawn in model.weigh_again(
            np.flatnonzero(vehicles), _draw, given, workers, step, "Drawing routes"
        ):
            drawn = drawn.among(rows)
            found.append(replace(drawn, probability=drawn.probability * share[drawn.case]))
    direct = answers.fixed.take(np.flatnonzero(~searched[answers.fixed.case]))
    found.append(replace(direct, probability=STRAY_SHARE * direct.probability))
    routes = Listed.stack(found)
    routes = replace(routes, probability=routes.probability * vehicles[routes.case])
    kept = np.flatnonzero(routes.probability > 0)
    routes = routes.take(kept[np.argsort(routes.case[kept], kind="stable")])
    best = answers.routes.paths.take(solved.best_answers[routes.case])
    return Draws(routes, best, len(solved.chain.graph.length_m))


def _straying(solved: Solved) -> Solved:
    """The same cases for drivers who care less about the costs."""
    chain, least = solved.chain, solved.demand.likeliest.cost
    router = replace(solved.router, chain=chain.repriced(STRAY_CARE * chain.move_cost))
    bound = solved.bound - (1 - STRAY_CARE) * np.nan_to_num(least)
    return Solved(router, solved.demand, solved.answers, bound)


def _thinned(vehicles: FloatArray, links: IntArray) -> FloatArray:
    """With too many cases, keep quiet ones at random and scale them up, so that totals hold."""
    chance, least = (vehicles > 0) * 1.0, 1e-3
    while FEWEST * chance @ links > TOTAL_LINKS:
        least *= 1.5
        chance = (vehicles / least).clip(max=1)
    kept = np.random.default_rng(0).random(len(vehicles)) < chance
    return kept * vehicles / chance.clip(1e-300)


def _evenly(group: IntArray, random: np.random.Generator) -> FloatArray:
    """Random numbers, each group's spread evenly from 0 to 1, so that few draws are enough."""
    order = np.argsort(group + random.random(len(group)) / 2)
    sizes = np.unique(group, return_counts=True)[1]
    numbers = np.empty(len(group))
    numbers[order] = ranges(0 * sizes, sizes) + np.repeat(random.random(len(sizes)), sizes)
    numbers[order] /= np.repeat(sizes, sizes)
    return numbers.clip(1e-9, 1 - 1e-9)


def _draw(search: Search, given: IntArray) -> Listed:
    weighed, counts = Weighed.of(search), given[:, 0]
    solution, corridor = weighed.solution, weighed.solution.corridor
    order = np.argsort(corridor.tail, kind="stable")
    tail, head = corridor.tail[order], corridor.head[order]
    chance = np.exp(-solution.sharpness * corridor.excess[order]) * solution.weight[head]
    chance /= totals(tail, chance, len(solution.weight))[tail]
    # Each state's moves divide the stretch from its number to the next.
    reach = tail + pd.Series(chance).groupby(tail).cumsum().to_numpy().clip(max=1)

    random, origin = np.random.default_rng(given[0, 1]), owners(counts)
    states = [corridor.origins[origin]]
    while (going := np.flatnonzero(corridor.successor[states[-1]] >= 0)).size:
        states.append(np.full(len(origin), -1))
        state = states[-2][going]
        at = state + _evenly(origin[going] * len(solution.weight) + state, random)
        states[-1][going] = head[np.searchsorted(reach, at)]
    paths = Paths.from_padded(np.array(states).T)
    _, first, times = np.unique(paths.fingerprints(), return_index=True, return_counts=True)
    return Listed(
        paths.take(first).through(weighed.link), origin[first], times / counts[origin[first]]
    )
