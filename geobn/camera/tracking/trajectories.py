"""From tracked boxes to smooth paths on the ground."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import shapely

from geobn.camera.calibration import Calibration, through
from geobn.camera.tracking import bodies, mending
from geobn.camera.tracking.boxes import EDGES, bottom_centre, road_user
from geobn.camera.tracking.options import TrackOptions
from geobn.traffic.smoothing import smooth_tracks

MOST_DOUBT = 3.0
LEAST_S, LEAST_BOXES = 0.5, 4
# A track that stays within this is parked; for the motion detector, it is a tree or a flag.
PARKED_M = 2.5
# The motion detector knows only size and speed.
SMALL_M, SMALL_M2, LONG_M = 2.8, 4.5, 7.0
WALKING_MPS, CYCLING_MPS = 2.5, 9.0


@dataclass
class Sieve:
    """Boxes, and an account of those left out."""

    rows: pd.DataFrame
    left_out: list[pd.DataFrame] = field(default_factory=list)

    def drop(self, bad: pd.Series | np.ndarray, reason: str) -> None:
        self.left_out.append(self.rows.loc[bad, ["track", "row"]].assign(reason=reason))
        self.rows = self.rows[~bad]

    def per_track(self, column: str, summary: str) -> pd.Series:
        return self.rows.groupby("track")[column].transform(summary)

    def drop_brief(self, least_s: float, least_boxes: int) -> None:
        lasts_s = self.per_track("seconds", "max") - self.per_track("seconds", "min")
        self.drop((lasts_s < least_s) | (self.per_track("clear", "sum") < least_boxes), "too brief")


def trajectories(boxes: pd.DataFrame, view: Calibration, options: TrackOptions) -> Sieve:
    """Add x, y, vx, vy, length_m, class and moving, to the boxes that can be relied on."""
    imported = "source_track" in boxes
    sieve = Sieve(boxes.sort_values(["track", "seconds"]).reset_index(drop=True))
    feet = through(view.matrix, bottom_centre(sieve.rows[EDGES].to_numpy()))
    sieve.drop(np.isnan(feet[:, 0]), "above the horizon")
    sieve.rows["label"] = _commonest(sieve.rows.track, sieve.rows.label)
    sieve.drop_brief(0, 2 if imported else 3)
    _place(sieve, view, options)
    if not imported:
        for find in (mending.doubles, mending.phantoms):
            sieve.drop(find(sieve.rows), "doubles another track")
        sieve.rows["track"] = mending.parted(sieve.rows) + boxes.track.max()
        _smooth(sieve, options)
        sieve.rows["track"] = mending.joined(sieve.rows)
        sieve.rows = sieve.rows.sort_values(["track", "seconds"])
        sieve.rows["label"] = _commonest(sieve.rows.track, sieve.rows.label)
        _place(sieve, view, options)
        sieve.drop_brief(LEAST_S, LEAST_BOXES)
    extent = (sieve.per_track(axis, "max") - sieve.per_track(axis, "min") for axis in "xy")
    sieve.rows["moving"] = np.hypot(*extent) > PARKED_M
    if imported or options.neural:
        sieve.rows["class"] = sieve.rows.label.replace("", "vehicle")
    else:
        sieve.drop(~sieve.rows.moving, "not moving")
        sieve.drop(mending.scraps(sieve.rows), "a piece of another vehicle")
        sieve.rows["class"] = _class_by_size(sieve, view)
    if not options.pedestrians:
        sieve.drop(sieve.rows["class"].map(road_user) == "person", "a pedestrian")
    sieve.drop(mending.doubles(sieve.rows), "doubles another track")
    return sieve


def _commonest(track: pd.Series, label: pd.Series) -> pd.Series:
    votes = pd.DataFrame({"track": track, "label": label}).value_counts(sort=False).reset_index()
    winners = votes.sort_values("count", kind="stable").groupby("track").label.last()
    return track.map(winners).astype("str")


def _place(sieve: Sieve, view: Calibration, options: TrackOptions) -> None:
    if options.anchor == "body" and len(sieve.rows):
        sieve.rows = bodies.place_bodies(sieve.rows, view)
    else:
        sieve.rows = bodies.place_points(sieve.rows, view, options.anchor)
    sieve.drop(~(sieve.rows.doubt < MOST_DOUBT), "too much of it is hidden or out of the frame")
    in_view = shapely.contains_xy(view.footprint, sieve.rows.x, sieve.rows.y)
    sieve.drop(~in_view, "outside the footprint")
    _smooth(sieve, options)


def _smooth(sieve: Sieve, options: TrackOptions) -> None:
    sieve.drop_brief(0, 2)
    rows = sieve.rows
    xy, velocity = smooth_tracks(
        rows.track.to_numpy(),
        rows.seconds.to_numpy(),
        rows[["x", "y"]].to_numpy(),
        options.window_s / 2,
    )
    rows[["x", "y", "vx", "vy", "speed"]] = np.column_stack([xy, velocity, np.hypot(*velocity.T)])


def _class_by_size(sieve: Sieve, view: Calibration) -> np.ndarray:
    length_m = sieve.rows.length_m
    speed = sieve.rows.groupby("track").speed.transform("quantile", 0.8)
    # Small vehicles are not counted, so the box must agree with the fitted block.
    edges = sieve.rows[EDGES].to_numpy()
    base_m = np.hypot(
        *(through(view.matrix, edges[:, 2:]) - through(view.matrix, edges[:, [0, 3]])).T
    )
    box_m2 = pd.Series(
        base_m**2 * (edges[:, 3] - edges[:, 1]) / (edges[:, 2] - edges[:, 0]), speed.index
    )
    small = (length_m < SMALL_M) & (box_m2.groupby(sieve.rows.track).transform("median") < SMALL_M2)
    return np.select(
        [
            small & (speed < WALKING_MPS),
            small & (speed < CYCLING_MPS),
            small,
            length_m > LONG_M,
            length_m > 0,
        ],
        ["person", "bicycle", "motorcycle", "truck", "car"],
        "vehicle",
    )
