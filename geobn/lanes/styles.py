"""How the layers of ``geobn lanes`` look. The limits are fixed, so that runs can be compared."""

import math
from dataclasses import replace
from itertools import pairwise

from geobn.lanes.risk import CLASSES
from geobn.results.style import BLUE, GREY, INK, ORANGE, RAMP, Rule, Style

# Darker at each step, which reads the same without colour vision.
_WARM = ("#f5e09a", "#f2b950", "#e8862a", "#cc4a1b", "#931a20", "#450a2b")
_WIDTHS_MM = (1.2, 1.4, 1.7, 2.0, 2.3, 2.7)


def _classes(edges: list[float], colours: tuple[str, ...], scale: int, unit: str) -> list[Rule]:
    bounds = list(pairwise([*edges, math.inf]))
    labels = [f"{scale * low:g} to {scale * high:,g}{unit}" for low, high in bounds]
    labels[0], labels[-1] = (
        f"Under {scale * edges[1]:g}{unit}",
        f"{scale * edges[-1]:,g}{unit} or more",
    )
    return [
        Rule(label, colour, width, between=between)
        for label, colour, width, between in zip(labels, colours, _WIDTHS_MM, bounds, strict=False)
    ]


RISK = Style(
    "Conflicts per 1,000 vehicle-km",
    "risk",
    (Rule("Not observed", GREY, 0.7), *_classes(list(CLASSES.values()), _WARM, 1, "")),
    by_direction=True,
    numbered=5,
    tip=("rank", "risk", "risk_low", "risk_high", "basis", "attempts", "vehicle_km", "p_fail"),
)
MODELLED = replace(RISK, title="Modelled conflicts per 1,000 vehicle-km")
BY_TIME = replace(RISK, tip=("from_time", "risk", "attempts"), time=("from_time", "to_time"))
FAILURE = replace(
    RISK,
    title="Probability of failure",
    field="p_fail",
    rules=(
        Rule("No attempt observed", GREY, 0.7),
        *_classes([0, 0.1, 0.2, 0.35, 0.5], RAMP, 100, "%"),
    ),
)
ATTEMPTS = Style(
    "Attempts",
    "outcome",
    (
        Rule("Cut off", GREY, 1.4, "cut_off"),
        Rule("Completed", BLUE, 1.4, "completed"),
        Rule("Aborted", ORANGE, 1.6, "aborted"),
    ),
    points=True,
    tip=("vehicle_id", "time", "side", "outcome", "conflict_by", "p_fail", "p_conflict"),
    time=("time",),
)
LANES = Style("Lanes", "kind", (Rule("Lane centre", INK, 0.25, "lane", dashed=True),))
