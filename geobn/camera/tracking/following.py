"""One clip, from its file to its trajectories. This is the task that a cluster shares out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geobn.camera.calibration import Calibration, through
from geobn.camera.tracking.boxes import Detections, bottom_centre, remapped
from geobn.camera.tracking.clips import Clip
from geobn.camera.tracking.frames import Frame, Frames, shrunk
from geobn.camera.tracking.linking import link
from geobn.camera.tracking.motion import Scale, detect_motion
from geobn.camera.tracking.options import LEAST_FPS, TrackOptions
from geobn.camera.tracking.trajectories import trajectories
from geobn.camera.video import Video
from geobn.errors import InputError
from geobn.io.table import rejected_rows
from geobn.jobs import Progress

USUAL_PX, MOST_PX = 640, 1280
# The motion detector wants a car to be about nine pixels wide.
WANTED_PX_PER_M = 5


@dataclass(frozen=True)
class Followed:
    #: In order of track, then time.
    rows: pd.DataFrame
    rejected: pd.DataFrame
    #: How many tracks were left out altogether, by reason.
    dropped: dict[str, int]
    duration_s: float
    paused_s: float
    frames: int
    largest_shift_px: float


def follow(options: TrackOptions, progress: Progress, clip: Clip) -> Followed:
    view = clip.view
    video = Video(clip.video, options.fps, options.until_s)
    side = np.clip(max(view.size) * WANTED_PX_PER_M / Scale.of(view).usual, USUAL_PX, MOST_PX)
    size = shrunk(view.size, options.detect_px or (USUAL_PX if options.neural else side))
    frames = Frames(video, view.size, size, options.rate, not options.no_stabilise)
    watched = _watch(frames, progress)
    rejected = []
    if clip.tracks is not None:
        from geobn.camera.tracking.importing import import_boxes

        frames.rate = np.inf
        boxes, table = import_boxes(clip, frames, watched, options)
        rejected = [table]
    elif options.neural:
        from geobn.camera.tracking.neural import detect_objects

        boxes = _link(detect_objects(watched, size, options), frames, view, blobs=False)
    else:
        scale = Scale.of(view, size[0] / view.size[0])
        boxes = _link(detect_motion(watched, scale), frames, view, blobs=True)
    sieve = trajectories(boxes, view, options)
    left_out = pd.concat(sieve.left_out)
    for table in rejected:
        for reason, rows in left_out.groupby("reason").row:
            table.reject(np.isin(table.rows, rows), str(reason))
    gone = left_out[~left_out.track.isin(sieve.rows.track)].drop_duplicates("track", keep="last")
    return Followed(
        sieve.rows,
        rejected_rows(rejected),
        gone.reason.value_counts().to_dict(),
        video.duration_s,
        video.paused_s,
        video.frames,
        frames.largest_shift * view.size[0],
    )


def _watch(frames: Frames, progress: Progress) -> Iterator[Frame]:
    video, told_s = frames.video, -np.inf
    for frame in frames:
        if frame.seconds >= told_s + 1:
            whole_s = min(video.stated_s or np.inf, video.until_s or np.inf)
            progress(min(frame.seconds / whole_s, 1), f"Tracking {video.path.name}")
            told_s = frame.seconds
        yield frame


def _link(
    found: Iterator[Detections], frames: Frames, view: Calibration, *, blobs: bool
) -> pd.DataFrame:
    scale = np.tile(np.divide(view.size, frames.size), 2)
    kept = []
    for each in found:
        boxes = remapped(each.boxes * scale, view.lens.ideal)
        grounded = np.isfinite(through(view.matrix, bottom_centre(boxes)).sum(axis=1) + boxes[:, 1])
        kept.append(replace(each, boxes=boxes).subset(grounded))
    video = frames.video
    if not kept:
        raise InputError(
            f"{video.path.name}: its picture is black throughout. Check the recording."
        )
    if (fps := video.frames / max(video.duration_s - video.paused_s, 1e-3)) < 0.9 * LEAST_FPS:
        raise InputError(
            f"{video.path.name}: it has {fps:.2g} frames a second, and under {LEAST_FPS} vehicles "
            "cannot be told from their neighbours. If its timestamps are wrong, give --fps."
        )
    return link(kept, view, blobs=blobs).assign(row=0)
