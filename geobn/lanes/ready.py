"""A ready table of attempts, such as the paper's Table 1."""

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray
from geobn.errors import InputError
from geobn.io.table import Column, Table
from geobn.lanes.variables import MEASURES, NO_NEIGHBOUR

_OTHER_NAMES = {"angle": "α insertion_angle", "headway": "space_headway"}  # noqa: RUF001
COLUMNS = [
    Column("outcome", "outcome success result"),
    Column("conflict", "conflict"),
    *(
        Column(name, f"{each.symbol} {name} {_OTHER_NAMES.get(name, '')}")
        for name, each in MEASURES.items()
    ),
]
_YES, _NO = ["1", "1.0", "y", "yes", "true", "t"], ["0", "0.0", "n", "no", "false", "f"]
_OUTCOMES = (
    dict.fromkeys([*_YES, "completed", "complete", "success", "successful", "成功"], "completed")
    | dict.fromkeys([*_NO, "aborted", "abort", "fail", "failed", "failure", "失败"], "aborted")
    | dict.fromkeys(["cut_off", "cut off", "cut-off"], "cut_off")
)


def is_ready_table(table: Table, *, scoring: bool) -> bool:
    """With a saved model, attempts need no outcome."""
    if "outcome" in table:
        return True
    ready = {"time", "frame"}.isdisjoint(table.labels) and any(name in table for name in MEASURES)
    if ready and not scoring and "vehicle" not in table:
        raise COLUMNS[0].missing(table.name, table.labels.values())
    return ready and scoring


def read_attempts(table: Table, units: str) -> tuple[pd.DataFrame, bool]:
    """The attempts in SI units, and whether the table held the paper's bin numbers."""
    names = [name for name in MEASURES if name in table]
    if not names:
        symbols = ", ".join(each.symbol for each in MEASURES.values() if each.symbol)
        raise InputError(f"{table.name}: it has outcomes but no variable. Add any of: {symbols}.")
    attempts = pd.DataFrame({"row": table.rows}, table.frame.index)
    if "vehicle" in table:
        # The ids serve only to keep a vehicle in one fold, and could be plates.
        ids = table.words("vehicle").where(
            table.filled("vehicle"), attempts.row.astype("str") + " "
        )
        attempts["group"] = pd.factorize(ids, sort=True)[0]
    attempts["outcome"] = "cut_off"
    if "outcome" in table:
        attempts["outcome"] = table.words("outcome").map(_OUTCOMES)
        table.reject(~table.filled("outcome"), "no outcome", unreadable=True)
        table.refuse(attempts.outcome.isna().to_numpy(), "outcome", "is not 1 (success) or 0.")
        table.require_some("Write 1 for a completed change and 0 for a failed one.")
    if "conflict" in table:
        truth = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
        attempts["conflict"] = table.words("conflict").map(truth).astype("boolean")
        unread = attempts.conflict.isna().to_numpy() & table.filled("conflict")
        table.refuse(unread, "conflict", "is not 1 or 0.")

    values = {name: _measure(table, name) for name in names}
    not_bins = {name: _not_a_bin(name, each) for name, each in values.items()}
    as_bins = units == "bins" or (
        units == "auto" and not any(bad[table.kept].any() for bad in not_bins.values())
    )
    for name in names:
        if as_bins:
            table.refuse(not_bins[name], name, "is not one of the paper's bin numbers.")
            edges = MEASURES[name].paper_cuts
            values[name] = edges.start + (values[name] - 0.5) * edges.step
        attempts[name] = values[name]
    return attempts[table.kept].reset_index(drop=True), as_bins


def _measure(table: Table, name: str) -> FloatArray:
    values = table.numbers(name, decimal=True)
    absent = table.words(name).isin(["none", "inf", NO_NEIGHBOUR, "no neighbor"]).to_numpy()
    absent = absent & MEASURES[name].of_neighbour
    table.refuse(np.isnan(values) & table.filled(name) & ~absent, name, "is not a number.")
    return np.where(absent, np.inf, values)


def _not_a_bin(name: str, values: FloatArray) -> np.ndarray:
    edges = MEASURES[name].paper_cuts
    return np.isfinite(values) & ~np.isin(values, range(len(edges) + 1 if edges else 0))
