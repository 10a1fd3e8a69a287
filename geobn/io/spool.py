"""Holding more than fits in memory, in temporary files that have no name and leave no trace."""

import os
import pickle  # nosec B403
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from geobn.arrays import IntArray, boundaries, members
from geobn.errors import OutputError

T = TypeVar("T")
ROWS_AT_ONCE = 1_000_000
IN_MEMORY_BYTES = 32 << 20
_BINS = 1 << 16


class Shelf(Generic[T]):
    """A list of which only the item in hand takes memory."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        self._starts.append(self._file.seek(0, os.SEEK_END))
        try:
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise OutputError(
                f"{tempfile.gettempdir()}: working files cannot be written ({error.strerror}). "
                "Free some room there, or set TMPDIR to another folder."
            ) from error

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, position: int) -> T:
        self._file.seek(self._starts[position])
        return pickle.load(self._file)  # nosec B301 # a nameless file that this process wrote

    def __iter__(self) -> Iterator[T]:
        return (self[position] for position in range(len(self)))


class Spool:
    """A table of any length, taken in and handed back in parts."""

    def __init__(self, frames: Iterable[pd.DataFrame] = ()) -> None:
        self._shelf: Shelf[pd.DataFrame] = Shelf()
        self._latest: list[pd.DataFrame] = []
        self._rows = self._shelved = 0
        for frame in frames:
            self.add(frame)

    def __len__(self) -> int:
        return self._rows

    def add(self, frame: pd.DataFrame) -> None:
        if self._latest and self._rows + len(frame) - self._shelved > ROWS_AT_ONCE:
            self._shelf.append(self._last_part())
            self._latest, self._shelved = [], self._rows
        self._latest.append(frame)
        self._rows += len(frame)

    def _last_part(self) -> pd.DataFrame:
        return pd.concat(self._latest).set_axis(pd.RangeIndex(self._shelved, self._rows))

    def parts(self) -> Iterator[pd.DataFrame]:
        yield from self._shelf
        if self._latest:
            yield self._last_part()

    @property
    def table(self) -> pd.DataFrame:
        """The columns alone."""
        return self._latest[0].iloc[:0]

    def grouped(self, column: str) -> Iterator[pd.DataFrame]:
        """Parts over rising ranges of a number, so that rows with the same number come together.

        Which rows share a part does not depend on the order that they came in.
        """
        if self._rows <= ROWS_AT_ONCE:
            yield from self.parts()
            return
        ends = np.array([part[column].agg(["min", "max"]) for part in self.parts()], float)
        low, span = np.nanmin(ends), np.nanmax(ends) - np.nanmin(ends)

        def bins(part: pd.DataFrame) -> IntArray:
            return ((part[column].to_numpy(float) - low) / (span or 1) * (_BINS - 1)).astype(int)

        counts = np.zeros(_BINS, np.int64)
        for part in self.parts():
            counts += np.bincount(bins(part), minlength=_BINS)
        pile_of_bin = boundaries(counts)[:-1] // ROWS_AT_ONCE
        pieces: Shelf[pd.DataFrame] = Shelf()
        piles = []
        for part in self.parts():
            for rows in members(pile := pile_of_bin[bins(part)]):
                pieces.append(part.take(rows).reset_index(drop=True))
                piles.append(pile[rows[0]])
        for rows in members(np.array(piles)):
            yield pd.concat([pieces[each] for each in rows], ignore_index=True)


def in_hand(layers: Mapping[str, Any]) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Sort a result's layers into those to hold, and those to fetch in parts when asked for."""
    held, deferred = {}, {}
    for name, layer in layers.items():
        if isinstance(layer, Spool) and len(layer) <= ROWS_AT_ONCE:
            layer = next(layer.parts())
        if not isinstance(layer, pd.DataFrame):
            deferred[name], layer = layer, layer.table
        held[name] = layer
    return held, deferred
