"""Empirical Bayes: each unit's record, drawn towards that of all."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincinv, logsumexp, softmax

from geobn.arrays import FloatArray, IntArray, totals

# Log rates. The steps are finer than the doubt about a unit with a thousand events.
_GRID = np.arange(-14, 11, 0.025)


@dataclass(frozen=True)
class RatePrior:
    """A unit's yearly rate is log-normal, around exp(level) * exposure ** elasticity."""

    level: float
    elasticity: float
    spread: float

    def _log_prior(self, log_exposure: FloatArray) -> FloatArray:
        centre = self.level + self.elasticity * log_exposure[:, None]
        density = -0.5 * ((_GRID - centre) / self.spread) ** 2
        return density - logsumexp(density, axis=1, keepdims=True)

    def posterior(
        self, counts: IntArray, exposure: FloatArray, years: float
    ) -> tuple[FloatArray, ...]:
        """The mean yearly rate, and the ends of its central 90%."""
        events, log_exposure, which, _ = _kinds(counts, exposure, 0.02)
        weight = softmax(self._log_prior(log_exposure) + _log_likelihood(events, years), axis=1)
        ends = (np.exp(_GRID[(weight.cumsum(axis=1) < q).sum(axis=1)])[which] for q in (0.05, 0.95))
        mean = (weight @ np.exp(_GRID))[which]
        return mean, np.minimum(next(ends), mean), np.maximum(next(ends), mean)


def _kinds(
    counts: IntArray, exposure: FloatArray, step: float
) -> tuple[FloatArray, FloatArray, IntArray, IntArray]:
    """Units with the same count and nearly the same exposure are worked out once."""
    key = counts + 1j * np.round(np.log(exposure) / step) * step
    kinds, which, units = np.unique(key, return_inverse=True, return_counts=True)
    return kinds.real.astype(float), kinds.imag.astype(float), which, units


def _log_likelihood(events: FloatArray, years: float) -> FloatArray:
    return events[:, None] * _GRID - years * np.exp(_GRID)


def fit_rate_prior(
    counts: IntArray, exposure: FloatArray, years: float, *, truncated: bool = False
) -> RatePrior:
    """By marginal likelihood. With ``truncated``, units without events were never seen."""
    events, log_exposure, _, units = _kinds(counts, exposure, 0.2)
    middle = float(np.log(exposure).mean()) if len(counts) else 0.0
    likelihood, seen = _log_likelihood(events, years), np.log(-np.expm1(-years * np.exp(_GRID)))
    start = np.array([np.log((counts.sum() + 0.5) / max(len(counts), 1) / years), 0.5, 0])

    def prior_of(x: FloatArray) -> RatePrior:
        return RatePrior(float(x[0] - x[1] * middle), float(x[1]), float(np.exp(x[2])))

    def loss(x: FloatArray) -> float:
        prior = prior_of(x)._log_prior(log_exposure)
        fit = logsumexp(prior + likelihood, axis=1) - truncated * logsumexp(prior + seen, axis=1)
        # Loose bounds on belief, for when there are only a few units.
        return float((((x - start) / [4, 0.5, 1]) ** 2).sum() / 2 - units @ fit)

    return prior_of(
        minimize(loss, start, method="L-BFGS-B", bounds=[(-12, 9), (0, 1.5), (-2.5, 1.2)]).x
    )


def shrunk_means(
    values: FloatArray, group: IntArray, groups: int, centre: float, least_weight: float
) -> tuple[FloatArray, FloatArray]:
    """Each group's mean drawn towards a centre, and its standard error. NaN is unknown.

    The centre weighs as many values as the variance within groups is times that between them.
    """
    known = ~np.isnan(values)
    values, group = values[known] - centre, group[known]
    counts, sums = np.bincount(group, minlength=groups), totals(group, values, groups)
    variance = float(np.mean(values**2)) if len(values) else 0.0
    # The mean product of two values from one group estimates the variance between groups.
    between = ((sums**2).sum() - (values**2).sum()) / max((counts * (counts - 1.0)).sum(), 1)
    weight = float(np.clip(variance / max(between, 1e-300), least_weight, 10 * least_weight))
    return centre + sums / (counts + weight), np.sqrt(variance / (counts + weight))


def shrunk_rates(
    events: FloatArray, exposure: FloatArray, dispersion: float = 1.0
) -> tuple[FloatArray, FloatArray]:
    """The mean and the shape of each unit's gamma-distributed rate, with a prior by moments.

    ``dispersion`` is the events' variance over their mean: 1 for counts, and less for sums of
    probabilities.
    """
    total = exposure.sum()
    overall = max(events.sum(), 0.5 * dispersion) / total
    scatter = ((events - overall * exposure) ** 2 / exposure).sum()
    room = max(total - (exposure**2).sum() / total, 1e-12)
    between = (scatter - dispersion * overall * (len(events) - 1)) / room
    # A few units cannot show that all are alike.
    weight = dispersion * overall / max(between, (0.3 * overall) ** 2)
    pooled = events + overall * weight
    return pooled / (exposure + weight), pooled / dispersion


def share_interval(successes: FloatArray, trials: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Jeffreys's central 90% for a share."""
    low, high = (betaincinv(successes + 0.5, trials - successes + 0.5, q) for q in (0.05, 0.95))
    return np.where(successes > 0, low, 0), np.where(successes < trials, high, 1)
