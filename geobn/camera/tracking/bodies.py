"""Where a vehicle stands, from its box.

No point of a box is on the ground: its bottom is the nearest corner, and its centre floats. But
each edge is a plane through the camera that touches the vehicle. For a block with a known
heading, touching is linear in its position, length, width and height.
"""

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray, totals
from geobn.camera.calibration import Calibration, through
from geobn.camera.tracking.boxes import EDGES, OUTWARD, OWN, bottom_centre, road_user
from geobn.traffic.smoothing import smooth_tracks

#: The usual length, width and height, then how much each varies.
SIZES_M = {
    None: ((4.4, 1.8, 1.5), (2.5, 0.5, 0.6)),
    "car": ((4.4, 1.8, 1.5), (0.7, 0.2, 0.4)),
    "truck": ((7.0, 2.3, 2.7), (3.0, 0.3, 0.8)),
    "bus": ((11.0, 2.5, 3.1), (3.0, 0.2, 0.5)),
    "motorcycle": ((2.0, 0.7, 1.5), (0.4, 0.2, 0.4)),
    "bicycle": ((1.7, 0.6, 1.5), (0.3, 0.2, 0.4)),
    "person": ((0.5, 0.5, 1.7), (0.2, 0.2, 0.3)),
}
# An edge errs by this share of the frame, and this share of its box.
FRAME_ERROR, BOX_ERROR = 0.001, 0.03
# Errors persist from frame to frame, so a long track counts as no more than this many boxes.
INDEPENDENT_BOXES = 10
MOVING_MPS = 1.0
ROUNDS = 4
#: A car's outline, as shares of its length, width and height: at the sill, waist and roof.
CAR_SHAPE = np.array([(1, 1, 0), (1, 1, 0.6), (0.6, 0.85, 1)])
#: Anything longer than this is as long at its roof as at its wheels.
LONGEST_CAR_M = 6.5


def upright(view: Calibration) -> FloatArray:
    """The column that turns the ground's homography into a whole camera: one metre upwards.

    The focal length is the one that makes the map's axes square. A view from straight above
    leaves it open, and then it hardly matters.
    """
    usual = 0.9 * max(view.size)
    focal = usual * np.geomspace(0.2, 20, 400)
    inner = np.zeros((len(focal), 3, 3))
    inner[:, 0, 0], inner[:, 1, 1], inner[:, :, 2] = focal, focal, (*view.lens.centre, 1)
    east, north, origin = np.moveaxis(np.linalg.inv(inner) @ view.inverse, 2, 0)
    east_m, north_m = np.linalg.norm(east, axis=1), np.linalg.norm(north, axis=1)
    skew = ((east * north).sum(axis=1) / east_m / north_m) ** 2 + np.log(east_m / north_m) ** 2
    best = np.argmin(skew + (0.01 * np.log(focal / usual)) ** 2)
    up = np.cross(east[best], north[best]) / np.sqrt(east_m[best] * north_m[best])
    return inner[best] @ (up * -np.sign(up @ origin[best]))


def headings(track: IntArray, velocity: FloatArray) -> FloatArray:
    """Unit vectors, held while a vehicle stands; NaN for one that never moves."""
    speed = np.hypot(*velocity.T)[:, None]
    unit = pd.DataFrame(velocity / np.where(speed > MOVING_MPS, speed, np.nan))
    return unit.groupby(track).ffill().groupby(track).bfill().to_numpy()


def place_points(boxes: pd.DataFrame, view: Calibration, anchor: str) -> pd.DataFrame:
    """As `place_bodies`, taking one point of each whole box to be on the ground."""
    edges = boxes[EDGES].to_numpy()
    pixels = bottom_centre(edges) if anchor == "bottom" else (edges[:, :2] + edges[:, 2:]) / 2
    x, y = through(view.matrix, pixels).T
    whole = np.where(boxes[OWN].all(axis=1), 0, np.inf)
    return boxes.assign(x=x, y=y, length_m=np.nan, width_m=np.nan, doubt=whole)


def place_bodies(boxes: pd.DataFrame, view: Calibration) -> pd.DataFrame:
    """Add x, y, length_m and width_m to boxes in order of track and time.

    ``doubt`` is how many times less precise a position is than a whole, well-fitting box's.
    """
    track, seconds = pd.factorize(boxes.track)[0], boxes.seconds.to_numpy()
    edges, own = boxes[EDGES].to_numpy(), boxes[OWN].to_numpy()
    camera = np.insert(view.inverse, 2, upright(view), axis=1)
    planes = OUTWARD[:, None] * (camera[[0, 1, 0, 1]] - edges[..., None] * camera[2])
    # So that a plane's value at a point is in units of the edge's error.
    xy = through(view.matrix, bottom_centre(edges))
    depth = xy @ camera[2, :2] + camera[2, 3]
    error_px = FRAME_ERROR * max(view.size) + BOX_ERROR * np.tile(edges[:, 2:] - edges[:, :2], 2)
    planes /= (depth[:, None] * error_px)[..., None]
    level = planes[..., :2]

    labels = boxes.label.groupby(track).first()
    usual, spread = np.array([SIZES_M[road_user(each)] for each in labels]).swapaxes(0, 1)
    # A fourth size is the blur around every box. It is metres wide in the distance.
    usual = np.insert(usual, 3, 0, axis=1)
    spread = np.insert(spread, 3, FRAME_ERROR * max(view.size), axis=1)
    # A filled-in edge only keeps the equations solvable.
    trust = weight = np.where(own, 1.0, 1e-3)
    size = usual
    for _ in range(ROUNDS):
        along = headings(track, smooth_tracks(track, seconds, xy, 1.0)[1])
        turned = np.isfinite(along[:, 0])
        along = np.nan_to_num(along, nan=np.sqrt(0.5))
        axes = np.stack([along, along[:, ::-1] * [-1, 1]], axis=2)
        reach = np.concatenate([np.abs(level @ axes) / 2, planes[..., 2:3].clip(0)], axis=2)
        touching = CAR_SHAPE[((reach * size[track, None, :3]) @ CAR_SHAPE.T).argmax(axis=2)]
        reach *= np.where(size[track, None, :1] > LONGEST_CAR_M, 1, touching)
        reach = np.concatenate([reach, 1 / error_px[..., None]], axis=2)
        size, xy = _solve(track, level, reach, planes[..., 3], weight, usual, spread)
        miss = (level @ xy[..., None] + reach @ size[track, :, None])[..., 0] + planes[..., 3]
        # An edge is wrong if it fits far worse than the track's others do.
        usual_miss = pd.Series(np.abs(miss * own).max(axis=1)).groupby(track).transform("median")
        weight = trust / (1 + (miss / (2 * usual_miss.clip(1).to_numpy()[:, None])) ** 2)
    doubt = np.sqrt(_variance(level, weight) / _variance(level, np.ones_like(weight)))
    length_m, width_m = np.where(turned, size[track, :2].T, np.nan)
    return boxes.assign(x=xy[:, 0], y=xy[:, 1], length_m=length_m, width_m=width_m, doubt=doubt)


def _inverse_normal(level: FloatArray, weight: FloatArray) -> FloatArray:
    normal = (level * weight[..., None]).mT @ level
    determinant = normal[:, 0, 0] * normal[:, 1, 1] - normal[:, 0, 1] ** 2
    return normal[:, ::-1, ::-1] * [[1, -1], [-1, 1]] / determinant[:, None, None]


def _variance(level: FloatArray, weight: FloatArray) -> FloatArray:
    return np.trace(_inverse_normal(level, weight), axis1=1, axis2=2)


def _solve(
    track: IntArray,
    level: FloatArray,
    reach: FloatArray,
    offset: FloatArray,
    weight: FloatArray,
    usual: FloatArray,
    spread: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Least squares for ``level @ xy + reach @ size + offset = 0``, with one size for a track."""
    terms = np.concatenate([reach, offset[..., None]], axis=2)
    # For any size each box has its best position, so that can be taken out first.
    position = -_inverse_normal(level, weight) @ (level * weight[..., None]).mT @ terms
    left = terms + level @ position
    products = ((left * weight[..., None]).mT @ left).reshape(len(track), -1)
    sums = np.column_stack([totals(track, each, len(usual)) for each in products.T])
    sums = sums.reshape(-1, 5, 5) / (np.bincount(track) / INDEPENDENT_BOXES).clip(1)[:, None, None]
    normal = sums[:, :4, :4] + np.eye(4) / spread[:, None] ** 2
    size = np.linalg.solve(normal, (usual / spread**2 - sums[:, :4, 4])[..., None])[..., 0]
    size[:, :3] = size[:, :3].clip(0)
    return size, (position[..., :4] @ size[track, :, None])[..., 0] + position[..., 4]
