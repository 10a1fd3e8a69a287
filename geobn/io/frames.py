"""A whole file as a DataFrame of numbers and categories."""

import numpy as np
import pandas as pd

from geobn.errors import InputError
from geobn.io.reader import read_table
from geobn.io.table import NOT_GIVEN, Table, rejected_rows
from geobn.jobs import Source

# A column this full of numbers is one of numbers, with mistakes in it.
MOSTLY = 0.9


def read_frame(source: Source, *, encoding: str | None = None) -> pd.DataFrame:
    """Every column of a file, indexed by row number."""
    table = read_table(source, "table", [], encoding=encoding)
    for left_out in rejected_rows([table]).itertuples():
        raise InputError(f"{table.name}, row {left_out.row}: {left_out.reason}. Mend or delete it.")
    return pd.DataFrame({name: _typed(table, name) for name in table.labels}, table.frame.index)


def _typed(table: Table, name: str) -> pd.Series:
    numbers, filled = table.numbers(name), table.filled(name)
    readable = np.isfinite(numbers[filled])
    coded = table.text(name).str.match("0[0-9]").any()
    if readable.any() and not coded:
        if readable.mean() >= MOSTLY and len(np.unique(numbers[filled][readable])) > 12:
            table.refuse(filled & np.isnan(numbers), name, "is not a number, unlike the rest.")
        if readable.all():
            return pd.Series(numbers, table.frame.index)
    return categories(table, name, NOT_GIVEN)


def categories(table: Table, role: str, blanks: tuple[str, ...]) -> pd.Series:
    """Text with each value in its commonest spelling, whatever its case; NaN for blanks."""
    spellings = pd.DataFrame({"word": table.words(role), "text": table.text(role)})
    counts = spellings.groupby(["word", "text"]).size().sort_values(ascending=False, kind="stable")
    usual = counts.reset_index().drop_duplicates("word").set_index("word").text
    return spellings.word.map(usual.drop(list(blanks), errors="ignore"))
