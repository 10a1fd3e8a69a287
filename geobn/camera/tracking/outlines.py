"""Cutting the outline of overlapping vehicles apart.

A vehicle is nearly convex, so two that overlap make a waist: two notches that face each other.
The notches of one car, before and behind its cabin, both face upwards.
"""

from itertools import combinations

import cv2
import numpy as np

from geobn.arrays import BoolArray
from geobn.camera.video import Image

# As shares of the side of a square with the outline's area, and never less than LEAST_PX.
NOTCH_SHARE, LEAST_PX = 0.07, 2.0
#: The smaller part's least share of the area.
PART_SHARE = 0.1
# A waist is at most this many times the side of a square with the smaller part's area.
WAIST = 1.5
MOST_NOTCHES = 6

Part = tuple[tuple[int, int, int, int], BoolArray]


def parts(outline: Image, least_px2: float, cuts: Image | None = None) -> list[Part]:
    """Each vehicle's box, and which of its edges are its own and not made by a cut.

    An outline of less than ``least_px2`` stays whole.
    """
    cuts = np.empty((0, 2), int) if cuts is None else cuts
    if (waist := _waist(outline, least_px2)) is not None:
        cuts = np.vstack([cuts, outline[list(waist), 0]])
        return [part for half in _halves(outline, *waist) for part in parts(half, least_px2, cuts)]
    x, y, width, height = cv2.boundingRect(outline)
    extremes = (x, y, x + width - 1, y + height - 1)
    within = cuts[((cuts >= extremes[:2]) & (cuts <= extremes[2:])).all(axis=1)]
    own = np.asarray((np.abs(np.tile(within, 2) - extremes) > 1).all(axis=0))
    return [((x, y, x + width, y + height), own)]


def _halves(outline: Image, first: int, second: int) -> tuple[Image, Image]:
    return outline[first : second + 1], np.vstack([outline[second:], outline[: first + 1]])


def _waist(outline: Image, least_px2: float) -> tuple[int, int] | None:
    area = cv2.contourArea(outline)
    corners: Image = cv2.convexHull(outline, returnPoints=False).ravel()
    if area < max(40, least_px2) or cv2.contourArea(outline[corners]) < 1.06 * area:
        return None
    notches = _notches(outline, np.sort(corners), max(LEAST_PX, NOTCH_SHARE * np.sqrt(area)))
    best, narrowest = None, WAIST
    for (first, facing), (second, other) in combinations(notches, 2):
        across = complex(*(outline[second, 0] - outline[first, 0]))
        opposed = (facing / other).real < -0.3 and (across / facing).real > 0.5 * abs(across)
        if not opposed:
            continue
        smaller = min(map(cv2.contourArea, _halves(outline, first, second)))
        if smaller > PART_SHARE * area and abs(across) < narrowest * np.sqrt(smaller):
            best, narrowest = (first, second), abs(across) / np.sqrt(smaller)
    return best


def _notches(outline: Image, corners: Image, least_px: float) -> list[tuple[int, complex]]:
    """The deepest point under each side of the hull, and the way into the outline from there."""
    points = outline[:, 0] @ np.array([1, 1j])
    inward = 1j * np.sign(cv2.contourArea(outline, oriented=True))
    found = []
    for start, end in zip(corners, np.append(corners[1:], corners[0] + len(points)), strict=True):
        side = points[end % len(points)] - points[start]
        if end - start < 2 * least_px or not side:
            continue
        facing = inward * side / abs(side)
        depth = ((points.take(range(start, end), mode="wrap") - points[start]) / facing).real
        if depth.max() >= least_px:
            found.append((depth.max(), int(start + depth.argmax()) % len(points), facing))
    found.sort(key=lambda each: -each[0])
    return sorted(each[1:] for each in found[:MOST_NOTCHES])
