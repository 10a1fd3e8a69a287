"""What each site can be expected to cost in a year, by empirical Bayes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geobn import stats
from geobn.arrays import FloatArray, IntArray

# A site's own crashes never outweigh the city's mix until it has this many.
LEAST_WEIGHT = 20.0
TYPE_WEIGHT = 10.0
Z_90 = 1.645
PRIORITIES = ["first", "second", "third", "lower"]


@dataclass(frozen=True)
class Prior:
    """What is expected of a site before its own record is seen. It is saved with the model."""

    rate: stats.RatePrior
    of_lots: bool
    #: Dollars, or 1 where the export has no damage.
    damage: float
    injury_share: float
    crash_types: dict[str, float]


def fit_prior(
    counts: IntArray, spaces: FloatArray | None, lone: int, years: float, crashes: pd.DataFrame
) -> Prior:
    """Hot spots exist only where crashes did, so the fit takes in lone crashes and unseen zeros."""
    if spaces is None:
        every = np.append(counts, np.ones(lone, np.int64))
        rate = stats.fit_rate_prior(every, np.ones(len(every)), years, truncated=True)
    else:
        rate = stats.fit_rate_prior(counts, spaces, years)
    types = crashes.crash_type.value_counts(normalize=True)
    return Prior(
        rate,
        spaces is not None,
        float(np.nan_to_num(crashes.dollars.mean(), nan=1)),
        float(np.nan_to_num(crashes.injured.mean())),
        {str(name): float(share) for name, share in types.items() if share > 0},
    )


def rank_sites(
    sites: pd.DataFrame,
    site: IntArray,
    crashes: pd.DataFrame,
    prior: Prior,
    years: float,
    injury_factor: float,
) -> pd.DataFrame:
    """``crashes`` has dollars, modelled_dollars, injured and crash_type. Intervals hold 90%."""
    count, at = len(sites), crashes[site >= 0]
    site = site[site >= 0]
    counts = np.bincount(site, minlength=count)
    spaces = sites.spaces.to_numpy() if prior.of_lots and "spaces" in sites else np.ones(count)
    expected, low, high = prior.rate.posterior(counts, spaces, years)

    # What the network expects of such crashes, then what these ones cost beyond that.
    modelled = at.modelled_dollars.fillna(prior.damage).to_numpy()
    mix, mix_error = stats.shrunk_means(modelled, site, count, prior.damage, LEAST_WEIGHT)
    beyond, beyond_error = stats.shrunk_means(
        at.dollars.to_numpy() - modelled, site, count, 0, LEAST_WEIGHT
    )
    damage = (mix + beyond).clip(0.1 * prior.damage)
    hurt, hurt_error = stats.shrunk_means(
        at.injured.to_numpy(), site, count, prior.injury_share, LEAST_WEIGHT
    )
    # Priced at the mean, since the crashes that hurt people often damage little.
    injury_cost = (injury_factor - 1) * prior.damage
    per_crash = damage + hurt * injury_cost
    error = (
        Z_90
        * np.sqrt(mix_error**2 + beyond_error**2 + (hurt_error * injury_cost) ** 2)
        / per_crash.clip(1e-9)
    )
    cost = expected * per_crash
    rank, priority = ranks(cost)
    return sites.assign(
        rank=rank,
        priority=np.where((counts == 0) & (years > 0), "no_crashes", priority),
        crashes=counts,
        injury_crashes=np.bincount(site, at.injured.fillna(0), count).astype(np.int64),
        expected_crashes=expected,
        expected_crashes_low=low,
        expected_crashes_high=high,
        expected_injury_crashes=expected * hurt,
        expected_damage=expected * damage,
        expected_cost=cost,
        expected_cost_low=cost * np.exp(-np.hypot(np.log(expected / low), error)),
        expected_cost_high=cost * np.exp(np.hypot(np.log(high / expected), error)),
        **_likely_types(at.crash_type, site, count, prior),
    )


def ranks(cost: FloatArray) -> tuple[IntArray, Any]:
    """Each site's rank, from 1 for the dearest, and its priority."""
    rank = np.argsort(np.argsort(-cost, kind="stable")) + 1
    priority = np.array(PRIORITIES)[
        np.searchsorted([10, 30, 100], rank * max(1, 200 / max(len(cost), 1)) - 1e-9)
    ]
    priority[rank == 1] = PRIORITIES[0]
    return rank, priority


def _likely_types(types: pd.Series, site: IntArray, count: int, prior: Prior) -> dict[str, object]:
    if not prior.crash_types:
        return {"top_crash_type": "", "crash_types": ""}
    names = np.array(list(prior.crash_types))
    code = pd.Index(np.char.lower(names)).get_indexer(types.astype("str").str.lower())
    shares = np.tile(TYPE_WEIGHT * np.array(list(prior.crash_types.values())), (count, 1))
    np.add.at(shares, (site[code >= 0], code[code >= 0]), 1)
    shares /= shares.sum(axis=1, keepdims=True)
    top = np.argsort(-shares, axis=1, kind="stable")[:, :3]
    listed = [
        ", ".join(f"{names[i]} {row[i]:.0%}" for i in best)
        for row, best in zip(shares, top, strict=True)
    ]
    return {"top_crash_type": names[top[:, 0]], "crash_types": listed}
