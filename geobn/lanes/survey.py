"""A trajectory file as tracks in metres and seconds."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.errors import InputError
from geobn.io.points import position_columns, read_coordinates
from geobn.io.table import BLANKS, Column, Table, as_text, folded, id_keys
from geobn.io.times import DATE, TIME_NAMES, Clock, read_times
from geobn.lanes.formats import Samples
from geobn.lanes.options import LANE_NAMES, SCENE_NAMES, VEHICLE_NAMES, LaneOptions
from geobn.lanes.sites import FOOT_M, Sites, into_metres
from geobn.lanes.tracks import Tracks, build_tracks, per_track

WIDTH_M = 1.8
_PLATES = r"(?i)plate|licen[cs]e|vrm|vrn|regist|kennzeichen|matr[ií]cul|车牌|号牌"
_PLATE_NAMES = "plate number_plate license_plate licence_plate vrm 车牌"
_TWO_WHEELS = r"motor ?(?:cycle|bike)|moped|scooter"
_NOT_TRAFFIC = r"pedestrian|person|bicycle|cyclist|bike"


@dataclass(frozen=True)
class Survey:
    table: Table
    format: str
    sites: Sites
    clock: Clock
    tracks: Tracks
    #: One row for each track.
    vehicles: pd.DataFrame
    #: For each sample, or -1; None without ids.
    lane_id: IntArray | None
    at_front: bool

    def reject(self, samples: BoolArray, reason: str) -> None:
        rows = np.zeros(len(self.table), bool)
        rows[self.tracks.row[samples]] = True
        self.table.reject(rows, reason)


def survey_columns(options: LaneOptions) -> list[Column]:
    optional = [
        Column("lane", LANE_NAMES, "lane_column", options.lane_column),
        Column("scene", SCENE_NAMES, "scene_column", options.scene_column),
    ]
    return [
        Column(
            "vehicle", f"{VEHICLE_NAMES} {_PLATE_NAMES}", "vehicle_column", options.vehicle_column
        ),
        Column("time", f"{TIME_NAMES} timestamp_ms time_ms", "time_column", options.time_column),
        DATE,
        Column("frame", "frame frame_id frame_number frame_no"),
        *position_columns(options.x_column, options.y_column),
        Column("length", "length length_m length_ft v_length vehicle_length"),
        Column("width", "width width_m width_ft v_width vehicle_width"),
        Column("class", "class type vehicle_class vehicle_type v_class agent_type"),
        Column("group", "uid"),
        *(each for each in optional if (each.chosen or "").lower() != "none"),
    ]


def read_survey(samples: Samples, options: LaneOptions) -> Survey:
    table = samples.table
    if "vehicle" not in table:
        raise survey_columns(options)[0].missing(table.name, table.labels.values())
    vehicle, names = _codes(table, "vehicle")
    table.reject(vehicle < 0, "no vehicle id")
    scene, scenes = _codes(table, "scene", blank=True)
    kind, kinds = _codes(table, "class", blank=True)
    kinds = folded(kinds)
    two_wheels = kinds.str.contains(_TWO_WHEELS).to_numpy()
    walking = kinds.str.contains(_NOT_TRAFFIC).to_numpy() & ~two_wheels
    table.reject(walking[kind], "a pedestrian or a bicycle")

    xy, own = read_coordinates(table, chosen=bool(options.x_column or options.y_column))
    xy = np.require(xy, requirements=["C", "W"])
    sites = into_metres(table, xy, own, options.crs, scene, _unit_m(samples, options, "x"))
    time_s, clock = _read_time(samples, sites, options)
    # NGSIM gives an id again in each period, to a vehicle with another number of frames.
    period = _codes(table, "ngsim frames", blank=True)[0]
    key = (scene * len(names) + vehicle) * (period.max() + 1) + period
    tracks = build_tracks(table, key, time_s, xy, options.smoothing_s)

    first = tracks.row[tracks.bounds[:-1]]
    group = _codes(table, "group", blank=True)[0] if "group" in table else key
    if re.search(_PLATES, table.labels["vehicle"]) and not options.keep_ids:
        # A serial number for each track, in order of arrival.
        ids = (np.argsort(np.argsort(time_s[first], kind="stable")) + 1).astype(str)
    else:
        ids = names.to_numpy()[vehicle[first]]
    sizes = {
        f"{role}_m": per_track(
            tracks, table.numbers(role, decimal=True) * _unit_m(samples, options, role), default
        )
        if role in table
        else default
        for role, default in (("length", samples.length_m), ("width", WIDTH_M))
    }
    vehicles = pd.DataFrame(
        {
            "vehicle_id": ids,
            "scene": pd.Categorical.from_codes(scene[first], scenes),
            "group": group[first],
            "keeps_lanes": ~two_wheels[kind[first]],
            **sizes,
        }
    )
    lane_id = _codes(table, "lane")[0][tracks.row] if "lane" in table else None
    at_front = samples.at_front if options.reference == "auto" else options.reference == "front"
    # Only the account of its rows is needed from here on, and it can take gigabytes.
    table.frame, table.geometry = table.frame[[]], None
    return Survey(table, samples.format, sites, clock, tracks, vehicles, lane_id, at_front)


def _codes(table: Table, role: str, *, blank: bool = False) -> tuple[IntArray, pd.Series]:
    """Each row's value as a position among the sorted spellings; -1 for none, unless ``blank``."""
    if role not in table:
        return np.zeros(len(table), np.int64), pd.Series([""])
    codes, found = pd.factorize(table.frame[role], use_na_sentinel=False)
    text = as_text(pd.Series(found))
    # Trackers tell "a" from "A", but a spreadsheet writes one number in several ways.
    keys = (
        text.mask(text.str.fullmatch(r"\d+\.0"), id_keys(text))
        if role == "vehicle"
        else id_keys(text)
    )
    keys = keys.mask(folded(text).isin(BLANKS), "" if blank else None)
    merged = pd.factorize(keys, sort=True)[0]
    return merged[codes], text[merged >= 0].groupby(merged[merged >= 0]).min()


def _unit_m(samples: Samples, options: LaneOptions, role: str) -> float:
    named = re.search(r"(?i)(\b|_)(ft|feet)\b", samples.table.labels.get(role, ""))
    in_feet = (
        samples.in_feet or named if options.length_unit == "auto" else options.length_unit == "ft"
    )
    return FOOT_M if in_feet else 1.0


def _read_time(samples: Samples, sites: Sites, options: LaneOptions) -> tuple[FloatArray, Clock]:
    table, rate = samples.table, options.frame_rate or samples.frame_rate
    if "frame" in table and ("time" not in table or options.frame_rate):
        if rate is None:
            raise InputError(f"{table.name}: it counts frames, not time. Give the --frame-rate.")
        frame = table.numbers("frame")
        table.reject(np.isnan(frame), "no readable frame", unreadable=True)
        return frame / rate, Clock("seconds")
    if "time" not in table:
        raise survey_columns(options)[1].missing(table.name, table.labels.values())
    place = next((ground.centre for ground in sites.grounds if ground), (0.0, 0.0))
    seconds, clock = read_times(
        table, place=place, timezone=options.timezone, date_order=options.date_order
    )
    if clock.form == "seconds" and re.search(r"(?i)(\b|_)(ms|millis\w*)\b", table.labels["time"]):
        seconds = seconds / 1000
    return seconds, clock
