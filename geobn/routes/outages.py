"""When cameras were down, so that their silence then counts for nothing."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, members
from geobn.routes.chain import Chain
from geobn.routes.gaps import Gaps, Legs
from geobn.routes.logit import PLAUSIBLE
from geobn.routes.sightings import Reads

# The chance that a working camera with a steady share of the traffic is ever called down.
FALSE_ALARM = 0.001
LEAST_S = 1_800.0


@dataclass(frozen=True)
class Outages:
    """In order of camera, then time."""

    camera: IntArray
    start_s: FloatArray
    end_s: FloatArray


def find_outages(reads: Reads) -> Outages:
    """Silences too long to be chance.

    Time is counted in the other cameras' reads, so that nights and days without data are short.
    If a silence covers a share f of those, n reads all miss it with probability (1 - f) ** n.
    """
    camera, seconds = reads.triggers
    moments, counts = np.unique(seconds, return_counts=True)
    earlier = np.cumsum(counts) - counts
    found = [np.empty((3, 0))]
    for rows in members(camera):
        own, others = np.sort(seconds[rows]), len(seconds) - len(rows)
        before = earlier[np.searchsorted(moments, own)] - np.searchsorted(own, own)
        share = np.diff(before, prepend=0, append=others) / max(others, 1)
        edges = np.concatenate([moments[:1], own, moments[-1:]])
        # Reads come in bursts, of which only the first is news.
        bursts = 1 + (np.diff(own) > 1).sum()
        chance = (bursts + 1) * (1 - share) ** bursts
        down = np.flatnonzero((chance < FALSE_ALARM) & (np.diff(edges) >= LEAST_S))
        found.append(np.array([np.full(len(down), camera[rows[0]]), edges[down], edges[down + 1]]))
    cameras, start_s, end_s = np.hstack(found)
    return Outages(cameras.astype(np.int64), start_s, end_s)


def split_by_outage(chain: Chain, reads: Reads, gaps: Gaps, outages: Outages) -> Gaps:
    """Give gaps a case of their own if a camera on a plausible route was down meanwhile."""
    legs, cases = gaps.legs, gaps.cases
    midway = (reads.seconds[reads.before] + reads.elapsed_s / 2)[legs.gap]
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
