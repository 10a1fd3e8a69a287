"""The state of each link off-peak and at peak, from the roads and the user's observations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geobn import traffic
from geobn.arrays import FloatArray, IntArray
from geobn.errors import InputError
from geobn.io.reader import read_table
from geobn.io.table import Column, Table
from geobn.io.times import DATE, DAY_S, TIME_NAMES, Clock, read_times
from geobn.network import lookup, tags
from geobn.network.graph import RoadGraph
from geobn.routes.options import SurveyOptions

OFF_PEAK, PEAK = 0, 1
# A queue that stood still while it was measured does move in the end.
CRAWL_KMH = 1.0
_MEASURES = ("speed", "travel_time", "flow", "density", "width")


@dataclass(frozen=True)
class Conditions:
    """Arrays by period and link, NaN where nothing is known."""

    speed_kmh: FloatArray
    density_per_km: FloatArray
    #: By link, from the user's own layer or table.
    width_m: FloatArray
    table: Table | None = None

    @property
    def vary(self) -> bool:
        return not np.array_equal(self.speed_kmh[OFF_PEAK], self.speed_kmh[PEAK], equal_nan=True)


def periods(seconds: FloatArray, clock: Clock, peaks: Sequence[tuple[float, float]]) -> IntArray:
    hour = clock.local(seconds) % DAY_S / 3600
    inside = [
        (hour >= start) & (hour < end) if start <= end else (hour >= start) | (hour < end)
        for start, end in peaks
    ]
    return np.where(np.any(inside, axis=0), PEAK, OFF_PEAK)


def read_conditions(graph: RoadGraph, options: SurveyOptions) -> Conditions:
    count = len(graph.length_m)
    width_m = np.repeat(graph.segments.width_m.where(graph.segments.width_surveyed).to_numpy(), 2)
    if options.traffic is None:
        unknown = np.full((2, count), np.nan)
        return Conditions(unknown, unknown, width_m)
    table = _read(options)
    measured = {role: _measure(table, role, options.speed_unit) for role in _MEASURES}
    period = _row_periods(table, graph, options)
    row, link = lookup.links_of_rows(table, graph.segments)
    table.reject(np.bincount(row, minlength=len(table)) == 0, "unknown segment")
    table.reject(np.isfinite(list(measured.values())).sum(axis=0) == 0, "no measurement")
    table.require_some("Use the segment_id or source_id that `geobn network` gives these roads.")
    row, link = row[table.kept[row]], link[table.kept[row]]

    # A time for a road that was cut into several segments is the time for all of them.
    road = 2 * row + link % 2
    timed_kmh = 3.6 * np.bincount(road, graph.length_m[link])[road] / measured["travel_time"][row]
    speed = np.where(np.isnan(measured["speed"][row]), timed_kmh, measured["speed"][row])
    speed, flow = speed.clip(CRAWL_KMH), measured["flow"][row]
    derived = traffic.density_per_km(flow, np.where(np.isnan(speed), graph.speed_kmh[link], speed))
    density = np.where(np.isnan(measured["density"][row]), derived, measured["density"][row])
    vehicles = np.where(flow > 0, flow, 1.0)

    by_period = []
    for each in (OFF_PEAK, PEAK):
        now = period[row] != 1 - each
        by_period.append(
            [
                traffic.mean_speed_kmh(link[now], speed[now], vehicles[now], count),
                _mean(link[now], density[now], count),
            ]
        )
    speeds, densities = np.swapaxes(by_period, 0, 1)
    widths = np.repeat(_mean(link // 2, measured["width"][row], count // 2), 2)
    return Conditions(speeds, densities, np.where(np.isnan(widths), width_m, widths), table)


def _read(options: SurveyOptions) -> Table:
    speeds = "speed_kmh speed_kph speed_mph speed_mps speed mean_speed average_speed avg_speed"
    flows = "flow flow_vph flow_per_hour vehicles_per_hour volume traffic_volume vph"
    columns = [
        *lookup.road_columns("traffic_id_column", options.traffic_id_column),
        Column("speed", speeds, "traffic_speed_column", options.traffic_speed_column),
        Column("travel_time", "travel_time_s travel_time"),
        Column("flow", flows, "traffic_flow_column", options.traffic_flow_column),
        Column("density", "density density_per_km density_vpkm"),
        Column("width", "width_m width width_ft"),
        Column("period", "period"),
        Column("time", f"{TIME_NAMES} interval_start start_time from_time"),
        DATE,
    ]
    table = read_table(options.traffic, "traffic", columns, encoding=options.encoding)
    if {"segment_id", "source_id", "name"}.isdisjoint(table.labels):
        raise columns[0].missing(table.name, [])
    if set(_MEASURES).isdisjoint(table.labels):
        raise InputError(
            f"{table.name}: it has no speed, travel_time_s, flow, density or width column. Rename "
            "one, or use --traffic-speed-column or --traffic-flow-column."
        )
    return table


def _measure(table: Table, role: str, speed_unit: str) -> FloatArray:
    """A column in km/h, seconds, vehicles per hour or km, or metres."""
    label = table.labels.get(role, "")
    if role == "speed":
        values = table.numbers(role, decimal=True, suffix="km/?h|kph|mph|m/s")
        unit = tags.speed_unit(label, speed_unit)
        written = table.text(role).str.replace(r"^[^a-zA-Z]*", "", regex=True)
        factors = {each: tags.KMH_PER_UNIT[tags.speed_unit(each, unit)] for each in set(written)}
        values *= written.map(factors).to_numpy(float)
    else:
        values = table.numbers(role, decimal=role != "flow", suffix="m" if role == "width" else "")
    if role == "width" and re.search(r"(?i)(\b|_)(ft|feet)\b", label):
        values *= tags.METRES_PER_FOOT
    table.refuse(np.isnan(values) & table.filled(role), role, "is not a number.")
    # -1 and the like stand for "not measured".
    return np.where(values > 0 if role in ("width", "travel_time") else values >= 0, values, np.nan)


def _row_periods(table: Table, graph: RoadGraph, options: SurveyOptions) -> IntArray:
    """Each row's period, or -1 for a row that holds all day."""
    if "time" in table:
        seconds, clock = read_times(
            table,
            place=graph.ground.centre,
            timezone=options.timezone,
            date_order=options.date_order,
        )
        return periods(np.nan_to_num(seconds), clock, options.peak_spans())
    words = table.words("period").str.replace(r"[\s_-]", "", regex=True)
    named = words.map({"": -1, "offpeak": OFF_PEAK, "peak": PEAK})
    table.refuse(named.isna().to_numpy(), "period", 'is neither "peak" nor "off-peak".')
    return named.to_numpy(np.int64)


def _mean(group: IntArray, values: FloatArray, groups: int) -> FloatArray:
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=groups)
    sums = np.bincount(group[known], values[known], groups)
    return np.divide(sums, counts, out=np.full(groups, np.nan), where=counts > 0)
