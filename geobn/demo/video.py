"""A rendered film of the simulated street, with control points."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.arrays import FloatArray
from geobn.camera.video import Image, write_video
from geobn.demo.street import LANE_M, simulate_street

#: Blue, green and red: white, silver, black, charcoal, red, blue, green and yellow.
PAINTS = (
    *((235, 235, 235), (175, 172, 168), (32, 30, 30), (66, 62, 60)),
    *((40, 40, 175), (150, 80, 35), (70, 110, 50), (50, 190, 220)),
)
GLASS, ASPHALT = (70, 55, 45), (104, 102, 100)
TEXTURE_M, TEXEL_M = 160, 0.125
# The picture is drawn this much larger, so that shaking brings in scenery and not a border.
MARGIN_PX = 32
_CORNERS = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0, 1))))
_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (1, 5, 7, 3)])
_SHADES = (0.7, 0.75, 0.62, 0.8, 1.0)
# Shares of a vehicle's length, width and height: the size of each block, then its offset.
_BODY = np.array([(1, 1, 0.6), (0, 0, 0)])
_CABIN = np.array([(0.55, 0.88, 0.4), (-0.06, 0, 0.6)])
_LOAD = np.array([(0.85, 1, 0.4), (-0.075, 0, 0.6)])


@dataclass(frozen=True)
class Shot:
    """A pinhole camera over the street."""

    position: tuple[float, float, float]
    target: tuple[float, float]
    size: tuple[int, int] = (1280, 720)
    #: As a share of the width.
    focal: float = 0.85
    #: How far the picture wanders, as a share of the width.
    shake: float = 0.0

    @cached_property
    def matrix(self) -> FloatArray:
        forward = np.subtract((*self.target, 0.0), self.position)
        right = np.cross(forward, (0, 0, 1))
        axes = np.array([right, np.cross(forward, right), forward])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        (width, height), focal = self.size, self.focal * self.size[0]
        inner = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        return inner @ np.column_stack([axes, -axes @ self.position])

    def pixels(self, xyz: FloatArray) -> FloatArray:
        seen = xyz @ self.matrix[:, :3].T + self.matrix[:, 3]
        return seen[..., :2] / np.where(seen[..., 2:] > 0.5, seen[..., 2:], np.nan)

    def control_points(self, origin: FloatArray, heading: float = 0.0) -> pd.DataFrame:
        """Exact points, for a street whose middle lies at ``origin`` on the map."""
        pixels = np.array(list(product((0.1, 0.35, 0.6, 0.9), (0.3, 0.6, 0.9)))) * self.size
        to_ground = np.linalg.inv(self.matrix[:, [0, 1, 3]])
        x, y = cv2.perspectiveTransform(pixels[None], to_ground)[0].T
        place = complex(*origin) + (x + 1j * y) * np.exp(1j * heading)
        columns = {"pixel_x": pixels[:, 0], "pixel_y": pixels[:, 1]}
        return pd.DataFrame(columns | {"x": place.real, "y": place.imag}).round(4)


POLE = Shot((-32, -13, 12), (0, 0))
DRONE = Shot((0, -3, 85), (0.2, 0), shake=0.01)


def film(path: Path, street: pd.DataFrame, shot: Shot, *, seed: int = 1, sun: float = 0.3) -> None:
    """Write the film. ``sun`` is the length of a shadow for each metre of height."""
    write_video(path, _frames(street, shot, np.random.default_rng(seed), sun))


def _frames(
    street: pd.DataFrame, shot: Shot, random: np.random.Generator, sun: float
) -> Iterator[tuple[float, Image]]:
    scenery = _scenery(shot, street.attrs["lanes"], random)
    paints = np.array(PAINTS)[random.integers(len(PAINTS), size=street.vehicle.max() + 1)]
    width, height = shot.size
    grain = random.integers(0, 7, (height + 50, width, 3), np.uint8)
    rates, phases = random.uniform(0.3, 6, (4, 3)), random.uniform(0, 6.28, (4, 3))
    away = np.hypot(street.x - shot.position[0], street.y - shot.position[1])
    ordered = street.assign(away=away).sort_values(["frame", "away"], ascending=[True, False])
    bounds = np.searchsorted(ordered.frame, np.arange(street.attrs["frames"] + 1))
    rows = ordered[["x", "y", "heading", "length", "width", "height", "vehicle"]].to_numpy()
    for frame in range(street.attrs["frames"]):
        seconds, image = frame / street.attrs["fps"], scenery.copy()
        vehicles = rows[bounds[frame] : bounds[frame + 1]]
        for vehicle in vehicles if sun else ():
            _draw_shadow(image, shot, vehicle, sun)
        for vehicle in vehicles:
            _draw_vehicle(image, shot, vehicle, paints[int(vehicle[6])])
        right, down, roll, zoom = shot.shake * (
            np.sin(rates * seconds + phases) - np.sin(phases)
        ).mean(axis=1)
        middle = (width / 2 + MARGIN_PX, height / 2 + MARGIN_PX)
        move = cv2.getRotationMatrix2D(middle, 60 * roll, 1 + zoom)
        move[:, 2] += width * np.array([right, down]) - MARGIN_PX
        shown = cv2.warpAffine(image, move, shot.size, borderMode=cv2.BORDER_REPLICATE)
        exposure = 1 + 0.08 * np.sin(seconds / 3)
        shown = cv2.addWeighted(shown, exposure, grain[random.integers(50) :][:height], 1, -3)
        cv2.putText(shown, "SIMULATED", (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
        yield seconds, shown


def _scenery(shot: Shot, lanes: int, random: np.random.Generator) -> Image:
    texels = round(2 * TEXTURE_M / TEXEL_M)
    patches = cv2.resize(random.integers(0, 40, (160, 160), np.uint8), (texels, texels))
    ground = cv2.merge([patches + 55, patches + 105, patches + 75])

    def paint(x: float, y: float, length: float, width: float, colour: tuple[int, ...]) -> None:
        column, row = round((x + TEXTURE_M) / TEXEL_M), round((y + TEXTURE_M) / TEXEL_M)
        ground[row : row + round(width / TEXEL_M), column : column + round(length / TEXEL_M)] = (
            colour
        )

    for x, y, length, width in random.uniform([-150, -150, 1, 1], [150, 150, 7, 7], (1500, 4)):
        paint(x, y, length, width, tuple(random.integers(90, 170) + random.integers(30, size=3)))
    half = lanes * LANE_M + 0.5
    paint(-TEXTURE_M, -half - 2, 2 * TEXTURE_M, 2 * half + 4, (160, 162, 165))
    paint(-TEXTURE_M, -half, 2 * TEXTURE_M, 2 * half, ASPHALT)
    for line in range(1 - lanes, lanes):
        for x in range(-TEXTURE_M, TEXTURE_M, 9):
            paint(x, line * LANE_M - TEXEL_M, 3 if line else 9, 2 * TEXEL_M, (225, 225, 225))
    corner = TEXEL_M / 2 - TEXTURE_M
    to_metres = np.array([[TEXEL_M, 0, corner], [0, TEXEL_M, corner], [0, 0, 1]])
    padded = np.array([[1, 0, MARGIN_PX - 0.5], [0, 1, MARGIN_PX - 0.5], [0, 0, 1]])
    size = (shot.size[0] + 2 * MARGIN_PX, shot.size[1] + 2 * MARGIN_PX)
    to_pixels = padded @ shot.matrix[:, [0, 1, 3]] @ to_metres
    return cv2.warpPerspective(ground, to_pixels, size, borderValue=(225, 205, 190))


def _blocks(vehicle: FloatArray) -> tuple[FloatArray, FloatArray]:
    return _BODY, _LOAD if vehicle[3] > 7 else _CABIN


def corners_of(vehicle: FloatArray) -> FloatArray:
    """From its x, y, heading, length, width and height."""
    return np.vstack([_block(vehicle, shares) for shares in _blocks(vehicle)])


def _block(vehicle: FloatArray, shares: FloatArray) -> FloatArray:
    local = (_CORNERS * shares[0] + shares[1]) * vehicle[3:6]
    cos, sin = np.cos(vehicle[2]), np.sin(vehicle[2])
    return local @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + [*vehicle[:2], 0]


def _sixteenths(shot: Shot, xyz: FloatArray) -> Image | None:
    """Corners as OpenCV draws them, unless some are behind the camera."""
    pixels = shot.pixels(xyz) + MARGIN_PX - 0.5
    return None if np.isnan(pixels).any() else np.round(16 * pixels).astype(np.int32)


def _draw_shadow(image: Image, shot: Shot, vehicle: FloatArray, sun: float) -> None:
    corners = corners_of(vehicle)
    cast = corners + corners[:, 2:] * [0.6 * sun, 0.8 * sun, -1]
    if (points := _sixteenths(shot, cast)) is not None:
        colour = [0.62 * each for each in ASPHALT]
        cv2.fillConvexPoly(image, cv2.convexHull(points), colour, cv2.LINE_AA, 4)


def _draw_vehicle(image: Image, shot: Shot, vehicle: FloatArray, paint: FloatArray) -> None:
    for shares in _blocks(vehicle):
        corners = _block(vehicle, shares)
        if (points := _sixteenths(shot, corners)) is None:
            return
        middles = corners[_FACES].mean(axis=1)
        facing = ((middles - corners.mean(axis=0)) * (shot.position - middles)).sum(axis=1) > 0
        for face in np.flatnonzero(facing):
            colour = GLASS if shares is _CABIN and face < 4 else (_SHADES[face] * paint).tolist()
            cv2.fillConvexPoly(image, points[_FACES[face]], colour, cv2.LINE_AA, 4)


def film_town(video: Path, points: Path, roads: gpd.GeoDataFrame) -> None:
    """Film the town's longest two-way main road from a drone, and write its control points."""
    main = roads[(roads.highway == "secondary") & (roads.oneway == "no")]
    start, end = shapely.get_coordinates(main.geometry[main.length.idxmax()])
    shot = Shot(DRONE.position, DRONE.target, (640, 360), focal=0.7, shake=DRONE.shake)
    film(video, simulate_street(40, fps=10, changes_per_s=0.15), shot)
    table = shot.control_points((start + end) / 2, float(np.arctan2(*(end - start)[::-1])))
    places = gpd.points_from_xy(table.pop("x"), table.pop("y"), crs=roads.crs).to_crs(4326)
    table.assign(lon=places.x.round(8), lat=places.y.round(8)).to_csv(points, index=False)
