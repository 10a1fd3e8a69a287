from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobn import InputError
from geobn.io.reader import read_table
from geobn.io.table import Column, rejected_rows
from geobn.io.times import DATE, read_times

PORTO = (-8.6, 41.15)


def parse(times, timezone=None, date_order="auto", **more):
    table = read_table(
        pd.DataFrame({"time": times, **more}), "reads", [Column("time", "time"), DATE]
    )
    return *read_times(table, place=PORTO, timezone=timezone, date_order=date_order), table


SPELLINGS = [
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S", "%d/%m/%Y %H:%M:%S",
    "%d.%m.%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%Y %H:%M:%S", "%B %d, %Y, %H:%M:%S UTC",
    "%a %b %d %H:%M:%S %Y", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%Y年%m月%d日 %H:%M:%S",
    "%Y-%m-%d %H:%M:%S,000", "%a, %d %b %Y %H:%M:%S +0000",
]  # fmt: skip


@pytest.mark.parametrize("spelling", SPELLINGS)
@given(st.lists(st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)), max_size=4))
def test_every_spelling_gives_the_same_instant(spelling, moments):
    moments = [each.replace(microsecond=0) for each in [datetime(2024, 5, 17, 0, 15), *moments]]
    seconds, _, _ = parse([each.strftime(spelling) for each in moments])
    assert seconds.tolist() == [each.replace(tzinfo=UTC).timestamp() for each in moments]


def test_offsets_are_compared_on_one_clock_and_local_time_is_that_of_the_roads():
    seconds, clock, _ = parse(
        ["2024-07-01T07:30:00Z", "2024-07-01 09:30+02:00", "1 Jul 2024 3:30 -4"]
    )
    assert len(set(seconds)) == 1
    assert clock.describe(seconds[0]) == "2024-07-01 08:30"


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"row 1.*01/02/2024.*--date-order"):
        parse(["01/02/2024 08:00", "02/02/2024 08:00"])
    with pytest.raises(InputError, match="--date-order"):
        parse(["13/02/2024 08:00", "02/14/2024 08:00"])
    seconds, clock, _ = parse(["01/02/2024 08:00"], date_order="mdy")
    assert clock.describe(seconds[0]) == "2024-01-02 08:00"


def test_times_with_and_without_a_zone_need_one_named():
    mixed = ["2024-07-01T07:30:00Z", "2024-07-01 08:31:00"]
    with pytest.raises(InputError, match=r"row 2.*--timezone"):
        parse(mixed)
    assert np.diff(parse(mixed, "europe/lisbon")[0]) == 60


def test_a_drive_across_the_change_of_clocks_keeps_its_length():
    seconds, _, table = parse(
        ["2024-03-31 00:58", "2024-03-31 02:03", "2024-03-31 01:30"], "Europe/Lisbon"
    )
    assert seconds[1] - seconds[0] == 300
    assert rejected_rows([table]).row.tolist() == [3]


def test_date_and_time_apart():
    seconds, clock, _ = parse(["8:05:00 pm"], date=["17/05/2024"])
    assert clock.describe(seconds[0]) == "2024-05-17 20:05"


@pytest.mark.parametrize(
    "times",
    [[12.5, 99.0], [1.7e9, 1.7e9 + 1], [1.7e12, 1.7e12 + 250], ["08:15:00", "09:00:30"]],
)
def test_times_come_back_in_the_form_they_had(times):
    seconds, clock, _ = parse(times)
    assert clock.restore(seconds).tolist() == times


def test_spreadsheet_day_numbers_are_not_taken_for_seconds():
    with pytest.raises(InputError, match="spreadsheet"):
        parse([45429.34375, 45429.345138])


def test_impossible_times_are_rejected():
    *_, table = parse(
        ["2024-05-17 08:00", "2024-02-30 08:00", "2024-05-17 25:00", "", "2024-05-17"]
    )
    assert rejected_rows([table]).row.tolist() == [2, 3, 4, 5]


def test_placeholder_years_are_rejected():
    *_, table = parse(["2024-05-17 08:00:00Z", "0001-01-01 00:00:00Z", "9999-12-31 23:59:59Z"])
    assert rejected_rows([table]).row.tolist() == [2, 3]
