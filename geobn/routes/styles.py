"""How the layers of ``geobn routes`` look."""

import math
from itertools import pairwise

from geobn.results.style import GREY, INK, ORANGE, PURPLE, RAMP, RED, Rule, Style, round_breaks

ALIASES = {
    "expected_vehicles": "Matched vehicles, whole period",
    "vehicles_per_day": "Matched vehicles per day",
    "best_route_vehicles": "Vehicles whose best route is here",
    "observed": "Between cameras",
    "direction": "Direction (1 along the line)",
    "snap_m": "Distance to road (m)",
    "matched_share": "Share of reads matched",
    "length_m": "Length (m)",
    "free_flow_s": "Free-flow time (s)",
}
CAMERAS = Style(
    "Cameras",
    "status",
    (
        Rule("Working", INK, 1.7, "working"),
        Rule("Down for a time", ORANGE, 2.4, "outage"),
        Rule("No reads", RED, 2.0, "no_reads"),
        Rule("Not on a road", PURPLE, 2.6, "off_road"),
    ),
    points=True,
    label_field="camera_id",
)
PATHS = Style(
    "Probability of the route",
    "probability",
    (
        Rule("Not known (stops only)", GREY, 0.3, dashed=True),
        Rule("Under 20%", RAMP[0], 0.4, between=(0, 0.2)),
        Rule("20% to 50%", RAMP[1], 0.6, between=(0.2, 0.5)),
        Rule("50% to 80%", RAMP[2], 0.8, between=(0.5, 0.8)),
        Rule("80% or more", RAMP[4], 1.0, between=(0.8, math.inf)),
    ),
)
JOURNEY = Style(
    "Journey",
    "part",
    (
        Rule("No route explains it", PURPLE, 0.6, "unexplained", dashed=True),
        Rule("Stopped on the way", ORANGE, 0.9, "stop", dashed=True),
        Rule("Inferred", RED, 1.2, "inferred", dashed=True),
        Rule("Seen by a camera", INK, 2.4, "seen"),
    ),
)
#: Roads behind another layer.
BACKDROP = Style("Map", "direction", (Rule("Roads", GREY, 0.25, between=(-1, 2)),))


def flow_style(busiest_per_day: float) -> Style:
    limits = [0, *round_breaks(0.9 * busiest_per_day, len(RAMP) - 1), math.inf]
    rules = [Rule("Not observed", GREY, 0.2)]
    for (low, high), colour, size_mm in zip(
        pairwise(limits), RAMP, (0.35, 0.5, 0.75, 1.05, 1.4), strict=False
    ):
        label = f"{low:,g} to {high:,g}" if low else f"Under {high:,g}"
        label = f"{low:,g} or more" if high == math.inf else label
        rules.append(Rule(f"{label} a day", colour, size_mm, between=(low, high)))
    return Style("Matched vehicles", "vehicles_per_day", tuple(rules), by_direction=True)
