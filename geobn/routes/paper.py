"""The published methods: at each junction take the likeliest road (Algorithm 1, Eqs. 1-9)."""

import numpy as np

from geobn import traffic
from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.jobs import Progress
from geobn.network.geometry import angle_between
from geobn.network.tags import best_width_m
from geobn.routes.cases import Answers, Cases, Listed
from geobn.routes.chain import Chain
from geobn.routes.conditions import Conditions
from geobn.routes.paths import Paths

#: Table 4, off-peak and then peak: road grade, smoothness, motion vector, density.
WEIGHTS = np.array([[0.124, 0.155, 0.639, 0.082], [0.143, 0.209, 0.556, 0.092]])
# A walk has failed once it is this much longer than the likeliest route.
GIVE_UP_FACTOR, GIVE_UP_M = 3.0, 1_000.0
CASES_AT_ONCE = 2_000


def road_grade(width_m: FloatArray) -> FloatArray:
    """Eq. 1: 0 for the narrowest road and 1 for the widest."""
    spread = np.ptp(width_m)
    return (width_m - width_m.min()) / spread if spread else np.ones_like(width_m)


def motion_vector(angle: FloatArray) -> FloatArray:
    """Eq. 4: 1 when heading for the next camera, 0 when heading away."""
    return np.cos(angle / 2)


def relative_density(density: FloatArray) -> FloatArray:
    """Eq. 6 as its text means it: 1 for a junction's emptiest road and 0 for its fullest.

    Each row is a junction. A road without a count lies midway, unless none has one.
    """
    low = np.fmin.reduce(density, axis=-1, keepdims=True)
    spread = np.fmax.reduce(density, axis=-1, keepdims=True) - low
    scaled = np.divide(density - low, spread, out=np.zeros_like(density), where=spread > 0)
    return 1 - np.nan_to_num(scaled, nan=0.5)


def turn_probabilities(
    factors: FloatArray, seen: BoolArray, offered: BoolArray, weights: FloatArray | None
) -> FloatArray:
    """Each road's probability at a junction: Eq. 9 with weights, or Eq. 7 without.

    ``factors`` is junctions by roads by the four factors, and ``seen`` is the paper's D.
    """
    score = factors.sum(axis=-1) + seen if weights is None else (factors * weights).sum(axis=-1)
    score = np.where(offered, score.clip(1e-12), 0)
    share = score / score.sum(axis=-1, keepdims=True).clip(1e-300)
    return share if weights is None else np.where(seen & offered, 1, share)


def answer_cases(
    chain: Chain,
    cases: Cases,
    vehicles: FloatArray,
    conditions: Conditions,
    likeliest_m: FloatArray,
    weights: FloatArray | None,
    progress: Progress,
) -> Answers:
    """Walk each case, by Eq. 9 with weights or else Eq. 7. One that never arrives gets no path."""
    walker = Walker(chain, conditions, weights)
    limit_m = GIVE_UP_FACTOR * likeliest_m + GIVE_UP_M
    parts, chances = [], [np.empty(0)]
    for start in range(0, len(cases), CASES_AT_ONCE):
        progress(start / len(cases), "Walking routes")
        rows = np.arange(start, min(start + CASES_AT_ONCE, len(cases)))
        paths, probability = walker.walk(cases.take(rows), limit_m[rows])
        parts.append(paths)
        chances.append(probability)
    paths, links = Paths.stack(parts), len(chain.graph.length_m)
    arrived = np.flatnonzero(paths.counts)
    entries = paths.without(1).load(vehicles, links)
    used = np.bincount(paths.steps, minlength=links) > 0
    routes = Listed(paths.take(arrived), arrived, np.concatenate(chances)[arrived])
    fixed = Listed(routes.paths, arrived, np.ones(len(arrived)))
    return Answers(routes, entries, used, fixed, np.zeros(len(cases)))


class Walker:
    def __init__(self, chain: Chain, conditions: Conditions, weights: FloatArray | None) -> None:
        graph = chain.graph
        self.chain, self.weights, self.density = chain, weights, conditions.density_per_km
        mapped = np.repeat(best_width_m(graph.segments), 2)
        self.grade = road_grade(np.where(np.isnan(conditions.width_m), mapped, conditions.width_m))
        speeds = np.where(np.isnan(conditions.speed_kmh), graph.speed_kmh, conditions.speed_kmh)
        self.smoothness = np.array([traffic.smoothness(each, graph.speed_kmh) for each in speeds])
        links = np.arange(len(mapped))
        self.heading = graph.links.heading(links, np.zeros(len(links)), graph.length_m)

    def walk(self, cases: Cases, limit_m: FloatArray) -> tuple[Paths, FloatArray]:
        chain, graph = self.chain, self.chain.graph
        target = chain.views.link[cases.to_view]
        aim = self.aim(cases)
        state = chain.departure[cases.from_view]
        route = chain.link[state][:, None]
        probability, metres = np.ones(len(cases)), np.zeros(len(cases))
        arrived = chain.is_direct(cases.from_view, cases.to_view)
        going = np.flatnonzero(~arrived & (chain.fan[state] > 0))
        while going.size:
            ahead, offered = self.exits(state[going])
            link = chain.link[ahead]
            seen = link == target[going, None]
            # The paper's network is acyclic: no U-turn, and no junction twice.
            passed = graph.head_node[route[going]][:, None, :] == graph.head_node[link][:, :, None]
            offered &= seen | ~(passed.any(axis=2) | (link == route[going, -1:] ^ 1))

            period = cases.period[going]
            weights = None if self.weights is None else self.weights[period][:, None, :]
            factors = self.factors(link, offered, aim[going], period)
            chance = turn_probabilities(factors, seen, offered, weights)
            choice = (
                np.arange(len(going)),
                (chance + (self.weights is not None) * (seen & offered)).argmax(axis=1),
            )
            probability[going] *= chance[choice]
            state[going] = ahead[choice]
            route = np.pad(route, ((0, 0), (0, 1)), constant_values=-1)
            route[going, -1] = link[choice]
            metres[going] += graph.length_m[link[choice]]
            arrived[going] = (seen & offered)[choice]
            going = going[
                offered[choice]
                & ~arrived[going]
                & (metres[going] <= limit_m[going])
                & (chain.fan[state[going]] > 0)
            ]
        return Paths.from_padded(np.where(arrived[:, None], route, -1)), probability

    def aim(self, cases: Cases) -> FloatArray:
        xy = self.chain.view_xy
        return np.arctan2(*(xy[cases.to_view] - xy[cases.from_view]).T)

    def exits(self, state: IntArray) -> tuple[IntArray, BoolArray]:
        """For each state a row of the states ahead, and which places in the row are used."""
        chain = self.chain
        slots = np.arange(chain.fan[state].max(initial=1))
        offered = slots < chain.fan[state, None]
        return chain.head[np.where(offered, chain.first_move[state, None] + slots, 0)], offered

    def factors(
        self, link: IntArray, offered: BoolArray, aim: FloatArray, period: IntArray
    ) -> FloatArray:
        """Junctions by roads by the four factors."""
        factors = [
            self.grade[link],
            self.smoothness[period[:, None], link],
            motion_vector(angle_between(self.heading[link], aim[:, None])),
            relative_density(np.where(offered, self.density[period[:, None], link], np.nan)),
        ]
        return np.stack(factors, axis=-1)
