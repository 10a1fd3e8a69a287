"""The videos of a run, each with its camera's calibration and its start."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from geobn.camera.calibration import Calibration, calibrate
from geobn.camera.control_points import read_control_points
from geobn.camera.tracking.options import TrackOptions
from geobn.camera.video import first_frame, is_still
from geobn.errors import InputError
from geobn.io.sources import existing_file, is_path, split_layer
from geobn.jobs import Source

VIDEO_SUFFIXES = (
    ".264 .3gp .asf .avi .dav .flv .h264 .h265 .hevc .m2ts .m4v .mkv .mov .mp4 "
    ".mpeg .mpg .mts .mxf .ts .webm .wmv"
)
TABLE_SUFFIXES = (
    ".csv .geojson .gpkg .ods .otrfpts .ottrk .parquet .points .shp .tsv .txt .xls .xlsx"
)
PREVIEW = "_preview.mp4"
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_ T]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?!\d)"
)


@dataclass(frozen=True)
class Clip:
    video: Path
    view: Calibration
    points: Source
    tracks: Source
    #: None where times are seconds.
    start: pd.Timestamp | None

    @property
    def camera_id(self) -> str:
        return self.view.points.camera_id


def find_clips(video: Source, points: Source, options: TrackOptions) -> list[Clip]:
    if not is_path(video):
        raise InputError("video: give the path of a video, or of a folder of them.")
    path = existing_file(video)[0].absolute()
    videos = _files(path, VIDEO_SUFFIXES) if path.is_dir() else [path]
    if len(videos) > 1 and options.tracks is not None and not _is_folder(options.tracks):
        raise InputError(
            "--tracks: for a folder of videos, give a folder of files named like them."
        )
    if len({each.stem for each in videos}) < len(videos):
        raise InputError(f"{path.name}: two videos differ only in their ending. Keep one of them.")
    if is_still(videos[0]) and (options.tracks is None or options.preview):
        raise InputError(f"{path.name}: it is a single picture. Give a video.")
    starts = _starts(videos, options.start_time)
    clips = []
    views: dict[tuple[str, int, int], Calibration] = {}
    for each, start in zip(videos, starts, strict=True):
        height, width = first_frame(each).shape[:2]
        source, name = points, path.stem
        if _is_folder(points):
            source, name = _named_like(each, points)
        if (key := (name, width, height)) not in views:
            if any(name == other for other, _, _ in views):
                raise InputError(f"{each.name}: its frame size differs from its camera's others.")
            views[key] = calibrate(
                read_control_points(source, (width, height), name, options), options
            )
        tracks = (
            _named_like(each, options.tracks)[0] if _is_folder(options.tracks) else options.tracks
        )
        clips.append(Clip(each, views[key], source, tracks, start))
    if len({clip.camera_id for clip in clips}) < len(views):
        raise InputError("points: two cameras have the same id. Give each its own.")
    return clips


def _is_folder(source: Source) -> bool:
    return is_path(source) and existing_file(source)[0].is_dir()


def _files(folder: Path, suffixes: str) -> list[Path]:
    found = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes.split()
        and not (path.name.startswith(".") or path.name.endswith(PREVIEW))
    ]
    if not found:
        raise InputError(f"{folder}: it holds no file that ends in any of {suffixes}.")
    # So that part 10 follows part 9.
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def _named_like(video: Path, folder: Source) -> tuple[Path, str]:
    """The file with the longest name that the video's begins with, and that name."""
    fitting = [
        (path, name)
        for path in _files(split_layer(folder)[0].absolute(), TABLE_SUFFIXES)
        # The Georeferencer saves the points of north.png as north.png.points.
        for name in [re.sub(r"(?i)\.(png|jpe?g|tiff?)$", "", path.stem)]
        if re.match(rf"(?i){re.escape(name)}(?![^\W_])", video.stem)
    ]
    longest = [each for each in fitting if len(each[1]) == max(len(name) for _, name in fitting)]
    if len(longest) != 1:
        raise InputError(
            f"{folder}: it has {len(longest)} files for {video.name}. Keep exactly one, named as "
            "that video's name begins: north.csv for north_1.mp4."
        )
    return longest[0]


def _starts(videos: list[Path], start_time: str | None) -> list[pd.Timestamp | None]:
    if start_time is not None:
        try:
            if not re.match(r"\d{4}-\d\d-\d\d[ T]\d", str(start_time)):
                raise ValueError(start_time)
            return [pd.Timestamp(start_time)] * len(videos)
        except ValueError as error:
            raise InputError("--start-time: write it like 2024-05-17 08:15:30.") from error
    found = [_STAMP.search(video.stem) for video in videos]
    stamps = pd.to_datetime(
        [m and "".join(m.groups()) for m in found], format="%Y%m%d%H%M%S", errors="coerce"
    )
    if stamps.isna().any() and stamps.notna().any():
        raise InputError(
            f"{videos[stamps.isna().argmax()].name}: its name has no start time, while others do. "
            "Name it like north_2024-05-17_08-15-30.mp4."
        )
    return [None if pd.isna(stamp) else stamp for stamp in stamps]
