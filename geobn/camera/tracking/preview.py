"""The video with its tracks drawn on it."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from geobn.camera.tracking.boxes import EDGES, remapped
from geobn.camera.tracking.clips import Clip
from geobn.camera.tracking.frames import Frames, shrunk
from geobn.camera.tracking.options import TrackOptions
from geobn.camera.video import Image, Video, write_video

SIDE_PX, MOST_FPS = 1280, 15
#: Blue, green and red.
COLOURS = ((0, 159, 230), (233, 180, 86), (115, 210, 60), (66, 228, 240), (200, 140, 240))


def write_preview(clip: Clip, rows: pd.DataFrame, options: TrackOptions, path: Path) -> None:
    write_video(path, _annotated(clip, rows.sort_values("seconds"), options), quality=28)


def _annotated(
    clip: Clip, rows: pd.DataFrame, options: TrackOptions
) -> Iterator[tuple[float, Image]]:
    view, size = clip.view, shrunk(clip.view.size, SIDE_PX)
    scale = np.divide(size, view.size)
    boxes = remapped(rows[EDGES].to_numpy(), view.lens.actual) * np.tile(scale, 2)
    boxes = np.nan_to_num(boxes).round().astype(int)
    outline = (view.outline * scale).round().astype(np.int32)
    seconds, tracks = rows.seconds.to_numpy(), rows.track.to_numpy()
    names = (
        rows.number.astype("str")
        + ": "
        + (3.6 * rows.speed).round().astype(int).astype("str")
        + " km/h"
    )
    rate = MOST_FPS if clip.tracks is not None else options.rate
    video = Video(clip.video, options.fps, options.until_s)
    for frame in Frames(video, view.size, size, rate, not options.no_stabilise):
        image = frame.steadied().copy()
        cv2.polylines(image, [outline], True, (178, 114, 0), 1, cv2.LINE_AA)
        for row in range(*np.searchsorted(seconds, [frame.seconds - 0.008, frame.seconds + 0.008])):
            (left, top, right, bottom), name = boxes[row].tolist(), names.iloc[row]
            colour = COLOURS[tracks[row] % len(COLOURS)]
            cv2.rectangle(image, (left, top), (right, bottom), colour, 2)
            (width, height), _ = cv2.getTextSize(name, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
            x, y = max(left, 0), max(top, height + 4)
            cv2.rectangle(image, (x - 1, y - height - 4), (x + width + 2, y), colour, cv2.FILLED)
            cv2.putText(
                image, name, (x, y - 3), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA
            )
        yield frame.seconds, image
