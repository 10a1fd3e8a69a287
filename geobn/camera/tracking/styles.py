"""How the layers of ``geobn track`` look."""

from itertools import pairwise
from math import inf

from geobn.camera import layers
from geobn.results.style import GREEN, GREY, INK, ORANGE, RAMP, RED, Rule, Style

ALIASES = layers.ALIASES | {
    "speed": "Speed (m/s)",
    "speed_kmh": "Mean speed (km/h)",
    "length_m": "Length (m)",
    "distance_m": "Distance driven (m)",
    "trusted": "In the trusted area",
    "trusted_share": "Share in the trusted area",
    "observed_s": "Video in the interval (s)",
    "vehicles": "Motor vehicles counted",
    "flow": "Flow (vehicles/h)",
    "flow_low": "Flow, 95% interval from",
    "flow_high": "Flow, 95% interval to",
    "density": "Density (vehicles/km)",
    "congestion_index": "Congestion index (0-10)",
}


def _speeds(size_mm: float, kmh_per_unit: float) -> tuple[Rule, ...]:
    return tuple(
        Rule(
            f"{low} to {high} km/h" if high < inf else f"Over {low} km/h",
            colour,
            size_mm,
            between=(low / kmh_per_unit, high / kmh_per_unit),
        )
        for colour, (low, high) in zip(RAMP, pairwise((0, 10, 30, 50, 70, inf)), strict=True)
    )


STYLES = layers.STYLES | {
    "trajectories": Style(
        "Speed",
        "speed",
        _speeds(2.0, 3.6),
        points=True,
        tip=("vehicle_id", "class", "time", "speed"),
        time=("time",),
    ),
    "tracks": Style(
        "Mean speed",
        "speed_kmh",
        _speeds(0.4, 1),
        tip=("track", "class", "speed_kmh", "from_time"),
        time=("from_time", "to_time"),
    ),
    "traffic": Style(
        "Congestion",
        "congestion_index",
        (
            Rule("No vehicle seen", GREY, 0.6),
            Rule("None", GREEN, 1.6, between=(0, 2.5)),
            Rule("Slight", "#f0e442", 1.6, between=(2.5, 5)),
            Rule("Moderate", ORANGE, 1.6, between=(5, 7.5)),
            Rule("Severe", RED, 1.6, between=(7.5, inf)),
        ),
        by_direction=True,
        tip=("segment_id", "time", "vehicles", "flow", "speed_kmh"),
        time=("time", "to_time"),
    ),
    "cameras": Style(
        "Counting places",
        "direction",
        (Rule("Counted here", INK, 2.4, between=(-1, 2)),),
        points=True,
        tip=("camera_id", "bearing"),
    ),
}
