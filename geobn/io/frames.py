"""A whole file as a DataFrame of numbers and categories."""

import numpy as np
import pandas as pd

from geobn.errors import InputError
from geobn.io.reader import read_table
from geobn.io.table import NOT_GIVEN, Table, folded, rejected_rows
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
    codes, found = pd.factorize(table.text(role))
    spellings = pd.DataFrame({"word": folded(found), "text": found, "count": np.bincount(codes)})
    usual = spellings.sort_values(["count", "text"], ascending=[False, True]).drop_duplicates(
        "word"
    )
    usual = usual.set_index("word").text.drop(list(blanks), errors="ignore")
    return pd.Series(spellings.word.map(usual).astype("str").array.take(codes), table.frame.index)
