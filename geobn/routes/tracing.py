"""Questions that a planner puts to a routes result by pointing at the map."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

from geobn.arrays import FloatArray, IntArray
from geobn.errors import InputError
from geobn.network.geometry import Ground, Lines
from geobn.results.report import cell_text, percent
from geobn.results.stored import Stored, as_drawing, as_shapes
from geobn.results.style import PURPLE, RED, Rule, Style
from geobn.routes.turns import Fan, Place, SavedTurns

SNAP_M = 250.0
LEAST_DRAWN = 0.005
MOST_LISTED = 200
# Warm colours, to stand out from the flows beneath.
_SHADES = (("#f6c667", 0.7), ("#f39a3d", 1.0), ("#e4611f", 1.4), ("#bb2317", 1.8), ("#6d0a1a", 2.2))


def _shaded(title: str, limits: list[float]) -> Style:
    labels = [
        f"Under {limits[0]:.0%}",
        *(f"{low:.0%} to {high:.0%}" for low, high in pairwise(limits)),
        f"{limits[-1]:.0%} or more",
    ]
    spans = zip([0, *limits], [*limits, math.inf], strict=True)
    rules = (
        Rule(label, *shade, between=span)
        for label, shade, span in zip(labels, _SHADES, spans, strict=True)
    )
    return Style(title, "probability", tuple(rules))


FAN = _shaded("Chance that the road is driven", [0.05, 0.2, 0.5, 0.8])
THROUGH = _shaded("Share of the road's traffic", [0.01, 0.03, 0.1, 0.3])
STEPS = Style(
    "Journey",
    "part",
    (
        Rule("No route explains it", PURPLE, 0.8, "unexplained", dashed=True),
        Rule("Stopped on the way", _SHADES[1][0], 1.2, "stop", dashed=True),
        Rule("Inferred", RED, 1.6, "routed"),
    ),
)


@dataclass(frozen=True)
class _Click:
    place: Place
    camera: str | None
    name: str


class Tracer:
    """Positions, and how far a click may miss, are in the units of the result's CRS.

    Each answer has ``title``, ``text``, a ``table`` with a shape for each row, and a ``drawing``.
    """

    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.links: gpd.GeoDataFrame = stored["flows"]
        self.cameras: gpd.GeoDataFrame = stored["cameras"]
        self.ground = Ground(self.links.geometry, stored.path.name)
        self.lines = Lines.of(self.links.geometry, self.ground)
        self.backward = (self.links.direction < 0).to_numpy()

    @cached_property
    def turns(self) -> SavedTurns:
        return SavedTurns(self.stored["turns"], self.links, self.lines.length)

    @cached_property
    def both_ways(self) -> Lines:
        return self.lines.and_reversed()

    def locate(self, at: list[float], reach: float) -> dict[str, Any]:
        """What a click landed on."""
        click = self._click(at, reach)
        return {"name": click.name, "shape": as_shapes([self._point(click.place)])[0]}

    def routes(self, start: list[float], end: list[float], reach: float) -> dict[str, Any]:
        first, last = self._click(start, reach), self._click(end, reach)
        title = f"From {first.name} to {last.name}"
        if self._point(first.place) == self._point(last.place):
            raise InputError("That is the same place twice. Click two different ones.")
        ends = shapely.multipoints([self._point(first.place), self._point(last.place)])
        listed = self.stored.select(
            "SELECT fid, expected_vehicles, probability FROM paths WHERE from_camera = ? "
            "AND to_camera = ? AND probability > 0 ORDER BY rank",
            *(first.camera, last.camera),
        )
        matched = listed.expected_vehicles.sum() / (listed.probability.sum() or 1)
        # The turns know nothing of remembered routes, or of the paper's walk.
        learned = self.stored.inputs.keys() & {"history", "model"}
        if matched and (learned or self.stored.summary["method"] != "posterior"):
            return self._as_listed(title, listed.fid, matched, ends)
        fan = self.turns.between(first.place, last.place, unseen=matched > 0)
        if fan is None:
            raise InputError(f"{title}, there is no legal route.")
        text = (
            "The chance of each route for a vehicle that no camera between these two read, "
            f"off-peak. About {matched:,.0f} matched vehicles made this trip."
            if matched
            else "The chance of each route for any vehicle that makes this trip, off-peak."
        )
        if (rest := 1 - fan.probability.sum()) >= 0.005:
            text += f" Other routes share the remaining {percent(rest)}."
        shapes, length_m = self._drawn(fan.paths.steps, fan.paths.counts, first.place, last.place)
        rows = [
            [percent(chance), f"{metres / 1000:.2f}", self._via(fan, row)]
            for row, (chance, metres) in enumerate(zip(fan.probability, length_m, strict=True))
        ]
        links = np.flatnonzero(fan.of_link >= LEAST_DRAWN)
        pieces = self._drawn(links, np.ones_like(links), first.place, last.place)[0]
        columns = {"name": self.links.name.array[links], "probability": fan.of_link[links].round(4)}
        drawing = as_drawing(gpd.GeoDataFrame(columns, geometry=pieces), FAN, {})
        return _answer(title, text, ["Chance", "km", "By way of"], rows, shapes, drawing, ends)

    def _as_listed(self, title: str, fids: pd.Series, matched: float, ends: Any) -> dict[str, Any]:
        paths = pyogrio.read_dataframe(self.stored.path, layer="paths", fids=fids.to_numpy())
        rows = [[percent(p.probability), f"{p.length_m / 1000:.2f}"] for p in paths.itertuples()]
        text = f"The result's routes for the {matched:,.0f} matched vehicles that made this trip."
        drawing = as_drawing(paths[["rank", "probability", "geometry"]][::-1], FAN, {})
        return _answer(title, text, ["Chance", "km"], rows, paths.geometry, drawing, ends)

    def through(self, at: list[float]) -> dict[str, Any]:
        """The pairs of cameras whose listed routes pass a place, in either direction."""
        place = self._on_road(at)
        point, road = self._point(place), self.links.iloc[place.link]
        close = 1e-6 * road.geometry.iloc[0].length
        box = point.buffer(close).bounds
        paths = pyogrio.read_dataframe(self.stored.path, layer="paths", bbox=box)
        paths = paths[paths.expected_vehicles > 0]
        title = f"Traffic over {self._road_name(place.link[0])}"
        total = max(road.expected_vehicles.sum(), paths.expected_vehicles.sum())
        by_pair = paths.groupby(["from_camera", "to_camera"]).expected_vehicles
        pairs = by_pair.sum().nlargest(MOST_LISTED)
        text = (
            f"{cell_text(round(total, 1))} matched vehicles, in both directions. The listed "
            f"routes of {by_pair.ngroups:,} pairs of cameras carry "
            f"{percent(by_pair.sum().sum() / total)} of them."
            if road.observed.any() and total
            else "No plausible route between two cameras passes here, so nothing is known of its "
            "traffic."
        )
        rows = [[*pair, cell_text(round(n, 1)), percent(n / total)] for pair, n in pairs.items()]
        lines, members = paths.geometry.to_numpy(), by_pair.indices
        shapes = [shapely.multilinestrings(lines[members[pair]]) for pair in pairs.index]
        busiest = paths.nlargest(MOST_LISTED, "expected_vehicles")[::-1]
        drawn = busiest[["from_camera", "to_camera", "expected_vehicles", "geometry"]]
        drawn = drawn.assign(probability=drawn.expected_vehicles / total)
        drawing = as_drawing(drawn, THROUGH, {"probability": THROUGH.title})
        return _answer(
            title, text, ["From", "To", "Vehicles", "Share"], rows, shapes, drawing, point
        )

    def vehicles(self) -> list[str]:
        """Some vehicles with long journeys, to choose from."""
        return list(
            self.stored.select(
                "SELECT vehicle_id FROM (SELECT * FROM gaps LIMIT 100000) GROUP BY vehicle_id "
                "ORDER BY total(status = 'routed') DESC, vehicle_id LIMIT ?",
                MOST_LISTED,
            ).vehicle_id
        )

    def journey(self, vehicle: str) -> dict[str, Any]:
        gaps = self.stored.select(
            "SELECT * FROM gaps WHERE vehicle_id = ? COLLATE NOCASE ORDER BY fid", vehicle.strip()
        )
        if gaps.empty:
            raise InputError(
                "That vehicle is not in this result. Plates are kept only for the vehicle to "
                "trace, or with Keep vehicle ids; other trips are numbered, as in trip 12."
            )
        ids = ",".join(str(int(each)) for each in [0, *gaps.path_id.dropna().unique()])
        paths = pyogrio.read_dataframe(self.stored.path, layer="paths", where=f"path_id IN ({ids})")
        lines = dict(zip(paths.path_id, paths.geometry, strict=True))
        spots = dict(zip(self.cameras.camera_id, self.cameras.geometry, strict=True))
        shapes = [
            lines.get(gap.path_id)
            or shapely.LineString([spots[gap.from_camera], spots[gap.to_camera]])
            for gap in gaps.itertuples()
        ]
        times = self._local(gaps.from_time)
        rows = [
            [
                time,
                f"{gap.from_camera} \N{RIGHTWARDS ARROW} {gap.to_camera}",
                percent(gap.probability)
                if gap.status == "routed"
                else gap.status.replace("_", " "),
            ]
            for time, gap in zip(times, gaps.itertuples(), strict=True)
        ]
        part = gaps.status.where(gaps.status.isin(["routed", "stop"]), "unexplained")
        steps = gpd.GeoDataFrame(
            gaps[["from_camera", "to_camera"]].assign(part=part), geometry=shapes
        )
        seen = shapely.multipoints([spots[each] for each in {*gaps.from_camera, *gaps.to_camera}])
        text = "It was seen only at the cameras. The lines are inference, not evidence."
        if gaps.vehicle_id[0].startswith("trip "):
            text += " Times are rounded to the quarter hour."
        title, columns = f"Journey of {gaps.vehicle_id[0]}", ["Left", "Between", "Chance"]
        return _answer(title, text, columns, rows, shapes, as_drawing(steps, STEPS, {}), seen)

    def _local(self, times: pd.Series) -> list[str]:
        if pd.api.types.is_numeric_dtype(times):
            return [f"{each:,.0f} s" for each in times]
        stamps = pd.to_datetime(times, format="ISO8601")
        if stamps.dt.tz and (zone := self.stored.summary["period"]["timezone"]):
            stamps = stamps.dt.tz_convert(zone)
        return list(stamps.dt.strftime("%d %b %H:%M" + (":%S" if stamps.dt.second.any() else "")))

    def _click(self, at: list[float], reach: float) -> _Click:
        placed = self.cameras[self.cameras.segment_id.notna()]
        away = shapely.distance(placed.geometry.to_numpy(), shapely.Point(at))
        if not (away <= reach).any():
            place = self._on_road(at)
            return _Click(place, None, self._road_name(place.link[0]))
        camera = placed.iloc[away.argmin()]
        watched = self.links.segment_id == camera.segment_id
        if not camera.direction_inferred:
            watched &= self.links.direction == camera.direction
        place = self._on(np.flatnonzero(watched), self._metres(camera.geometry.coords[0]))
        return _Click(place, camera.camera_id, f"camera {camera.camera_id}")

    def _metres(self, at: Any) -> shapely.Point:
        return shapely.Point(self.ground.metres(np.array([at], float))[0])

    def _on_road(self, at: list[float]) -> Place:
        point = self._metres(at)
        near = self.lines.tree.query_nearest(point, SNAP_M) if point.is_valid else []
        if not len(near):
            raise InputError(f"There is no road within {SNAP_M:.0f} m of there. Click on one.")
        ids = self.links.segment_id.to_numpy()
        return self._on(np.flatnonzero(ids == ids[min(near)]), point)

    def _on(self, links: IntArray, point: shapely.Point) -> Place:
        length = self.lines.length[links]
        # Off the junction itself, which belongs to every road that meets there.
        along = shapely.line_locate_point(self.lines.shapes[links], point)
        along = along.clip(0.001 * length, 0.999 * length)
        return Place(links, np.where(self.backward[links], length - along, along))

    def _point(self, place: Place) -> shapely.Point:
        lines, link = self.both_ways, place.link[:1]
        station = lines.station(2 * link + self.backward[link], place.offset_m[:1])
        return shapely.Point(lines.at(station, lines.coordinates)[0])

    def _drawn(
        self, links: IntArray, counts: IntArray, start: Place, end: Place
    ) -> tuple[Any, FloatArray]:
        """Runs of links as lines, cut at the two places, and their lengths."""
        length, last = self.lines.length, np.cumsum(counts) - 1
        opening, closing = links[last - counts + 1], links[last]
        from_m, to_m = np.zeros(len(counts)), length[closing]
        for link, offset_m in zip(start.link, start.offset_m, strict=True):
            from_m[opening == link] = offset_m
        for link, offset_m in zip(end.link, end.offset_m, strict=True):
            to_m[closing == link] = offset_m
        # A link that is left and later entered again is drawn whole.
        again = (counts == 1) & (from_m > to_m)
        from_m[again], to_m[again] = 0, length[closing[again]]
        whole = np.add.reduceat(length[links], last - counts + 1)
        shapes = self.both_ways.join(2 * links + self.backward[links], counts, from_m, to_m)
        return shapes, whole - from_m - length[closing] + to_m

    def _via(self, fan: Fan, row: int) -> str:
        """The street that most sets a route apart from the likelier ones."""
        links = fan.paths.take(np.array([row])).steps
        own = self.lines.length[links] * (1.001 - fan.of_link[links])
        own *= ~np.isin(links, fan.paths.take(np.arange(row)).steps)
        by_name = (
            pd.Series(own).groupby(self.links.name.array[links]).sum().drop("", errors="ignore")
        )
        return str(by_name.idxmax()) if by_name.max() > 0 else ""

    def _road_name(self, link: int) -> str:
        name = self.links.name.iloc[link]
        return name if pd.notna(name) and name else f"segment {self.links.segment_id.iloc[link]}"


def _answer(
    title: str,
    text: str,
    columns: list[str],
    rows: list[list[str]],
    shapes: Any,
    drawing: dict[str, Any],
    marks: Any,
) -> dict[str, Any]:
    table = {"columns": columns, "rows": rows, "shapes": as_shapes(np.array(shapes, object))}
    marked = as_shapes([marks])[0]
    return {"title": title, "text": text, "table": table, "drawing": drawing, "marks": marked}
