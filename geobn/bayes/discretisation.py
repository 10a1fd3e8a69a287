"""Turning columns into variables with a few states."""

import re
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from geobn.arrays import FloatArray, IntArray
from geobn.bayes.information import contingency, mutual_information
from geobn.bayes.options import LearnOptions
from geobn.bayes.variables import Codes, Variable, distinct, spelled
from geobn.errors import InputError

#: Numbers with no more values than this are states as they stand.
FEW_VALUES = 12
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b")


def quantile_cuts(values: FloatArray, bins: int) -> FloatArray:
    cuts = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="inverted_cdf"))
    # Where most values equal the largest, the cut belongs just under it.
    below = values[values < values.max()]
    return np.unique(np.minimum(cuts, below.max())) if below.size else below


def equal_width_cuts(values: FloatArray, bins: int) -> FloatArray:
    return np.unique(np.linspace(values.min(), values.max(), bins + 1)[1:-1])


def cacc_steps(values: FloatArray, classes: IntArray, max_bins: int) -> list[tuple[float, float]]:
    """CACC's cuts in the order found, each with the coefficient that it reaches.

    It adds the best cut while that raises sqrt(y / (y + 1)), where y is the mean square
    contingency over ln(bins + 1), or while there are fewer bins than classes.
    """
    levels, level = np.unique(values, return_inverse=True)
    table = contingency(level, np.unique(classes, return_inverse=True)[1])
    below = np.vstack([np.zeros(table.shape[1]), table.cumsum(axis=0)])

    def term(counts: FloatArray) -> FloatArray:
        return (counts**2 / below[-1]).sum(axis=-1) / counts.sum(axis=-1)

    bounds, steps, best = np.array([0, len(levels)]), [], 0.0
    while len(bounds) <= min(max_bins, len(levels)):
        cut = np.setdiff1d(np.arange(len(levels)), bounds)
        upper = np.searchsorted(bounds, cut)
        low, high = below[bounds[upper - 1]], below[bounds[upper]]
        total = term(np.diff(below[bounds], axis=0)).sum() - term(high - low)
        total += term(below[cut] - low) + term(high - below[cut])
        y = (total - 1).clip(0) / np.log(len(bounds) + 1)
        coefficient = np.sqrt(y / (y + 1)).round(12)
        if coefficient.max() <= best and len(bounds) > table.shape[1]:
            break
        best, chosen = float(coefficient.max()), cut[coefficient.argmax()]
        steps.append((float(levels[chosen - 1] + levels[chosen]) / 2, best))
        bounds = np.sort(np.append(bounds, chosen))
    return steps


def binned(name: str, cuts: Sequence[float] | FloatArray) -> Variable:
    edges = tuple(map(float, cuts))
    if not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise InputError(f'The cuts of "{name}" must be finite and rising.')
    if not edges:
        return Variable(name, ("any",), edges)
    for digits in range(4, 18):
        shown = [np.format_float_positional(e, digits, fractional=False, trim="-") for e in edges]
        if len(set(shown)) == len(shown):
            break
    middle = [f"{low} to {high}" for low, high in pairwise(shown)]
    return Variable(name, (f"up to {shown[0]}", *middle, f"over {shown[-1]}"), edges)


def alike_groups(table: FloatArray, significance: float) -> list[list[int]]:
    """Merge the two rows that differ least in their classes, until all differ by a G-test."""
    groups = [[row] for row in range(len(table))]
    while len(groups) > 1:
        pairs = np.array(list(combinations(range(len(groups)), 2)))
        tables = np.array([table[group].sum(axis=0) for group in groups])[pairs]
        statistic = 2 * np.log(2) * tables.sum(axis=(1, 2)) * mutual_information(tables)
        chance = chdtrc(((tables.sum(axis=1) > 0).sum(axis=1) - 1).clip(1), statistic)
        if chance.max() <= significance:
            break
        first, second = pairs[chance.argmax()]
        groups[first] += groups.pop(second)
    return groups


def is_identifier(name: str, values: pd.Series) -> bool:
    """Whether a column names its rows or stamps their time, and so describes nothing."""
    kind = values.dtype
    if isinstance(kind, pd.CategoricalDtype) and len(kind.categories) <= FEW_VALUES:
        return False
    if kind.kind == "M":
        return True
    found, rows = pd.Series(values.dropna().unique()), values.count()
    if len(found) <= FEW_VALUES:
        return False
    if kind.kind not in "iuf":
        many = len(found) > min(rows / 2, max(30, rows / 10))
        return many or bool(found.astype("str").str.match(_DATE).all())
    epoch = found.between(6e8, 4e9).all() or found.between(6e11, 4e12).all()
    whole = (found % 1 == 0).all()
    serial = rows >= 50 and len(found) > 0.95 * rows and found.max() - found.min() < 3 * rows
    named = re.search(r"(?i:(\b|_)(id|no|key))$|I[Dd]$", name) and len(found) > rows / 4
    return bool(epoch or (whole and (serial or named)))


def discretise(
    name: str, values: pd.Series, options: LearnOptions, classes: Codes | None = None
) -> Variable:
    """A column's variable. ``classes`` are the target's codes, where there is one."""
    numeric = values.dtype.kind in "iuf"
    if name in options.cuts:
        return binned(name, options.cuts[name])
    if not numeric or values.nunique() <= FEW_VALUES:
        return _categorical(name, values, options, classes)
    numbers = values.to_numpy(float, na_value=np.nan)
    finite = np.isfinite(numbers)
    if options.binning == "cacc" and classes is not None and (finite & (classes >= 0)).any():
        finite &= classes >= 0
        steps = cacc_steps(numbers[finite], classes[finite].astype(np.int64), options.max_states)
        return binned(name, sorted(cut for cut, _ in steps))
    cutter = equal_width_cuts if options.binning == "equal-width" else quantile_cuts
    return binned(name, cutter(numbers[finite], options.bins))


def _categorical(
    name: str, values: pd.Series, options: LearnOptions, classes: Codes | None
) -> Variable:
    found = distinct(values)[1]
    if not isinstance(values.dtype, pd.CategoricalDtype):
        found.sort(
            key=lambda value: (0, value) if isinstance(value, int | float) else (1, str(value))
        )
    states = {spelled(value): _plain(value) for value in found if spelled(value)}
    whole = Variable(name, tuple(states.values()))
    merging = options.merge_alike and classes is not None
    if len(states) <= options.max_states and not (options.min_count or merging):
        return whole

    names = list(states)
    code = pd.Index(names).get_indexer([*map(spelled, (seen := distinct(values))[1]), ""])[seen[0]]
    counts = np.bincount(code[code >= 0], minlength=len(names))
    common = np.argsort(-counts, kind="stable")
    common = common[counts[common] >= options.min_count]
    common = np.sort(common[: options.max_states - (len(names) > options.max_states)])
    groups = [[i] for i in common.tolist()]
    if rare := np.setdiff1d(np.arange(len(names)), common).tolist():
        groups.append(rare)
    if merging and classes is not None:
        table = contingency(code, classes, len(names))
        table = np.array([table[group].sum(axis=0) for group in groups])
        alike = alike_groups(table, options.significance)
        groups = [sorted(i for part in parts for i in groups[part]) for parts in alike]
    labels = [_label([whole.states[i] for i in group]) for group in groups]
    merged = {names[i]: state for state, group in enumerate(groups) for i in group if group[1:]}
    return Variable(name, tuple(labels), merged=merged)


def _label(states: list[Any]) -> Any:
    if len(states) > 3:
        return f"{len(states):,} merged ({states[0]}, ...)"
    return " / ".join(map(str, states)) if states[1:] else states[0]


def _plain(value: Any) -> Any:
    """A state as JSON can hold it."""
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int) else spelled(value)
