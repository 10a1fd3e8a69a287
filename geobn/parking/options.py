"""The definition of ``geobn parking``."""

import re
from dataclasses import dataclass
from typing import Any

from geobn.errors import InputError
from geobn.jobs import (
    Job,
    Options,
    Parameter,
    Source,
    column_option,
    date_order_option,
    flag,
    option,
)
from geobn.parking import catalogue


def _crash_column(role: str, label: str, help: str) -> Any:
    return option("column", None, label, help, of="crashes", usual=catalogue.OTHERS[role])


@dataclass(frozen=True, kw_only=True)
class ParkingOptions(Options):
    sites: Source = option(
        "table",
        None,
        "Sites",
        "Polygons of lots, or an OSM file. Without them, hot spots are found.",
    )
    where: str | None = option(
        "text", None, "Keep rows where", "An SQL condition for parking crashes: SITE_LOCATION = 9."
    )
    all_rows: bool = option("flag", False, "Keep all rows", "Every row is a parking crash.")
    damage: str | None = _crash_column(
        "damage", "Damage column", "Dollars, dollar bands or labels."
    )
    crash_type: str | None = _crash_column(
        "crash_type", "Crash type column", "The column of crash types."
    )
    crash_id: str | None = _crash_column(
        "crash_id",
        "Crash id column",
        "Rows that share this are one crash. It is never exported.",
    )
    injury_factor: float = option(
        "number",
        10.0,
        "Injury factor",
        "An injury crash counts as about this many average damage-only crashes.",
        limits=(1, 10_000),
    )
    top_band_dollars: float = option(
        "number",
        0.0,
        "Value of the open top band",
        'What a band such as "over $1,500" is worth; 0 means twice its lower edge.',
        limits=(0, 10_000_000),
    )
    match_m: float = option(
        "number",
        50.0,
        "Crash to site limit (m)",
        "How far from its site a crash may be mapped; also the radius of a hot spot.",
        limits=(1, 500),
    )
    weather: Source = option("table", None, "Weather", "A table to join by time.")
    land_use: Source = option("table", None, "Land use", "Polygons to join by place.")
    countermeasures: Source = option(
        "table", None, "Countermeasure library", "Your own: factor, variable, matches, measure."
    )
    model: Source = option(
        "file", None, "Saved model", "An earlier result, to apply to these crashes or sites."
    )
    preset: str = option(
        "choice",
        "default",
        "Preset",
        "paper uses the published thresholds, which discard nearly every variable of real records.",
        choices=("default", "paper"),
        advanced=True,
    )
    compare: bool = option(
        "flag",
        False,
        "Compare models",
        "Also validate other binnings and the expert's variables.",
        advanced=True,
    )
    columns: str | None = option(
        "text",
        None,
        "Columns",
        'Correct what was taken for what: "light=LGT,weather=none".',
        advanced=True,
    )
    conditions: str | None = option(
        "text",
        None,
        "Further conditions",
        "Other columns known before a crash: a,b.",
        advanced=True,
    )
    facts: str | None = option(
        "text", None, "Further facts", "Other columns that describe the crash: a,b.", advanced=True
    )
    damage_values: str | None = option(
        "text",
        None,
        "Damage values",
        'Dollars for labels or codes: "minor=500,major=5000".',
        advanced=True,
    )
    years: float = option(
        "number",
        0.0,
        "Years of data",
        "0 takes the span of the dates.",
        limits=(0, 100),
        advanced=True,
    )
    date_order: str = date_order_option()
    x_column: str | None = column_option("Crashes: x column", "longitudes or eastings", "crashes")
    y_column: str | None = column_option("Crashes: y column", "latitudes or northings", "crashes")
    site_id_column: str | None = column_option(
        "Sites: id column", "ids in --sites", "sites", catalogue.SITE_IDS
    )
    capacity_column: str | None = column_option(
        "Sites: capacity column", "spaces in --sites", "sites", catalogue.CAPACITIES
    )

    def listed(self, name: str) -> list[str]:
        return [
            each.strip() for each in re.split("[,;]", getattr(self, name) or "") if each.strip()
        ]

    def pairs(self, name: str) -> dict[str, str]:
        parts = [each.rpartition("=") for each in self.listed(name)]
        if not all(key and value for key, _, value in parts):
            raise InputError(f'{flag(name)}: write it like "a=b,c=d".')
        return {key.strip().lower(): value.strip() for key, _, value in parts}


JOB = Job(
    name="parking",
    function="diagnose_parking",
    title="Parking crash diagnosis",
    help="Rank parking lots by expected crash cost, and say what goes wrong at each.",
    inputs=(
        Parameter(
            "table",
            "Crashes",
            "The police export, as a table or layer. It may be left out with --model and --sites.",
            name="crashes",
            optional=True,
        ),
    ),
    options=ParkingOptions,
    layers={
        "to_check": "Positions to check",
        "sites": "Sites",
        "crashes": "Crashes",
        "findings": "Findings",
        "countermeasures": "Countermeasures",
    },
    hidden_layers=("crashes",),
    example="Choose the police export as Crashes, and a layer of parking lots as Sites. If the "
    "export also holds street crashes, keep rows where SITE_LOCATION = 9, or whatever marks a "
    "parking lot in yours. Then click a lot in the Inspect panel.",
    relations=tuple(
        (f"{layer}.site_id", "sites.site_id")
        for layer in ("crashes", "findings", "countermeasures")
    ),
    ranked="sites",
)
