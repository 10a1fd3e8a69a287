"""The vehicles around an attempt, and its variables at the instant that it starts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray, best_per_group, owners, ranges, totals
from geobn.lanes.guides import MARGIN, STATION_M
from geobn.lanes.placing import Traffic

#: A vehicle further off than this is no neighbour.
RANGE_M = 100.0
#: The room is the smaller gap in the target lane, as it will be this much later.
ROOM_S = 1.0
_HALF_LANE_M = 1.75
# Vehicles are looked up by the second, and move up to this far in one.
_SLACK_M = 75.0
_BLOCK = 4096


@dataclass(frozen=True)
class Neighbours:
    """Runs, or -1. The leader and follower are in the target lane, and ``ahead`` in the own."""

    leader: IntArray
    follower: IntArray
    ahead: IntArray
    #: Vehicles for each kilometre of lane, over both lanes.
    density: FloatArray


class Surroundings:
    """Who was where, second by second."""

    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        self._scene = traffic.vehicles.scene.cat.codes.to_numpy(np.int64)
        second = np.floor(traffic.time_s)
        fresh = np.flatnonzero(
            (np.diff(traffic.run, prepend=-1) != 0) | (np.diff(second, prepend=np.nan) != 0)
        )
        run, second = traffic.run[fresh], second[fresh]
        # A sparse track is also present in the seconds between its samples.
        counts = np.where(np.diff(run, append=-1) == 0, np.diff(second, append=0), 1).astype(int)
        run, second = np.repeat(run, counts), ranges(second.astype(np.int64), counts)
        began = traffic.time_s[traffic.bounds[run]]
        (s,) = traffic.at(run, np.maximum(second, began), traffic.s)
        self._seconds, self._span_m = np.unique(second), len(traffic.guides.xy) * STATION_M + 1000
        key = self._key(run, second, s)
        self._run, self._keys = run[order := np.argsort(key, kind="stable")], key[order]

    def _key(self, run: IntArray, time_s: FloatArray | IntArray, s: FloatArray) -> FloatArray:
        second = np.searchsorted(self._seconds, np.floor(time_s))
        return (self._scene[run] * len(self._seconds) + second) * self._span_m + s

    def around(self, attempts: pd.DataFrame, time_s: FloatArray) -> Neighbours:
        parts = [
            self._around(attempts.iloc[i : i + _BLOCK], time_s[i : i + _BLOCK])
            for i in range(0, max(len(attempts), 1), _BLOCK)
        ]
        leader, follower, ahead, density = map(np.concatenate, zip(*parts, strict=True))
        return Neighbours(leader, follower, ahead, density)

    def _around(
        self, attempts: pd.DataFrame, time_s: FloatArray
    ) -> tuple[IntArray, IntArray, IntArray, FloatArray]:
        traffic, layout, run = self.traffic, self.traffic.layout, attempts.run.to_numpy()
        (own_s,) = traffic.at(run, time_s, traffic.s)
        key = self._key(run, time_s, own_s)
        low, high = (np.searchsorted(self._keys, key + n * (RANGE_M + _SLACK_M)) for n in (-1, 1))
        attempt, other = owners(high - low), self._run[ranges(low, high - low)]
        s, d = traffic.at(other, time_s[attempt], traffic.s, traffic.d)
        lead_m = s - own_s[attempt]
        station = (own_s // STATION_M).astype(np.int64)
        first, last = (each[station] for each in (traffic.guides.first, traffic.guides.last))
        near = (other != run[attempt]) & (abs(lead_m) <= RANGE_M)
        near &= (s >= first[attempt] * STATION_M) & (s <= last[attempt] * STATION_M)
        attempt, other, s, d, lead_m = (each[near] for each in (attempt, other, s, d, lead_m))

        def from_lane(name: str) -> FloatArray:
            place = layout.place(attempts[name].to_numpy()[attempt], s)[0]
            return abs(d - layout.centre(place, s))

        own_m, target_m = from_lane("origin"), from_lane("target")
        within = np.minimum(own_m, target_m) < _HALF_LANE_M + 0.25
        in_target, in_own = within & (target_m < own_m), within & (target_m >= own_m)
        found = np.full((3, len(run)), -1)
        for row, chosen in zip(
            found,
            (in_target & (lead_m > 0), in_target & (lead_m <= 0), in_own & (lead_m > 0)),
            strict=True,
        ):
            best = np.flatnonzero(chosen)[best_per_group(attempt[chosen], abs(lead_m[chosen]))]
            row[attempt[best]] = other[best]
        seen_m = np.minimum(own_s + RANGE_M, (last - MARGIN) * STATION_M)
        seen_m -= np.maximum(own_s - RANGE_M, (first + MARGIN) * STATION_M)
        density = (1 + totals(attempt, within, len(run))) / (2 * seen_m.clip(20) / 1000)
        return found[0], found[1], found[2], density


def gap_m(
    traffic: Traffic, front: IntArray, front_s: FloatArray, back: IntArray, back_s: FloatArray
) -> FloatArray:
    """Bumper to bumper. It is negative while two vehicles are alongside."""
    return front_s - back_s - (traffic.length_m[front] + traffic.length_m[back]) / 2


def start_variables(surroundings: Surroundings, attempts: pd.DataFrame) -> pd.DataFrame:
    """Infinite where there is no such neighbour, and NaN where the start was not seen."""
    traffic, attempts_seen = surroundings.traffic, attempts[attempts.start_s.notna()]
    run, now = attempts_seen.run.to_numpy(), attempts_seen.start_s.to_numpy()
    toward = np.where(attempts_seen.left, 1, -1)
    near = surroundings.around(attempts_seen, now)

    def motion(time_s: FloatArray) -> tuple[FloatArray, ...]:
        s, speed, leftward = traffic.at(
            run, time_s, traffic.s, traffic.speed_mps, traffic.leftward_mps
        )
        # At a crawl, noise would swing the angle all the way round.
        angle = np.degrees(np.arctan2(toward * leftward, speed.clip(1)))
        return s, speed, toward * leftward, angle

    s, speed, sideways, angle = motion(now)
    then = np.maximum(now - 1, traffic.time_s[traffic.bounds[run]])
    _, speed_then, _, angle_then = motion(then)
    lapse_s = np.where(now > then, now - then, np.nan)
    (leader_s, leader_speed), (follower_s, follower_speed), (ahead_s, ahead_speed) = (
        traffic.at(other, now, traffic.s, traffic.speed_mps)
        for other in (near.leader, near.follower, near.ahead)
    )
    of_neighbours = {
        "leader_speed": leader_speed,
        "follower_speed": follower_speed,
        "ahead_speed": ahead_speed,
        "headway": leader_s
        - follower_s
        + (traffic.length_m[near.leader] - traffic.length_m[near.follower]) / 2,
        "leader_gap": gap_m(traffic, near.leader, leader_s, run, s),
        "follower_gap": gap_m(traffic, run, s, near.follower, follower_s),
        "ahead_gap": gap_m(traffic, near.ahead, ahead_s, run, s),
        "leader_closing": speed - leader_speed,
        "follower_closing": follower_speed - speed,
    }
    of_neighbours["room"] = np.fmin(
        *(
            of_neighbours[f"{who}_gap"] - of_neighbours[f"{who}_closing"].clip(0) * ROOM_S
            for who in ("leader", "follower")
        )
    )
    own = {
        "speed": speed,
        "sideways_speed": sideways,
        "acceleration": (speed - speed_then) / lapse_s,
        "angle": angle,
        "angle_rate": (angle - angle_then) / lapse_s,
        "density": near.density,
    }
    table = pd.DataFrame(of_neighbours, attempts_seen.index).fillna(np.inf)
    return table.assign(**own).round(2).reindex(attempts.index)
