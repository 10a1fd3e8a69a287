"""The definition of ``geobn lanes``."""

from dataclasses import dataclass
from typing import Any

from geobn.jobs import Job, Parameter, Source, column_option, date_order_option, option
from geobn.network.options import ROADS, RoadOptions

VEHICLE_NAMES = (
    "vehicle_id track_id veh_id trajectory_id traj_id object_id car_id vehicle track id 车辆编号"
)
LANE_NAMES = "lane_id lane lane_number lane_no lane_index vehicle_lane 车道"
SCENE_NAMES = "scene scene_id recording_id recording location site"


def _threshold(default: float, label: str, help: str, high: float) -> Any:
    return option("number", default, label, help, limits=(0, high), advanced=True)


@dataclass(frozen=True, kw_only=True)
class LaneOptions(RoadOptions):
    roads: Source = option(
        "roads", None, "Roads", ROADS.help + " Without roads, the tracks give the centre line."
    )
    model: Source = option(
        "file",
        None,
        "Saved model",
        "An earlier result, whose model scores this survey. With no trajectories it scores "
        "roads that have speed and density columns.",
    )
    preset: str = option(
        "choice",
        "data",
        "Bins and arcs",
        "Learn them from the data, or take the paper's, which suit crawling traffic.",
        choices=("data", "paper"),
    )
    expert_prior: Source = option(
        "table",
        None,
        "Expert's arcs",
        "A table of parent, child and probability, such as an edited copy of a result's "
        "expert_prior.",
    )
    piece_m: float = option(
        "number", 50.0, "Length of pieces (m)", "About how long a piece is.", limits=(10, 5000)
    )
    window_min: float | None = option(
        "number",
        None,
        "Time window (minutes)",
        "Also give the risk in windows this long.",
        limits=(0.5, 10_080),
    )
    frame_rate: float | None = option(
        "number",
        None,
        "Frames a second",
        "For trajectories that count frames and not time.",
        limits=(0.1, 1000),
    )
    ttc_s: float = _threshold(
        1.5, "Time to collision (s)", "A shorter time to collision is a conflict.", 10
    )
    drac_mps2: float = _threshold(
        3.4, "Required deceleration (m/s²)", "Having to brake harder is a conflict.", 100
    )
    pet_s: float = _threshold(
        0.5, "Post-encroachment time (s)", "Passing one spot closer in time is a conflict.", 3
    )
    braking_mps2: float = _threshold(
        3.0, "Hard braking (m/s²)", "A follower who brakes harder for a second is a conflict.", 100
    )
    forced_ttc_s: float = _threshold(
        3.0,
        "Forced abort (s)",
        "An abort is forced, and a conflict, if a vehicle in the other lane was alongside or "
        "this near to colliding.",
        10,
    )
    trigger: float | None = option(
        "number",
        None,
        "Start of an attempt (lanes)",
        "An attempt starts when a vehicle is steered this far from its lane's centre. The default "
        "is 0.2, where a car's side is near the line, or more if drivers commonly drift that far.",
        limits=(0.05, 0.45),
        advanced=True,
    )
    smoothing_s: float | None = option(
        "number",
        None,
        "Smoothing window (s)",
        "Tracks are smoothed over this long each way. By default it follows their noise.",
        limits=(0.1, 3),
        advanced=True,
    )
    reference: str = option(
        "choice",
        "auto",
        "Point that is tracked",
        "Auto is the front for NGSIM and SUMO, and otherwise the centre.",
        choices=("auto", "centre", "front"),
        advanced=True,
    )
    length_unit: str = option(
        "choice",
        "auto",
        "Unit of lengths",
        "Of vehicle lengths and local coordinates. Auto is metres unless the format or a "
        "column's name says feet.",
        choices=("auto", "m", "ft"),
        advanced=True,
    )
    attempt_units: str = option(
        "choice",
        "auto",
        "Units in a table of attempts",
        "SI units, or the paper's bin numbers. Auto takes small whole numbers for bins.",
        choices=("auto", "si", "bins"),
        advanced=True,
    )
    keep_ids: bool = option(
        "flag", False, "Keep number plates", "Keep vehicle ids that are plates.", advanced=True
    )
    timezone: str | None = option(
        "text", None, "Time zone", "Of times that have none: Asia/Shanghai.", advanced=True
    )
    date_order: str = date_order_option()
    vehicle_column: str | None = column_option(
        "Vehicle column", "vehicle ids", "trajectories", VEHICLE_NAMES
    )
    time_column: str | None = column_option("Time column", "times", "trajectories")
    x_column: str | None = column_option("X column", "eastings or longitudes", "trajectories")
    y_column: str | None = column_option("Y column", "northings or latitudes", "trajectories")
    lane_column: str | None = column_option(
        "Lane column", 'lane ids, or "none" to ignore them', "trajectories", LANE_NAMES
    )
    scene_column: str | None = column_option(
        "Scene column", 'separate recordings, or "none"', "trajectories", SCENE_NAMES
    )


TRAJECTORIES = Parameter(
    "table",
    "Trajectories",
    "A table or point layer of vehicle, time and position; an NGSIM, highD, pNEUMA or SUMO FCD "
    "file; or a table of attempts.",
    name="trajectories",
    optional=True,
)

JOB = Job(
    name="lanes",
    function="assess_lanes",
    title="Lane-change risk",
    help="Find lane changes in trajectories, and map where they end in conflict.",
    inputs=(TRAJECTORIES,),
    options=LaneOptions,
    layers={
        "attempts": "Lane-change attempts",
        "risk_by_time": "Risk by time window",
        "risk": "Lane-change risk",
        "lanes": "Lanes found",
    },
    hidden_layers=("attempts", "risk_by_time", "lanes"),
    example="Choose a drone survey with the columns vehicle_id, time, lon and lat, and run. Add "
    "your road layer to get the risk on its segments. Dark red pieces have the most conflicts "
    "for the distance driven; grey ones were not observed.",
    relations=(("attempts.piece_id", "risk.piece_id"),),
    ranked="risk",
)
