"""Attempts to change lanes: when each starts, and how it ends.

Offsets are in lanes, from the centre of the lane that the vehicle last settled in.
"""

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group, owners, ranges
from geobn.lanes.placing import Traffic

TRIGGERS = (0.2, 0.35)
#: An attempt starts when a vehicle beyond the trigger has moved this far out in a second.
STEERED_M = 0.2
#: It goes on while the vehicle is further out than it was this long before.
PROGRESS_M, PROGRESS_S = 0.15, 3.0
#: It is over once the vehicle is back inside this share of the trigger, or has retreated this far.
RELEASE, RETREAT = 0.7, 0.1
#: A vehicle has settled in a lane once it is this near the centre, or has stayed this long.
SETTLED, SETTLED_S = 0.35, 3.0
TURNING_SLOPE, TURNING_M = 0.3, 20.0
OUTCOMES = ("completed", "aborted", "cut_off")
_USUAL_LANE_M = 3.5


def find_attempts(traffic: Traffic, trigger: float | None) -> pd.DataFrame:
    """One row for each attempt, with its run, lanes, side, outcome and times.

    ``time_s`` is when the vehicle's centre crossed the line, or came nearest to it. ``start_s`` is
    NaN where it crept over the line, or was on it when first seen. The trigger that was used
    is in the table's ``attrs``.
    """
    layout, time_s = traffic.layout, traffic.time_s
    opens = np.diff(traffic.run, prepend=-1) != 0
    home = _home_lane(traffic, _current_lane(traffic, opens), opens)
    offset, runs_here = _offset(traffic, home)
    arrives = opens | (np.diff(home, prepend=-1) != 0)
    trigger = trigger or _above_drift(offset[runs_here], traffic.noise_m)
    away, pressing, steered = _leaving(traffic, home, offset, runs_here, arrives, trigger)

    # Spells in which a vehicle keeps one lane and either presses to one side or does not.
    first = np.flatnonzero(arrives | (np.diff(pressing, prepend=0) != 0))
    last = np.append(first[1:], len(home)) - 1
    after, ends = np.minimum(last + 1, len(home) - 1), np.append(opens[1:], True)[last]
    moves = ~ends & (home[after] != home[last]) & (home[last] >= 0) & (home[after] >= 0)
    start = np.minimum.reduceat(np.where(steered, np.arange(len(home)), len(home)), first)
    chosen = moves | (start <= last)
    start, last, after, ends, moves = (each[chosen] for each in (start, last, after, ends, moves))

    origin, target = (layout.place(home[each], traffic.s[after])[0] for each in (last, after))
    side = np.where(moves, np.sign(layout.centre_m[target] - layout.centre_m[origin]), away[last])
    # With sparse samples a vehicle can be in the next lane before it is seen to leave its own.
    sudden = moves & (away[last] != side) & (abs(traffic.d[after] - traffic.d[last]) > 0.5)
    seen = sudden | ((start <= last) & (away[last] == side))
    start = np.where(seen & ~sudden, start, last)

    counts = last - start + 1
    within = ranges(start, counts)
    peak = within[best_per_group(owners(counts), -abs(offset[within]))]
    key = np.where(moves, after, peak)
    turned_back = abs(offset[last]) < abs(offset[peak]) - RETREAT

    # A ramp that joins or leaves by a taper has no lane beside it for the whole of the move.
    real = traffic.vehicles.keeps_lanes.to_numpy()[traffic.run[key]] & ~_turning(traffic, key)
    for moment in (start, key, np.where(ends, last, after)):
        real = real & layout.place(home[last], traffic.s[moment])[1]
    for moment in (start, key):
        own = layout.place(home[last], traffic.s[moment])[0]
        real &= ~np.isnan(layout.spacing_m(own, side > 0))
    attempts = {
        "run": traffic.run[key],
        "sample": key,
        "start_s": np.where(seen, time_s[start], np.nan),
        "time_s": time_s[key],
        "origin": home[last],
        "target": layout.lane.take(own + side.astype(np.int64), mode="clip"),
        "left": side > 0,
        "outcome": np.select([moves, ends & ~turned_back], ["completed", "cut_off"], "aborted"),
    }
    table = pd.DataFrame(attempts)[real].reset_index(drop=True)
    table.attrs["trigger"] = trigger
    return table


def _turning(traffic: Traffic, sample: IntArray) -> BoolArray:
    """A vehicle that turns into or out of a side street crosses lanes without changing them."""
    run = traffic.run[sample]
    ends = np.array([traffic.bounds[run], traffic.bounds[run + 1] - 1])
    sharp = abs(traffic.leftward_mps[ends]) > 1 + TURNING_SLOPE * traffic.speed_mps[ends]
    return np.any(sharp & (abs(traffic.s[ends] - traffic.s[sample]) < TURNING_M), axis=0)


def _above_drift(offset: FloatArray, noise_m: float) -> float:
    """The usual trigger, or a higher one where drivers commonly wander that far."""
    usual = np.median(abs(offset)) if len(offset) else 0
    return round(float(np.clip(2 * (usual + noise_m / _USUAL_LANE_M), *TRIGGERS)), 2)


def _leaving(
    traffic: Traffic,
    home: IntArray,
    offset: FloatArray,
    runs_here: BoolArray,
    arrives: BoolArray,
    trigger: float,
) -> tuple[IntArray, IntArray, BoolArray]:
    """The side that each sample is off centre to, that side while it gains ground, and whether
    it is steered there. Nothing here looks ahead.
    """
    beyond = runs_here & (abs(offset) >= trigger)
    fresh = arrives | beyond | ~runs_here | (abs(offset) < RELEASE * trigger)
    away = _held(np.where(beyond, np.sign(offset), 0), fresh)
    out = np.flatnonzero(away)
    run, now = traffic.run[out], traffic.time_s[out]

    def gained_m(seconds: float) -> FloatArray:
        then = np.maximum(now - seconds, traffic.time_s[traffic.bounds[run]])
        before, after = (
            d - traffic.layout.centre(traffic.layout.place(home[out], s)[0], s)
            for s, d in (
                traffic.at(run, then, traffic.s, traffic.d),
                (traffic.s[out], traffic.d[out]),
            )
        )
        return away[out] * (after - before)

    pressing, steered = np.zeros_like(away), np.zeros(len(away), bool)
    steered[out] = beyond[out] & (gained_m(1.0) >= max(STEERED_M, 5 * traffic.noise_m))
    gaining = steered[out] | (gained_m(PROGRESS_S) >= max(PROGRESS_M, 3 * traffic.noise_m))
    pressing[out] = away[out] * gaining
    return away, pressing, steered


def _held(values: IntArray | FloatArray, fresh: BoolArray) -> IntArray:
    """Each sample takes the value of the last fresh one."""
    latest = np.maximum.accumulate(np.where(fresh, np.arange(len(values)), 0))
    return values[latest].astype(np.int64)


def _offset(traffic: Traffic, lane: IntArray) -> tuple[FloatArray, BoolArray]:
    """Each sample's offset to the left of a lane, and whether the lane runs there."""
    place, runs = traffic.layout.place(lane, traffic.s)
    offset_m = traffic.d - traffic.layout.centre(place, traffic.s)
    spacing_m = np.nan_to_num(traffic.layout.spacing_m(place, offset_m > 0), nan=_USUAL_LANE_M)
    return offset_m / spacing_m, runs & (lane >= 0)


def _current_lane(traffic: Traffic, opens: BoolArray) -> IntArray:
    """The lane that each sample lies in, or -1. On the line itself, noise does not decide."""
    layout = traffic.layout
    named = (
        np.full(len(opens), -1) if traffic.id_d is None else layout.nearest(traffic.s, traffic.id_d)
    )

    def either_side(margin_m: float) -> list[IntArray]:
        places = (layout.nearest(traffic.s, traffic.d + shift) for shift in (-margin_m, margin_m))
        return [np.where(named >= 0, named, each) for each in places]

    right, left = either_side(max(2 * traffic.noise_m, 0.03))
    lane = _held(np.append(layout.lane, -1)[left], opens | (right == left))

    # A vehicle that rides the line before it crosses changed lanes when it got there.
    on_line = np.not_equal(*either_side(max(3 * traffic.noise_m, 0.1))) & ~opens
    spell = np.cumsum(~on_line)
    switch = np.flatnonzero(on_line & (np.diff(lane, prepend=-1) != 0))
    switch = switch[np.diff(spell[switch], prepend=-1) != 0]
    reached = np.searchsorted(spell, spell[switch]) + 1
    counts = (switch - reached) * (traffic.time_s[switch] - traffic.time_s[reached] > 1)
    lane[ranges(reached, counts)] = np.repeat(lane[switch], counts)
    return lane


def _home_lane(traffic: Traffic, current: IntArray, opens: BoolArray) -> IntArray:
    enters = np.flatnonzero(opens | (np.diff(current, prepend=-1) != 0))
    counts = np.diff(enters, append=len(current))
    stays = traffic.time_s[enters + counts - 1] - traffic.time_s[enters] >= SETTLED_S
    centred = np.logical_or.reduceat(abs(_offset(traffic, current)[0]) < SETTLED, enters)
    settles = opens[enters] | stays | (centred & (current[enters] >= 0))
    return np.repeat(_held(current[enters], settles), counts)
