"""Exact inference for many rows at once, by variable elimination.

Running the same steps backwards gives the derivative of each row's probability by each parameter,
which is what EM and sensitivity analysis need.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np

from geobn.arrays import BoolArray, FloatArray, IntArray, totals
from geobn.bayes import planning
from geobn.bayes.counting import cell_numbers
from geobn.bayes.variables import Codes

#: The axis along which rows run. It comes last, where NumPy is quickest.
ROWS = -1
CELLS_AT_ONCE = 1 << 22


@dataclass(eq=False)
class _Factor:
    axes: tuple[int, ...]
    values: FloatArray
    #: The two factors that it is the product of, and what it was then multiplied by.
    made_of: tuple["_Factor", "_Factor", Any] | None = None
    #: Or the variable whose table it is, that table's axes as arranged, and the rows' cells.
    taken_from: tuple[int, list[int], Any] | None = None


def _contract(a_axes: Any, a: FloatArray, b_axes: Any, b: FloatArray, axes: Any) -> FloatArray:
    label = dict(zip({*a_axes, *b_axes}, ascii_letters, strict=False))
    a_labels, b_labels, out = ("".join(label[i] for i in each) for each in (a_axes, b_axes, axes))
    return np.einsum(f"{a_labels},{b_labels}->{out}", a, b)


class Query:
    """Evidence, planned once so that it can be put to any tables of the same structure."""

    def __init__(
        self,
        parents: Sequence[Sequence[int]],
        sizes: Sequence[int],
        codes: Codes,
        target: int | None = None,
        likelihoods: Mapping[int, FloatArray] | None = None,
    ) -> None:
        self.sizes, self.codes, self.target = sizes, codes, target
        self.likelihoods = likelihoods or {}
        observed = codes >= 0
        # What is neither asked, observed nor an ancestor of either sums to one.
        waiting = [*np.flatnonzero(observed.any(axis=1)).tolist(), *self.likelihoods]
        waiting += [] if target is None else [target]
        self.families: dict[int, tuple[int, ...]] = {}
        while waiting:
            if (variable := waiting.pop()) not in self.families:
                self.families[variable] = (*parents[variable], variable)
                waiting += parents[variable]
        sets = [planning.as_set(family) for family in self.families.values()]
        kept = 0 if target is None else 1 << target
        self.groups = planning.plan(sets, sizes, observed, kept) if codes.shape[1] else []

    def posterior(self, tables: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray]:
        """The target's distribution (NaN if the evidence is impossible), and ln P(evidence)."""
        count = self.codes.shape[1]
        joint = np.empty((count, 1 if self.target is None else self.sizes[self.target]))
        log_scale = np.empty(count)
        for rows, result, scale in self._runs(tables):
            joint[rows], log_scale[rows] = result.values.reshape(-1, len(rows)).T, scale
        total = joint.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return joint / total[:, None], np.log(total) + log_scale

    def gradient(self, tables: Sequence[FloatArray]) -> tuple[list[FloatArray], float]:
        """The rows' log-likelihood, after its derivative by each table. There is no target."""
        slopes, log_likelihood = [np.zeros(table.shape) for table in tables], 0.0
        for _, result, log_scale in self._runs(tables):
            possible = result.values > 0
            log_likelihood += float((np.log(result.values[possible]) + log_scale[possible]).sum())
            waiting = [(result, possible / np.where(possible, result.values, 1))]
            while waiting:
                factor, slope = waiting.pop()
                if factor.made_of:
                    a, b, scale = factor.made_of
                    slope = slope if scale is None else slope * scale
                    waiting += [
                        (one, _contract(factor.axes, slope, other.axes, other.values, one.axes))
                        for one, other in ((a, b), (b, a))
                        if one.made_of or one.taken_from
                    ]
                elif factor.taken_from:
                    variable, arrangement, cell = factor.taken_from
                    into = slopes[variable].transpose(arrangement)
                    if cell is not None:
                        slices = slope.size // len(cell)
                        cells = np.arange(slices)[:, None] * (into.size // slices) + cell
                        slope = totals(cells.ravel(), slope.ravel(), into.size)
                    into += slope.reshape(into.shape)
        return slopes, log_likelihood

    def _runs(self, tables: Sequence[FloatArray]) -> Iterator[tuple[IntArray, _Factor, FloatArray]]:
        least = [tables[each][tables[each] > 0].min() for each in self.families]
        rescale = bool(self.likelihoods) or np.log(least).sum() < -600
        # Tables from files hold probabilities such as 0.3333333.
        sums = {each: tables[each].sum(axis=-1, keepdims=True) for each in self.families}
        rounded = {
            each: np.broadcast_to(total, tables[each].shape)
            for each, total in sums.items()
            if abs(total - 1).max() > 1e-13
        }
        for group in self.groups:
            step = max(1, CELLS_AT_ONCE // (group.cells + len(self.families)))
            for start in range(0, len(group.rows), step):
                rows = group.rows[start : start + step]
                yield (
                    rows,
                    *_eliminate(
                        self._factors(tables, rounded, group, rows), group, len(rows), rescale
                    ),
                )

    def _bears(self, variable: int) -> BoolArray:
        """The rows in which it, or a descendant, is asked about or has evidence."""
        below = {variable}
        while more := {v for v, family in self.families.items() if below & set(family)} - below:
            below |= more
        asked = not below.isdisjoint([self.target, *self.likelihoods])
        return asked | (self.codes[sorted(below)].max(axis=0) >= 0)

    def _factors(
        self,
        tables: Sequence[FloatArray],
        rounded: Mapping[int, FloatArray],
        group: planning.Group,
        rows: IntArray,
    ) -> list[_Factor]:
        codes, factors = self.codes.take(rows, axis=1), []

        def sliced(table: FloatArray, family: tuple[int, ...]) -> _Factor:
            fixed = [each for each in family if group.fixed >> each & 1]
            free = sorted(set(family).difference(fixed))
            arrangement = [family.index(each) for each in free + fixed]
            values, cell = table.transpose(arrangement), None
            if fixed:
                cell = cell_numbers(codes, self.sizes, fixed)
                values = values.reshape(*values.shape[: len(free)], -1).take(cell, axis=-1)
            axes = (*free, ROWS) if fixed else tuple(free)
            return _Factor(axes, values, taken_from=(family[-1], arrangement, cell))

        for variable, family in self.families.items():
            factors.append(sliced(tables[variable], family))
            fixed = group.fixed >> variable & 1
            if variable in rounded and not fixed:
                # In rows that it has no bearing on, it must sum to one as if it were left out.
                total = sliced(rounded[variable], family)
                axes = (*(axis for axis in total.axes if axis != ROWS), ROWS)
                values = total.values if ROWS in total.axes else total.values[..., None]
                factors.append(_Factor(axes, np.where(self._bears(variable)[rows], 1, 1 / values)))

            soft, code = self.likelihoods.get(variable), codes[variable]
            if not fixed:
                # Column -1 is for rows in which it is missing.
                marks = np.eye(self.sizes[variable], self.sizes[variable] + 1)
                marks[:, -1] = 1
                marks = marks.take(code, axis=1)
                weights = marks if soft is None else marks * soft[rows].T
                factors.append(_Factor((variable, ROWS), weights))
            elif soft is not None:
                factors.append(_Factor((ROWS,), soft[rows, code]))
        return factors


def _eliminate(
    factors: list[_Factor], group: planning.Group, rows: int, rescale: bool
) -> tuple[_Factor, FloatArray]:
    log_scale = np.zeros(rows)

    def product(bucket: list[_Factor], summed: int | None) -> _Factor:
        bucket.sort(key=lambda factor: prod(factor.values.shape[: len(set(factor.axes) - {ROWS})]))
        result = bucket[0]
        for other in bucket[1:]:
            union = {*result.axes, *other.axes} - {summed if other is bucket[-1] else None}
            axes = tuple(sorted(union, key=lambda axis: (axis == ROWS, axis)))
            values, scale = (
                _contract(result.axes, result.values, other.axes, other.values, axes),
                None,
            )
            if rescale and ROWS in axes:
                largest = values.reshape(-1, rows).max(axis=0)
                scale = 1 / np.where(largest > 0, largest, 1)
                values = values * scale
                log_scale[:] -= np.log(scale)
            result = _Factor(axes, values, (result, other, scale))
        return result

    for variable in group.order:
        bucket = [factor for factor in factors if variable in factor.axes]
        factors = [factor for factor in factors if variable not in factor.axes]
        factors.append(product(bucket, variable))
    return product([_Factor((ROWS,), np.ones(rows)), *factors], None), log_scale
