"""Probability tables from data."""

from collections.abc import Sequence
from math import prod

import numpy as np

from geobn.arrays import FloatArray
from geobn.bayes.counting import cell_numbers
from geobn.bayes.inference import Query
from geobn.bayes.variables import Codes, in_canonical_order

MAX_ROUNDS = 200
#: EM stops when a round gains less log-likelihood than this for each row.
SETTLED = 1e-6


def count_families(
    codes: Codes, parents: Sequence[Sequence[int]], sizes: Sequence[int]
) -> list[FloatArray]:
    """Each family's counts, over the rows in which all of it is known."""
    counts, gappy = [], codes.min(axis=1, initial=0) < 0
    for child, own in enumerate(parents):
        family = [*own, child]
        cell = cell_numbers(codes, sizes, family)
        if gappy[family].any():
            cell = cell[(codes[family] >= 0).all(axis=0)]
        shape = [sizes[each] for each in family]
        counts.append(np.bincount(cell, minlength=prod(shape)).reshape(shape).astype(float))
    return counts


def normalised(counts: FloatArray, smoothing: float) -> FloatArray:
    """A configuration that was never seen gets even chances."""
    counts = counts + smoothing
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1)
    return counts / counts.sum(axis=-1, keepdims=True)


def estimate(
    codes: Codes,
    parents: Sequence[Sequence[int]],
    sizes: Sequence[int],
    smoothing: float,
    rounds: int = MAX_ROUNDS,
) -> list[FloatArray]:
    """Smoothed shares; by expectation-maximisation, over every row, if values are missing."""
    counts, incomplete = count_families(codes, parents, sizes), (codes < 0).any(axis=0)
    if not incomplete.any():
        return [normalised(each, smoothing) for each in counts]
    whole = count_families(codes[:, ~incomplete], parents, sizes)
    query = Query(parents, sizes, in_canonical_order(codes[:, incomplete]))
    # EM never leaves a zero, so it starts without any.
    tables, before = [normalised(each, smoothing or 1) for each in counts], -np.inf
    for _ in range(rounds):
        slopes, objective = query.gradient(tables)
        for table, known in zip(tables, whole, strict=True):
            objective += ((known + smoothing) * np.log(table.clip(1e-300))).sum()
        tables = [
            normalised(known + table * slope, smoothing)
            for known, table, slope in zip(whole, tables, slopes, strict=True)
        ]
        if objective - before < SETTLED * codes.shape[1]:
            break
        before = objective
    return tables
