"""What each gap was: a drive, a stop or an impossibility; and which way it passed the cameras."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group, totals
from geobn.cluster import Workers
from geobn.io.spool import Shelf
from geobn.jobs import Progress
from geobn.routes.cases import Cases, Likeliest
from geobn.routes.chain import Chain
from geobn.routes.directions import direction_shares
from geobn.routes.search import likeliest
from geobn.routes.sightings import Reads, Sightings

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
    """The gaps of one part of the sightings."""

    reads: Reads
    status: IntArray
    legs: Legs

    def driven(self) -> Legs:
        return self.legs.take(self.status[self.legs.gap] == Status.ROUTED)

    def continues_trip(self) -> BoolArray:
        """Whether each gap follows straight on from a routed one."""
        routed = self.status == Status.ROUTED
        return routed & np.append(False, routed[:-1] & (np.diff(self.reads.before) == 1))

    def trips(self) -> tuple[IntArray, IntArray, IntArray]:
        """Each gap's trip, and each trip's first and last gap. An unrouted gap stands alone."""
        opens = ~self.continues_trip()
        first = np.flatnonzero(opens)
        return np.cumsum(opens) - 1, first, np.append(first, len(opens))[1:] - 1


class Demand:
    """All the gaps, and what they add up to for each case."""

    def __init__(self, parts: Iterable[Gaps], cases: Cases, likeliest: Likeliest) -> None:
        self.cases, self.likeliest = cases, likeliest
        self.parts: Shelf[Gaps] = Shelf()
        #: By case: the vehicles that drove it, and those of them that came from an earlier gap.
        self.vehicles, self.onward = np.zeros(len(cases)), np.zeros(len(cases))
        #: By case: whether it is the likeliest of some gap, which may be a stop.
        self.asked = np.zeros(len(cases), bool)
        self.statuses = np.zeros(len(Status), np.int64)
        for gaps in parts:
            self.parts.append(gaps)
            legs = gaps.driven()
            self.vehicles += totals(legs.case, legs.share, len(cases))
            self.onward += totals(
                legs.case, legs.share * gaps.continues_trip()[legs.gap], len(cases)
            )
            self.asked[gaps.legs.main().case] = True
            self.statuses += np.bincount(gaps.status, minlength=len(Status))

    @classmethod
    def stated(cls, cases: Cases, likeliest: Likeliest, vehicles: FloatArray) -> "Demand":
        """Vehicles for each case, with no gaps behind them."""
        demand = cls([], cases, likeliest)
        demand.vehicles = vehicles * np.isfinite(likeliest.cost)
        return demand

    def revised(self, revise: Callable[[Gaps], Gaps]) -> "Demand":
        return Demand(map(revise, self.parts), self.cases, self.likeliest)

    def view_use(self, views: int) -> FloatArray:
        """The routed gaps that start or end at each view."""
        ends = np.append(self.cases.from_view, self.cases.to_view)
        return totals(ends, np.tile(self.vehicles, 2), views)


@dataclass(frozen=True)
class _Pairs:
    """Pairs of cameras in a period. One more, at the end, is for those too far apart."""

    keys: pd.Index
    #: By the two views at each end, or -1.
    case: IntArray
    cost: FloatArray
    best: IntArray
    usual_s: FloatArray
    least_s: FloatArray


def classify_gaps(
    chain: Chain,
    sightings: Sightings,
    period_of: Callable[[FloatArray], IntArray],
    stop_minutes: float,
    workers: Workers,
    progress: Progress,
) -> Demand:
    # A spreadsheet that dropped the seconds must not turn drives into impossibilities.
    clock_error_s = CLOCK_ERROR_S + 60 * sightings.whole_minutes

    def keys_of(reads: Reads) -> IntArray:
        """Misread plates pair cameras at random. Those too far apart to drive need no search."""
        start, end = reads.camera[reads.before], reads.camera[reads.before + 1]
        key = (start * len(chain.views.of_camera) + end) * 2
        possible = reads.elapsed_s + clock_error_s >= _flying_s(chain, start, end)
        return np.where(possible, key + period_of(reads.seconds[reads.before]), -1)

    keys = np.empty(0, np.int64)
    for reads in sightings.parts:
        keys = pd.unique(np.append(keys, keys_of(reads)))
    keys = np.sort(keys[keys >= 0])
    case_of, cases = _distinct_cases(chain, keys)
    found = likeliest(chain, cases, workers=workers, progress=progress)
    pairs = _measure(chain, keys, case_of, cases, found)

    def classified() -> Iterator[Gaps]:
        facing = None
        for reads in sightings.parts:
            pair, elapsed_s = pairs.keys.get_indexer(keys_of(reads)), reads.elapsed_s
            no_route = pairs.best[pair] < 0
            status = np.select(
                [
                    pair < 0,
                    elapsed_s > USUAL_DELAY * pairs.usual_s[pair] + 60 * stop_minutes,
                    no_route,
                    elapsed_s + clock_error_s < pairs.least_s[pair],
                ],
                [Status.TOO_FAST, Status.STOP, Status.UNREACHABLE, Status.TOO_FAST],
                Status.ROUTED,
            )
            gap = np.flatnonzero((status <= Status.STOP) & ~no_route)
            if (chain.views.of_camera[:, 1] < 0).all() or not gap.size:
                yield Gaps(reads, status, Legs(gap, pairs.best[pair[gap]], np.ones(len(gap))))
                continue
            routed, cost = status[gap] == Status.ROUTED, pairs.cost[pair[gap]]
            shares, facing = direction_shares(reads, chain.views, gap, routed, cost, facing)
            row, start, end = np.nonzero(shares >= LEAST_SHARE)
            share, case = shares[row, start, end], pairs.case[pair[gap[row]], start, end]
            yield Gaps(reads, status, Legs(gap[row], case, share / np.bincount(row, share)[row]))

    return Demand(classified(), cases, found)


def _flying_s(chain: Chain, start: IntArray, end: IntArray) -> FloatArray:
    """No drive between two cameras takes less: the straight line, flat out on the fastest road."""
    first, second = chain.views.of_camera.T
    apart_m = np.where(second >= 0, chain.straight_m(first, second), 0)
    metres = chain.straight_m(first[start], first[end]) - apart_m[start] - apart_m[end]
    return 3.6 * metres / (2 * chain.graph.speed_kmh.max() + SPEEDING_KMH)


def _measure(
    chain: Chain, keys: IntArray, case_of: IntArray, cases: Cases, found: Likeliest
) -> _Pairs:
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
    usual_s = np.where(np.isfinite(cost), usual_s, _off_map_s(chain, cases))

    # The last place stands for a view that a camera does not have.
    cost, least_s, usual_s = (np.append(each, np.inf) for each in (cost, least_s, usual_s))
    case_of = np.append(case_of, np.full((1, 2, 2), -1), axis=0)
    best = case_of.reshape(-1, 4)[np.arange(len(case_of)), cost[case_of].reshape(-1, 4).argmin(1)]
    routable = np.where(np.isfinite(cost[best]), best, -1)
    quickest_s = least_s[case_of].min(axis=(1, 2))
    return _Pairs(pd.Index(keys), case_of, cost[case_of], routable, usual_s[best], quickest_s)


def _off_map_s(chain: Chain, cases: Cases) -> FloatArray:
    """A driving time for vehicles that leave a clipped map and come back.

    A camera on an island shows a fault in the map instead, which no wait explains.
    """
    on_island = (chain.graph.segments.reach == "island").to_numpy()[chain.views.link // 2]
    broken = on_island[cases.from_view] | on_island[cases.to_view]
    metres = chain.straight_m(cases.from_view, cases.to_view)
    return np.where(broken, np.inf, 3.6 * metres / OFF_MAP_KMH)


def _distinct_cases(chain: Chain, keys: IntArray) -> tuple[IntArray, Cases]:
    """Each pair's case by its two cameras' two views."""
    views_of = chain.views.of_camera
    count = len(views_of)
    from_view, to_view, periods = np.broadcast_arrays(
        views_of[keys // 2 // count][:, :, None],
        views_of[keys // 2 % count][:, None, :],
        (keys % 2)[:, None, None],
    )
    real = (from_view >= 0) & (to_view >= 0)
    case_of = np.where(real, np.cumsum(real).reshape(real.shape) - 1, -1)
    no_outage = np.zeros(real.sum(), np.int64)
    return case_of, Cases(from_view[real], to_view[real], periods[real], no_outage)
