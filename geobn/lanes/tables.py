"""The paper's tables: what goes with a successful change, and on how many attempts that rests."""

import numpy as np
import pandas as pd

from geobn.bayes import BayesianNetwork
from geobn.bayes.parameters import count_family
from geobn.bayes.variables import Variable
from geobn.lanes.variables import MEASURES, NO_NEIGHBOUR, bins_from_data, paper_bins
from geobn.stats import share_interval

#: A band of speeds is named only on this many attempts.
LEAST_BAND = 10
_COLUMNS = ["variable", "state", "by", "by_state", "attempts", "completed"]


def _bins(rows: pd.DataFrame, name: str, paper: bool, bins: int) -> Variable:
    use_paper = paper and MEASURES[name].symbol
    return paper_bins(name) if use_paper else bins_from_data(name, rows[name], bins)


def _states(rows: pd.DataFrame, variable: Variable) -> pd.Categorical:
    return pd.Categorical.from_codes(variable.encode(rows[variable.name]), variable.states)


def success_table(rows: pd.DataFrame, paper: bool) -> pd.DataFrame:
    """Counted shares: by each variable, and by follower speed within each headway."""
    names = [name for name in MEASURES if name in rows and rows[name].notna().any()]
    completed, parts = (rows.failure == "no").rename("completed"), []
    pairs = [("follower_speed", "headway")] if {"follower_speed", "headway"} <= set(names) else []
    for name, by in [*((name, "") for name in names), *pairs]:
        cells = completed.to_frame().assign(
            by_state=_states(rows, _bins(rows, by, paper, 4)) if by else "",
            state=_states(rows, _bins(rows, name, paper, 5)),
        )
        groups = cells.groupby(["by_state", "state"], observed=True).completed
        counts = groups.agg(attempts="size", completed="sum").reset_index()
        parts.append(counts.assign(variable=name, by=by))
    table = pd.concat([pd.DataFrame(columns=_COLUMNS), *parts], ignore_index=True)[_COLUMNS]
    table = table.astype(dict.fromkeys(_COLUMNS[:4], "str") | dict.fromkeys(_COLUMNS[4:], int))
    return _with_share(table)


def _with_share(table: pd.DataFrame) -> pd.DataFrame:
    low, high = share_interval(table.completed.to_numpy(float), table.attempts.to_numpy(float))
    return table.assign(success=table.completed / table.attempts, low=low, high=high).round(4)


def speed_bands(success: pd.DataFrame) -> pd.DataFrame:
    """For each headway, the run of follower speeds in which success is most surely high."""
    best = []
    both = success[(success.by == "headway") & (success.state != NO_NEIGHBOUR)]
    for headway, cells in both.groupby("by_state", sort=False):
        states, counts = cells.state.tolist(), cells[["attempts", "completed"]].to_numpy()
        bands = [
            (headway, _span(states[i], states[j]), *counts[i : j + 1].sum(axis=0))
            for i in range(len(cells))
            for j in range(i, len(cells))
        ]
        table = _with_share(pd.DataFrame(bands, columns=["headway", "speeds", *_COLUMNS[4:]]))
        table["overall"] = cells.completed.sum() / cells.attempts.sum()
        best.append(table[table.attempts >= LEAST_BAND].nlargest(1, "low"))
    return pd.concat(best, ignore_index=True) if best else pd.DataFrame()


def _span(first: str, last: str) -> str:
    """Two bins' labels as one range."""
    low = (
        None
        if first.startswith(("up to", "under", "any"))
        else first.removeprefix("over ").split()[0]
    )
    high = None if last.startswith(("over", "any")) or last.endswith("up") else last.split()[-1]
    return (
        f"{low} to {high}"
        if low and high
        else f"over {low}"
        if low
        else f"up to {high}"
        if high
        else "any"
    )


def conditional_tables(network: BayesianNetwork, rows: pd.DataFrame) -> pd.DataFrame:
    """The network's probabilities, wherever some attempt had those parents."""
    codes, parts = network.encode(rows), []
    for child, parents in enumerate(network.parents):
        counts = count_family(codes, network.sizes, [*parents, child])
        cells = np.argwhere(np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape))
        labels = [
            np.array(
                [f"{network.names[each]}: {state}" for state in network.variables[each].states]
            )[at]
            for each, at in zip(parents, cells.T, strict=False)
        ]
        part = {
            "variable": network.names[child],
            "state": np.array(network.variables[child].states)[cells[:, -1]],
            "given": list(map("; ".join, zip(*labels, strict=True))) if parents else "",
            "probability": network.tables[child][tuple(cells.T)].round(4),
            "attempts": counts[tuple(cells.T)].astype(int),
        }
        parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True)


def speed_by_leader(rows: pd.DataFrame, paper: bool) -> pd.DataFrame | None:
    """The paper's Table 2, as counts: own speed down, and the new leader's speed across."""
    if not all(name in rows and rows[name].notna().any() for name in ("speed", "leader_speed")):
        return None
    return pd.crosstab(
        *(_states(rows, _bins(rows, n, paper, 5)) for n in ("speed", "leader_speed"))
    )
