"""Variables, and a table's values as their states' numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geobn.errors import InputError

#: Variables by rows.
Codes = NDArray[np.int16]
MISSING, UNSEEN = -1, -2


def spelled(value: Any) -> str:
    """One spelling for 3, 3.0 and "3"."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def distinct(values: pd.Series) -> tuple[Any, list[Any]]:
    """Each row's position among the distinct values, -1 if it has none, and those values."""
    if isinstance(array := values.array, pd.Categorical):
        return array.codes, array.categories.to_numpy(object).tolist()
    positions, found = pd.factorize(array)
    return positions, [each.item() if isinstance(each, np.generic) else each for each in found]


@dataclass(frozen=True)
class Variable:
    name: str
    states: tuple[Any, ...]
    #: For a binned number: the inner edges. A value on an edge lies in the lower bin.
    cuts: tuple[float, ...] | None = None
    #: Categories that were merged into a state, and that state's position.
    merged: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(self.merged) | {spelled(state): i for i, state in enumerate(self.states)}

    def code_of(self, value: Any) -> int:
        if not (text := spelled(value)):
            return MISSING
        if text in self._positions:
            return self._positions[text]
        alike = {i for name, i in self._positions.items() if name.casefold() == text.casefold()}
        if len(alike) == 1:
            return alike.pop()
        if np.isnan(number := pd.to_numeric(text, errors="coerce")):
            return UNSEEN
        if self.cuts is None:
            return self._positions.get(spelled(float(number)), UNSEEN)
        return int(np.searchsorted(self.cuts, number))

    def encode(self, values: pd.Series) -> Codes:
        if self.cuts is not None and pd.api.types.is_numeric_dtype(values):
            numbers = values.to_numpy(float, na_value=np.nan)
            bins = np.where(np.isnan(numbers), MISSING, np.searchsorted(self.cuts, numbers))
            return bins.astype(np.int16)
        positions, found = distinct(values)
        if tuple(found) == self.states:
            return positions.astype(np.int16)
        return np.array([*map(self.code_of, found), MISSING], np.int16).take(positions)


def columns_of(frame: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {str(name): values for name, values in frame.items()}
    if len(columns) < frame.shape[1]:
        raise InputError("Two columns of the table have the same name. Rename one.")
    return columns


def encode(variables: Sequence[Variable], columns: Mapping[str, pd.Series], rows: int) -> Codes:
    """A variable without a column is missing throughout."""
    codes = np.full((len(variables), rows), MISSING, np.int16)
    for row, variable in zip(codes, variables, strict=True):
        if variable.name in columns:
            row[:] = variable.encode(columns[variable.name])
    return codes


def in_canonical_order(codes: Codes) -> Codes:
    """Sorted rows, so that sums and random draws do not depend on the table's order."""
    return codes[:, np.lexsort(codes)]
