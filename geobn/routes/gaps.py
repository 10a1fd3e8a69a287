"""What each gap was: a drive, a stop or an impossibility; and which way it passed the cameras."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group, totals
from geobn.routes.cases import Cases, Likeliest, likeliest, straight_m
from geobn.routes.chain import Chain
from geobn.routes.directions import direction_shares
from geobn.routes.sightings import Reads

# Nobody keeps up twice the limit and this much more.
SPEEDING_KMH = 30.0
# Cameras' clocks disagree, and are often rounded.
CLOCK_ERROR_S = 10.0
# Town traffic, with its lights and queues, takes about this many times the free-flow time.
USUAL_DELAY = 2.0
OFF_MAP_KMH = 40.0
# Less likely directions are dropped.
LEAST_SHARE = 0.01


class Status(IntEnum):
    ROUTED = 0
    STOP = 1
    TOO_FAST = 2
    UNREACHABLE = 3
    FAILED = 4


@dataclass(frozen=True)
class Legs:
    """The cases that each routed gap or stop may be. There are several if a bearing is unknown."""

    gap: IntArray
    case: IntArray
    share: FloatArray

    def take(self, rows: IntArray | BoolArray) -> "Legs":
        return Legs(self.gap[rows], self.case[rows], self.share[rows])

    def main(self) -> "Legs":
        """The likeliest leg of each gap."""
        single = not (np.diff(self.gap) == 0).any()
        return self if single else self.take(best_per_group(self.gap, -self.share))


@dataclass(frozen=True)
class Gaps:
    status: IntArray
    legs: Legs
    cases: Cases
    likeliest: Likeliest

    def driven(self) -> Legs:
        return self.legs.take(self.status[self.legs.gap] == Status.ROUTED)

    def vehicles(self) -> FloatArray:
        """The vehicles that drove each case."""
        legs = self.driven()
        return totals(legs.case, legs.share, len(self.cases))

    def view_use(self, views: int) -> FloatArray:
        """The routed gaps that start or end at each view."""
        ends = np.append(self.cases.from_view, self.cases.to_view)
        return totals(ends, np.tile(self.vehicles(), 2), views)


def continues_trip(reads: Reads, status: IntArray) -> BoolArray:
    """Whether each gap follows straight on from a routed one."""
    routed = status == Status.ROUTED
    return routed & np.append(False, routed[:-1] & (np.diff(reads.before) == 1))


def classify_gaps(chain: Chain, reads: Reads, period: IntArray, stop_minutes: float) -> Gaps:
    pair, case_of, cases = _distinct_cases(chain, reads, period)
    found = likeliest(chain, cases)
    ends = cases.from_view, cases.to_view
    cost, usual_s = np.empty(len(cases)), np.empty(len(cases))
    for each in np.unique(cases.period):
        now, driving = cases.period == each, chain.driving_cost[each]
        usual_s[now] = chain.between(found.paths, *ends, chain.seconds[each])[now]
        # From camera to camera, so that both directions of a road are measured alike.
        first_link = driving[chain.views.link[cases.from_view]]
        cost[now] = (found.cost + first_link - chain.overhang(*ends, driving))[now]
    flat_out = 3.6 * chain.graph.length_m / (2 * chain.graph.speed_kmh + SPEEDING_KMH)
    least_s = np.where(np.isfinite(cost), chain.between(found.paths, *ends, flat_out), np.inf)

    # The last place stands for a view that a camera does not have.
    pair_cost, pair_least_s = (np.append(each, np.inf)[case_of] for each in (cost, least_s))
    best = case_of.reshape(-1, 4)[np.arange(len(case_of)), pair_cost.reshape(-1, 4).argmin(axis=1)]
    no_route = np.isinf(cost[best])
    usual_s = np.where(no_route, _off_map_s(chain, cases)[best], usual_s[best])
    status = np.select(
        [
            reads.elapsed_s > USUAL_DELAY * usual_s[pair] + 60 * stop_minutes,
            no_route[pair],
            reads.elapsed_s + _clock_error_s(reads) < pair_least_s.min(axis=(1, 2))[pair],
        ],
        [Status.STOP, Status.UNREACHABLE, Status.TOO_FAST],
        Status.ROUTED,
    )
    gap = np.flatnonzero((status <= Status.STOP) & ~no_route[pair])
    if (chain.views.of_camera[:, 1] < 0).all():
        return Gaps(status, Legs(gap, best[pair[gap]], np.ones(len(gap))), cases, found)
    routed = status[gap] == Status.ROUTED
    shares = direction_shares(reads, chain.views, gap, routed, pair_cost[pair[gap]])
    row, start, end = np.nonzero(shares >= LEAST_SHARE)
    share = shares[row, start, end]
    legs = Legs(gap[row], case_of[pair[gap[row]], start, end], share / np.bincount(row, share)[row])
    return Gaps(status, legs, cases, found)


def _off_map_s(chain: Chain, cases: Cases) -> FloatArray:
    """A driving time for vehicles that leave a clipped map and come back.

    A camera on an island shows a fault in the map instead, which no wait explains.
    """
    on_island = (chain.graph.segments.reach == "island").to_numpy()[chain.views.link // 2]
    broken = on_island[cases.from_view] | on_island[cases.to_view]
    return np.where(broken, np.inf, 3.6 * straight_m(chain, cases) / OFF_MAP_KMH)


def _clock_error_s(reads: Reads) -> float:
    """A spreadsheet that dropped the seconds must not turn drives into impossibilities."""
    return CLOCK_ERROR_S + (0 if (reads.seconds % 60).any() else 60)


def _distinct_cases(
    chain: Chain, reads: Reads, period: IntArray
) -> tuple[IntArray, IntArray, Cases]:
    """Each gap's pair of cameras, and each pair's case by its two cameras' two views."""
    views_of = chain.views.of_camera
    count = len(views_of)
    key = (reads.camera[reads.before] * count + reads.camera[reads.before + 1]) * 2 + period
    pair, keys = pd.factorize(key, sort=True)
    from_view, to_view, periods = np.broadcast_arrays(
        views_of[keys // 2 // count][:, :, None],
        views_of[keys // 2 % count][:, None, :],
        (keys % 2)[:, None, None],
    )
    real = (from_view >= 0) & (to_view >= 0)
    case_of = np.where(real, np.cumsum(real).reshape(real.shape) - 1, -1)
    no_outage = np.zeros(real.sum(), np.int64)
    return pair, case_of, Cases(from_view[real], to_view[real], periods[real], no_outage)
