"""How well a set of parents explains a variable. Higher is better; logarithms are natural."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy.special import chdtri, gammaln, xlogy

from geobn.arrays import FloatArray, IntArray
from geobn.bayes.counting import Counter
from geobn.bayes.options import LearnOptions

Parents = tuple[int, ...]
MAX_TABLE_CELLS = 100_000
MIT_SIGNIFICANCE = 0.001
#: Counts below this, which are most, have their BDeu terms looked up.
_SMALL = 64
_NO_PARENT = np.ones(1, np.int64)


class Scorer:
    """Scores of families, remembered. Parents are in rising order."""

    def __init__(self, counter: Counter, names: Sequence[str], options: LearnOptions) -> None:
        self.counter, self.options = counter, options
        self.kind = {"ch": "k2", "mdl": "bic"}.get(options.score, options.score)
        self.sizes = np.array(counter.sizes)
        self._column_size = self.sizes[counter.owner]
        self._families: dict[tuple[int, Parents], float] = {}
        self._extensions: dict[tuple[int, Parents], FloatArray] = {}
        self._small_terms: dict[tuple[int, int], tuple[FloatArray, FloatArray, IntArray]] = {}
        self._belief = np.full((len(names),) * 2, 0.5)
        for (parent, child), chance in options.arc_probabilities.items():
            if parent in names and child in names:
                self._belief[names.index(parent), names.index(child)] = chance

    def family(self, child: int, parents: Parents) -> float:
        if (key := (child, parents)) not in self._families:
            self._families[key] = self._family(child, parents)
        return self._families[key]

    def _family(self, child: int, parents: Parents) -> float:
        for i, parent in enumerate(parents):
            known = self._extensions.get((child, parents[:i] + parents[i + 1 :]))
            if known is not None:
                return float(known[parent])
        counts = self.counter.table([*parents, child]).reshape(-1, self.sizes[child], 1)
        return float(self._fit(counts, _NO_PARENT)[0] + self._prior(child, parents, 1, 0.0))

    def extensions(self, child: int, parents: Parents) -> FloatArray:
        """The score with each variable as one more parent; -inf where it cannot be one."""
        if (key := (child, parents)) not in self._extensions:
            counter = self.counter
            configurations = prod(counter.sizes[each] for each in parents)
            room = MAX_TABLE_CELLS // (configurations * counter.sizes[child])
            if room <= 1:
                scores = np.full(len(self.sizes), -np.inf)
            else:
                counts = counter.against_all(parents, child)
                fit = self._fit(counts, self._column_size)
                scores = np.add.reduceat(fit, counter.starts[:-1])
                scores += self._prior(child, parents, self.sizes, self._log_odds[:, child])
                if room < max(counter.sizes):
                    scores[self.sizes > room] = -np.inf
                for each in (child, *parents):
                    scores[each] = -np.inf
            self._extensions[key] = scores
        return self._extensions[key]

    @cached_property
    def _log_odds(self) -> FloatArray:
        return np.log(self._belief / (1 - self._belief))

    @cached_property
    def n_log_n(self) -> FloatArray:
        counts = np.arange(self.counter.rows + 1.0)
        return xlogy(counts, counts)

    @cached_property
    def _log_gamma(self) -> FloatArray:
        return gammaln(np.arange(self.counter.rows + self.sizes.max() + 1.0))

    def _fit(self, counts: IntArray, sizes: IntArray) -> FloatArray:
        """The data's part, for each column, given the size of the parent that it is a state of.

        An unseen configuration adds nothing.
        """
        totals, (configurations, states, _) = counts.sum(axis=1), counts.shape
        if self.kind in ("bic", "mit"):
            return self.n_log_n[counts].sum(axis=(0, 1)) - self.n_log_n[totals].sum(axis=0)
        if self.kind == "bdeu":
            return self._rising(counts, configurations * states, sizes) - self._rising(
                totals, configurations, sizes
            )
        log_gamma = self._log_gamma
        by_row = log_gamma[states] - log_gamma[totals + states]
        return log_gamma[counts + 1].sum(axis=(0, 1)) + by_row.sum(axis=0)

    def _rising(self, counts: IntArray, cells: int, sizes: IntArray) -> FloatArray:
        """Each column's sum of ln Gamma(alpha + n) - ln Gamma(alpha), the prior spread evenly."""
        if (key := (cells, len(sizes))) not in self._small_terms:
            by_size = self.options.prior_rows / (cells * np.arange(1, sizes.max() + 1))
            terms = np.zeros((len(by_size), _SMALL + 1))
            terms[:, 1:] = np.log(by_size[:, None] + np.arange(_SMALL)).cumsum(axis=1)
            terms[:, -1] = -gammaln(by_size)
            self._small_terms[key] = by_size[sizes - 1], terms.ravel(), (sizes - 1) * (_SMALL + 1)
        alpha, terms, offsets = self._small_terms[key]
        counts = np.ascontiguousarray(counts).reshape(-1, len(sizes))
        found = terms.take(np.minimum(counts, _SMALL) + offsets)
        large = (counts >= _SMALL).ravel().nonzero()[0]
        found.ravel()[large] += gammaln(counts.take(large) + alpha[large % len(sizes)])
        return found.sum(axis=0)

    def _prior(self, child: int, parents: Parents, extra_size: Any, extra_log_odds: Any) -> Any:
        """The structure's part, with one more parent of a given size (1 for none)."""
        sizes, rows = self.counter.sizes, self.counter.rows
        if self.kind == "bic":
            free = (sizes[child] - 1) * prod(sizes[each] for each in parents) * extra_size
            return -np.log(rows) / 2 * free
        if self.kind == "i-ch":
            absent = np.log1p(-np.delete(self._belief[:, child], child)).sum()
            rho = absent + self._log_odds[list(parents), child].sum() + extra_log_odds
            return rows * np.arctan(self.options.expert_weight * rho / rows)
        if self.kind == "mit":
            # de Campos's score, halved to be in the same units as a log-likelihood.
            every = np.column_stack(np.broadcast_arrays(extra_size, *(sizes[p] for p in parents)))
            every = -np.sort(-every, axis=1)
            freedom = (sizes[child] - 1) * (every - 1) * (np.cumprod(every, axis=1) // every)
            needed = np.where(freedom > 0, chdtri(freedom.clip(1), MIT_SIGNIFICANCE), 0).sum(axis=1)
            alone = self.n_log_n[self.counter.table([child])].sum() - self.n_log_n[rows]
            return (-alone - needed / 2).reshape(np.shape(extra_size))
        return 0.0
