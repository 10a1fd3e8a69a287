"""Plate reads, cleaned and put in order, in parts that each hold whole vehicles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.errors import InputError
from geobn.io.account import Account
from geobn.io.parts import Parts
from geobn.io.sources import name_of
from geobn.io.spool import Shelf, Spool
from geobn.io.table import BLANKS, Column, Table, folded, nothing_usable
from geobn.io.times import DATE, DAY_S, TIME_NAMES, Clock, read_times_in_parts
from geobn.jobs import Progress, Source, no_progress
from geobn.network.graph import RoadGraph
from geobn.routes.cameras import Cameras
from geobn.routes.options import CAMERA_NAMES, VEHICLE_NAMES, SurveyOptions

#: What readers write when they fail, without spaces and punctuation.
UNREAD = (
    *BLANKS,
    *("noread", "notread", "noplate", "unread", "unreadable", "misread", "unk", "nil", "error"),
    *("unrecognized", "unrecognised", "undefined", "missing", "无牌", "无车牌", "未识别"),
)
#: Every export has rows like these, so they need no warning.
ROUTINE_REASONS = NOT_READ, REPEAT = "plate not read", "repeat of the read before"
UNKNOWN_CAMERA, OFF_ROAD = "unknown camera", "its camera is not on a road"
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
    #: Each vehicle's id as it was first written, if it is to be shown, and otherwise blank.
    ids: pd.Index
    #: The vehicle to trace, or -1 if it is not in this part.
    traced: int

    @cached_property
    def before(self) -> IntArray:
        """The read that opens each gap. The next one closes it."""
        return np.flatnonzero(np.diff(self.vehicle) == 0)

    @property
    def elapsed_s(self) -> FloatArray:
        return np.diff(self.seconds)[self.before]

    @property
    def midway_s(self) -> FloatArray:
        return self.seconds[self.before] + self.elapsed_s / 2


@dataclass(frozen=True)
class Sightings:
    name: str
    parts: Shelf[Reads]
    #: The camera and seconds each time one fired, whether or not it made out a plate.
    triggers: Spool
    #: The triggers in each second that has any, and at each camera.
    by_second: pd.Series
    fired: IntArray
    #: By camera.
    reads: IntArray
    whole_minutes: bool
    clock: Clock
    account: Account
    #: A folder's files that are not tables.
    skipped: list[str]

    @cached_property
    def by_day(self) -> IntArray:
        """The reads in each 24 hours that has any, so that noon to noon is one day."""
        local = pd.Series(self.by_second.to_numpy(), self.clock.local(self.moments)).sort_index()
        bounds = [0]
        while bounds[-1] < len(local):
            bounds.append(int(local.index.searchsorted(local.index[bounds[-1]] + DAY_S)))
        return np.add.reduceat(local.to_numpy(), bounds[:-1])

    @property
    def moments(self) -> FloatArray:
        return self.by_second.index.to_numpy()

    @cached_property
    def days(self) -> int:
        """Days of data, without those made by a few stray or late reads."""
        return int((self.by_day >= STRAY_SHARE * self.by_day.mean()).sum())


def plate_keys(ids: pd.Index) -> pd.Index:
    """One spelling for "ab12 cde" and "AB12CDE", while "1-23" and "12-3" stay apart."""
    keys = pa.array(folded(ids))
    if pc.any(pc.match_substring_regex(keys, "[ ·-]")).as_py():
        for pattern in (r"(\pL)[ ·-]+(\d)", r"(\d)[ ·-]+(\pL)"):
            keys = pc.replace_substring_regex(keys, pattern, r"\1\2")
    return pd.Index(keys.to_pandas())


def read_sightings(
    source: Source,
    cameras: Cameras,
    graph: RoadGraph,
    options: SurveyOptions,
    progress: Progress = no_progress,
    *,
    keep_ids: bool = False,
    vehicle: str | None = None,
) -> Sightings:
    name = name_of(source, "sightings")
    columns = _columns(options)
    tables = Parts(source, "sightings", columns, options.encoding, private=columns[0])
    account, triggers, plates = Account(), Spool(), Spool()
    for table, seconds, clock in read_times_in_parts(  # noqa: B007 (the last clock is used)
        tables, place=graph.ground.centre, timezone=options.timezone, date_order=options.date_order
    ):
        progress(0.7 * tables.done, "Reading sightings")
        camera = cameras.find(table.text("camera_id"))
        table.reject(camera < 0, UNKNOWN_CAMERA, unreadable=True)
        table.reject(~cameras.on_road[camera], OFF_ROAD)
        rows = pd.DataFrame({"camera": camera.astype(np.int32), "seconds": seconds})
        triggers.add(rows[table.kept])
        rows = rows.assign(**_plates(table, keep_ids or vehicle is not None))
        plates.add(rows.assign(serial=account.number(table))[table.kept])
    if not len(plates):
        raise _nothing_usable(name, account, cameras)

    progress(0.7, "Putting reads in order")
    parts: Shelf[Reads] = Shelf()
    reads, gaps, found, whole_minutes = np.zeros(len(cameras), np.int64), 0, False, True
    for rows in plates.grouped("hash"):
        part = _in_order(rows, cameras, options.repeat_s, account, keep_ids, vehicle)
        parts.append(part)
        reads += np.bincount(part.camera, minlength=len(cameras))
        gaps, found = gaps + len(part.before), found or part.traced >= 0
        whole_minutes &= not (part.seconds % 60).any()
    if not gaps:
        raise InputError(
            f"{name}: no vehicle was read twice, so there is no route to infer. Check that "
            f'"{table.labels["vehicle_id"]}" holds the same id for a vehicle at every camera.'
        )
    if vehicle is not None and not found:
        raise InputError(f'{name}: there is no usable read of "{vehicle}".')
    tally = _tally(triggers, len(cameras))
    return Sightings(
        name, parts, triggers, *tally, reads, whole_minutes, clock, account, tables.skipped
    )


def _columns(options: SurveyOptions) -> list[Column]:
    cameras = f"{CAMERA_NAMES} camera_name location_id location 卡口编号"
    return [
        Column("vehicle_id", VEHICLE_NAMES, "vehicle_column", options.vehicle_column, True),
        Column("camera_id", cameras, "camera_column", options.camera_column, True),
        Column("time", f"{TIME_NAMES} date", "time_column", options.time_column, True),
        Column("date", DATE.names, "date_column", options.date_column),
    ]


def _plates(table: Table, with_spelling: bool) -> dict[str, object]:
    """Each row's plate in one spelling, and a hash that brings a vehicle's rows together."""
    codes, spellings = pd.factorize(table.text("vehicle_id"))
    keys = plate_keys(spellings)
    bare = keys.str.replace(r"[ _.*?#/<>()\[\]-]", "", regex=True)
    table.reject((bare.isin(UNREAD) | bare.str.fullmatch("0{5,}|x{5,}"))[codes], NOT_READ)
    hashes = pd.util.hash_array(keys.to_numpy(object), categorize=False).astype(np.uint16)
    written = {"spelling": spellings[codes]} if with_spelling else {}
    return {"key": keys[codes], "hash": hashes[codes], **written}


def _in_order(
    rows: pd.DataFrame,
    cameras: Cameras,
    repeat_s: float,
    account: Account,
    keep_ids: bool,
    traced_id: str | None,
) -> Reads:
    # Sorted, so that the order of the rows changes nothing.
    vehicle, keys = pd.factorize(rows.key, sort=True)
    camera, seconds = rows.camera.to_numpy(np.int64), rows.seconds.to_numpy()
    order = np.lexsort((camera, seconds, vehicle))
    repeats = (
        (np.diff(vehicle[order]) == 0)
        & (np.diff(seconds[order]) <= repeat_s)
        & _same_place(camera[order[:-1]], camera[order[1:]], cameras)
    )
    account.reject(rows.serial.to_numpy()[order[1:][repeats]], REPEAT)
    order = order[np.append(True, ~repeats)]
    traced, ids = -1, pd.Index([""], dtype="str").repeat(len(keys))
    if traced_id is not None:
        traced = keys.get_indexer(plate_keys(pd.Index([str(traced_id).strip()], dtype="str")))[0]
    if "spelling" in rows:
        ids = pd.Index(rows.spelling.array[np.unique(vehicle, return_index=True)[1]])
        ids = ids.where((np.arange(len(ids)) == traced) | keep_ids, "")
    return Reads(vehicle[order], camera[order], seconds[order], ids, int(traced))


def _tally(triggers: Spool, cameras: int) -> tuple[pd.Series, IntArray]:
    by_second, fired = pd.Series([], pd.Index([], float), np.int64), np.zeros(cameras, np.int64)
    for part in triggers.parts():
        counts = np.floor(part.seconds).value_counts(sort=False)
        by_second = pd.concat([by_second, counts]).groupby(level=0).sum()
        fired += np.bincount(part.camera, minlength=cameras)
    return by_second, fired


def _nothing_usable(name: str, account: Account, cameras: Cameras) -> InputError:
    reasons, remedy = account.reasons, "Put quotes around values that hold the separator."
    if reasons[NOT_READ]:
        remedy = "Check that the vehicle column holds plates or ids."
    elif reasons[UNKNOWN_CAMERA] or reasons[OFF_ROAD]:
        remedy = (
            f'Camera ids must be those of {cameras.table.name}, like "{cameras.ids[0]}". '
            "Name another column of either with --camera-column or --camera-id-column."
        )
    elif any("time" in reason for reason in reasons):
        remedy = "Write times like 2024-05-17 08:15:30."
    return nothing_usable(name, pd.Series(dict(reasons.most_common())), remedy)


def _same_place(first: IntArray, second: IntArray, cameras: Cameras) -> BoolArray:
    views = cameras.views
    a, b = views.of_camera[first, 0], views.of_camera[second, 0]
    near = np.abs(views.offset_m[a] - views.offset_m[b]) <= SAME_PLACE_M
    return (views.link[a] == views.link[b]) & near
