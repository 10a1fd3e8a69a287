"""The definition of ``geobn routes``, and the options that ``geobn coverage`` shares with it."""

import re
from dataclasses import dataclass

from geobn.cluster import scheduler_option
from geobn.errors import InputError
from geobn.jobs import Job, Parameter, Source, column_option, date_order_option, option
from geobn.network.options import ROADS, RoadOptions

CAMERA_NAMES = (
    "camera_id camera cam_id cam camera_no camera_number site_id site device_id sensor_id"
)
VEHICLE_NAMES = (
    "vehicle_id plate plate_number plate_no number_plate licence_plate license_plate vrm vrn "
    "registration reg plate_hash hashed_plate vehicle veh_id car_id track_id 车牌 车牌号"
)
CAMERAS = Parameter(
    "table",
    "Cameras",
    "A point layer or a table: camera_id, lon and lat, and if known the bearing of the traffic "
    "that it reads, in degrees or compass letters.",
    name="cameras",
)
SIGHTINGS_HELP = "A table of vehicle_id, camera_id and time, or a folder of CSV or Parquet files."


@dataclass(frozen=True, kw_only=True)
class SurveyOptions(RoadOptions):
    history: Source = option(
        "table",
        None,
        "Known routes",
        "Routes that were really driven, to learn local habits from: lines on the roads, rough "
        "sketches or GPS tracks, with their start times if known.",
    )
    model: Source = option(
        "file", None, "Learned model", "An earlier result that was made with known routes."
    )
    traffic: Source = option(
        "table",
        None,
        "Observed traffic",
        "A table of segment_id with any of speed, travel_time_s, flow, density and width, and "
        "optionally direction and time.",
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
    scheduler: str | None = scheduler_option()
    camera_id_column: str | None = column_option(
        "Cameras: id column", "ids in CAMERAS", "cameras", CAMERA_NAMES
    )
    x_column: str | None = column_option(
        "Cameras: x column", "longitudes or eastings in CAMERAS", "cameras"
    )
    y_column: str | None = column_option(
        "Cameras: y column", "latitudes or northings in CAMERAS", "cameras"
    )
    bearing_column: str | None = column_option(
        "Cameras: bearing column", 'directions of travel in CAMERAS, or "none"'
    )
    vehicle_column: str | None = column_option(
        "Sightings: vehicle column", "plates in SIGHTINGS", "sightings", VEHICLE_NAMES
    )
    camera_column: str | None = column_option(
        "Sightings: camera column", "cameras in SIGHTINGS", "sightings", CAMERA_NAMES
    )
    time_column: str | None = column_option(
        "Sightings: time column", "times in SIGHTINGS", "sightings"
    )
    date_column: str | None = column_option(
        "Sightings: date column", "dates in SIGHTINGS", "sightings"
    )
    history_time_column: str | None = column_option(
        "Known routes: time column", "start times in --history", "history"
    )
    traffic_id_column: str | None = column_option(
        "Traffic: id column", "segment ids in --traffic", "traffic"
    )
    traffic_speed_column: str | None = column_option(
        "Traffic: speed column", "speeds in --traffic", "traffic"
    )
    traffic_flow_column: str | None = column_option(
        "Traffic: flow column", "vehicles per hour in --traffic", "traffic"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.peak_spans()
        if self.history is not None and self.model is not None:
            raise InputError("Give --history to learn a model or --model to reuse one, not both.")

    def peak_spans(self) -> list[tuple[float, float]]:
        """The peaks as pairs of hours. One may run past midnight."""
        if not (spans := _spans(self.peak_hours)):
            raise InputError("--peak-hours: write the hours like 7-9,16:30-18:30.")
        return spans


def _spans(text: str) -> list[tuple[float, float]]:
    """Pairs of hours, or none if any cannot be read."""
    spans = []
    hour = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*"
    for span in re.split("[,;]", text):
        if not (match := re.fullmatch(f"{hour}[-\N{EN DASH}]{hour}", span)):
            return []
        hours, minutes, end_hours, end_minutes = map(int, match.groups("0"))
        spans.append((hours + minutes / 60, end_hours + end_minutes / 60))
    return spans


@dataclass(frozen=True, kw_only=True)
class RouteOptions(SurveyOptions):
    method: str = option(
        "choice",
        "posterior",
        "Method",
        "posterior weighs every route between two sightings. paper and traditional take the "
        "likeliest turn at each junction, as published, and often never arrive.",
        choices=("posterior", "paper", "traditional"),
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
    windows: str | None = option(
        "text",
        None,
        "Time windows",
        "Also give flows by window: hours of the day (7-9,16-18:30), equal parts of the day "
        "(15min, 1h), or each date (day).",
    )
    through: Source = option(
        "table",
        None,
        "Traffic through an area",
        "Show the trips that pass through these polygons, lines, points or listed roads, and "
        "where they come from.",
    )
    through_segment: str | None = option(
        "text",
        None,
        "Traffic through a segment",
        "The same for segment ids or road names, separated by commas.",
    )
    skip_check: bool = option(
        "flag",
        False,
        "Skip the hidden-camera check",
        "Do not hide each camera in turn to see how well the others predict its reads.",
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.windows is not None:
            self.window_spans()

    def window_spans(self) -> list[tuple[float, float]]:
        """The windows as pairs of hours; none if they are dates."""
        text = str(self.windows).strip().lower()
        text = {"hour": "1h", "hourly": "1h", "peak": self.peak_hours}.get(text, text)
        if text in ("day", "daily", "date", "1d"):
            return []
        spans = list(dict.fromkeys(_spans(text)))
        if match := re.fullmatch(r"([1-9]\d{0,3}) ?(h|hours?|m|min|minutes)?", text):
            hours = int(match[1]) / (1 if (match[2] or "").startswith("h") else 60)
            spans = [(i * hours, min(i * hours + hours, 24)) for i in range(96) if i * hours < 24]
        # Finer windows would give away the times that are rounded elsewhere.
        if not spans or any(hour % 0.25 or hour > 24 for span in spans for hour in span):
            raise InputError(
                "--windows: write hours like 7-9,16:30-18, a length like 15min or 1h, or day. "
                "Windows start and end on the quarter hour."
            )
        return spans


JOB = Job(
    name="routes",
    function="infer_routes",
    title="Routes between cameras",
    help="Infer the routes that vehicles took between cameras, and add them up into flows.",
    inputs=(
        ROADS,
        CAMERAS,
        Parameter("table", "Sightings", SIGHTINGS_HELP, name="sightings", folder=True),
    ),
    options=RouteOptions,
    layers={
        "through_cameras": "Where the through traffic starts",
        "cameras": "Cameras",
        "journey": "Journey",
        "through_flows": "Traffic through",
        "paths": "Paths between cameras",
        "window_flows": "Flows by time window",
        "flows": "Flows",
        "gaps": "Gaps",
        "matrix": "Camera to camera",
        "trip_matrix": "First camera to last",
        "through_trips": "Trips through",
    },
    hidden_layers=("paths", "window_flows"),
    example="A week of plate reads from 60 cameras shows which streets carry the traffic between "
    "them. Add a few hundred GPS tracks as known routes to learn local habits, and a polygon "
    "round a neighbourhood to see where the traffic that cuts through it comes from.",
    relations=(("gaps.path_id", "paths.path_id"), ("paths.from_camera", "cameras.camera_id")),
)
