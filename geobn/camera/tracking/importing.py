"""Boxes from a file, given the video's clock and steadied as its frames are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray, members
from geobn.camera.tracking.box_files import BoxFile, read_boxes
from geobn.camera.tracking.boxes import (
    EDGES,
    OWN,
    Detections,
    inside_frame,
    remapped,
    road_user,
    warped,
)
from geobn.camera.tracking.clips import Clip
from geobn.camera.tracking.frames import Frame, Frames
from geobn.camera.tracking.linking import link
from geobn.camera.tracking.options import TrackOptions
from geobn.camera.video import is_still
from geobn.errors import InputError
from geobn.io.table import Table


def import_boxes(
    clip: Clip, frames: Frames, watched: Iterator[Frame], options: TrackOptions
) -> tuple[pd.DataFrame, Table]:
    """Rows as `link` gives them. Boxes without track ids are linked here."""
    file = read_boxes(clip.tracks, clip.view.size, options.encoding)
    table, edges = file.table, file.edges.copy()
    own = inside_frame(edges, clip.view.size)
    frames.stabilise &= not file.stabilised
    if is_still(clip.video):
        seconds = _own_clock(file, frames, options)
    else:
        seconds = _video_clock(file, edges, frames, watched)
    edges = remapped(edges, clip.view.lens.ideal)
    table.reject(np.isnan(edges.sum(axis=1)), "beyond the reach of the lens's parameters")
    ids = table.text("track").str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    labels = table.text("class").map(lambda label: road_user(label) or label).to_numpy(str)
    if ids.isin(["", "-1"]).all():
        kept = np.flatnonzero(table.kept)
        moments = [kept[each] for each in members(np.unique(seconds[kept], return_inverse=True)[1])]
        found = [
            Detections(seconds[at[0]], edges[at], own[at], np.ones(len(at), bool), labels[at])
            for at in moments
        ]
        linked = link(found, clip.view, blobs=False)
        return linked.assign(row=table.rows[np.concatenate(moments)][linked.detection]), table
    table.reject(ids.isin(["", "-1"]).to_numpy(), "no track id")
    rows = pd.DataFrame(
        {"track": pd.factorize(ids)[0], "source_track": ids.to_numpy(), "seconds": seconds}
        | dict(zip(EDGES + OWN, [*edges.T, *own.T], strict=True))
        | {"label": labels, "clear": True, "row": table.rows}
    )
    repeated = rows.assign(kept=table.kept).duplicated(["kept", "track", "seconds"])
    table.reject(repeated.to_numpy(), "its track already has a box in that frame")
    return rows[table.kept], table


def _numbers(table: Table, role: str) -> FloatArray:
    values = table.numbers(role, decimal=role == "seconds")
    table.reject(~((values >= 0) & (values < 1e8)), f"no readable {role}", unreadable=True)
    table.require_some("Frames and seconds are numbers that count from the start of the video.")
    return np.where(table.kept, values, np.nan)


def _frame_indices(table: Table) -> IntArray:
    """MOT counts from 1 and most programs from 0."""
    numbers = _numbers(table, "frame")
    return np.nan_to_num(numbers - min(np.nanmin(numbers), 1)).astype(np.int64)


def _own_clock(file: BoxFile, frames: Frames, options: TrackOptions) -> FloatArray:
    table, fps = file.table, options.fps or file.fps
    if "frame" in table and fps:
        seconds = _frame_indices(table) / fps
    elif "seconds" in table:
        seconds = _numbers(table, "seconds")
    else:
        raise InputError(
            f"{table.name}: it counts frames. Give their rate with --fps, or the video."
        )
    table.reject(seconds >= (options.until_s or np.inf), "after --until-s")
    table.require_some("Raise --until-s.")
    moments = np.unique(seconds[table.kept])
    frames.video.frames = len(moments)
    frames.video.duration_s = moments[-1] + (np.diff(moments).min() if len(moments) > 1 else 1)
    return seconds


def _video_clock(
    file: BoxFile, edges: FloatArray, frames: Frames, watched: Iterator[Frame]
) -> FloatArray:
    """Each row's seconds. Its edges are moved to where the first frame would have had them."""
    table, video = file.table, frames.video
    scale = np.diag([*np.divide(frames.size, frames.full_size), 1])
    seen = {frame.index: (frame.seconds, frame.motion) for frame in watched}
    times = np.interp(np.arange(video.frames), list(seen), [each[0] for each in seen.values()])
    if "frame" in table:
        index = _frame_indices(table)
        seconds, late = times[index.clip(0, video.frames - 1)], index >= video.frames
    else:
        seconds = _numbers(table, "seconds")
        index = np.nan_to_num(np.interp(seconds, times, np.arange(len(times)))).round().astype(int)
        late = seconds > video.duration_s
    table.reject(late, "after the end of the video")
    table.reject(~np.isin(index, list(seen)), "its frame could not be stabilised")
    table.require_some("Check that the tracks are this video's.")
    kept = np.flatnonzero(table.kept)
    for rows in (kept[each] for each in members(index[kept])):
        if (motion := seen[index[rows[0]]][1]) is not None:
            edges[rows] = warped(edges[rows], np.linalg.inv(motion @ scale) @ scale)
    return seconds
