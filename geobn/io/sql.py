"""A user's SQL condition on a table."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray
from geobn.errors import InputError
from geobn.io.reader import OTHER
from geobn.io.table import Table

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}


def rows_where(table: Table, condition: str) -> BoolArray:
    """Text compares without case, numbers as numbers, and blanks are NULL. It can only read."""
    roles = {
        label.lower(): role
        for role, label in table.labels.items()
        if role.startswith(OTHER) and label.lower() in condition.lower()
    }
    cells = pd.DataFrame(
        {label: table.text(role) for label, role in roles.items()}, table.frame.index
    )
    columns = "".join(
        ', "{}" NUMERIC COLLATE NOCASE'.format(each.replace('"', '""')) for each in roles
    )
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE input (geobn_row INTEGER{columns})")
        rows = cells.astype(object).where(cells != "", None).itertuples(name=None)
        database.executemany(f"INSERT INTO input VALUES (?{', ?' * len(roles)})", rows)  # nosec B608
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        try:
            found = database.execute(
                f"SELECT geobn_row FROM input WHERE ({condition}\n)"  # nosec B608 # read-only
            ).fetchall()
        except sqlite3.Error as error:
            raise InputError(
                f"--where: {error}. Write it like \"SITE = 'Parking lot'\"."
            ) from error
    return np.isin(table.rows, [row[0] for row in found])
