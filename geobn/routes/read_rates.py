"""How often a camera reads a vehicle that passes it, and so how much its silence says."""

from dataclasses import dataclass

import numpy as np

from geobn.arrays import BoolArray, FloatArray, IntArray, members, totals
from geobn.cluster import Workers
from geobn.jobs import Progress, portion
from geobn.routes.cases import Cases, Likeliest
from geobn.routes.chain import LARGE, Chain
from geobn.routes.gaps import Demand
from geobn.routes.paths import Paths
from geobn.routes.search import likeliest

# The passes that the pooled rate is worth, against a camera's own.
POOL_PASSES = 30.0
# No silence is taken for proof.
HIGHEST_RATE = 0.98
ROUNDS = 3
SETTLED = 0.02


@dataclass(frozen=True)
class ReadRates:
    #: NaN if no vehicle was read three times in one trip.
    pooled: float
    of_view: FloatArray
    #: The reads and the passes that the pooled rate rests on.
    hits: float
    passes: float

    @property
    def silence_cost(self) -> FloatArray:
        return -np.log1p(-np.nan_to_num(self.of_view))


def estimate_read_rates(
    chain: Chain, fired: IntArray, demand: Demand, workers: Workers, progress: Progress
) -> ReadRates:
    """Alternate between rates and the likeliest paths under them.

    Only reads with another before and after count, because a vehicle's first and last read exist
    by definition: its misses before and after them cannot be seen.
    """
    views, cases, found = chain.views, demand.cases, demand.likeliest
    vehicles = demand.vehicles
    hits = totals(cases.from_view, demand.onward, len(views))
    if not hits.sum():
        return ReadRates(np.nan, np.full(len(views), np.nan), 0, 0)
    live = live_views(chain, fired, demand)
    watched = chain.on_links(live)
    # A path that passes no camera only gains on its rivals as silence gets dearer.
    near = ~chain.is_far(cases.from_view, cases.to_view)
    exposed = np.flatnonzero(near & (found.paths.without(1, 1).total(watched) > 0) & (vehicles > 0))
    rates = _rates(hits, _misses(chain, cases, found.paths, vehicles), live)
    rounds = 1 if chain.size > LARGE else ROUNDS
    for number in range(rounds):
        guess = cost_bound(chain, demand.likeliest, rates)[exposed]
        step = portion(progress, number / rounds, (number + 1) / rounds)
        again = likeliest(chain, cases.take(exposed), rates.silence_cost, guess, workers, step)
        found = found.updated(exposed, again)
        before, rates = rates, _rates(hits, _misses(chain, cases, found.paths, vehicles), live)
        if abs(rates.pooled - before.pooled) < SETTLED:
            break
    return rates


def cost_bound(chain: Chain, silent: Likeliest, rates: ReadRates) -> FloatArray:
    """No case costs more than the path that was best before silence had a price."""
    on_link = chain.on_links(rates.silence_cost)
    return silent.cost + silent.paths.total(on_link) + 1e-6


def live_views(chain: Chain, fired: IntArray, demand: Demand) -> BoolArray:
    """Views that work: not a dead camera's, nor the side that a camera turns out not to face."""
    views = chain.views
    used = demand.view_use(len(views))
    of_camera = np.bincount(views.camera, used)[views.camera]
    return (fired[views.camera] > 0) & (used >= 0.1 * of_camera)


def _misses(chain: Chain, cases: Cases, paths: Paths, vehicles: FloatArray) -> FloatArray:
    """The vehicles that passed each view unseen while it was up."""
    views, inner, links = chain.views, paths.without(1, 1), len(chain.graph.length_m)
    misses = np.zeros(len(views))
    for rows in members(cases.outage):
        up = ~np.isin(views.camera, cases.outages[cases.outage[rows[0]]])
        misses += up * inner.take(rows).load(vehicles[rows], links)[views.link]
    return misses


def _rates(hits: FloatArray, misses: FloatArray, live: BoolArray) -> ReadRates:
    passes = hits + misses
    # One more miss, so that a handful of hits does not claim perfection.
    pooled = hits[live].sum() / (passes[live].sum() + 1)
    own = ((hits + POOL_PASSES * pooled) / (passes + POOL_PASSES)).clip(max=HIGHEST_RATE)
    return ReadRates(float(pooled), own * live, float(hits[live].sum()), float(passes[live].sum()))
