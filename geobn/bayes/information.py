"""Mutual information, and screening variables by it."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from geobn.arrays import FloatArray
from geobn.bayes.variables import Codes

PERMUTATIONS = 1999


def contingency(first: Any, second: Any, rows: int = 0) -> FloatArray:
    """The counts of each pair of codes, over the rows that have both."""
    shape = max(int(first.max()) + 1, rows, 1), max(int(second.max()) + 1, 1)
    both = (first >= 0) & (second >= 0)
    cells = first[both].astype(np.int64) * shape[1] + second[both]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def mutual_information(tables: FloatArray) -> FloatArray:
    """In bits, between the last two axes of counts or probabilities."""
    joint = tables / tables.sum(axis=(-2, -1), keepdims=True).clip(1e-300)
    rows, columns = joint.sum(axis=-1), joint.sum(axis=-2)
    nats = xlogy(joint, joint).sum(axis=(-2, -1))
    nats -= xlogy(rows, rows).sum(axis=-1) + xlogy(columns, columns).sum(axis=-1)
    return np.maximum(nats, 0) / np.log(2)


def shared_bits(codes: Codes, first: int, second: int) -> float:
    return float(mutual_information(contingency(codes[first], codes[second])))


def permutation_chance(table: FloatArray, seed: int) -> float:
    """How often shuffling one variable gives as much information.

    Tables are drawn with the same margins, which is what shuffling rows does, in less time.
    """
    from scipy.stats import random_table

    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 1.0
    shuffled = random_table(table.sum(axis=1), table.sum(axis=0)).rvs(
        PERMUTATIONS, method="patefield", random_state=np.random.default_rng(seed)
    )
    as_high = mutual_information(shuffled) >= mutual_information(table) - 1e-12
    return float(as_high.sum() + 1) / (PERMUTATIONS + 1)


def two_levels(codes: Codes, target: int, least_bits: float) -> dict[int, int]:
    """The paper's screen: variables informative of the target (1), or of one of those (2)."""
    others = [i for i in range(len(codes)) if i != target]
    first = [i for i in others if shared_bits(codes, i, target) > least_bits]
    second = [i for i in others if any(shared_bits(codes, i, j) > least_bits for j in first)]
    return dict.fromkeys(second, 2) | dict.fromkeys(first, 1)
