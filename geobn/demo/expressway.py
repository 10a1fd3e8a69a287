"""Simulated traffic on a curved expressway, with planted lane changes, aborts and drift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from geobn.arrays import FloatArray, IntArray

STEP_S, LANE_M, LENGTH_M, MEDIAN_M = 0.2, 3.5, 4.6, 2.0
CHANGE_S = 4.5


@dataclass(frozen=True, kw_only=True)
class Expressway:
    length_m: float = 800
    lanes: int = 3
    seconds: float = 360
    radius_m: float = 600
    #: Each lane's arrivals a second.
    flow: float = 0.33
    #: Attempts a second by each vehicle.
    eagerness: float = 0.01
    #: Where drivers heading one way try oftener, and take smaller gaps.
    risky_m: tuple[float, float] = (500, 550)
    drift_m: float = 0.3
    noise_m: float = 0.05
    keep_left: bool = False
    seed: int = 0

    def position(self, s: FloatArray, d: FloatArray) -> FloatArray:
        """Local metres, ``d`` to the left of the centre line, which bends to the left."""
        turn, radius = s / self.radius_m, self.radius_m - d
        return np.column_stack([radius * np.sin(turn), self.radius_m - radius * np.cos(turn)])

    def simulate(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Both directions' trajectories, and the attempts that were planted."""
        random, tracks, truths = np.random.default_rng(self.seed), [], []
        for way, name in ((1, "E"), (-1, "W")):
            rows, truth = self._carriageway(random, self.risky_m if way > 0 else (0, 0))
            vehicle = rows.vehicle.to_numpy(np.int64)
            period_s, phase = random.uniform([7, 0], [16, 7], (vehicle.max() + 1, 2))[vehicle].T
            d = rows.d + self.drift_m * np.sin(2 * np.pi * rows.time / period_s + phase)
            d += (
                MEDIAN_M + LANE_M / 2 if self.keep_left else -MEDIAN_M - LANE_M * (self.lanes - 0.5)
            )
            s = rows.s if way > 0 else self.length_m - rows.s
            xy = self.position(s.to_numpy(), way * d.to_numpy())
            x, y = (xy + random.normal(0, self.noise_m, xy.shape)).round(3).T
            ids = np.char.add(name, np.arange(vehicle.max() + 1).astype(str))
            tracks.append(
                pd.DataFrame({"vehicle_id": ids[vehicle], "time": rows.time, "x": x, "y": y})
            )
            truths.append(truth.assign(vehicle_id=ids[truth.pop("vehicle").to_numpy(np.int64)]))
        return pd.concat(tracks, ignore_index=True), pd.concat(truths, ignore_index=True)

    def _carriageway(
        self, random: np.random.Generator, risky_m: tuple[float, float]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Drivers follow by the intelligent driver model, and abort oftener the smaller the gap."""
        # Vehicle, s, speed, wished speed, lane, side, reach in lanes, and seconds into an attempt.
        state, rows, truth, made = np.empty((8, 0)), [], [], 0
        for time in (np.arange(self.seconds / STEP_S) * STEP_S).round(1).tolist():
            for entry in np.flatnonzero(random.random(self.lanes) < self.flow * STEP_S).tolist():
                if not ((abs(state[4] - entry) < 0.5) & (state[1] < 22)).any():
                    top = random.uniform(13, 19) + entry
                    state = np.column_stack([state, [made, 0, 14, top, entry, 0, 0, -3]])
                    made += 1
            vehicle, s, speed, wish, lane, side, reach, age = state
            age += STEP_S
            done = (side != 0) & (age >= CHANGE_S)
            lane += side * (done & (reach == 1))
            side[done], age[done] = 0, -4
            phase = np.pi * age.clip(0) / CHANGE_S * np.where(reach == 1, 1, 2)
            across = lane + side * reach * (1 - np.cos(phase)) / 2

            ahead_m = s - s[:, None]
            gaps = np.where((ahead_m > 0) & (abs(across - across[:, None]) < 0.62), ahead_m, np.inf)
            leader = gaps.argmin(axis=1) if len(s) else np.empty(0, np.int64)
            gap = (gaps.min(axis=1, initial=np.inf) - LENGTH_M).clip(0.3)
            wanted = 2 + (speed * (1.0 + (speed - speed[leader]) / 3.5)).clip(0)
            push = 1.5 * (1 - (speed / wish) ** 4 - (wanted / gap) ** 2)
            speed[:] = (speed + STEP_S * push.clip(-6)).clip(0)

            risky = (s > risky_m[0] - 35) & (s < risky_m[1] - 35)
            tries = random.random(len(s)) < self.eagerness * STEP_S * np.where(risky, 12, 1)
            free: IntArray = np.flatnonzero(
                tries & (side == 0) & (age > 0) & (s < self.length_m - 100)
            )
            for i in free.tolist():
                toward = random.choice([n for n in (-1, 1) if 0 <= lane[i] + n < self.lanes])
                there = abs(lane + side * (reach == 1) - lane[i] - toward) < 0.5
                room_m = abs(ahead_m[i, there]).min(initial=100) - LENGTH_M
                if room_m < 12 and not risky[i] and random.random() < 0.7:
                    continue
                aborts = room_m < 1 or random.random() < 0.05 + expit((4 - room_m) / 2)
                side[i], age[i], reach[i] = toward, 0, random.uniform(0.33, 0.45) if aborts else 1
                if time + CHANGE_S < self.seconds:
                    names = "left" if toward > 0 else "right", "aborted" if aborts else "completed"
                    truth.append((vehicle[i], time + CHANGE_S / 2, *names))
            rows.append(np.column_stack([vehicle, np.full(len(s), time), s, across * LANE_M]))
            s += speed * STEP_S
            state = state[:, s < self.length_m]
        return (
            pd.DataFrame(np.concatenate(rows), columns=["vehicle", "time", "s", "d"]),
            pd.DataFrame(truth, columns=["vehicle", "time", "side", "outcome"]),
        )
