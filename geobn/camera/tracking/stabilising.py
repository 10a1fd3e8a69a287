"""Aligning each frame with the first."""

import cv2
import numpy as np

from geobn.arrays import FloatArray
from geobn.camera.calibration import through
from geobn.camera.video import Image

WIDTH_PX = 640
CELLS, PER_CELL = 6, 4
AGREE_PX, STILL_PX = 1.0, 0.3
LEAST_MARKS = 12
# Vehicles and a burnt-in clock also move as one, but do not span this share of the frame.
LEAST_SPAN = 0.2
STRIP_SHIFT = 0.05


class Stabiliser:
    """Follows landmarks from a key frame, which is renewed only when the light has changed."""

    def __init__(self, first: Image) -> None:
        height, width = first.shape[:2]
        self._size = (min(width, WIDTH_PX), round(height * min(1, WIDTH_PX / width)))
        across, down = width / self._size[0], height / self._size[1]
        self._enlarge = np.array([[across, 0, across / 2], [0, down, down / 2], [0, 0, 1]])
        self._first_to_key = self._key_to_now = np.eye(3)
        self._set_key(self._detail(first))
        #: The furthest that the picture has moved, as a share of its width.
        self.largest_shift = 0.0
        #: Whether the latest frame could not be aligned, though a good many before it could.
        self.lost = False
        self._firm_frames = 0

    def motion(self, image: Image) -> FloatArray | None:
        """The homography from the first frame to this one, or None if nothing has moved."""
        if len(self._marks) >= LEAST_MARKS:
            self._follow(self._detail(image))
        moved = self._key_to_now @ self._first_to_key
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]]) * self._size
        shift = np.abs(through(moved, corners) - corners).max()
        if shift < 2 * STILL_PX and not self.largest_shift:
            return None
        self.largest_shift = max(self.largest_shift, shift / self._size[0])
        return self._enlarge @ moved @ np.linalg.inv(self._enlarge)

    def _detail(self, image: Image) -> Image:
        """Contrast with the surroundings, which a change of exposure leaves alone."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        grey = cv2.add(cv2.resize(grey, self._size, interpolation=cv2.INTER_AREA), np.full(1, 8.0))
        return cv2.divide(grey, cv2.blur(grey, (31, 31)), scale=100)

    def _set_key(self, detail: Image) -> None:
        found = cv2.goodFeaturesToTrack(detail, 2000, 0.02, 10, blockSize=5)
        marks = np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)
        # The strongest few in each part of the frame, so that traffic cannot outvote the scenery.
        cell = (marks * CELLS // self._size) @ [1, CELLS]
        rank = np.tril(cell == cell[:, None], -1).sum(axis=1)
        self._key, self._marks, self._most = detail, marks[rank < PER_CELL], 0

    def _follow(self, detail: Image) -> None:
        found, agree = self._match(detail, self._key_to_now)
        if found is None:
            # A jolt can be further than the landmarks are searched for.
            jolt, _ = cv2.phaseCorrelate(self._key.astype(np.float32), detail.astype(np.float32))
            found, agree = self._match(
                detail, np.array([[1, 0, jolt[0]], [0, 1, jolt[1]], [0, 0, 1]])
            )
        self.lost = found is None and self._firm_frames >= 5
        if found is None:
            return
        self._firm_frames += agree >= 3 * LEAST_MARKS
        self._key_to_now, self._most = found, max(self._most, agree)
        if agree < 0.5 * self._most:
            self._first_to_key, self._key_to_now = found @ self._first_to_key, np.eye(3)
            self._set_key(detail)

    def _match(self, detail: Image, guess: FloatArray) -> tuple[FloatArray | None, int]:
        """The homography from the key frame, and how many landmarks agree on it."""
        marks = self._marks
        start = np.nan_to_num(through(guess, marks)).astype(np.float32)
        now, seen, _ = cv2.calcOpticalFlowPyrLK(
            self._key,
            detail,
            marks,
            start,
            winSize=(16, 16),
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        marks, now = marks[seen.ravel() > 0], now[seen.ravel() > 0]
        if len(marks) < LEAST_MARKS:
            return None, 0
        fitted, inliers = cv2.findHomography(marks, now, cv2.RANSAC, AGREE_PX, maxIters=300)
        agree = np.zeros(len(marks), bool) if fitted is None else inliers.ravel() > 0
        still = np.hypot(*(now - marks).T) < STILL_PX
        if still.sum() >= 0.7 * agree.sum() and self._spans(marks[still]):
            return np.eye(3), int(max(agree.sum(), still.sum()))
        if self._spans(marks[agree]):
            return fitted.astype(float), int(agree.sum())
        return self._match_strip(marks, now, still)

    def _match_strip(self, marks: Image, now: Image, still: Image) -> tuple[FloatArray | None, int]:
        """Where only the road's markings stand out, they fix a shift, turn and zoom but no tilt."""
        fitted, inliers = cv2.estimateAffinePartial2D(marks, now, ransacReprojThreshold=AGREE_PX)
        agree = 0 if fitted is None else int(inliers.sum())
        if agree < max(1.5 * LEAST_MARKS, 0.5 * len(self._marks)):
            return None, 0
        if still.sum() >= 0.7 * agree:
            return np.eye(3), agree
        # On a blank road the landmarks could be a convoy, but that soon drives further than this.
        near = np.median(np.hypot(*(now - marks).T)) < STRIP_SHIFT * self._size[0]
        return (np.vstack([fitted, [0, 0, 1]]), agree) if near else (None, 0)

    def _spans(self, marks: Image) -> bool:
        if len(marks) < max(LEAST_MARKS, 0.25 * len(self._marks)):
            return False
        return bool(cv2.contourArea(cv2.convexHull(marks)) >= LEAST_SPAN * np.prod(self._size))
