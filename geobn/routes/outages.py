"""When cameras were down, so that their silence then counts for nothing."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betaln

from geobn.arrays import BoolArray, FloatArray, IntArray, members
from geobn.routes.chain import Chain
from geobn.routes.gaps import Gaps, Legs
from geobn.routes.logit import PLAUSIBLE
from geobn.routes.sightings import Reads

# The chance that any working camera with a steady share of the traffic is ever called down.
FALSE_ALARM = 0.01
LEAST_S = 1_800.0


@dataclass(frozen=True)
class Outages:
    """In order of camera, then time."""

    camera: IntArray
    start_s: FloatArray
    end_s: FloatArray


def find_outages(chain: Chain, reads: Reads, gaps: Gaps) -> Outages:
    """Silences too long to be chance.

    A silence is measured in traffic, so that nights and days without data are short: both in the
    other cameras' reads, and in the vehicles whose likeliest route passed this one unseen.
    """
    camera, seconds = reads.triggers
    moments, counts = np.unique(seconds, return_counts=True)
    earlier = np.cumsum(counts) - counts
    legs, views = gaps.driven().main(), chain.views
    inner = gaps.likeliest.paths.without(1, 1).incidence(len(chain.graph.length_m))
    unseen, midway = inner[:, views.link][legs.case].tocsc(), reads.midway_s[legs.gap]
    found = [np.empty((3, 0))]
    for rows in (cameras := members(camera)):
        own, others = np.sort(seconds[rows]), len(seconds) - len(rows)
        before = earlier[np.searchsorted(moments, own)] - np.searchsorted(own, own)
        passed = midway[unseen[:, views.camera == camera[rows[0]]].indices]
        missed = np.bincount(np.searchsorted(own, passed), minlength=len(own) + 1)
        # Reads come in bursts, of which only the first is news.
        bursts = 1 + int((np.diff(own) > 1).sum())
        edges = np.concatenate([moments[:1], own, moments[-1:]])
        long = np.flatnonzero(np.diff(edges) >= LEAST_S)
        chance = np.minimum(
            _chance_of_run(np.diff(before, prepend=0, append=others)[long], others, bursts),
            _chance_of_run(missed[long], len(passed), bursts),
        )
        down = long[2 * len(cameras) * (bursts + 1) * chance < FALSE_ALARM]
        found.append(np.array([np.full(len(down), camera[rows[0]]), edges[down], edges[down + 1]]))
    which, start_s, end_s = np.hstack(found)
    return Outages(which.astype(np.int64), start_s, end_s)


def _chance_of_run(run: IntArray, events: int, reads: int) -> FloatArray:
    """Of at least ``run`` events before the first read, were both shuffled together."""
    return np.exp(betaln(events + 1, reads) - betaln(events - run + 1, reads))


def split_by_outage(chain: Chain, reads: Reads, gaps: Gaps, outages: Outages) -> Gaps:
    """Give gaps a case of their own if a camera on a plausible route was down meanwhile."""
    legs, cases = gaps.legs, gaps.cases
    midway = reads.midway_s[legs.gap]
    sets: dict[tuple[int, ...], int] = {(): 0}
    outage = np.zeros(len(midway), np.int64)
    for rows in members(outages.camera):
        camera = int(outages.camera[rows[0]])
        near = np.flatnonzero(_passes_near(chain, gaps, camera)[legs.case])
        edges = np.column_stack([outages.start_s[rows], outages.end_s[rows]]).ravel()
        during = near[np.searchsorted(edges, midway[near]) % 2 == 1]
        known = list(sets)
        earlier, which = np.unique(outage[during], return_inverse=True)
        joined = [sets.setdefault((*known[each], camera), len(sets)) for each in earlier]
        outage[during] = np.array(joined, np.int64)[which]
    case, keys = pd.factorize(outage * len(cases) + legs.case, sort=True)
    base = keys % len(cases)
    split = replace(cases.take(base), outage=keys // len(cases), outages=tuple(sets))
    return Gaps(gaps.status, Legs(legs.gap, case, legs.share), split, gaps.likeliest.take(base))


def _passes_near(chain: Chain, gaps: Gaps, camera: int) -> BoolArray:
    """For each case, whether a plausible route passes the camera."""
    cases, near = gaps.cases, np.zeros(len(gaps.cases), bool)
    for period in np.unique(cases.period):
        priced = chain.priced(period)
        for view in np.flatnonzero(chain.views.camera == camera).tolist():
            there = priced.tree(view, chain.departure, np.inf).cost_to_go[chain.departure]
            onward = priced.cost_from(view)[chain.views.link]
            via = there[cases.from_view] + onward[cases.to_view]
            near |= (cases.period == period) & (via <= gaps.likeliest.cost + PLAUSIBLE)
    return near
