"""Finding what differs from the empty road."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain

import cv2
import numpy as np

from geobn.arrays import BoolArray, FloatArray
from geobn.camera.tracking.boxes import Detections, inside_frame
from geobn.camera.tracking.frames import Frame
from geobn.camera.tracking.outlines import parts
from geobn.camera.video import Image

# The first background is the median of this much video, held in at most this much memory.
OPENING_S, OPENING_BYTES, OPENING_SAMPLES = 15.0, 150_000_000, 15
LEAST_CONTRAST, NOISES = 11, 5
LEARNING_S = 4.0
# Longer than any red light. After it a vehicle is parked, and becomes part of the background.
PARKED_S = 240.0
LEAST_AREA_PX = 12
# A soft change by less than this share of the brightness is shade or glare.
SHADE = 0.3
_NEAR, _AROUND, _BETWEEN = (np.ones((n, n), np.uint8) for n in (3, 5, 11))
_SPARSE = np.s_[4::8, 4::8]


def detect_motion(frames: Iterable[Frame], join_px: int) -> Iterator[Detections]:
    """Pieces within ``join_px`` of each other are one vehicle."""
    frames, opening = iter(frames), []
    for frame in frames:
        opening.append(frame)
        if frame.seconds >= OPENING_S or len(opening) * frame.image.nbytes > OPENING_BYTES:
            break
    picks = np.unique(np.linspace(0, len(opening) - 1, OPENING_SAMPLES).astype(int))
    background = _Background([opening[each] for each in picks], join_px)
    for frame in chain((opening.pop(0) for _ in range(len(opening))), frames):
        boxes, own = background.find(replace(frame, image=frame.steadied()))
        own &= inside_frame(boxes, frame.image.shape[1::-1], frame.motion)
        yield Detections(
            frame.seconds, boxes, own, np.ones(len(boxes), bool), np.full(len(boxes), "")
        )


def _captions(samples: list[Frame]) -> Image:
    """Burnt-in text: edges that keep their place in the picture while the scenery shakes."""

    def lasting(images: Iterable[Image]) -> Image:
        edges = (_strongest(cv2.morphologyEx(each, cv2.MORPH_GRADIENT, _NEAR)) for each in images)
        return (reduce(np.minimum, edges) > 60).astype(np.uint8)

    scenery = cv2.dilate(lasting(each.steadied() for each in samples), _AROUND)
    fixed = cv2.subtract(lasting(each.image for each in samples), scenery)
    return cv2.dilate(255 * fixed, _AROUND, iterations=4)


def _gain(image: Image, reference: Image, usable: Image | None = None) -> tuple[float, ...]:
    """How much brighter each colour is than in the reference, as exposure changes."""
    ratio = (image[_SPARSE] + np.float32(1)) / (reference[_SPARSE] + np.float32(1))
    chosen = ratio[usable] if usable is not None and usable.mean() > 0.2 else ratio.reshape(-1, 3)
    return (*np.median(chosen, axis=0).tolist(), 0.0)


def _strongest(colours: Image) -> Image:
    blue, green, red = cv2.split(colours)
    return cv2.max(cv2.max(blue, green), red)


def _above(values: Image, limit: float) -> Image:
    return cv2.threshold(values, limit, 255, cv2.THRESH_BINARY)[1]


def _without_soft_shade(excess: Image, empty: Image, threshold: float) -> Image:
    """What has changed much or sharply, and what has changed a little between such places."""
    sharp = cv2.subtract(excess, cv2.erode(excess, _AROUND))
    strong = cv2.addWeighted(excess, 1, cv2.extractChannel(empty, 1), -SHADE, 0)
    sure = cv2.medianBlur(_above(cv2.max(sharp, strong), threshold), 3)
    return _above(excess, threshold) & cv2.morphologyEx(sure, cv2.MORPH_CLOSE, _BETWEEN)


def _median(images: list[Image]) -> Image:
    """By exchanging whole images, which is many times faster than sorting each pixel."""
    for sweep in range(len(images)):
        for i in range(sweep % 2, len(images) - 1, 2):
            images[i : i + 2] = cv2.min(images[i], images[i + 1]), cv2.max(images[i], images[i + 1])
    return images[len(images) // 2]


class _Background:
    """Learns only where nothing is found, so that a vehicle may wait without fading."""

    def __init__(self, frames: list[Frame], join_px: int) -> None:
        samples = [each.steadied() for each in frames]
        self._usable = cv2.bitwise_not(_captions(frames))
        levelled = [cv2.multiply(each, _gain(samples[0], each)) for each in samples]
        self._mean: Image = _median(levelled).astype(np.float32)
        self._join = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (join_px | 1, join_px | 1))
        self._previous, self._seconds = samples[0], 0.0
        self._free: Image = np.full(samples[0].shape[:2], 255, np.uint8)
        self._covered_s = np.zeros(samples[0].shape[:2], np.uint8)

    def find(self, frame: Frame) -> tuple[FloatArray, BoolArray]:
        image = frame.image
        gain = _gain(image, self._mean, self._free[_SPARSE] > 0)
        if max(abs(each - 1) for each in gain[:3]) > 0.005:
            self._mean = cv2.transform(self._mean, np.diag(gain[:3]))
        empty = cv2.convertScaleAbs(self._mean)
        noise = np.median(_strongest(cv2.absdiff(image[_SPARSE], empty[_SPARSE])))
        threshold = max(LEAST_CONTRAST, NOISES * float(noise))
        # Beyond every neighbour, so that a lane line may tremble by a pixel.
        low, high = cv2.erode(empty, _NEAR), cv2.dilate(empty, _NEAR)
        excess = _strongest(cv2.max(cv2.subtract(image, high), cv2.subtract(low, image)))
        mask = _without_soft_shade(excess, empty, threshold)
        if frame.motion is not None:
            usable = cv2.min(frame.steadied(self._usable, cv2.BORDER_CONSTANT), self._usable)
            mask &= _above(usable, 254)
        mask = cv2.morphologyEx(cv2.medianBlur(mask, 3), cv2.MORPH_CLOSE, self._join)

        found, taken, stale = [], np.zeros_like(mask), np.zeros_like(mask)
        for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            _, _, width, height = cv2.boundingRect(outline)
            if width * height < LEAST_AREA_PX:
                continue
            # What a vehicle leaves behind, or a cloud's shadow, has no outline in this frame.
            if _sharpness(image, outline) - _sharpness(empty, outline) > threshold / 3:
                found += parts(outline)
                cv2.drawContours(taken, [outline], 0, [255], cv2.FILLED)
            else:
                cv2.drawContours(stale, [outline], 0, [255], cv2.FILLED)
        self._learn(frame, taken, stale, threshold)
        table = np.array(found, float).reshape(-1, 2, 4)
        return table[:, 0], table[:, 1] > 0

    def _learn(self, frame: Frame, taken: Image, stale: Image, threshold: float) -> None:
        image = frame.image
        self._free = cv2.bitwise_not(cv2.dilate(taken, _NEAR, iterations=2))
        rate = min(1, (frame.seconds - self._seconds) / LEARNING_S)
        cv2.accumulateWeighted(image, self._mean, rate, self._free)
        if int(frame.seconds) > int(self._seconds):
            self._covered_s = (self._covered_s + 1) & taken
            stale |= _above(self._covered_s, PARKED_S)
        if cv2.hasNonZero(stale):
            change = _strongest(cv2.absdiff(image, self._previous))
            still = ~_above(change, threshold)
            cv2.accumulateWeighted(
                image, self._mean, 1, cv2.dilate(stale, _NEAR, iterations=2) & still
            )
        self._previous, self._seconds = image, frame.seconds


def _sharpness(image: Image, outline: Image) -> float:
    """The mean contrast across an outline."""
    x, y = outline[:: 1 + len(outline) // 40, 0].T
    rows = (y + np.array([[-2], [2], [0], [0]])).clip(0, image.shape[0] - 1)
    around = image[rows, (x + np.array([[0], [0], [-2], [2]])).clip(0, image.shape[1] - 1)]
    return float(np.ptp(around, axis=0).max(axis=1).mean())
