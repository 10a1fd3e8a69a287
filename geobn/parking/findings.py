"""What is over-represented at each site, and the countermeasures that this calls for."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, hypergeom

from geobn.arrays import BoolArray, IntArray
from geobn.io.reader import read_table
from geobn.io.table import Column, Table
from geobn.parking import catalogue
from geobn.parking.options import ParkingOptions

LIBRARY = Path(__file__).with_name("countermeasures.csv")
FALSE_DISCOVERIES = 0.05
LEAST_CRASHES = 4
_COLUMNS = [
    "site",
    "factor",
    "variable",
    "crashes",
    "of_crashes",
    "share_elsewhere",
    "p_value",
    "measure",
]


def read_library(options: ParkingOptions) -> Table:
    columns = [
        Column(role, role, required=True) for role in ("factor", "variable", "matches", "measure")
    ]
    source = LIBRARY if options.countermeasures is None else options.countermeasures
    table = read_table(
        source, "countermeasures", columns, encoding=None if source is LIBRARY else options.encoding
    )
    extra = [
        re.sub(r"\W+", "_", n.lower())
        for n in options.listed("conditions") + options.listed("facts")
    ]
    known = {*catalogue.VARIABLES, "crash_type", "time_of_day", *extra}
    table.refuse(~table.words("variable").isin(known).to_numpy(), "variable", "is not a variable.")
    table.refuse((table.text("matches") == "").to_numpy(), "matches", "is empty.")
    return table


def _matching(values: pd.Series, rule: str) -> BoolArray:
    """``rule`` is ">=35", or pieces of text between bars."""
    if match := re.fullmatch(r">=\s*(\d+(?:\.\d+)?)", rule):
        return (pd.to_numeric(values.astype(object), errors="coerce") >= float(match[1])).to_numpy()
    pieces = [piece.strip() for piece in rule.split("|") if piece.strip()]
    return values.isin(
        [v for v in values.dropna().unique() if any(p in str(v).lower() for p in pieces)]
    ).to_numpy()


def _factors(
    frame: pd.DataFrame, stages: dict[str, str], library: Table
) -> Iterator[tuple[str, str, BoolArray, str]]:
    """The library's factors, then any state that none of those covers."""
    covered: dict[str, BoolArray] = {}
    rules = zip(
        library.text("factor"),
        library.words("variable"),
        library.words("matches"),
        library.text("measure"),
        strict=True,
    )
    for factor, variable, rule, measure in rules:
        if variable in frame:
            present = _matching(frame[variable], rule)
            covered[variable] = covered.get(variable, present) | present
            yield factor, variable, present, measure
    # That a site is where it is, is no finding.
    for variable in frame:
        if (
            stages[variable] != catalogue.PLACE
            and variable != "damage"
            and frame[variable].nunique() <= 40
        ):
            for state in (
                frame[variable][~covered.get(variable, np.zeros(len(frame), bool))]
                .dropna()
                .unique()
            ):
                shown = f"{state:g}" if isinstance(state, float) else state
                yield f"{variable}: {shown}", variable, (frame[variable] == state).to_numpy(), ""


def find(
    frame: pd.DataFrame, stages: dict[str, str], site: IntArray, library: Table
) -> pd.DataFrame:
    """Fisher's exact test of each site against all other crashes, over every site and factor."""
    tests = []
    for factor, variable, present, measure in _factors(frame, stages, library):
        known = frame[variable].notna().to_numpy()
        here = np.bincount(site[known & (site >= 0)])
        having = np.bincount(site[present & (site >= 0)], minlength=len(here))
        # A site too small to reach 1% even if every crash had the factor is no test at all.
        tested = np.flatnonzero((here >= LEAST_CRASHES) & (present[known].mean() ** here < 0.01))
        n, k, total, marked = here[tested], having[tested], known.sum(), present.sum()
        pairs, which = np.unique(np.column_stack([n, k]), axis=0, return_inverse=True)
        chance = hypergeom.sf(pairs[:, 1] - 1, total, marked, pairs[:, 0])[which] if marked else 1.0
        cells = tested, factor, variable, k, n, (marked - k) / (total - n).clip(1), chance, measure
        tests.append(pd.DataFrame(dict(zip(_COLUMNS, cells, strict=True))))
    table = pd.concat([no_findings(), *tests], ignore_index=True).sort_values(
        ["p_value", "site", "factor"]
    )
    table["q_value"] = (
        false_discovery_control(table.p_value.clip(0, 1)) if len(table) > 1 else table.p_value
    )
    return table[table.q_value <= FALSE_DISCOVERIES]


def no_findings() -> pd.DataFrame:
    kinds = ["int64", "str", "str", "int64", "int64", float, float, "str"]
    return (
        pd.DataFrame(columns=_COLUMNS)
        .astype(dict(zip(_COLUMNS, kinds, strict=True)))
        .assign(q_value=0.0)
    )


def as_layers(found: pd.DataFrame, sites: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The findings and the countermeasures, by the sites' rank."""
    evidence = [
        f"{row.factor}: {row.crashes} of {row.of_crashes} crashes here, against "
        f"{row.share_elsewhere:.0%} elsewhere"
        for row in found.itertuples()
    ]
    where = {name: sites[name].array.take(found.site.to_numpy()) for name in ("site_id", "rank")}
    table = found.assign(**where, evidence=pd.array(evidence, "str")).sort_values(
        ["rank", "q_value"], kind="stable"
    )
    measures = table[table.measure != ""].drop_duplicates(["site", "measure"])
    return (
        table[
            [
                "site_id",
                "rank",
                "factor",
                "variable",
                "crashes",
                "of_crashes",
                "share_elsewhere",
                "q_value",
                "evidence",
            ]
        ].reset_index(drop=True),
        measures[["site_id", "rank", "factor", "measure", "evidence", "q_value"]].reset_index(
            drop=True
        ),
    )
