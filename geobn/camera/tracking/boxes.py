"""Boxes as rows of left, top, right and bottom, and the classes of what is in them."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from geobn.arrays import BoolArray, FloatArray
from geobn.camera.calibration import through
from geobn.camera.lens import Mapping

EDGES = ["left", "top", "right", "bottom"]
#: For each edge, whether it is the vehicle's own and not the frame's or another vehicle's.
OWN = [f"own_{edge}" for edge in EDGES]
OUTWARD = np.array([-1, -1, 1, 1])
_CLASSES = {
    "motorcycle": r"motor|moped|scooter",
    "bicycle": r"cycl|bike",
    "person": r"person|pedestrian|people",
    "bus": r"\bbus|coach|\btram\b",
    "truck": r"truck|lorry|hgv|trailer",
    "car": r"\bcars?\b|\bvan\b|taxi|suv|pickup|vehicle",
}


@cache
def road_user(label: str) -> str | None:
    """A detector's label as one of our classes, or None for anything else."""
    words = re.sub(r"[_-]", " ", label.lower())
    return next((name for name, pattern in _CLASSES.items() if re.search(pattern, words)), None)


@dataclass(frozen=True)
class Detections:
    """What was found in one frame."""

    seconds: float
    boxes: FloatArray
    #: The edges that are not the frame's.
    own: BoolArray
    #: Sure enough to start a track. The others may only continue one.
    sure: BoolArray
    labels: NDArray[np.str_]

    def subset(self, rows: BoolArray) -> "Detections":
        columns = (self.boxes, self.own, self.sure, self.labels)
        return Detections(self.seconds, *(each[rows] for each in columns))  # type: ignore[arg-type]


def area(boxes: FloatArray) -> FloatArray:
    return (boxes[:, 2:] - boxes[:, :2]).clip(1e-3).prod(axis=1)


def intersection(first: FloatArray, second: FloatArray) -> FloatArray:
    """The area that each of the first boxes shares with each of the second."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(
        first[:, None, :2], second[:, :2]
    )
    return sides.clip(0).prod(axis=2)


def bottom_centre(boxes: FloatArray) -> FloatArray:
    return np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]])


def remapped(boxes: FloatArray, mapping: Mapping) -> FloatArray:
    """Boxes through a nearly straight mapping, by the middles of their edges."""
    middles = np.repeat((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, 4, axis=1)
    edge, axis = np.arange(4), np.arange(4) % 2
    middles[:, edge, axis] = boxes
    return mapping(middles)[:, edge, axis]


def inside_frame(
    boxes: FloatArray, size: tuple[int, int], motion: FloatArray | None = None
) -> BoolArray:
    """The edges that are clear of the picture's border, in the first frame and in this one."""
    margin = 0.005 * max(size)
    clear = OUTWARD * (np.array([0, 0, *size]) - boxes) > margin
    if motion is not None:
        clear &= inside_frame(warped(boxes, motion), size)
    return clear


def warped(boxes: FloatArray, homography: FloatArray) -> FloatArray:
    return remapped(boxes, lambda pixels: through(homography, pixels))


def from_centres(boxes: FloatArray) -> FloatArray:
    """From rows of centre x and y, width and height."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
