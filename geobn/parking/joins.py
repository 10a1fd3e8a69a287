"""Further variables for each crash, by time or by place."""

import numpy as np
import pandas as pd

from geobn.arrays import IntArray
from geobn.errors import InputError
from geobn.io.layers import with_crs
from geobn.io.reader import read_table
from geobn.io.table import Column, Table
from geobn.parking import catalogue, values
from geobn.parking.options import ParkingOptions
from geobn.parking.records import Records, variable_columns

WEATHER_WITHIN_H = 3.0


def take_variables(records: Records, table: Table, row: IntArray, options: ParkingOptions) -> None:
    """Give each crash the variables of one row of another table, or of none (-1)."""
    for column, stage in variable_columns(options).items():
        if column.role in table and stage != catalogue.FACT:
            joined = values.tidy(table, column.role).array.take(row, allow_fill=True)
            stage = stage if table.geometry is None else catalogue.PLACE
            records.add(column.role, stage, pd.Series(joined, records.frame.index), table)


def _join(records: Records, table: Table, row: IntArray, options: ParkingOptions) -> None:
    before = len(records.taken)
    take_variables(records, table, row, options)
    if len(records.taken) == before:
        raise InputError(
            f"{table.name}: it adds no variable. Check that it covers the crashes, and name its "
            "columns with --conditions."
        )
    records.tables.append(table)


def join_weather(records: Records, options: ParkingOptions) -> None:
    """The nearest observation within three hours, or that day's if there is one for each day."""
    times = [Column(role, catalogue.OTHERS[role]) for role in ("date", "time", "hour")]
    table = read_table(
        options.weather, "weather", [*times, *variable_columns(options)], encoding=options.encoding
    )
    degrees = records.points.dropna().head(1).to_crs(4326)
    place = (degrees.x.item(), degrees.y.item()) if len(degrees) else (0.0, 0.0)
    moments = values.read_moments(table, place, options.date_order)
    daily = moments.hour.isna().all()
    observed, crashed = (
        (24 * each.day + (0 if daily else each.hour)).to_numpy()
        for each in (moments, records.extras)
    )
    table.reject(np.isnan(observed), "no readable time")
    table.reject(pd.Index(observed).duplicated(), "a second row for the same time")
    table.require_some("Write times like 2024-05-17 08:00.")
    usable = np.flatnonzero(table.kept)[np.argsort(observed[table.kept])]
    within = 0 if daily else WEATHER_WITHIN_H
    nearest = pd.Index(observed[usable]).get_indexer(
        np.nan_to_num(crashed, nan=-1e12), "nearest", tolerance=within
    )
    _join(records, table, np.append(usable, -1)[nearest], options)


def join_land_use(records: Records, options: ParkingOptions) -> None:
    """The nearest polygon within the matching distance, since crashes are mapped to the street."""
    columns = list(variable_columns(options))
    table = read_table(
        options.land_use, "land_use", columns, encoding=options.encoding, shape="Polygon"
    )
    if table.geometry is None or records.points.isna().all():
        raise InputError(
            f"{table.name}: a join by place needs polygons, and crashes with positions."
        )
    crs = records.points.dropna().head(1000).estimate_utm_crs()
    zones = with_crs(table.geometry, options.crs, table.name).to_crs(crs)
    crash, zone = zones.sindex.nearest(
        records.points.to_crs(crs), return_all=False, max_distance=options.match_m
    )
    row = np.full(len(records.frame), -1)
    row[crash] = zone
    _join(records, table, row, options)
