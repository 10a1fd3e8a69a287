"""Linking boxes from frame to frame into tracks.

A track moves at a steady speed on the ground, so its box is predicted to speed up and grow as it
comes nearer. Each edge of a box is evidence by itself: a vehicle half out of the frame, or in
one blob with another, is followed by the edges that are still its own.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries
from geobn.camera.calibration import Calibration, through
from geobn.camera.tracking.boxes import (
    EDGES,
    OUTWARD,
    OWN,
    Detections,
    area,
    bottom_centre,
    intersection,
    remapped,
)

TOP_SPEED_MPS = 45.0
LEAST_OVERLAP = 0.15
#: Sightings that make a track established.
ESTABLISHED = 4
# How long a new and an established track live unseen.
NEW_S, COAST_S = 0.25, 1.5
MEMORY_S = 0.5
# How far an edge may be from its prediction, as a share of the box.
EDGE_SLACK, LEAP = 0.25, 0.4
# Neither braking nor the noise in a box changes a known velocity faster than this.
MOST_MPS2 = 8.0
CELL_M = 3.0
_TRACK = np.dtype(
    [
        ("id", int),
        ("hits", int),
        ("seen_s", float),
        #: Of the box's bottom centre, on the ground.
        ("xy", float, 2),
        ("velocity", float, 2),
        #: The box's width and height, freed of perspective.
        ("size", float, 2),
    ]
)


def link(frames: Sequence[Detections], view: Calibration, *, blobs: bool) -> pd.DataFrame:
    """Rows of track, seconds, edges, whether each is its own, and label. All pixels are ideal.

    With ``blobs``, one box may hold several vehicles. Those that come into view as one and part
    later are known only in hindsight, so the frames are first linked backwards.
    """
    starts = boundaries(np.array([len(frame.boxes) for frame in frames]))
    shared = np.zeros(starts[-1], bool)
    backward = _Linker(view, blobs, shared).run(frames, starts, -1) if blobs else None
    rows = _Linker(view, blobs, shared).run(frames, starts, 1)
    if backward is not None:
        rows = pd.concat([_lead_ins(rows, backward), rows], ignore_index=True)
    labels = np.concatenate([frame.labels for frame in frames])
    sure = np.concatenate([frame.sure for frame in frames])
    rows = rows.assign(label=labels[rows.detection], clear=rows.alone & sure[rows.detection])
    return rows.drop(columns="alone").sort_values(["track", "seconds"])


def _lead_ins(forward: pd.DataFrame, backward: pd.DataFrame) -> pd.DataFrame:
    """The stretch that each track spent in a shared blob just before it was first seen alone."""
    first = forward.drop_duplicates("track").set_index("detection").track
    backward = backward.sort_values("track", kind="stable")
    last_alone = backward.detection.where(backward.alone).groupby(backward.track).ffill()
    owner = last_alone.map(first)
    return backward.assign(track=owner)[owner.notna() & ~backward.alone].astype({"track": int})


class _Linker:
    def __init__(self, view: Calibration, blobs: bool, shared: BoolArray) -> None:
        self._view, self._blobs = view, blobs
        #: By detection, whether it is known to hold several vehicles. It is added to here.
        self._shared = shared
        self._frame = remapped(np.array([[0, 0, *view.size]], float), view.lens.ideal)[0]
        self._pixel_slack = 0.004 * max(view.size)
        self._tracks, self._born = np.zeros(0, _TRACK), 0
        #: How vehicles last moved in each cell, as the first guess for a new one there.
        self._usual: dict[tuple[float, ...], FloatArray] = {}
        self._rows = [np.empty((0, 12))]

    def run(self, frames: Sequence[Detections], starts: IntArray, way: int) -> pd.DataFrame:
        before = 0.0
        for frame, start in list(zip(frames, starts, strict=False))[::way]:
            if len(self._tracks) or len(frame.boxes):
                self._step(frame, start, abs(frame.seconds - before))
            before = frame.seconds
        columns = ["track", "detection", "alone", "seconds", *EDGES, *OWN]
        kinds = {"track": int, "detection": int} | dict.fromkeys(["alone", *OWN], bool)
        return pd.DataFrame(np.vstack(self._rows), columns=columns).astype(kinds)

    def _nearness(self, pixels: FloatArray) -> FloatArray:
        return (pixels @ self._view.matrix[2, :2] + self._view.matrix[2, 2])[:, None]

    def _place(self, boxes: FloatArray) -> tuple[FloatArray, FloatArray]:
        foot = bottom_centre(boxes)
        return through(self._view.matrix, foot), (boxes[:, 2:] - boxes[:, :2]) / self._nearness(
            foot
        )

    def _predict(self, seconds: float, elapsed: float) -> FloatArray:
        """Move the tracks on, drop those that are gone, and give the boxes of the rest."""
        tracks = self._tracks
        tracks["xy"] += tracks["velocity"] * elapsed
        foot = through(self._view.inverse, tracks["xy"])
        size = tracks["size"] * self._nearness(foot)
        boxes = np.hstack([foot - size * [0.5, 1], foot + size * [0.5, 0]])
        patience = np.where(tracks["hits"] < ESTABLISHED, NEW_S, COAST_S)
        alive = np.abs(seconds - tracks["seen_s"]) <= np.maximum(patience, 1.5 * elapsed)
        alive &= intersection(boxes, self._frame[None])[:, 0] > 0
        self._tracks = tracks[alive]
        return boxes[alive]

    def _step(self, frame: Detections, start: int, elapsed: float) -> None:
        predicted = self._predict(frame.seconds, elapsed)
        boxes, own = frame.boxes.copy(), frame.own.copy()
        shared = self._shared[start : start + len(boxes)]
        unused = frame.sure & ~shared
        if len(predicted) and len(boxes):
            visible = predicted.clip(np.tile(self._frame[:2], 2), np.tile(self._frame[2:], 2))
            common = intersection(visible, boxes)
            match = self._assign(frame, visible, common)
            if self._blobs:
                self._find_groups(match, common / area(visible)[:, None], shared)
                for track, piece in self._pieces(match, common, visible, boxes):
                    whole = match[track]
                    wider = OUTWARD * (boxes[piece] - boxes[whole]) > 0
                    boxes[whole, wider], own[whole, wider] = boxes[piece, wider], own[piece, wider]
                    unused[piece] = False
            found = np.flatnonzero(match >= 0)
            match = match[found]
            unused[match] = False
            edges = own[match] & _owned(predicted[found], boxes[match], match, shared[match])
            fitted = self._update(
                found,
                predicted[found],
                boxes[match],
                edges,
                own[match],
                shared[match],
                frame.seconds,
            )
            self._record(self._tracks[found], start + match, frame.seconds, fitted, edges)
        if unused.any():
            new = self._start(boxes[unused], frame.seconds)
            self._record(
                new, start + np.flatnonzero(unused), frame.seconds, boxes[unused], own[unused]
            )

    def _assign(self, frame: Detections, visible: FloatArray, common: FloatArray) -> IntArray:
        """Each track's box, or -1."""
        tracks, mine, theirs = self._tracks, area(visible)[:, None], area(frame.boxes)
        overlap = common / (mine + theirs - common)
        fits = (overlap > LEAST_OVERLAP) | (common > 0.7 * np.minimum(mine, theirs))
        # One whose motion is known takes no box that it would have to leap to.
        slack = LEAP * np.tile(visible[:, 2:] - visible[:, :2], 2) + self._pixel_slack
        near = (np.abs(frame.boxes - visible[:, None]) < slack[:, None]).reshape(*fits.shape, 2, 2)
        fits &= np.all(near.any(axis=2), axis=2) | (tracks["hits"] < ESTABLISHED)[:, None]
        # An established track comes before a new one, and a sure box before a doubtful one.
        worth = np.where(fits, 0.2 + overlap, 0) * np.where(frame.sure, 1, 0.5)
        worth *= np.where(tracks["hits"] < ESTABLISHED, 0.6, 1)[:, None]
        if (new := tracks["hits"] == 1).any():
            # Its speed is not known yet, so it may have left its old box altogether.
            apart = np.linalg.norm(tracks["xy"][new, None] - self._place(frame.boxes)[0], axis=2)
            reach = TOP_SPEED_MPS * np.abs(frame.seconds - tracks["seen_s"][new, None])
            alike = np.minimum(mine[new], theirs) > 0.4 * np.maximum(mine[new], theirs)
            worth[new] = np.fmax(worth[new], 0.1 * (1 - apart / reach) * (alike & frame.sure))
        rows, columns = linear_sum_assignment(worth, maximize=True)
        match = np.full(len(tracks), -1)
        match[rows] = np.where(worth[rows, columns] > 0, columns, -1)
        return match

    def _find_groups(self, match: IntArray, covered: FloatArray, shared: BoolArray) -> None:
        """Put an established track without a box of its own into the blob that covers it."""
        established = self._tracks["hits"] >= ESTABLISHED
        for track in np.flatnonzero((match < 0) & established & (covered.max(axis=1) > 0.6)):
            blob = covered[track].argmax()
            # A speck of this vehicle's blob is not a second vehicle.
            size = self._tracks["size"].prod(axis=1)
            others = (match == blob) & established
            if not others.any() or size[track] > 0.12 * size[others].max():
                match[(match == blob) & ~established] = -1
                match[track] = blob
                shared[blob] |= others.any()

    def _pieces(
        self, match: IntArray, common: FloatArray, visible: FloatArray, boxes: FloatArray
    ) -> IntArray:
        """Pairs of a track and a small spare box inside its own: a roof above a dark window."""
        spare = np.bincount(match + 1, minlength=len(boxes) + 1)[1:] == 0
        small = area(boxes) < 0.3 * area(visible)[:, None]
        return np.argwhere((match >= 0)[:, None] & spare & small & (common > 0.7 * area(boxes)))

    def _update(
        self,
        found: IntArray,
        predicted: FloatArray,
        boxes: FloatArray,
        own: BoolArray,
        open_: BoolArray,
        shared: BoolArray,
        seconds: float,
    ) -> FloatArray:
        """Correct the tracks, and give their boxes with the hidden edges filled in."""
        tracks = self._tracks[found]
        miss = boxes - predicted
        low, high, both = miss[:, :2], miss[:, 2:], own[:, :2] & own[:, 2:]
        # Where a box suddenly grows or shrinks, the quieter edge tells the motion.
        steady = np.abs(high - low) < EDGE_SLACK * (predicted[:, 2:] - predicted[:, :2])
        shift = np.where(steady, (low + high) / 2, np.where(np.abs(low) < np.abs(high), low, high))
        shift = np.where(both, shift, low * own[:, :2] + high * own[:, 2:])
        # With neither edge to go by, a vehicle at least stays within its blob.
        pushed = shared[:, None] & ~own[:, :2] & ~own[:, 2:]
        shift += pushed * ((low * open_[:, :2]).clip(0) + (high * open_[:, 2:]).clip(max=0))
        moved = predicted + np.tile(shift, 2)
        # Alone, a vehicle is at least as large as its box.
        beyond = OUTWARD * (OUTWARD * (boxes - moved)).clip(0)
        fitted = np.where(own, boxes, moved + beyond * ~shared[:, None])

        elapsed = np.abs(seconds - tracks["seen_s"])
        gain = np.maximum(1 / tracks["hits"], 1 - np.exp(-elapsed / MEMORY_S)) / elapsed
        xy, size = self._place(fitted)
        surprise = through(self._view.matrix, bottom_centre(moved)) - tracks["xy"]
        change = np.nan_to_num(surprise) * gain[:, None]
        most = MOST_MPS2 * elapsed * np.maximum(1, (2 * ESTABLISHED / tracks["hits"]) ** 3)
        tracks["velocity"] += change / np.maximum(1, np.hypot(*change.T) / most)[:, None]
        tracks["xy"], tracks["hits"] = xy, tracks["hits"] + ~shared
        tracks["size"][~shared] = size[~shared]
        hidden = ~own.any(axis=1)
        queued = shared & (np.hypot(*tracks["velocity"].T) < 1)
        tracks["seen_s"][~hidden | queued] = seconds
        self._tracks[found] = tracks
        known = tracks[(tracks["hits"] >= ESTABLISHED) & ~shared]
        cells = map(tuple, (known["xy"] // CELL_M).tolist())
        self._usual.update(zip(cells, known["velocity"], strict=True))
        return fitted

    def _start(self, boxes: FloatArray, seconds: float) -> np.ndarray:
        new = np.zeros(len(boxes), _TRACK)
        new["id"], new["hits"], new["seen_s"] = self._born + np.arange(len(new)), 1, seconds
        new["xy"], new["size"] = self._place(boxes)
        cells = map(tuple, (new["xy"] // CELL_M).tolist())
        new["velocity"] = [self._usual.get(cell, (0, 0)) for cell in cells]
        self._tracks, self._born = np.concatenate([self._tracks, new]), self._born + len(new)
        return new

    def _record(
        self,
        tracks: np.ndarray,
        detection: IntArray,
        seconds: float,
        boxes: FloatArray,
        own: BoolArray,
    ) -> None:
        alone, when = ~self._shared[detection], np.full(len(tracks), seconds)
        self._rows.append(np.column_stack([tracks["id"], detection, alone, when, boxes, own]))


def _owned(
    predicted: FloatArray, boxes: FloatArray, match: IntArray, shared: BoolArray
) -> BoolArray:
    """In a shared blob, an edge is that of the outermost vehicle, if it was expected there."""
    if not shared.any():
        return np.ones(boxes.shape, bool)
    reach = OUTWARD * predicted
    outermost = np.full((match.max() + 1, 4), -np.inf)
    np.maximum.at(outermost, match, reach)
    slack = EDGE_SLACK * np.tile(predicted[:, 2:] - predicted[:, :2], 2)
    expected = (reach >= outermost[match] - 0.2 * slack) & (np.abs(boxes - predicted) < slack)
    # Otherwise a stray track could ride on another vehicle's edges for ever.
    size = area(predicted)
    behind = (intersection(predicted, predicted) > 0.7 * size[:, None]) & (size > size[:, None])
    return ~shared[:, None] | (
        expected & ~(behind & (match == match[:, None])).any(axis=1)[:, None]
    )
