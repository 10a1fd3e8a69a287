"""What OSM's tags, and a layer's columns like them, say about a road."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray

KMH_PER_UNIT = {"kmh": 1.0, "mph": 1.609344, "mps": 3.6, "knots": 1.852}
METRES_PER_FOOT = 0.3048
LANE_WIDTH_M = 3.5

#: Assumed where no limit is given.
CLASS_KMH = {
    "motorway": 90, "trunk": 70, "primary": 50, "secondary": 50, "tertiary": 40,
    "unclassified": 30, "residential": 30, "road": 30, "living_street": 15, "service": 15,
    "motorway_link": 40, "trunk_link": 40, "primary_link": 40, "secondary_link": 40,
    "tertiary_link": 40,
}  # fmt: skip
UNKNOWN_CLASS_KMH = 40
NOT_FOR_CARS = {
    "abandoned", "bridleway", "bus_guideway", "busway", "construction", "corridor", "cycleway",
    "elevator", "escape", "footway", "path", "pedestrian", "planned", "platform", "proposed",
    "raceway", "steps", "track", *(f"track_grade{grade}" for grade in range(1, 6)),
}  # fmt: skip
#: From the most specific to the most general.
MODES = ("motorcar", "motor_vehicle", "vehicle", "access")
KEYS = (
    *("highway", "name", "ref", "area", "junction", "lanes", "width", "layer", "bridge", "tunnel"),
    *("maxspeed", "maxspeed:forward", "maxspeed:backward"),
    *("oneway", *(f"oneway:{mode}" for mode in MODES[:3])),
    *(f"{mode}{side}" for mode in MODES for side in ("", ":forward", ":backward")),
)
#: How people and programs spell the directions that a road may be driven in.
TRAVEL_SPELLINGS = {
    spelling: travel
    for travel, spellings in {
        "forward": "yes y true 1 f ft forward along with oneway one-way +",
        "backward": "-1 reverse reversed t tf backward against",
        "both": "no n false 0 b both twoway two-way alternating reversible",
        "closed": "closed",
    }.items()
    for spelling in spellings.split()
}
_NO = {"", "no", "n", "f", "false", "0"}
_DENIED = {
    "no", "private", "agricultural", "forestry", "emergency", "military", "psv", "bus", "taxi",
    "delivery",
}  # fmt: skip
_SOLID_BARRIERS = {
    "block", "bollard", "bus_trap", "chain", "cycle_barrier", "debris", "jersey_barrier",
    "kissing_gate", "motorcycle_barrier", "planter", "stile", "sump_buster", "turnstile",
}  # fmt: skip
_IMPLICIT_KMH = {
    "walk": 7.0, "living_street": 15.0, "urban": 50.0, "rural": 90.0, "motorway": 120.0,
    "nsl_single": 60 * KMH_PER_UNIT["mph"], "nsl_dual": 70 * KMH_PER_UNIT["mph"],
}  # fmt: skip
_NUMBER = re.compile(r"(?<![-\d.,])\d+(?:[.,]\d+)?")


def speed_unit(text: str, default: str) -> str:
    """The unit that a value or a column's name mentions."""
    patterns = {"mph": "mph", "kmh": r"km/?h|kph|kmph", "mps": r"mps|m/s|_ms$", "knots": "knots"}
    return next((unit for unit, each in patterns.items() if re.search(each, text.lower())), default)


def _lowest_number(text: str) -> float:
    """The number in a value; of several, as in "50;70", the lowest."""
    numbers = [float(each.replace(",", ".")) for each in _NUMBER.findall(text)]
    return min(numbers, default=0) or np.nan


def parse_speed_kmh(text: str, unit: str = "kmh") -> float:
    if (implicit := text.rpartition(":")[2]) in _IMPLICIT_KMH:
        return _IMPLICIT_KMH[implicit]
    speed = _lowest_number(text) * KMH_PER_UNIT[speed_unit(text, unit)]
    # Layers use 999 and the like for "unknown".
    return speed if speed <= 250 else np.nan


def parse_width_m(text: str, in_feet: bool = False) -> float:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:'|ft|feet)\s*(?:(\d+)\s*\"?)?", text):
        return (float(match[1]) + float(match[2] or 0) / 12) * METRES_PER_FOOT
    width = _lowest_number(text) * (METRES_PER_FOOT if in_feet else 1)
    return width if width <= 150 else np.nan


def _parsed(values: pd.Series, parse: Callable[[str], float]) -> FloatArray:
    codes, spellings = pd.factorize(values)
    return np.array([parse(spelling) for spelling in spellings], float)[codes]


def _first_given(tags: Mapping[str, pd.Series], keys: list[str], blank: pd.Series) -> pd.Series:
    present = [tags[key] for key in keys if key in tags]
    given = present[0] if present else blank
    for values in present[1:]:
        given = given.mask(given == "", values)
    return given


def _denied(value: str) -> bool:
    return all(part.strip() in _DENIED for part in value.split(";"))


def blocks_cars(barrier: Mapping[str, str]) -> bool:
    access = next((barrier[mode] for mode in MODES if mode in barrier), None)
    return _denied(access) if access else barrier["barrier"] in _SOLID_BARRIERS


def describe_roads(
    tags: pd.DataFrame, *, unit: str = "kmh", width_in_feet: bool = False
) -> pd.DataFrame:
    """Each road's class, permitted directions, speeds, size and level, from any of `KEYS`."""
    written = {key: tags[key].astype("str").fillna("").str.strip() for key in KEYS if key in tags}
    lower = {key: values.str.lower() for key, values in written.items()}
    blank = pd.Series("", tags.index, "str")

    def text(*keys: str) -> pd.Series:
        return _first_given(lower, list(keys), blank)

    highway = text("highway")
    oneway = text(*(f"oneway:{mode}" for mode in MODES[:3]), "oneway")
    implied = text("junction").isin(["roundabout", "circular"]) | (highway == "motorway")

    def permitted(side: str) -> BoolArray:
        said = _parsed(oneway, lambda value: _allows(value, side))
        access = text(*(key for mode in MODES for key in (f"{mode}:{side}", mode)))
        runs = np.where(np.isnan(said), (side == "forward") | ~implied, said == 1)
        return runs & (_parsed(access, _denied) == 0)

    along, against = (
        _parsed(text(f"maxspeed:{side}", "maxspeed"), lambda value: parse_speed_kmh(value, unit))
        for side in ("forward", "backward")
    )
    assumed = _parsed(highway, lambda kind: CLASS_KMH.get(kind, UNKNOWN_CLASS_KMH))
    raised, sunk = (
        _parsed(text(key), lambda value: value not in _NO) for key in ("bridge", "tunnel")
    )
    layer = np.nan_to_num(_parsed(text("layer"), lambda value: pd.to_numeric(value, "coerce")))
    return pd.DataFrame(
        {
            "name": _first_given(written, ["name", "ref"], blank),
            "highway": highway,
            "forward": permitted("forward"),
            "backward": permitted("backward"),
            "speed_kmh": np.where(np.isnan(along), assumed, along),
            "back_speed_kmh": np.where(np.isnan(against), assumed, against),
            "speed_assumed": np.isnan(along) & np.isnan(against),
            "lanes": _parsed(text("lanes"), _lowest_number),
            "width_m": _parsed(text("width"), lambda value: parse_width_m(value, width_in_feet)),
            # OSM gives widths for a few odd roads, too few to compare routes by.
            "width_surveyed": False,
            "z_level": np.where(layer == 0, raised - sunk, layer),
            "is_area": text("area") == "yes",
        }
    )


def _allows(oneway: str, side: str) -> float:
    """Whether a one-way code lets traffic run one way; NaN if it does not say."""
    travel = TRAVEL_SPELLINGS.get(oneway)
    return np.nan if travel is None else travel in (side, "both")


def usual_width_m(segments: pd.DataFrame) -> FloatArray:
    """One lane each way, or two on a major road."""
    major = segments.highway.isin(["motorway", "trunk", "primary"]).to_numpy()
    return LANE_WIDTH_M * np.where(major, 2, 1) * np.where(segments.travel == "both", 2, 1)


def best_width_m(segments: pd.DataFrame) -> FloatArray:
    """A road's width as mapped, or else that of its lanes, or else the usual one."""
    known = segments.width_m.fillna(LANE_WIDTH_M * segments.lanes).to_numpy()
    return np.where(np.isnan(known), usual_width_m(segments), known)
