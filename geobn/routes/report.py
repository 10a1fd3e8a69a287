"""What the report says about routes, and how far to trust them."""

from typing import Any

import numpy as np
import pandas as pd

from geobn.results.report import Section, cell_text

MEANINGS = {
    "routed": "Driven in one go. Only these add to the flows.",
    "stop": "Took too long: two trips with a stop between. Any likeliest path is kept.",
    "too_fast": "Too fast for one vehicle: a misread or cloned plate, or a wrong clock.",
    "unreachable": "No legal route joins the cameras. Check bearings and the network's problems.",
    "failed": "The published walk never reached the second camera.",
}
_WALK = (
    "Each route takes the likeliest road at every junction, {}. Its probability is the product of "
    "those choices, and is not a calibrated chance of being right."
)
METHODS = {
    "posterior": "Every legal route between two sightings is weighed by its driving time, its "
    "turns and the working cameras that it would have passed unseen.",
    "paper": _WALK.format("by the published weights"),
    "traditional": _WALK.format("with all factors weighed alike"),
}
LISTED = 12
BANDS = (0, 0.2, 0.5, 0.8, 0.95, 1)


def headline(summary: dict[str, Any]) -> list[str]:
    period, routed = summary["period"], summary["status"]["routed"]
    zone = f" ({period['timezone']})" if period["timezone"] else ""
    days = f"{period['days']:,} day{'s' * (period['days'] != 1)}"
    lines = [
        f"Routed {routed:,} of {summary['gaps']:,} gaps between sightings, from "
        f"{summary['reads']:,} reads of {summary['vehicles']:,} vehicles at "
        f"{summary['cameras_with_reads']:,} cameras. Rows left out: {summary['rejected']:,}.",
        f"Flows cover {period['from']} to {period['to']}{zone}, {days} of data. They hold only "
        f"vehicles read twice ({summary['matched_share']:.0%} of reads), so they are not traffic "
        "counts.",
    ]
    if routed:
        lines.append(
            f"The best route's probability averages {cell_text(summary['mean_probability'], '%')}%."
        )
    if check := summary["check"]:
        lines.append(
            f"With each camera hidden in turn, who passed it was predicted with "
            f"{cell_text(check['agreement'], '%')}% agreement (fastest path: "
            f"{cell_text(check['fastest_path']['agreement'], '%')}%)."
        )
    if (score := (summary["history"] or {}).get("held_out")) and summary["method"] == "posterior":
        lines.append(
            f"On held-out known routes, the learned model got {score['learned']['f1']:.1%} of the "
            f"metres right (without learning: {score['default']['f1']:.1%})."
        )
    if through := summary.get("through"):
        lines.append(
            "No plausible route between two cameras passes the chosen roads."
            if through["vehicles"] is None
            else f"About {through['vehicles']:,.0f} matched trips passed through the chosen roads."
        )
    return lines


def notices(summary: dict[str, Any]) -> list[str]:
    found, status = [], summary["status"]
    for name, least_share, wording in (
        ("unreachable", 0.02, "have no legal route. Check the bearings and the one-way streets"),
        ("too_fast", 0.05, "are too fast for one vehicle. Check the cameras' clocks and bearings"),
        ("failed", 0, "failed: the walk never arrived, and they add no flow"),
    ):
        if status[name] > least_share * summary["gaps"]:
            found.append(f"{status[name]:,} of {summary['gaps']:,} gaps {wording}.")
    if summary["period"]["hours"] < 20:
        found.append(
            f"The data span {summary['period']['hours']:.1f} hours. Vehicles per day are those of "
            "these hours alone, not scaled up."
        )
    if (busiest_day := summary["period"]["busiest_day_share"]) * summary["period"]["days"] > 2:
        found.append(
            f"One day holds {busiest_day:.0%} of the reads, so vehicles per day, a mean over "
            f"{summary['period']['days']:,} days, describe no typical day."
        )
    return found


def trust(summary: dict[str, Any]) -> list[Section]:
    counts = pd.Series(summary["status"]).loc[lambda n: (n > 0) | (n.index != "failed")]
    statuses = pd.DataFrame(
        {
            "Status": counts.index,
            "Gaps": counts,
            "Share %": counts / summary["gaps"],
            "Meaning": counts.index.map(MEANINGS),
        }
    )
    bands = np.array(summary["probability_bands"][::-1])
    certainty = pd.DataFrame(
        {
            "Probability of the best route": [
                "95% or more",
                "80% to 95%",
                "50% to 80%",
                "20% to 50%",
                "Under 20%",
            ],
            "Gaps": bands,
            "Share %": bands / max(bands.sum(), 1),
        }
    )
    exactly = "A probability is for the exact route: one a block different counts as wrong."
    method = METHODS[summary["method"]]
    if summary["history"]:
        method = method.replace("published weights", "weights fitted to known routes")
    elif summary["method"] == "posterior":
        method += (
            " The probabilities are the model's own: they have not been checked against routes "
            "driven in this area."
        )
    return [
        Section("Gaps", ["A gap lies between two successive reads of one vehicle."], statuses),
        Section("How sure the routes are", [method, exactly], certainty),
    ]


def busiest(flows: pd.DataFrame, paths: pd.DataFrame, matrix: pd.DataFrame) -> list[Section]:
    ranked = flows[flows.expected_vehicles > 0].sort_values(
        "expected_vehicles", ascending=False, kind="stable"
    )
    if (ranked.name == "").all():
        ranked = ranked.assign(name=ranked.source_id)
    roads = ranked[ranked.name != ""].drop_duplicates("name").head(LISTED)
    roads = roads[
        ["name", "segment_id", "vehicles_per_day", "expected_vehicles", "best_route_vehicles"]
    ]
    best = matrix.nlargest(LISTED, "vehicles").merge(paths[["path_id", "probability"]])
    labels = {"from_camera": "From", "to_camera": "To", "vehicles": "Routed gaps"}
    labels |= {"median_s": "Median (s)", "p85_s": "85th percentile (s)", "median_kmh": "km/h"}
    labels |= {"length_m": "Best route (m)", "probability": "Its probability %"}
    return [
        Section(
            "Busiest roads",
            [
                "The busiest segment and direction of each named road. Where the last two columns "
                "agree, the number does not hang on how vehicles were shared among routes."
            ],
            roads.astype({"segment_id": str}).set_axis(
                ["Road", "Segment", "Per day", "Expected in all", "By best routes alone"], axis=1
            ),
        ),
        Section(
            "Busiest pairs of cameras",
            ["The matrix table has every pair, and trip_matrix each trip's first and last camera."],
            best[list(labels)].rename(columns=labels),
        ),
    ]


def camera_health(summary: dict[str, Any], cameras: pd.DataFrame) -> Section:
    if summary["read_rate"] is None:
        rate = (
            "No trip has three reads, so the read rate is unknown and silence counts for nothing."
        )
    else:
        rate = (
            f"Working cameras read an estimated {summary['read_rate']:.0%} of passing vehicles, "
            f"from {summary['read_rate_passes']:,} passes between two other reads."
        )
    status = summary["camera_status"]
    down = (
        f"Cameras with no reads: {status.get('no_reads', 0):,}. Down for a time: "
        f"{status.get('outage', 0):,}. Their silence does not steer routes. A camera's matched "
        "share is the part of its reads in a routed gap. The busiest, then any in trouble:"
    )
    by_reads = cameras.sort_values("reads", ascending=False, kind="stable")
    troubled = by_reads[by_reads.status != "working"].sort_values(
        "status", ascending=False, kind="stable"
    )
    listed = pd.concat([by_reads.head(LISTED), troubled.head(LISTED)]).drop_duplicates("camera_id")
    columns = [
        "camera_id",
        "status",
        "reads",
        "matched_share",
        "read_rate",
        "snap_m",
        "outage_hours",
    ]
    labels = [
        "Camera",
        "Status",
        "Reads",
        "Matched %",
        "Read rate %",
        "From road (m)",
        "Hours down",
    ]
    return Section("Cameras", [rate, down], listed[columns].set_axis(labels, axis=1))
