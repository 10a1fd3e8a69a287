"""Simulated traffic on one straight street, along x with its centre line at y = 0."""

import numpy as np
import pandas as pd

LANE_M = 3.5
CHANGE_S = 3.5
STOP_LINE_M = 8.0
#: Length, width and height.
CAR_M, TRUCK_M = np.array([4.4, 1.8, 1.5]), np.array([9.0, 2.4, 3.0])


def simulate_street(
    seconds: float,
    *,
    seed: int = 1,
    fps: float = 20,
    lanes: int = 2,
    reach_m: float = 70,
    headway_s: float = 5.0,
    speed_mps: float = 13.0,
    red_s: tuple[float, float] = (0, 0),
    changes_per_s: float = 0.05,
) -> pd.DataFrame:
    """Every vehicle in every frame, driving on the right by the intelligent driver model.

    ``lanes`` is for each direction, and ``headway_s`` the mean for each lane. A signal just past
    x = 0 is red during ``red_s``. Arrivals stop in time for the street to empty.
    """
    random, step = np.random.default_rng(seed), 1 / fps
    last_s = seconds - 2.6 * reach_m / speed_mps
    arrivals = []
    for way in (1, -1):
        for lane in range(lanes):
            times = np.cumsum(2 + random.exponential(headway_s - 2, int(seconds))) - 2
            arrivals += [(time, way, lane) for time in times[times < last_s]]
    due, way_of, lane_of = np.array(sorted(arrivals)).T
    count = len(due)
    size = np.where(random.random((count, 1)) < 0.08, TRUCK_M, CAR_M)
    size = size * random.uniform(0.92, 1.08, (count, 3))
    wanted = speed_mps * random.uniform(0.85, 1.2, count)
    along, speed = np.full(count, -reach_m, float), wanted.copy()
    came_from, changed_at = lane_of.copy(), np.full(count, -np.inf)
    entered, rows = np.zeros(count, bool), []
    for frame in range(round(seconds * fps)):
        now = frame * step
        for each in np.flatnonzero(~entered & (due <= now)):
            rivals = entered & (way_of == way_of[each]) & (lane_of == lane_of[each])
            entered[each] = not (along[rivals] < 22 - reach_m).any()
        on = np.flatnonzero(entered & (along < reach_m))
        done = ((now - changed_at[on]) / CHANGE_S).clip(0, 1)
        sideways = lane_of[on] - came_from[on]
        place = came_from[on] + sideways * (1 - np.cos(np.pi * done)) / 2
        drift = LANE_M * sideways * np.pi / 2 / CHANGE_S * np.sin(np.pi * done)
        ahead = along[on] - along[on, None]
        same_way = (way_of[on] == way_of[on, None]) & ~np.eye(len(on), dtype=bool)
        leads = same_way & (ahead > 0) & (np.abs(place - place[:, None]) < 0.8)
        gap = np.where(leads, ahead - (size[on, 0] + size[on, :1]) / 2, np.inf).clip(0.1)
        closing = speed[on, None] - speed[on]
        to_line = STOP_LINE_M - along[on] - size[on, 0] / 2
        stops = (red_s[0] <= now < red_s[1]) & (to_line > speed[on] ** 2 / 12)
        gap = np.column_stack([gap, np.where(stops, to_line + 1, np.inf)])
        closing = np.column_stack([closing, speed[on]])
        needed = 2.5 + (speed[on, None] * (1.0 + closing / 4.5)).clip(0)
        push = 2.0 * (1 - (speed[on] / wanted[on]) ** 4 - ((needed / gap) ** 2).max(axis=1))
        way = way_of[on]
        x, y = way * along[on], -way * (place + 0.5) * LANE_M
        heading = np.arctan2(-way * drift, way * speed[on].clip(2))
        pace = np.hypot(speed[on], drift)
        rows.append(np.column_stack([0 * on + frame, on, x, y, heading, pace, size[on]]))
        speed[on] = (speed[on] + push.clip(-8) * step).clip(0)
        along[on] += speed[on] * step
        keen = (random.random(len(on)) < changes_per_s * step) & (done == 1) & (speed[on] > 8)
        for row in np.flatnonzero(keen & (lanes > 1)):
            each = on[row]
            target = lane_of[each] + (1 if lane_of[each] == 0 else -1)
            if not (same_way[row] & (lane_of[on] == target) & (np.abs(ahead[row]) < 14)).any():
                came_from[each], lane_of[each], changed_at[each] = lane_of[each], target, now
    columns = ["frame", "vehicle", "x", "y", "heading", "speed", "length", "width", "height"]
    street = pd.DataFrame(np.vstack(rows), columns=columns).astype({"frame": int, "vehicle": int})
    street["time"] = street.frame * step
    street.attrs = {"fps": fps, "frames": len(rows), "lanes": lanes}
    return street
