"""A user's table, once its columns are known by their roles."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.errors import InputError
from geobn.jobs import flag

#: What programs write for "no value", and what people do besides.
NOT_GIVEN = ("", "na", "n/a", "nan", "null", "<na>", "#n/a")
BLANKS = (*NOT_GIVEN, "-", "none", "unknown")


@dataclass(frozen=True)
class Column:
    """A column that a job looks for."""

    role: str
    #: Usual names, separated by spaces, the most telling first.
    names: str
    #: The option that names any other column, and its value.
    option: str | None = None
    chosen: str | None = None
    required: bool = False

    def find(self, labels: Sequence[Any]) -> list[int]:
        """The positions of the labels that carry this column's best name."""
        exact = [i for i, label in enumerate(labels) if label == self.chosen]
        if exact:
            return exact
        keys = [_key(str(label)) for label in labels]
        # "Time (UTC)" and "Width [m]" are found with or without their units.
        bare = [_key(str(label), bare=True) for label in labels]
        for name in map(_key, [str(self.chosen)] if self.chosen else self.names.split()):
            for spellings in (keys, bare):
                if name in spellings:
                    return [i for i, key in enumerate(spellings) if key == name]
        return []

    def missing(self, name: str, labels: Iterable[Any]) -> InputError:
        wanted = f'named "{self.chosen}"' if self.chosen else f"for {self.role}"
        # Labels with digits are not repeated: without a header they could be plates.
        shown = [str(each) for each in labels if each and not re.search(r"\d", str(each))]
        has = f" It has: {', '.join(shown[:20])}." if shown else ""
        remedy = f", or name the column with {flag(self.option)}" if self.option else ""
        return InputError(
            f'{name}: there is no column {wanted}.{has} Head one "{self.role}"{remedy}.'
        )


@lru_cache(maxsize=1 << 14)
def _key(label: str, *, bare: bool = False) -> str:
    """A column name without its case, accents, spaces and punctuation."""
    label = re.sub(r"[(\[].*[)\]]", "", label) if bare else label
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", label).casefold())


def as_text(values: pd.Series) -> pd.Series:
    """Values as trimmed text; whole numbers lose the ".0" that a missing value gives them."""
    text = values.astype("str").fillna("").str.strip()
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(values) else text


def folded(text: Any) -> Any:
    """Text without its case, and with full-width and look-alike characters made plain."""
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("[\u2010-\u2015\u2212]", "-", regex=True)
    return text.str.lower()


def id_keys(text: Any) -> Any:
    """Ids as they compare after a spreadsheet has dropped their zeros or added ".0"."""
    return folded(text).str.replace(r"^0*([0-9]+)(\.0)?$", r"\1", regex=True)


@dataclass
class Table:
    """Rows indexed by their number in the file, and an account of those left out."""

    name: str
    #: One column for each role that was found.
    frame: pd.DataFrame
    #: What the user's file calls each of them.
    labels: dict[str, str]
    geometry: gpd.GeoSeries | None = None
    delimiter: str | None = None
    #: The number of the last row, if the file stops there without a line end.
    unterminated_row: int | None = None
    #: It is one part of an input, so may well have no usable row.
    partial: bool = False
    #: "dmy" or "mdy", once its own dates have shown which.
    date_order: str | None = None
    _rejections: list[pd.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.kept: BoolArray = np.ones(len(self.frame), bool)

    def __contains__(self, role: str) -> bool:
        return role in self.labels

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def rows(self) -> IntArray:
        return self.frame.index.to_numpy()

    def subset(self) -> "Table":
        """The rows kept so far, as a table of their own."""
        geometry = None if self.geometry is None else self.geometry[self.kept]
        frame = self.frame if self.kept.all() else self.frame[self.kept]
        return Table(self.name, frame, self.labels, geometry, self.delimiter)

    def text(self, role: str) -> pd.Series:
        """A column as text, blank throughout if the table lacks it."""
        if role not in self:
            return pd.Series("", index=self.frame.index, dtype="str")
        return as_text(self.frame[role])

    def words(self, role: str) -> pd.Series:
        """A column as text to be understood, not kept: see `folded`."""
        return folded(self.text(role))

    def filled(self, role: str) -> BoolArray:
        return ~self.words(role).isin(BLANKS).to_numpy()

    def numbers(self, role: str, *, decimal: bool = False, suffix: str = "") -> FloatArray:
        """A column as numbers, NaN where it holds none.

        With ``decimal``, "41,157" is known to be a fraction. ``suffix`` is a pattern for a unit.
        """
        if role in self and pd.api.types.is_numeric_dtype(self.frame[role]):
            return self.frame[role].to_numpy(float, na_value=np.nan, copy=True)
        if role in self and (decimal or self.delimiter != ";"):
            # Arrow reads a column of plain numbers many times faster.
            with suppress(pa.ArrowException):
                values = pc.cast(pa.array(self.frame[role]), pa.float64()).to_numpy(False)
                return np.where(np.isfinite(values), values, np.nan)
        text = self.words(role).str.replace("[ '\u2019]|°$", "", regex=True)
        if suffix:
            text = text.str.replace(f"({suffix})$", "", regex=True)
        if self._has_decimal_comma(role, text, decimal):
            grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
            grouped &= text.str.contains(",") | (not decimal)
            text = text.mask(grouped, text.str.replace(".", "")).str.replace(",", ".")
        else:
            text = text.str.replace(",", "")
        values = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def _has_decimal_comma(self, role: str, text: pd.Series, decimal: bool) -> bool:
        commas = text[text.str.fullmatch(r"[-+]?[\d.]*,[\d.,]+")]
        if commas.empty:
            # Semicolons come with dots between thousands.
            dots = text[text.str.contains(".", regex=False)]
            european = self.delimiter == ";" and not decimal and not dots.empty
            return european and bool(dots.str.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+").all())
        if not commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all():
            return True
        if text.str.fullmatch(r"[-+]?[\d,]*\.\d+|[-+]?\d+(,\d{3}){2,}").any():
            return False
        if decimal or self.delimiter == ";":
            return True
        if self.delimiter == ",":
            return False
        raise self.error(
            commas.index[0],
            role,
            f'"{commas.iloc[0]}" could be a fraction or thousands. Write it without the comma.',
        )

    def error(self, row: int, role: str, problem: str) -> InputError:
        return InputError(f'{self.name}, row {row}, column "{self.labels[role]}": {problem}')

    def refuse(self, bad: BoolArray, role: str, problem: str) -> None:
        """Stop at the first bad value, where leaving its row out would change the result."""
        if (found := np.flatnonzero(bad & self.kept)).size:
            value = self.text(role).iloc[found[0]][:60]
            raise self.error(self.rows[found[0]], role, f'"{value}" {problem}')

    def reject(self, bad: BoolArray, reason: str, *, unreadable: bool = False) -> None:
        """Leave rows out. Reasons never quote values, which could identify people."""
        rows = self.rows[bad & self.kept]
        if unreadable and rows.size and rows[-1] == self.unterminated_row:
            raise InputError(
                f"{self.name}: it ends in the middle of row {rows[-1]}, so it seems cut off. "
                "Export it again, or delete that row."
            )
        self.kept = self.kept & ~bad
        self._rejections.append(pd.DataFrame({"input": self.name, "row": rows, "reason": reason}))

    def require_some(self, remedy: str) -> None:
        """Stop if every row was left out."""
        if not self.kept.any() and not self.partial:
            raise nothing_usable(self.name, rejected_rows([self]).reason.value_counts(), remedy)


def nothing_usable(name: str, count_of_reason: pd.Series, remedy: str) -> InputError:
    reasons = "; ".join(f"{count:,} x {reason}" for reason, count in count_of_reason.items())
    return InputError(f"{name}: no row can be used ({reasons}). {remedy}")


def joined(parts: Sequence[Table]) -> Table:
    """The parts of one file as one table."""
    frame, shapes = pd.concat([part.frame for part in parts]), [part.geometry for part in parts]
    whole = replace(
        parts[-1],
        frame=frame,
        geometry=None if shapes[0] is None else pd.concat(shapes),
        partial=False,
        _rejections=[each for part in parts for each in part._rejections],
    )
    whole.kept = np.concatenate([part.kept for part in parts])
    return whole


def rejected_rows(tables: Iterable[Table]) -> pd.DataFrame:
    """Every row that was left out, with its reason."""
    none = pd.DataFrame({"input": "", "row": np.empty(0, np.int64), "reason": ""})
    parts = [pd.concat([none, *table._rejections]).sort_values("row") for table in tables]
    return pd.concat([none, *parts], ignore_index=True)
