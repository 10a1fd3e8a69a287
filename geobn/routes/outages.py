"""When cameras were down, so that their silence then counts for nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betaln

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries, members, ranges
from geobn.io.spool import Shelf
from geobn.routes.chain import Chain
from geobn.routes.gaps import Demand, Gaps
from geobn.routes.logit import PLAUSIBLE
from geobn.routes.sightings import Sightings

# The chance that any working camera with a steady share of the traffic is ever called down.
FALSE_ALARM = 0.01
LEAST_S = 1_800.0


@dataclass(frozen=True)
class Outages:
    """In order of camera, then time."""

    camera: IntArray
    start_s: FloatArray
    end_s: FloatArray


def find_outages(chain: Chain, sightings: Sightings, demand: Demand) -> Outages:
    """Silences too long to be chance.

    A silence is measured in traffic, so that nights and days without data are short: both in the
    other cameras' reads, and in the vehicles whose likeliest route passed this one unseen.
    """
    silences, others, bursts = _silences(sightings)
    missed, passed = _passed_unseen(chain, demand, silences, sightings.moments)
    camera, fired = silences.camera, sightings.fired
    chance = np.minimum(
        _chance_of_run(others, fired.sum() - fired[camera], bursts[camera]),
        _chance_of_run(missed, passed[camera], bursts[camera]),
    )
    down = 2 * (fired > 0).sum() * (bursts[camera] + 1) * chance < FALSE_ALARM
    return Outages(camera[down], silences.start_s[down], silences.end_s[down])


def _silences(sightings: Sightings) -> tuple[Outages, IntArray, IntArray]:
    """Every long silence, the other cameras' reads during each, and each camera's bursts."""
    moments, so_far = sightings.moments, boundaries(sightings.by_second.to_numpy())
    found, bursts = [np.empty((4, 0))], np.zeros(len(sightings.fired), np.int64)
    for part in sightings.triggers.grouped("camera"):
        camera, seconds = part.camera.to_numpy(), np.floor(part.seconds.to_numpy())
        for rows in members(camera):
            own = np.sort(seconds[rows])
            # Reads come in bursts, of which only the first is news.
            bursts[camera[rows[0]]] = 1 + (np.diff(own) > 1).sum()
            edges = np.concatenate([moments[:1], own, moments[-1:]])
            long = np.flatnonzero(np.diff(edges) >= LEAST_S)
            start, end = edges[long], edges[long + 1]
            others = (
                so_far[np.searchsorted(moments, end)]
                - so_far[np.searchsorted(moments, start, "right")]
            )
            found.append(np.array([np.full(len(long), camera[rows[0]]), start, end, others]))
    camera, start, end, others = np.hstack(found)
    return Outages(camera.astype(np.int64), start, end), others.astype(np.int64), bursts


def _passed_unseen(
    chain: Chain, demand: Demand, silences: Outages, moments: FloatArray
) -> tuple[IntArray, IntArray]:
    """The vehicles whose likeliest route passed a camera unseen: in each silence, and in all."""
    views, cameras = chain.views, len(chain.views.of_camera)
    inner = demand.likeliest.paths.without(1, 1).incidence(len(chain.graph.length_m))
    passes = inner[:, views.link]
    missed, passed = np.zeros(len(silences.camera), np.int64), np.zeros(cameras, np.int64)
    # All cameras' times laid end to end, so that one search serves them all.
    span = moments[-1] - moments[0] + 2
    edges = (np.array([silences.start_s, silences.end_s]) + span * silences.camera).T.ravel()
    for gaps in demand.parts:
        legs = gaps.driven().main()
        unseen = passes[legs.case].tocoo()
        camera = views.camera[unseen.col]
        place = np.searchsorted(edges, gaps.reads.midway_s[legs.gap][unseen.row] + span * camera)
        missed += np.bincount(place, minlength=len(edges) + 1)[1::2]
        passed += np.bincount(camera, minlength=cameras)
    return missed, passed


def _chance_of_run(run: IntArray, events: IntArray, reads: IntArray) -> FloatArray:
    """Of at least ``run`` events before the first read, were both shuffled together."""
    return np.exp(betaln(events + 1, reads) - betaln(events - run + 1, reads))


def split_by_outage(chain: Chain, demand: Demand, outages: Outages) -> Demand:
    """Give gaps a case of their own if a camera on a plausible route was down meanwhile."""
    cases = demand.cases
    sets: dict[tuple[int, ...], int] = {(): 0}
    down = members(outages.camera)
    if not down:
        return demand
    cameras = outages.camera[[rows[0] for rows in down]].tolist()
    watching = [chain.watched[:, chain.views.camera == each].indices for each in cameras]
    near = [np.flatnonzero(each) for each in passing_near(chain, demand, watching, PLAUSIBLE)]

    def keys_of(gaps: Gaps) -> IntArray:
        legs = gaps.legs
        midway, outage = gaps.reads.midway_s[legs.gap], np.zeros(len(legs.gap), np.int64)
        by_case, counts = np.argsort(legs.case), np.bincount(legs.case, minlength=len(cases))
        starts = boundaries(counts)
        for camera, rows, its_cases in zip(cameras, down, near, strict=True):
            own = by_case[ranges(starts[its_cases], counts[its_cases])]
            edges = np.column_stack([outages.start_s[rows], outages.end_s[rows]]).ravel()
            during = own[np.searchsorted(edges, midway[own]) % 2 == 1]
            known = list(sets)
            earlier, which = np.unique(outage[during], return_inverse=True)
            joined = [sets.setdefault((*known[each], camera), len(sets)) for each in earlier]
            outage[during] = np.array(joined, np.int64)[which]
        return outage * len(cases) + legs.case

    keyed, keys = Shelf(map(keys_of, demand.parts)), np.empty(0, np.int64)
    for each in keyed:
        keys = pd.unique(np.append(keys, each))
    keys = np.sort(keys)
    parts = (
        replace(gaps, legs=replace(gaps.legs, case=np.searchsorted(keys, own)))
        for gaps, own in zip(demand.parts, keyed, strict=True)
    )
    base = keys % len(cases)
    split = replace(cases.take(base), outage=keys // len(cases), outages=tuple(sets))
    return Demand(parts, split, demand.likeliest.take(base))


def passing_near(
    chain: Chain, demand: Demand, places: Sequence[IntArray], excess: float | FloatArray
) -> Iterator[BoolArray]:
    """For each set of states: which cases can pass it for at most an excess over their best."""
    cases, allowed = demand.cases, demand.likeliest.cost + excess
    priced = {period: chain.moves.priced(period) for period in np.unique(cases.period)}
    limit = allowed[np.isfinite(allowed)].max(initial=0)
    for states in places:
        near = np.zeros(len(cases), bool)
        for period, moves in priced.items():
            there, onward = moves.cost_via(states, limit)
            via = there[cases.from_view] + onward[cases.to_view]
            near |= (cases.period == period) & (via <= allowed) & np.isfinite(via)
        yield near
