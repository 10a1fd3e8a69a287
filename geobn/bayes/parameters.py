"""Probability tables from data."""

from collections.abc import Sequence
from math import prod
from typing import Literal

import numpy as np
from scipy.special import chdtrc, gammaln, rel_entr

from geobn.arrays import FloatArray
from geobn.bayes.counting import cell_numbers
from geobn.bayes.inference import Query
from geobn.bayes.information import mutual_information
from geobn.bayes.variables import Codes, in_canonical_order

Smoothing = float | Literal["learned"]
_WEIGHTS = np.geomspace(1, 1000, 13)
MAX_ROUNDS = 200
#: EM stops when a round gains less log-likelihood than this for each row.
SETTLED = 1e-6


def count_families(
    codes: Codes, parents: Sequence[Sequence[int]], sizes: Sequence[int]
) -> list[FloatArray]:
    """Each family's counts, over the rows in which all of it is known."""
    return [count_family(codes, sizes, [*own, child]) for child, own in enumerate(parents)]


def count_family(codes: Codes, sizes: Sequence[int], family: list[int]) -> FloatArray:
    cell, shape = cell_numbers(codes, sizes, family), [sizes[each] for each in family]
    if (own := codes[family]).min(initial=0) < 0:
        cell = cell[(own >= 0).all(axis=0)]
    return np.bincount(cell, minlength=prod(shape)).reshape(shape).astype(float)


def normalised(counts: FloatArray, smoothing: float | FloatArray) -> FloatArray:
    """A configuration that was never seen gets even chances."""
    counts = counts + smoothing
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1)
    return counts / counts.sum(axis=-1, keepdims=True)


def learned_priors(
    codes: Codes, parents: Sequence[Sequence[int]], sizes: Sequence[int]
) -> list[FloatArray]:
    """Prior counts for each row of each table, as many as make its data likeliest.

    They are in the shares that the parents would give if their effects simply added up. Even counts
    would make a rare state common wherever a row has little data.
    """
    priors = []
    for counts in count_families(codes, parents, sizes):
        axes = range(counts.ndim - 1)
        overall = normalised(counts.sum(axis=tuple(axes)), 1.0)
        shares = np.broadcast_to(overall, counts.shape)
        rows = counts.sum(axis=-1, keepdims=True)
        # The strongest parent first; each later one corrects only what is still unexplained.
        others = [tuple(set(axes) - {axis}) for axis in axes] if len(axes) > 1 else []
        for rest in sorted(others, key=lambda rest: -mutual_information(counts.sum(axis=rest))):
            seen = counts.sum(axis=rest, keepdims=True)
            expected = normalised((rows * shares).sum(axis=rest, keepdims=True), 1e-9)
            shares = normalised(
                shares * normalised(seen, likeliest_prior(seen, expected)) / expected, 0
            )
        priors.append(likeliest_prior(counts, shares))
    return priors


def likeliest_prior(counts: FloatArray, shares: FloatArray) -> FloatArray:
    """Prior counts in given shares, as many for each row as make the counts likeliest."""
    seen, totals = counts > 0, counts.sum(axis=-1)
    cells, share, rows = (
        counts[seen],
        np.broadcast_to(shares, counts.shape)[seen],
        totals[totals > 0],
    )

    def evidence(weight: float) -> float:
        gain = (gammaln(cells + weight * share) - gammaln(weight * share)).sum()
        return float(gain - (gammaln(rows + weight) - gammaln(weight)).sum())

    return max(_WEIGHTS, key=evidence) * shares


def chance_of_no_effect(
    codes: Codes, sizes: Sequence[int], family: Sequence[int], extra: int
) -> float:
    """A G-test of whether one more parent shifts the child, summed over the present parents.

    K2 charges for every new row of the table, and so misses a parent that shifts all alike.
    """
    *parents, child = family
    counts = count_family(codes, sizes, [*parents, extra, child]).reshape(
        -1, sizes[extra], sizes[child]
    )
    shares = normalised(counts.sum(axis=1, keepdims=True), 0)
    expected = (counts.sum(axis=2, keepdims=True) * shares).sum(axis=0)
    statistic = 2 * rel_entr(counts.sum(axis=0), expected).sum()
    return float(chdtrc(max((sizes[extra] - 1) * (sizes[child] - 1), 1), max(statistic, 0)))


def estimate(
    codes: Codes,
    parents: Sequence[Sequence[int]],
    sizes: Sequence[int],
    smoothing: Smoothing,
    rounds: int = MAX_ROUNDS,
) -> list[FloatArray]:
    """Smoothed shares; by expectation-maximisation, over every row, if values are missing."""
    counts, incomplete = count_families(codes, parents, sizes), (codes < 0).any(axis=0)
    if smoothing == "learned":
        priors = learned_priors(codes, parents, sizes)
    else:
        priors = [np.full(size, float(smoothing)) for size in sizes]
    if not incomplete.any():
        return list(map(normalised, counts, priors))
    whole = count_families(codes[:, ~incomplete], parents, sizes)
    whole = [known + prior for known, prior in zip(whole, priors, strict=True)]
    query = Query(parents, sizes, in_canonical_order(codes[:, incomplete]))
    # EM never leaves a zero, so it starts without any.
    tables, before = (
        list(map(normalised, counts, priors if smoothing else [1.0] * len(sizes))),
        -np.inf,
    )
    for _ in range(rounds):
        slopes, objective = query.gradient(tables)
        for table, known in zip(tables, whole, strict=True):
            objective += (known * np.log(table.clip(1e-300))).sum()
        tables = [
            normalised(known + table * slope, 0)
            for known, table, slope in zip(whole, tables, slopes, strict=True)
        ]
        if objective - before < SETTLED * codes.shape[1]:
            break
        before = objective
    return tables
