"""Finding what differs from the empty road."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, pairwise

import cv2
import numpy as np

from geobn.arrays import BoolArray, FloatArray
from geobn.camera.calibration import Calibration
from geobn.camera.lens import slopes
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
# Pieces this close are one vehicle, and so is a blob this small, whatever its shape.
JOIN_M, ONE_VEHICLE_M2 = 0.5, 2.0
# A soft change by less than this share of the brightness is shade or glare.
SHADE = 0.3
_NEAR, _AROUND, _BETWEEN = (np.ones((n, n), np.uint8) for n in (3, 5, 11))
_SPARSE = np.s_[4::8, 4::8]


@dataclass(frozen=True)
class Scale:
    """Pixels to the metre across the line of sight, which changes evenly over a frame."""

    #: In the middle of the control points.
    usual: float
    plane: FloatArray

    @classmethod
    def of(cls, view: Calibration, shrink: float = 1.0) -> "Scale":
        middle = view.points.pixels[~view.blunder].mean(axis=0)
        usual = shrink / np.linalg.svd(slopes(view.to_metres, middle), compute_uv=False)[1]
        nearness = view.matrix[2] / (view.matrix[2] @ [*middle, 1])
        return cls(usual, usual * nearness / [shrink, shrink, 1])

    def at(self, x: float, y: float) -> float:
        return float(self.plane @ (x, y, 1))


def detect_motion(frames: Iterable[Frame], scale: Scale) -> Iterator[Detections]:
    frames, opening = iter(frames), []
    for frame in frames:
        opening.append(frame)
        if frame.seconds >= OPENING_S or len(opening) * frame.image.nbytes > OPENING_BYTES:
            break
    if not opening:
        return
    picks = np.unique(np.linspace(0, len(opening) - 1, OPENING_SAMPLES).astype(int))
    # A picture that is still fading in says little of the road.
    light = np.array([opening[each].image[_SPARSE].mean() for each in picks])
    background = _Background([opening[n] for n in picks[light >= np.median(light) / 2]], scale)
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


def _empty_road(samples: list[Image]) -> Image:
    """Each pixel's median while nothing moved near it: a slow car can cover it most of the time."""
    changes = (_strongest(cv2.absdiff(*pair)) for pair in pairwise(samples))
    moved: list[Image] = [cv2.dilate(_above(each, 2 * LEAST_CONTRAST), _AROUND) for each in changes]
    if not moved:
        return samples[0]
    busy = [a & b for a, b in pairwise([moved[0], *moved, moved[-1]])]
    ever_calm, extreme = ~reduce(np.bitwise_and, busy), np.zeros_like(moved[0])
    masked = []
    for sample, skip in zip(samples, busy, strict=True):
        # Black and white by turns, which leaves the median among the other samples.
        masked.append(cv2.copyTo(cv2.merge([extreme] * 3), skip & ever_calm, sample.copy()))
        extreme = extreme ^ skip
    return _median(masked)


class _Background:
    """Learns only where nothing is found, so that a vehicle may wait without fading."""

    def __init__(self, frames: list[Frame], scale: Scale) -> None:
        self._scale = scale
        join_px = int(np.clip(JOIN_M * scale.usual, 3, 21))
        samples = [each.steadied() for each in frames]
        self._usable = cv2.bitwise_not(_captions(frames))
        levelled = [cv2.multiply(each, _gain(samples[0], each)) for each in samples]
        self._mean: Image = _empty_road(levelled).astype(np.float32)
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
            x, y, width, height = cv2.boundingRect(outline)
            if width * height < LEAST_AREA_PX:
                continue
            if _is_a_thing(outline, image, self._previous, empty, threshold):
                found += parts(
                    outline, ONE_VEHICLE_M2 * self._scale.at(x + width / 2, y + height) ** 2
                )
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


def _is_a_thing(
    outline: Image, image: Image, previous: Image, empty: Image, threshold: float
) -> bool:
    """What a vehicle leaves behind, or a cloud's shadow, neither moves nor has its own edge."""
    x, y = outline[:: 1 + len(outline) // 40, 0].T
    rows = (y + np.array([[-2], [2], [0], [0]])).clip(0, image.shape[0] - 1)
    columns = (x + np.array([[0], [0], [-2], [2]])).clip(0, image.shape[1] - 1)
    now, before, road = (each[rows, columns].astype(np.int16) for each in (image, previous, empty))
    sharper = np.ptp(now, axis=0).max(axis=1) - np.ptp(road, axis=0).max(axis=1)
    edged, edgeless = (np.mean(sign * sharper > threshold) for sign in (1, -1))
    moving = np.mean(np.abs(now - before).max(axis=(0, 2)) > 2 * threshold)
    return bool(edged > max(edgeless, 0.2) or (moving > 0.3 and edged > 0.1))
