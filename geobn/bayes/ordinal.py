"""Tables for a two-state variable whose parents are binned measurements.

Counting leaves most rows of such a table empty. Here each step from one bin to the next shifts
the log-odds by an amount of its own, and a normal prior keeps neighbouring bins alike.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from scipy.special import expit

from geobn.arrays import FloatArray
from geobn.bayes.parameters import count_family, likeliest_prior, normalised
from geobn.bayes.variables import Codes

#: The precision of the prior on each step, and on the overall level.
_STEP_PRECISION, _LEVEL_PRECISION = 1.5, 0.05
#: Of the possible further parents, only the most promising are fitted in full.
_TRIED = 2


class OrdinalFamily:
    """The rows in which one variable is known, with every other as a possible parent."""

    def __init__(self, codes: Codes, sizes: Sequence[int], child: int) -> None:
        self.codes, self.sizes, self.child = codes[:, codes[child] >= 0], sizes, child
        self._outcome = self.codes[child].astype(float)
        self._steps = []
        for code, size in zip(self.codes, sizes, strict=True):
            above = (code > np.arange(size - 1)[:, None]).astype(float)
            above[:, code < 0] = (above.sum(axis=1) / max((code >= 0).sum(), 1))[:, None]
            self._steps.append(above)
        self._fits: dict[tuple[int, ...], tuple[FloatArray, float]] = {}

    def _design(self, parents: tuple[int, ...]) -> tuple[FloatArray, FloatArray]:
        design = np.vstack([np.ones_like(self._outcome), *(self._steps[p] for p in parents)])
        return design, np.append(_LEVEL_PRECISION, np.full(len(design) - 1, _STEP_PRECISION))

    def _fit(self, parents: tuple[int, ...]) -> tuple[FloatArray, float]:
        """The likeliest steps, and the log evidence by Laplace's approximation."""
        if parents not in self._fits:
            design, precision = self._design(parents)
            start = self._fit(parents[:-1])[0] if parents else np.empty(0)
            steps = np.append(start, np.zeros(len(design) - len(start)))
            for _ in range(50):
                chance = expit(steps @ design)
                curvature = (design * (chance * (1 - chance))) @ design.T + np.diag(precision)
                slope = design @ (self._outcome - chance) - precision * steps
                change = np.linalg.solve(curvature, slope)
                # A full step from far off can overshoot for good.
                steps += change / max(1, abs(change).max() / 2)
                if change @ slope < 0.05:
                    break
            odds = steps @ design
            fit = odds @ self._outcome - np.logaddexp(0, odds).sum() - precision @ steps**2 / 2
            room = (np.log(precision).sum() - np.linalg.slogdet(curvature)[1]) / 2
            self._fits[parents] = steps, float(fit + room)
        return self._fits[parents]

    def _gains(self, parents: tuple[int, ...], extras: Sequence[int]) -> list[float]:
        """Roughly what each further parent would add to the evidence, by one Newton step."""
        design, precision = self._design(parents)
        chance = expit(self._fit(parents)[0] @ design)
        weight, gains = chance * (1 - chance), []
        inverse = np.linalg.inv((design * weight) @ design.T + np.diag(precision))
        for steps in (self._steps[each] for each in extras):
            weighted, slope = steps * weight, steps @ (self._outcome - chance)
            shared = weighted @ design.T
            own = weighted @ steps.T - shared @ inverse @ shared.T
            own = own / _STEP_PRECISION + np.eye(len(steps))
            fit = slope @ np.linalg.solve(own, slope) / _STEP_PRECISION
            gains.append(float(fit - np.linalg.slogdet(own)[1]) / 2)
        return gains

    def choose(
        self, start: Sequence[int], log_odds: Mapping[int, float], most: int
    ) -> tuple[int, ...]:
        """Add and drop parents while the evidence rises, given each one's prior log-odds."""

        def score(parents: tuple[int, ...]) -> float:
            return round(self._fit(parents)[1] + sum(log_odds[each] for each in parents), 6)

        def dropped(parents: tuple[int, ...]) -> list[tuple[int, ...]]:
            return [parents[:i] + parents[i + 1 :] for i in range(len(parents))]

        chosen = tuple(each for each in start if each in log_odds)[:most]
        while True:
            rest = [each for each in log_odds if each not in chosen]
            hopes = np.add(self._gains(chosen, rest), [log_odds[each] for each in rest]).round(6)
            more = [(*chosen, rest[i]) for i in np.argsort(-hopes, kind="stable")[:_TRIED]]
            grown = [max(more, key=score)] if more else []
            if len(chosen) == most and grown:
                grown = dropped(grown[0])
            best = max([chosen, *grown, *dropped(chosen)], key=score)
            if best == chosen:
                return tuple(sorted(chosen))
            chosen = best

    def table(self, parents: tuple[int, ...]) -> FloatArray:
        """The added effects are the prior, which a row with enough counts overrules."""
        steps = self._fit(parents)[0]
        own = np.split(steps[1:], np.cumsum([self.sizes[each] - 1 for each in parents]))[:-1]
        odds = reduce(np.add.outer, [np.append(0, each.cumsum()) for each in own], steps[0])
        shares = expit(np.multiply.outer(odds, [-1, 1]))
        counts = count_family(self.codes, self.sizes, [*parents, self.child])
        return normalised(counts, likeliest_prior(counts, shares))
