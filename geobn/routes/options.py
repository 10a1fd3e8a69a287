"""The definition of ``geobn routes``."""

import re
from dataclasses import dataclass

from geobn.errors import InputError
from geobn.jobs import Job, Parameter, Source, column_option, date_order_option, option
from geobn.network.options import ROADS, RoadOptions


@dataclass(frozen=True, kw_only=True)
class RouteOptions(RoadOptions):
    method: str = option(
        "choice",
        "posterior",
        "Method",
        "posterior weighs every route between two sightings. paper and traditional take the "
        "likeliest turn at each junction, as published, and often never arrive.",
        choices=("posterior", "paper", "traditional"),
    )
    traffic: Source = option(
        "table",
        None,
        "Observed traffic",
        "A table of segment_id with any of speed, travel_time_s, flow, density and width, and "
        "optionally direction and time.",
    )
    vehicle: str | None = option(
        "text", None, "Vehicle to trace", "Add this vehicle's whole journey, under its own id."
    )
    keep_ids: bool = option(
        "flag",
        False,
        "Keep vehicle ids and exact times",
        "Write plates and exact times, which identify people. Otherwise trips are numbered and "
        "times rounded to the quarter hour.",
    )
    timezone: str | None = option(
        "text",
        None,
        "Time zone",
        "The zone of local time, and of times written without one: Europe/Lisbon. By default, "
        "that of the roads.",
    )
    date_order: str = date_order_option()
    peak_hours: str = option(
        "text",
        "7-9,17-19",
        "Peak hours",
        "Local hours that take the peak weights and peak traffic: 7:30-9,16-18:30.",
        advanced=True,
    )
    snap_m: float = option(
        "number",
        50.0,
        "Camera to road limit (m)",
        "How far a camera may stand from its road.",
        limits=(0.1, 500),
        advanced=True,
    )
    repeat_s: float = option(
        "number",
        60.0,
        "Repeat reads within (s)",
        "Reads of one vehicle at one place this close in time count once.",
        limits=(0, 3600),
        advanced=True,
    )
    stop_minutes: float = option(
        "number",
        10.0,
        "Stop after (minutes)",
        "A gap is a stop when it takes this much more than twice the route's driving time.",
        limits=(0, 100_000),
        advanced=True,
    )
    camera_id_column: str | None = column_option("Cameras: id column", "ids in CAMERAS")
    x_column: str | None = column_option("Cameras: x column", "longitudes or eastings in CAMERAS")
    y_column: str | None = column_option("Cameras: y column", "latitudes or northings in CAMERAS")
    bearing_column: str | None = column_option(
        "Cameras: bearing column", 'directions of travel in CAMERAS, or "none"'
    )
    vehicle_column: str | None = column_option("Sightings: vehicle column", "plates in SIGHTINGS")
    camera_column: str | None = column_option("Sightings: camera column", "cameras in SIGHTINGS")
    time_column: str | None = column_option("Sightings: time column", "times in SIGHTINGS")
    date_column: str | None = column_option("Sightings: date column", "dates in SIGHTINGS")
    traffic_id_column: str | None = column_option("Traffic: id column", "segment ids in --traffic")
    traffic_speed_column: str | None = column_option("Traffic: speed column", "speeds in --traffic")
    traffic_flow_column: str | None = column_option(
        "Traffic: flow column", "vehicles per hour in --traffic"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.peak_spans()

    def peak_spans(self) -> list[tuple[float, float]]:
        """The peaks as pairs of hours. One may run past midnight."""
        spans = []
        hour = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*"
        for span in re.split("[,;]", self.peak_hours):
            if not (match := re.fullmatch(f"{hour}[-\N{EN DASH}]{hour}", span)):
                raise InputError("--peak-hours: write the hours like 7-9,16:30-18:30.")
            hours, minutes, end_hours, end_minutes = map(int, match.groups("0"))
            spans.append((hours + minutes / 60, end_hours + end_minutes / 60))
        return spans


JOB = Job(
    name="routes",
    function="infer_routes",
    title="Routes between cameras",
    help="Infer the routes that vehicles took between cameras, and add them up into flows.",
    inputs=(
        ROADS,
        Parameter(
            "table",
            "Cameras",
            "A point layer or a table: camera_id, lon and lat, and if known the bearing of the "
            "traffic that it reads, in degrees or compass letters.",
            name="cameras",
        ),
        Parameter(
            "table", "Sightings", "A table of vehicle_id, camera_id and time.", name="sightings"
        ),
    ),
    options=RouteOptions,
    layers={
        "cameras": "Cameras",
        "journey": "Journey",
        "paths": "Paths between cameras",
        "flows": "Flows",
        "gaps": "Gaps",
    },
    hidden_layers=("paths",),
)
