"""Times as people write them, on one clock."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from geobn.arrays import BoolArray, FloatArray
from geobn.errors import InputError
from geobn.io.spool import Shelf
from geobn.io.table import Column, Table, folded

DAY_S = 86_400
TIME_NAMES = (
    "timestamp datetime date_time time_stamp time read_time capture_time pass_time passage_time "
    "detection_time event_time seen_at time_utc utc local_time time_s seconds t 时间 过车时间"
)
DATE = Column("date", "date read_date capture_date day 日期")
_PARTS = (
    r"^(?P<date>.*?)(?:^|[t\s,_]+)(?:at )?(?P<hour>\d{1,2})[:h](?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<half>[ap]\.? ?m\.?)?\s*"
    r"(?P<zone>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?P<year>\s+\d{4})?$"
)
_COMPACT = r"^(\d{4})(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(\.\d+)?(z|[+-]\d{4})?$"
_YEAR_LAST = re.compile(r"(?:[a-z]+,? )?(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d|\d{4})\.?")
# Spreadsheets count days, which puts the years 1982 to 2064 here.
_SPREADSHEET_DAYS = (30_000, 60_000)

_YEAR_1900_S, _YEAR_2200_S = -2.2e9, 7.3e9

Form = Literal["zoned", "local", "time_of_day", "seconds", "epoch", "epoch_ms"]


class UnsettledDates(InputError):
    """Every date could have the day or the month first."""


@dataclass(frozen=True)
class Clock:
    """Turns seconds on one even scale into local time, and back into the input's form."""

    form: Form
    #: Set when the seconds count from the epoch in UTC, and not on the wall clock.
    zone: ZoneInfo | None = None

    def local(self, seconds: FloatArray) -> FloatArray:
        """Wall-clock seconds since a local midnight."""
        if self.zone is None:
            return seconds
        return _seconds(_stamps(seconds).tz_localize("UTC").tz_convert(self.zone).tz_localize(None))

    def restore(self, seconds: FloatArray) -> pd.Index:
        """Times in the form that the input had."""
        if self.form == "zoned":
            return _stamps(seconds).tz_localize("UTC")
        if self.form == "local":
            return _stamps(self.local(seconds))
        if self.form == "time_of_day":
            return _stamps(seconds).astype("str").str[11:]
        return pd.Index(seconds * 1000 if self.form == "epoch_ms" else seconds)

    def describe(self, seconds: float) -> str:
        """A moment as a report shows it, in local time."""
        if self.form == "seconds":
            return f"{seconds:,.0f} s"
        stamp = _stamps(self.local(np.array([seconds])))[0]
        return stamp.strftime("%H:%M" if self.form == "time_of_day" else "%Y-%m-%d %H:%M")


def _stamps(seconds: FloatArray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(seconds * 1000).astype("datetime64[ms]"))


def _seconds(stamps: pd.DatetimeIndex) -> FloatArray:
    return np.where(stamps.isna(), np.nan, stamps.as_unit("ms").asi8 / 1000)


@cache
def find_zone(name: str) -> ZoneInfo:
    for known in available_timezones():
        if known.casefold() == name.strip().casefold():
            return ZoneInfo(known)
    raise InputError(f'--timezone: "{name}" is not a time zone. Give one such as Europe/Lisbon.')


def read_times(
    table: Table, *, place: tuple[float, float], timezone: str | None, date_order: str
) -> tuple[FloatArray, Clock]:
    """Read the "time" column, with the "date" column if that is apart.

    Rows without a usable time are rejected. Local time is that of ``timezone``, or else that of
    ``place``, a longitude and latitude.
    """
    zone = find_zone(timezone) if timezone else None
    seconds, zoned, form = _parse(table, date_order)
    # Databases write years such as 0001 and 9999 for "unknown".
    seconds = np.where((seconds > _YEAR_1900_S) & (seconds < _YEAR_2200_S), seconds, np.nan)
    table.reject(np.isnan(seconds), "no readable time", unreadable=True)
    table.require_some("Write times like 2024-05-17 08:15:30.")
    if form != "local":
        return seconds, Clock(form, (zone or _zone_at(place)) if "epoch" in form else None)
    zoned = zoned | ("utc" in table.labels["time"].lower())
    bare = table.kept & ~zoned
    if bare.any() and zone is None:
        if (zoned & table.kept).any():
            raise table.error(
                table.rows[bare][0],
                "time",
                "this time has no zone, while others do. Name its zone with --timezone, such as "
                f"UTC or {_zone_at(place).key}.",
            )
        return seconds, Clock("local")
    if bare.any():
        stamps = _stamps(seconds[bare]).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        seconds[bare] = _seconds(stamps)
        table.reject(np.isnan(seconds), "time in the hour when the clocks changed")
    return seconds, Clock("zoned" if zoned[table.kept].any() else "local", zone or _zone_at(place))


def read_times_in_parts(
    tables: Iterable[Table], *, place: tuple[float, float], timezone: str | None, date_order: str
) -> Iterator[tuple[Table, FloatArray, Clock]]:
    """`read_times` for the parts of one input, which must agree. The last clock holds for all.

    A part whose own dates do not show whether the day comes first waits for one whose dates do.
    """
    read = partial(read_times, place=place, timezone=timezone)

    def timed() -> Iterator[tuple[Table, FloatArray, Clock]]:
        waiting: Shelf[Table] = Shelf()
        shown_by: dict[str, str] = {}
        for table in tables:
            try:
                found = read(table, date_order=date_order)
            except UnsettledDates:
                waiting.append(table)
                continue
            if table.date_order:
                shown_by.setdefault(table.date_order, table.name)
            if len(shown_by) > 1:
                raise InputError(
                    f"{shown_by['dmy']} has the day first and {shown_by['mdy']} the month. Write "
                    "all dates one way."
                )
            yield table, *found
        for table in waiting:
            yield table, *read(table, date_order=next(iter(shown_by), "auto"))

    first, shared = "", None
    for table, seconds, clock in timed():
        if table.kept.any():
            first, shared = first or table.name, shared or clock
            if clock.zone != shared.zone or (not clock.zone and clock.form != shared.form):
                raise InputError(
                    f"{first} and {table.name} write times in ways that cannot be compared. If "
                    "only some have a zone, name that of the rest with --timezone."
                )
            if clock.form == "time_of_day" and table.name != first:
                raise InputError(
                    f"{table.name}: its times have no date, so cannot be put in order with those "
                    f"of {first}. Add a date column."
                )
            shared = clock if clock.form == "zoned" else shared
        yield table, seconds, shared or clock


def _zone_at(place: tuple[float, float]) -> ZoneInfo:
    import tzfpy

    return ZoneInfo(tzfpy.get_tz(*place) or "UTC")


def _parse(table: Table, date_order: str) -> tuple[FloatArray, BoolArray, Form]:
    """Seconds, whether each counts in UTC, and what kind of time the column holds."""
    values, everywhere = table.frame["time"], np.ones(len(table), bool)
    if pd.api.types.is_datetime64_any_dtype(values):
        return _seconds(pd.DatetimeIndex(values)), everywhere & bool(values.dt.tz), "local"
    if pd.api.types.is_numeric_dtype(values) and not values.max() > 1e13:
        return _parse_numbers(table)
    text = table.text("time")
    # Arrow reads uniform ISO 8601, which large exports are in, many times faster.
    if text.str.len().min() >= len("2024-05-17 08:15"):
        for zone in ("UTC", None):
            try:
                pc.cast(pa.array(text[:1]), kind := pa.timestamp("us", zone))
                stamps = pd.DatetimeIndex(pc.cast(pa.array(text), kind).to_pandas())
            except pa.ArrowInvalid:
                continue
            return _seconds(stamps), everywhere & bool(zone), "local"
    sample = _spelled_out(text[text != ""][:: 1 + len(text) // 10_000])
    if sample.str.fullmatch(r"[-+]?\d[\d.,' ]*(e[-+]?\d+)?").sum() > len(sample) / 2:
        return _parse_numbers(table)
    return _parse_text(table, _spelled_out(text), date_order)


def _spelled_out(text: pd.Series) -> pd.Series:
    return folded(text).str.replace(_COMPACT, r"\1-\2-\3 \4:\5:\6\7\8", regex=True)


def _parse_numbers(table: Table) -> tuple[FloatArray, BoolArray, Form]:
    values, everywhere = table.numbers("time", decimal=True), np.ones(len(table), bool)
    values[np.abs(values) > 1e13] = np.nan
    known = values[~np.isnan(values)]
    typical = np.median(known) if known.size else 0
    in_days = _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1] and np.ptp(known) < 1_000
    if ("date" in table and typical < 1e8) or (in_days and (np.round(known, 3) != known).any()):
        raise table.error(
            table.rows[0],
            "time",
            "these numbers could be seconds, a spreadsheet's days or a clock without its colons. "
            "Write times like 2024-05-17 08:15:30.",
        )
    if typical > 1e11:
        return values / 1000, everywhere, "epoch_ms"
    return values, everywhere, "epoch" if typical > 1e8 else "seconds"


def _parse_text(
    table: Table, text: pd.Series, date_order: str
) -> tuple[FloatArray, BoolArray, Form]:
    parts = pc.extract_regex(pa.array(text), _PARTS)

    def part(name: str) -> pd.Series:
        return pc.struct_field(parts, name).to_pandas().fillna("").set_axis(text.index)

    def number(name: str, blank: str = "0") -> FloatArray:
        digits = part(name).str.replace(",", ".")
        return pc.cast(pa.array(digits.mask(digits == "", blank)), pa.float64()).to_numpy()

    hour, minute, second = number("hour", "nan"), number("minute"), number("second")
    half = part("half").str[:1].to_numpy(str)
    valid = (hour <= np.where(half == "", 24, 12)) & (minute < 60) & (second < 61)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    offset = np.where(part("sign") == "-", -1, 1) * (number("hours") * 60 + number("minutes"))
    clock = np.where(valid, (hour * 60 + minute - offset) * 60 + second, np.nan)
    zoned = ((part("zone") != "") | (part("sign") != "")).to_numpy()

    dates = (part("date") + part("year")).str.strip()
    if "date" in table:
        apart = table.words("date").str.replace(r"[t ]00:00(:00)?$", "", regex=True)
        dates = dates.mask(dates == "", apart)
    if (dates[valid] == "").all():
        return clock, zoned, "time_of_day"
    return _midnights(table, dates, date_order) + clock, zoned, "local"


def _midnights(table: Table, dates: pd.Series, date_order: str) -> FloatArray:
    codes, spellings = pd.factorize(dates)
    if date_order == "auto":
        date_order = _date_order(table, dates, list(spellings))
    return np.array([_midnight(spelling, date_order) for spelling in spellings])[codes]


def _date_order(table: Table, dates: pd.Series, spellings: list[str]) -> str:
    """Whether the day or the month comes first, if the dates themselves settle it."""
    found = [match for each in spellings if (match := _YEAR_LAST.fullmatch(each))]
    day_first = any(int(match[1]) > 12 for match in found)
    month_first = any(int(match[2]) > 12 for match in found)
    doubtful = [match[0] for match in found if int(match[1]) != int(match[2])]
    if day_first == month_first and doubtful:
        error = table.error(
            dates.index[dates == doubtful[0]][0],
            "date" if "date" in table else "time",
            f'the dates do not settle whether "{doubtful[0]}" has the day or the month first. '
            "Say which with --date-order dmy or mdy.",
        )
        raise error if day_first else UnsettledDates(str(error))
    if day_first != month_first:
        table.date_order = "mdy" if month_first else "dmy"
    return "mdy" if month_first else "dmy"


def _midnight(date: str, date_order: str) -> float:
    date = re.sub("[年月]", "-", date).replace("日", "")
    try:
        if match := _YEAR_LAST.fullmatch(date):
            first, second, year = map(int, match.groups())
            day, month = (first, second) if date_order == "dmy" else (second, first)
            parsed = datetime(year + 2000 * (year < 100), month, day)
        else:
            parsed = parser.parse(date, default=datetime(1, 1, 1), ignoretz=True)
    except (ValueError, OverflowError):
        return np.nan
    # A date without a year keeps the default one.
    return (parsed - datetime(1970, 1, 1)).total_seconds() if 1900 < parsed.year < 2200 else np.nan
