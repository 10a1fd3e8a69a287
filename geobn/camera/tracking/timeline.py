"""The clips of a run on one clock, with one set of track ids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geobn.arrays import FloatArray
from geobn.camera.calibration import Calibration
from geobn.camera.tracking.clips import Clip
from geobn.camera.tracking.following import Followed

GAP_S = 1.0


@dataclass(frozen=True)
class Timeline:
    clips: list[Clip]
    #: Every clip's samples, in order of track and time, with clip, clock, number and name, and
    #: the seconds and metres since the sample before.
    rows: pd.DataFrame
    #: Each clip's start and end on the clock.
    recorded: FloatArray
    #: When the clock is at zero. None where times are seconds.
    midnight: pd.Timestamp | None

    def times(self, clock: ArrayLike) -> pd.Index:
        if self.midnight is None:
            return pd.Index(np.round(np.asarray(clock, float), 3))
        since = pd.to_timedelta(np.round(np.asarray(clock, float) * 1000), "ms")
        return (self.midnight + since).as_unit("ms")

    def cameras(self) -> list[tuple[Calibration, pd.DataFrame, FloatArray]]:
        """Each camera's calibration, samples and recorded spans."""
        camera, _ = pd.factorize(pd.Index([clip.camera_id for clip in self.clips]))
        return [
            (
                self.clips[first].view,
                self.rows[camera[self.rows["clip"]] == n],
                self.recorded[camera == n],
            )
            for n, first in enumerate(np.unique(camera, return_index=True)[1])
        ]


def lay_out(clips: list[Clip], followed: list[Followed]) -> Timeline:
    """A camera's clips without start times of their own follow one another."""
    starts = [clip.start for clip in clips if clip.start is not None]
    midnight = min(starts).normalize() if starts else None
    ends: dict[tuple[str, pd.Timestamp | None], float] = {}
    parts, recorded, tracks = [], [], 0
    for position, (clip, each) in enumerate(zip(clips, followed, strict=True)):
        stated = 0.0 if clip.start is None else (clip.start - midnight).total_seconds()
        start = ends.get((clip.camera_id, clip.start), stated)
        ends[clip.camera_id, clip.start] = start + each.duration_s
        recorded.append((start, start + each.duration_s))
        rows = each.rows
        rank = rows.groupby("track").seconds.min().rank(method="first").astype(np.int64)
        order = rows.track.map(rank).astype(np.int64)
        number = _plain(rows.source_track) if "source_track" in rows else order
        name = f"{clip.video.stem}-" + number.astype("str") if len(clips) > 1 else number
        rows = rows.assign(track=tracks + order - 1, number=number, name=name, clip=position)
        rows = rows.sort_values(["track", "seconds"])
        step = rows.groupby("track")[["x", "y", "seconds"]].diff().fillna(0)
        # Summed steps would add up the noise, but across a gap they are all that is known.
        step_m = (rows.speed * step.seconds).where(step.seconds < GAP_S, np.hypot(step.x, step.y))
        parts.append(rows.assign(clock=start + rows.seconds, step_s=step.seconds, step_m=step_m))
        tracks += len(rank)
    return Timeline(clips, pd.concat(parts, ignore_index=True), np.array(recorded), midnight)


def _plain(ids: pd.Series) -> pd.Series:
    """Whole numbers as numbers, so that they sort as such."""
    return ids.astype(np.int64) if ids.str.fullmatch(r"0|[1-9][0-9]{0,17}").all() else ids
