"""Whether an attempt ended in a traffic conflict, judged by what followed its start."""

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray
from geobn.lanes.options import LaneOptions
from geobn.lanes.placing import Traffic
from geobn.lanes.surroundings import Surroundings, gap_m

#: Seconds before and after the vehicle crosses the line, or comes nearest to it.
OFFSETS_S = np.arange(-3, 3.01, 0.2)
# Vehicles are on one course while no more than this lies between their sides.
_CLEARANCE_M = 0.2
# Slower closing is within the noise of measured speeds.
_LEAST_CLOSING_MPS = 0.5
#: A follower further behind than this brakes for reasons of its own.
_FOLLOWING_S = 3.0
_TOUCHING_M = 0.1


def time_to_collision(gap: FloatArray, closing_mps: FloatArray) -> FloatArray:
    """Seconds until contact at constant speeds; infinite where the gap is not closing."""
    closes = closing_mps >= _LEAST_CLOSING_MPS
    return np.divide(gap, closing_mps, out=np.full_like(gap, np.inf), where=closes)


def required_deceleration(gap: FloatArray, closing_mps: FloatArray) -> FloatArray:
    """The braking, in m/s², that just matches the other's speed within the gap."""
    return np.where(closing_mps >= _LEAST_CLOSING_MPS, closing_mps**2 / (2 * gap), 0)


def mark_conflicts(
    surroundings: Surroundings, attempts: pd.DataFrame, options: LaneOptions
) -> pd.DataFrame:
    """Each attempt's worst measures against its new leader and follower, and the verdict."""
    traffic, run = surroundings.traffic, attempts.run.to_numpy()
    moment = attempts.time_s.to_numpy()
    near, times = surroundings.around(attempts, moment), moment[:, None] + OFFSETS_S
    begun = ~(times < attempts.start_s.to_numpy()[:, None] - 1e-6)
    pairs = [
        _measures(traffic, front, back, times, begun, options.forced_ttc_s)
        for front, back in ((run, near.follower), (near.leader, run))
    ]
    behind, before = (pd.DataFrame(each, attempts.index) for each in pairs)
    measures = pd.DataFrame(
        {
            "ttc_s": np.fmin(behind.ttc, before.ttc),
            "drac_mps2": np.fmax(behind.drac, before.drac),
            "pet_s": np.fmin(behind.pet, before.pet),
            "braking_mps2": behind.braking,
        }
    )
    causes = {
        "time to collision": measures.ttc_s < options.ttc_s,
        "required deceleration": measures.drac_mps2 > options.drac_mps2,
        "post-encroachment time": measures.pet_s < options.pet_s,
        "hard braking": measures.braking_mps2 > options.braking_mps2,
        "forced abort": (attempts.outcome == "aborted") & (behind.blocks | before.blocks),
    }
    named = pd.Series("", attempts.index, "str")
    for cause, holds in causes.items():
        named += np.where(holds, f", {cause}", "")
    return (
        measures.replace(np.inf, np.nan)
        .round(2)
        .assign(conflict=named != "", conflict_by=named.str[2:])
    )


def _measures(
    traffic: Traffic,
    front: IntArray,
    back: IntArray,
    times: FloatArray,
    begun: np.ndarray,
    forced_ttc_s: float,
) -> dict[str, np.ndarray]:
    """For one pair of vehicles in each row of times."""
    (front_s, front_d, front_speed), (back_s, back_d, back_speed) = (
        traffic.at(each[:, None], times, traffic.s, traffic.d, traffic.speed_mps)
        for each in (front, back)
    )
    gap = gap_m(traffic, front[:, None], front_s, back[:, None], back_s)
    width_m = traffic.vehicles.width_m.to_numpy()
    between_m = abs(front_d - back_d) - ((width_m[front] + width_m[back]) / 2)[:, None]
    in_line = begun & (between_m < _CLEARANCE_M) & (gap > 0)
    closing, room = back_speed - front_speed, gap.clip(_TOUCHING_M)
    ttc = time_to_collision(room, closing)

    # When the nose of the one behind reaches the spot where the other's tail first was in line.
    entry = in_line.argmax(axis=1)[:, None]
    short_m = np.take_along_axis(gap + back_s, entry, 1) - back_s
    reached = (short_m <= 0) & (np.arange(len(OFFSETS_S)) > entry)
    step = reached.argmax(axis=1)[:, None].clip(1)
    over, under = (np.take_along_axis(short_m, step - n, 1)[:, 0] for n in (0, 1))
    found = in_line.any(axis=1) & reached.any(axis=1)
    steps = (step - entry)[:, 0] + over / np.where(found, under - over, 1)

    second = round(1 / (OFFSETS_S[1] - OFFSETS_S[0]))
    follows = begun & (gap < _FOLLOWING_S * back_speed)
    slowing = np.where(
        follows[:, :-second], back_speed[:, :-second] - back_speed[:, second:], np.nan
    )
    until_turn = begun & (OFFSETS_S <= 1e-6)
    return {
        "ttc": np.where(in_line, ttc, np.inf).min(axis=1),
        "drac": np.where(in_line, required_deceleration(room, closing), 0).max(axis=1),
        "pet": np.where(found, steps / second, np.inf),
        "braking": np.fmax.reduce(slowing, axis=1).clip(0),
        "blocks": (until_turn & ((gap <= 0) | (ttc < forced_ttc_s))).any(axis=1),
    }
