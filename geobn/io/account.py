"""The rows left out of an input that is read in parts."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from geobn.arrays import IntArray
from geobn.io.spool import Spool
from geobn.io.table import Table, rejected_rows


class Account:
    def __init__(self) -> None:
        self.rows = 0
        self.reasons: Counter[str] = Counter()
        self._spool = Spool()
        #: For each table: its name, and what turns a serial number into a row number.
        self._names: list[str] = []
        self._bases: list[int] = []
        self._next = 0

    def number(self, table: Table) -> IntArray:
        """Take over a table's rejections, and give its rows numbers that rise across tables."""
        if self._names[-1:] != [table.name]:
            self._names.append(table.name)
            self._bases.append(self._next)
        serial = self._bases[-1] + table.rows
        self._next, self.rows = max(self._next, serial[-1] + 1), self.rows + len(table)
        left_out = rejected_rows([table])
        self.reject(self._bases[-1] + left_out.row.to_numpy(), left_out.reason.array)
        return serial

    def reject(self, serial: IntArray, reason: object) -> None:
        frame = pd.DataFrame({"serial": serial, "reason": reason}).astype({"reason": "str"})
        self.reasons.update(frame.reason.value_counts().to_dict())
        self._spool.add(frame)

    def parts(self) -> Iterator[pd.DataFrame]:
        for part in self._spool.grouped("serial"):
            part = part.sort_values("serial")
            table = np.searchsorted(self._bases, part.serial, "right") - 1
            yield pd.DataFrame(
                {
                    "input": pd.Index(self._names, dtype="str")[table],
                    "row": part.serial.to_numpy() - np.array(self._bases)[table],
                    "reason": part.reason.array,
                }
            )
