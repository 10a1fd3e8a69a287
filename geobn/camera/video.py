"""Frames from images and videos, with their times."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from geobn.errors import InputError
from geobn.io.sources import existing_file, is_path
from geobn.jobs import Source

#: Rows, columns and, in colour, blue, green and red.
Image = NDArray[Any]
MAX_PIXELS = 100_000_000
# Containers round their length, and sound can outlast the picture.
MISSING_S = 1.0
PAUSE_S = 3.0
# Before version 19, PyAV stops at a title that is not UTF-8 unless told otherwise.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}
_TICK = Fraction(1, 30_000)


def first_frame(source: Source) -> Image:
    """An image, a video's first frame, or an RGB array."""
    if isinstance(source, np.ndarray) and source.ndim in (2, 3) and source.dtype == np.uint8:
        return cv2.cvtColor(source, cv2.COLOR_GRAY2BGR if source.ndim == 2 else cv2.COLOR_RGB2BGR)
    if not is_path(source):
        raise InputError("image: give a path, or an RGB array of bytes.")
    path = existing_file(source)[0]
    with _opened(path) as (container, stream):
        if stream.width * stream.height > MAX_PIXELS:
            raise InputError(f"{path.name}: it has over 100 megapixels. Use one camera frame.")
        # FFmpeg reads few kinds of TIFF.
        if "tiff" in container.format.name:
            image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
        else:
            image = next(map(picture, container.decode(stream)), None)
    if image is None:
        raise _unreadable(path)
    return image


def is_still(path: Path) -> bool:
    with _opened(path) as (container, _):
        return container.format.name == "image2" or container.format.name.endswith("_pipe")


def picture(frame: Any, size: tuple[int, int] | None = None) -> Image:
    """A decoded frame the way up that a player shows it, at a width and height."""
    turns = round(frame.rotation / 90) % 4
    width, height = (size[::-1] if turns % 2 else size) if size else (None, None)
    image = frame.to_ndarray(width=width, height=height, format="bgr24", interpolation="AREA")
    return np.ascontiguousarray(np.rot90(image, turns))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        # A playlist must not make FFmpeg fetch anything.
        options = {"protocol_whitelist": "file", "pattern_type": "none"}
        with av.open(str(path.resolve()), options=options, **_LENIENT) as container:
            stream = container.streams.best("video")
            # FFmpeg would draw a text file as a film of a terminal.
            if stream is None or stream.codec_context is None or container.format.name == "tty":
                raise _unreadable(path)
            stream.codec_context.options = {"err_detect": "explode"}
            yield container, stream
    except av.FFmpegError as error:
        raise _unreadable(path) from error


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"{path.name}: it is damaged, cut off, or not an image or video. Copy or export it again."
    )


@dataclass
class Video:
    path: Path
    #: Overrides the file's own timestamps.
    fps: float | None = None
    until_s: float | None = None
    #: What the file says of its length, once it is open. Zero if it says nothing.
    stated_s: float = 0.0
    #: How much has been read.
    frames: int = 0
    duration_s: float = 0.0
    #: The part of that in which the timestamps jump.
    paused_s: float = 0.0

    def read(self) -> Iterator[tuple[float, Any]]:
        """Each frame, not yet converted, with its seconds since the first."""
        self.frames, self.duration_s, self.paused_s = 0, 0.0, 0.0
        with _opened(self.path) as (container, stream):
            stream.thread_type = "AUTO"
            self.stated_s = _stated_s(container, stream)
            first, step, clock, seconds = None, 0.0, 0.0, 0.0
            for frame in self._decoded(container, stream):
                if (stamp := _stamp(container, frame)) is not None:
                    first = stamp if first is None else first
                    step = stamp - first - clock
                clock += step
                if not self.fps and (frame.time is None or _has_no_clock(container)):
                    raise InputError(
                        f"{self.path.name}: it holds no timestamps, so speeds would be a guess. "
                        "Give its true frame rate with --fps."
                    )
                if not self.fps and step < 0:
                    raise InputError(
                        f"{self.path.name}: its timestamps run backwards after {seconds:.1f} s. "
                        "Give its true frame rate with --fps."
                    )
                seconds = self.frames / self.fps if self.fps else clock
                if self.until_s and seconds >= self.until_s:
                    return
                self.frames += 1
                self.paused_s += step if step > PAUSE_S and not self.fps else 0
                self.duration_s = seconds + (1 / self.fps if self.fps else step)
                yield seconds, frame
            if container.format.name == "mpegts" and _ends_mid_packet(self.path):
                raise self._broken("is cut off")
            if clock + step < self.stated_s - max(MISSING_S * (not stream.frames), 3 * step):
                raise self._broken(f"is cut off: of the {self.stated_s:.1f} s it states, it ends")
        if self.frames < 2:
            raise InputError(f"{self.path.name}: it holds a single picture. Give a video.")

    def _decoded(self, container: Any, stream: Any) -> Iterator[Any]:
        try:
            for packet in container.demux(stream):
                frames = packet.decode()
                if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                    raise self._broken("is damaged or cut off")
                yield from frames
        except av.FFmpegError as error:
            raise self._broken("is damaged or cut off") from error

    def _broken(self, problem: str) -> InputError:
        usable = int(self.duration_s - 0.5)
        part = f", or use the part before with --until-s {usable}" if usable > 0 else ""
        return InputError(
            f"{self.path.name}: the video {problem} after {self.duration_s:.1f} s. Copy or export "
            f"it again{part}."
        )


def _stamp(container: Any, frame: Any) -> float | None:
    """An AVI knows only when frames are decoded, and not even that for the last few."""
    if container.format.name != "avi":
        return frame.time
    return None if frame.dts is None else float(frame.dts * frame.time_base)


def _ends_mid_packet(path: Path) -> bool:
    """A transport stream states no length, but its packets have one of three sizes."""
    return all(path.stat().st_size % size for size in (188, 192, 204))


def _has_no_clock(container: Any) -> bool:
    """For a bare stream FFmpeg makes up 25 frames a second."""
    return bool(container.format.flags & av.format.Flags.no_timestamps.value)


def _stated_s(container: Any, stream: Any) -> float:
    if _has_no_clock(container):
        return 0.0
    # Of an AVI that lost its index, FFmpeg reports only the length that is left.
    if container.format.name == "avi" and stream.frames:
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return float((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base


def write_video(path: Path, images: Iterable[tuple[float, Image]], *, quality: int = 23) -> None:
    """H.264, from pictures of even width and height with their seconds. Lower is sharper."""
    with av.open(str(path.absolute()), "w") as container:
        options = {"preset": "superfast", "crf": str(quality)}
        stream: Any = container.add_stream("h264", options=options, time_base=_TICK)
        # One thread, so that every machine writes the same bytes.
        stream.thread_count = 1
        for number, (seconds, image) in enumerate(images):
            if number == 0:
                stream.height, stream.width = image.shape[:2]
            planes: Any = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts, frame.time_base = round(seconds / _TICK), _TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
