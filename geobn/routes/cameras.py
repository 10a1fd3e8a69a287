"""Cameras, and the carriageways that they watch."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group
from geobn.errors import InputError
from geobn.io.points import position_columns, read_points
from geobn.io.reader import read_table
from geobn.io.table import Column, Table, id_keys
from geobn.jobs import Source
from geobn.network.geometry import angle_between
from geobn.network.graph import RoadGraph
from geobn.network.snapping import Nearby, links_near
from geobn.routes.options import CAMERA_NAMES, SurveyOptions

MAX_CAMERAS = 50_000
COMPASS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()  # noqa: SIM905
# Wide, since "N" only says that traffic heads more north than south.
MAX_SKEW = np.radians(80)
# A right angle counts as much as this distance when choosing between roads.
SKEW_COST_M = 30.0
# A road that leads nowhere is seldom the one that a camera was put on.
ISLAND_COST_M = 20.0
# Without a bearing, the far side of a dual carriageway may be this much further than the near.
MEDIAN_M = 25.0


@dataclass(frozen=True)
class Views:
    """The links that cameras may be watching: one each, or two where the bearing is unknown."""

    camera: IntArray
    link: IntArray
    offset_m: FloatArray
    snap_m: FloatArray
    #: For each camera its two views, or -1.
    of_camera: IntArray

    @classmethod
    def on(cls, link: IntArray, offset_m: FloatArray) -> "Views":
        """Made-up cameras, one at each place."""
        each = np.arange(len(link))
        of_camera = np.column_stack([each, np.full(len(link), -1)])
        return cls(each, link, offset_m, np.zeros(len(link)), of_camera)

    def __len__(self) -> int:
        return len(self.link)


@dataclass(frozen=True)
class Cameras:
    ids: pd.Index
    #: In the roads' CRS.
    points: gpd.GeoSeries
    views: Views
    table: Table

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def on_road(self) -> BoolArray:
        return self.views.of_camera[:, 0] >= 0

    def find(self, names: pd.Series) -> IntArray:
        """Each name's camera, or -1. Case and leading zeros count only where they must."""
        codes, spellings = pd.factorize(names)
        exact = self.ids.get_indexer(spellings)
        loose = pd.Series(np.arange(len(self)), id_keys(self.ids))
        loose = loose[~loose.index.duplicated(keep=False)].reindex(id_keys(spellings))
        return np.where(exact >= 0, exact, loose.fillna(-1).to_numpy(np.int64))[codes]


def read_cameras(source: Source, graph: RoadGraph, options: SurveyOptions) -> Cameras:
    columns = [
        Column(
            "camera_id",
            f"{CAMERA_NAMES} id code name camera_name 编号 fid",
            "camera_id_column",
            options.camera_id_column,
            required=True,
        ),
        *position_columns(options.x_column, options.y_column),
    ]
    if (options.bearing_column or "").lower() != "none":
        names = "bearing bearing_deg heading azimuth direction dir travel_direction"
        columns.append(Column("bearing", names, "bearing_column", options.bearing_column))
    table = read_table(source, "cameras", columns, encoding=options.encoding, shape="Point")
    if len(table) > MAX_CAMERAS:
        raise InputError(
            f"{table.name}: it lists over {MAX_CAMERAS:,} cameras. Is it the sightings file?"
        )
    ids = table.text("camera_id")
    table.reject((ids == "").to_numpy(), "no camera id")
    points = read_points(table, options.crs, chosen=bool(options.x_column or options.y_column))
    bearing, leeway = _bearings(table)
    same = pd.DataFrame({"id": ids.to_numpy(), "at": points.to_wkb(), "bearing": bearing})
    table.reject(same.duplicated().to_numpy(), "repeats an earlier row")
    table.refuse(
        ids.where(table.kept).duplicated().to_numpy(),
        "camera_id",
        "is also the id of a camera with another position or bearing. Give each its own id. For "
        "one camera that reads both directions, keep one row and leave its bearing blank.",
    )

    usable = table.kept.copy()
    points = points[usable].reset_index(drop=True)
    xy = shapely.get_coordinates(points.to_crs(graph.ground.crs).to_numpy()).clip(-1e9, 1e9)
    near = links_near(graph, xy, options.snap_m)
    _refuse_if_elsewhere(table, xy, near, graph, options.snap_m)
    isolated = (graph.segments.reach == "island").to_numpy()[near.link // 2]
    views = _views(near, bearing[usable], leeway[usable], isolated)
    for reason, found in (
        (f"no open road within {options.snap_m:g} m", near.point),
        ("no road nearby may be driven along its bearing", views.camera),
    ):
        lost = np.zeros(len(table), bool)
        lost[usable] = np.bincount(found, minlength=len(xy)) == 0
        table.reject(lost, reason)
    table.require_some("The bearing must be the direction that the traffic moves in.")
    return Cameras(pd.Index(ids[usable]), points.to_crs(graph.segments.crs), views, table)


def _bearings(table: Table) -> tuple[FloatArray, FloatArray]:
    """Radians from north, NaN if unknown, and how far off each may be through rounding."""
    text = table.words("bearing")
    letters = text.str.replace(r"[\s_.-]|(bound|wards?|b)$", "", regex=True)
    for word in ("north", "east", "south", "west"):
        letters = letters.str.replace(word, word[0])
    compass = letters.map({name: 22.5 * i for i, name in enumerate(COMPASS)}).to_numpy(float)
    degrees = table.numbers("bearing", decimal=True, suffix="deg|degrees|o")
    bearing = np.where(np.isnan(compass), degrees, compass)
    either = text.isin(["both", "b", "any", "two-way", "bidirectional", "?"]).to_numpy()
    table.refuse(
        ~(np.abs(bearing) <= 360) & table.filled("bearing") & ~either,
        "bearing",
        "is not a bearing. Write degrees from north or compass letters, leave it blank, or use "
        "--bearing-column none.",
    )
    leeway = np.where(np.isnan(compass), 0, 90 / 2.0 ** letters.str.len().to_numpy())
    return np.radians(bearing), np.radians(leeway)


def _refuse_if_elsewhere(
    table: Table, xy: FloatArray, near: Nearby, graph: RoadGraph, snap_m: float
) -> None:
    # Cameras beyond the edge of a clipped map are only left out.
    if near.point.size:
        return
    km = np.hypot(*(xy - graph.lines.xy.mean(axis=0)).T).min() / 1000
    if km > 50:
        x, y = (
            table.labels.get(a, table.labels.get(b, b)) for a, b in (("lon", "x"), ("lat", "y"))
        )
        raise InputError(
            f"{table.name}: all {len(xy):,} cameras are over {min(km, 10_000):,.0f} km from the "
            f'roads. Are "{x}" and "{y}" swapped, or is the CRS wrong?'
        )
    raise InputError(
        f"{table.name}: no camera is within {snap_m:g} m of a road. Check that both cover the same "
        "place, that x and y are not swapped, and the CRS; or raise --snap-m."
    )


def _views(near: Nearby, bearing: FloatArray, leeway: FloatArray, isolated: BoolArray) -> Views:
    skew = np.nan_to_num(angle_between(bearing[near.point], near.heading))
    loss = near.distance_m + SKEW_COST_M * (skew - leeway[near.point]).clip(0) / (np.pi / 2)
    loss += ISLAND_COST_M * isolated
    fitting = np.flatnonzero(skew <= MAX_SKEW)
    # The small term settles a tie at a junction in favour of the straighter road.
    first = fitting[best_per_group(near.point[fitting], (loss + 1e-3 * skew)[fitting])]

    rival = np.zeros(len(bearing), np.int64)
    rival[near.point[first]] = first
    rival = rival[near.point]
    opposed = np.flatnonzero(
        np.isnan(bearing[near.point])
        & (angle_between(near.heading, near.heading[rival]) > np.radians(150))
        & (near.distance_m <= near.distance_m[rival] + MEDIAN_M)
    )
    other_road = near.link != near.link[rival] ^ 1
    second = opposed[best_per_group(near.point[opposed], (loss + other_road)[opposed])]

    of_camera = np.full((len(bearing), 2), -1)
    of_camera[near.point[first], 0] = np.arange(len(first))
    of_camera[near.point[second], 1] = len(first) + np.arange(len(second))
    both = np.concatenate([first, second])
    return Views(
        near.point[both], near.link[both], near.offset_m[both], near.distance_m[both], of_camera
    )
