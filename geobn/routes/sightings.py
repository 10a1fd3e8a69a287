"""Plate reads, cleaned and put in order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.errors import InputError
from geobn.io.reader import read_table
from geobn.io.table import BLANKS, Column, Table, folded
from geobn.io.times import DATE, DAY_S, TIME_NAMES, Clock, read_times
from geobn.jobs import Source
from geobn.network.graph import RoadGraph
from geobn.routes.cameras import CAMERA_NAMES, Cameras
from geobn.routes.options import RouteOptions

MAX_SIGHTINGS = 25_000_000
VEHICLE_NAMES = (
    "vehicle_id plate plate_number plate_no number_plate licence_plate license_plate vrm vrn "
    "registration reg plate_hash hashed_plate vehicle veh_id car_id track_id 车牌 车牌号"
)
#: What readers write when they fail, without spaces and punctuation.
UNREAD = (
    *BLANKS,
    *("noread", "notread", "noplate", "unread", "unreadable", "misread", "unk", "nil", "error"),
    *("unrecognized", "unrecognised", "undefined", "missing", "无牌", "无车牌", "未识别"),
)
#: Every export has rows like these, so they need no warning.
ROUTINE_REASONS = NOT_READ, REPEAT = "plate not read", "repeat of the read before"
# Cameras over neighbouring lanes can both catch one vehicle.
SAME_PLACE_M = 25.0
# A day with less of the mean day's reads than this is a wrong clock or a survey's overrun.
STRAY_SHARE = 0.05


@dataclass(frozen=True)
class Reads:
    """In order of vehicle, then time. A gap lies between two reads of one vehicle."""

    vehicle: IntArray
    camera: IntArray
    seconds: FloatArray
    #: Each vehicle's id as it was first written.
    ids: pd.Index
    #: When each camera fired, whether or not it made out a plate.
    triggers: tuple[IntArray, FloatArray]
    clock: Clock
    table: Table

    @cached_property
    def before(self) -> IntArray:
        """The read that opens each gap. The next one closes it."""
        return np.flatnonzero(np.diff(self.vehicle) == 0)

    @cached_property
    def elapsed_s(self) -> FloatArray:
        return np.diff(self.seconds)[self.before]

    @cached_property
    def midway_s(self) -> FloatArray:
        return self.seconds[self.before] + self.elapsed_s / 2

    @cached_property
    def by_day(self) -> IntArray:
        """The reads in each 24 hours that has any, so that noon to noon is one day."""
        local = np.sort(self.clock.local(self.triggers[1]))
        bounds = [0]
        while bounds[-1] < len(local):
            bounds.append(int(np.searchsorted(local, local[bounds[-1]] + DAY_S)))
        return np.diff(bounds)

    @cached_property
    def days(self) -> int:
        """Days of data, without those made by a few stray or late reads."""
        return int((self.by_day >= STRAY_SHARE * self.by_day.mean()).sum())

    def find(self, vehicle_id: str) -> int:
        wanted = plate_keys(pd.Index([str(vehicle_id).strip()], dtype="str"))[0]
        found = np.flatnonzero(plate_keys(self.ids) == wanted)
        if not found.size or not (self.vehicle == found[0]).any():
            raise InputError(f'{self.table.name}: there is no usable read of "{vehicle_id}".')
        return int(found[0])


def plate_keys(ids: pd.Index) -> pd.Index:
    """One spelling for "ab12 cde" and "AB12CDE", while "1-23" and "12-3" stay apart."""
    keys = pa.array(folded(ids))
    for pattern in (r"(\pL)[ ·-]+(\d)", r"(\d)[ ·-]+(\pL)"):
        keys = pc.replace_substring_regex(keys, pattern, r"\1\2")
    return pd.Index(keys.to_pandas())


def read_sightings(
    source: Source, cameras: Cameras, graph: RoadGraph, options: RouteOptions
) -> Reads:
    table = _read(source, options)
    seconds, clock = read_times(
        table, place=graph.ground.centre, timezone=options.timezone, date_order=options.date_order
    )
    camera = cameras.find(table.text("camera_id"))
    table.reject(camera < 0, "unknown camera", unreadable=True)
    table.reject(~cameras.on_road[camera], "its camera is not on a road")
    table.require_some(
        f'Camera ids must be those of {cameras.table.name}, like "{cameras.ids[0]}". '
        "Name another column of either with --camera-column or --camera-id-column."
    )
    fired = table.kept.copy()

    codes, spellings = pd.factorize(table.text("vehicle_id"))
    # Sorted, so that the order of the rows changes nothing.
    vehicle_of, keys = pd.factorize(plate_keys(spellings), sort=True)
    bare = keys.str.replace(r"[ _.*?#/<>()\[\]-]", "", regex=True)
    vehicle = vehicle_of[codes]
    table.reject((bare.isin(UNREAD) | bare.str.fullmatch("0{5,}|x{5,}"))[vehicle], NOT_READ)
    table.require_some("Check that the vehicle column holds plates or ids.")

    order = np.flatnonzero(table.kept)
    order = order[np.lexsort((camera[order], seconds[order], vehicle[order]))]
    repeats = np.zeros(len(table), bool)
    repeats[order[1:]] = (
        (np.diff(vehicle[order]) == 0)
        & (np.diff(seconds[order]) <= options.repeat_s)
        & _same_place(camera[order[:-1]], camera[order[1:]], cameras)
    )
    table.reject(repeats, REPEAT)
    order = order[~repeats[order]]
    ids = spellings[np.unique(vehicle_of, return_index=True)[1]]
    triggers = camera[fired], seconds[fired]
    reads = Reads(vehicle[order], camera[order], seconds[order], ids, triggers, clock, table)
    if not reads.before.size:
        raise InputError(
            f"{table.name}: no vehicle was read twice, so there is no route to infer. Check that "
            f'"{table.labels["vehicle_id"]}" holds the same id for a vehicle at every camera.'
        )
    return reads


def _read(source: Source, options: RouteOptions) -> Table:
    cameras = f"{CAMERA_NAMES} camera_name location_id location 卡口编号"
    columns = [
        Column("vehicle_id", VEHICLE_NAMES, "vehicle_column", options.vehicle_column, True),
        Column("camera_id", cameras, "camera_column", options.camera_column, True),
        Column("time", f"{TIME_NAMES} date", "time_column", options.time_column, True),
        Column("date", DATE.names, "date_column", options.date_column),
    ]
    table = read_table(source, "sightings", columns, encoding=options.encoding)
    if len(table) > MAX_SIGHTINGS:
        raise InputError(f"{table.name}: it has over {MAX_SIGHTINGS:,} rows. Split it by period.")
    return table


def _same_place(first: IntArray, second: IntArray, cameras: Cameras) -> BoolArray:
    views = cameras.views
    a, b = views.of_camera[first, 0], views.of_camera[second, 0]
    near = np.abs(views.offset_m[a] - views.offset_m[b]) <= SAME_PLACE_M
    return (views.link[a] == views.link[b]) & near
