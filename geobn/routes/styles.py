"""How the layers of ``geobn routes`` look."""

import math
from itertools import pairwise

from geobn.results.style import GREY, INK, ORANGE, PURPLE, RAMP, RED, Rule, Style, round_breaks

WIDTHS_MM = (0.35, 0.5, 0.75, 1.05, 1.4)
ALIASES = {
    "expected_vehicles": "Matched vehicles, whole period",
    "vehicles_per_day": "Matched vehicles per day",
    "best_route_vehicles": "Vehicles whose best route is here",
    "observed": "Between cameras",
    "direction": "Direction (1 along the line)",
    "snap_m": "Distance to road (m)",
    "matched_share": "Share of reads matched",
    "vehicles_per_hour": "Matched vehicles per hour",
    "from_s": "Window start (s)",
    "to_s": "Window end (s)",
    "mean_s": "Mean time (s)",
    "median_s": "Median time (s)",
    "p15_s": "15th percentile time (s)",
    "p85_s": "85th percentile time (s)",
    "median_kmh": "Speed at the median time (km/h)",
    "check_reads": "Reads hidden in the check",
    "check_expected": "Reads predicted while hidden",
    "check_agreement": "Agreement while hidden",
    "first_seen": "Through trips first seen here",
    "last_seen": "Through trips last seen here",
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
    time=("from_time", "to_time"),
)
#: Roads behind another layer.
BACKDROP = Style("Map", "direction", (Rule("Roads", GREY, 0.25, between=(-1, 2)),))


CHOSEN = Style("Chosen", "direction", (Rule("Chosen roads", "#f6d58e", 3.2, between=(-1, 2)),))
_SHARES = (0.002, 0.02, 0.1, 0.25, 0.5, math.inf)
_SHARE_LABELS = ("Under 2%", "2% to 10%", "10% to 25%", "25% to 50%", "50% or more")
THROUGH = Style(
    "Share of the through traffic",
    "share",
    (
        Rule("Not observed", GREY, 0.6),
        *(
            Rule(label, colour, size_mm, between=span)
            for label, colour, size_mm, span in zip(
                _SHARE_LABELS, RAMP, WIDTHS_MM, pairwise(_SHARES), strict=True
            )
        ),
    ),
    by_direction=True,
)
ORIGINS = Style(
    "First seen here",
    "origin_share",
    tuple(
        Rule(label, RED, size_mm, between=span)
        for label, size_mm, span in zip(
            _SHARE_LABELS, (1.4, 2.2, 3.2, 4.2, 5.2), pairwise(_SHARES), strict=True
        )
    ),
    points=True,
    label_field="camera_id",
)


def graded(largest: float, unit: str, colours: tuple[str, ...] = RAMP) -> tuple[Rule, ...]:
    """Lines in five classes with round limits, after a grey one for no number."""
    limits = [0, *round_breaks(0.9 * largest, len(colours) - 1), math.inf]
    rules = [Rule("Not observed", GREY, 0.2)]
    for (low, high), colour, size_mm in zip(pairwise(limits), colours, WIDTHS_MM, strict=False):
        label = f"{low:,g} to {high:,g}" if low else f"Under {high:,g}"
        label = f"{low:,g} or more" if high == math.inf else label
        rules.append(Rule(f"{label} {unit}".strip(), colour, size_mm, between=(low, high)))
    return tuple(rules)


def flow_style(busiest_per_day: float) -> Style:
    rules = graded(busiest_per_day, "a day")
    return Style(
        "Matched vehicles",
        "vehicles_per_day",
        rules,
        by_direction=True,
        tip=("name", "vehicles_per_day", "expected_vehicles"),
    )


def window_style(busiest_per_hour: float) -> Style:
    rules, time = graded(busiest_per_hour, "an hour")[1:], ("from_s", "to_s")
    return Style("Matched vehicles", "vehicles_per_hour", rules, by_direction=True, time=time)
