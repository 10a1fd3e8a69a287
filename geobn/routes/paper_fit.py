"""The paper's Figure 2: adjusting its weights until the likeliest road is the one taken."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.routes import paper
from geobn.routes.cases import Cases
from geobn.routes.conditions import OFF_PEAK, PEAK
from geobn.routes.paths import Paths

# Weights are in thousandths, the paper's step. Longer steps come first, to cross flat ground.
STEPS = (500, 200, 100, 50, 20, 10, 5, 2, 1)
# A period with fewer choices than this is fitted on those of the whole day.
LEAST_CHOICES, MOST_CHOICES = 100, 30_000


@dataclass(frozen=True)
class Choices:
    """Junctions at which known routes had more than one way on."""

    #: Junctions by roads by the four factors.
    factors: FloatArray
    offered: BoolArray
    taken: BoolArray
    #: -1 where it is not known.
    period: IntArray

    @classmethod
    def along(
        cls, walker: paper.Walker, cases: Cases, stretches: Paths, period: IntArray
    ) -> "Choices":
        # The last link is the camera's, where there is nothing to weigh.
        stretch, left, entered = (each[:MOST_CHOICES] for each in stretches.without(0, 1).turns())
        ahead, offered = walker.exits(left)
        link = walker.chain.link[ahead]
        offered &= link != left[:, None] ^ 1
        taken = offered & (link == entered[:, None])
        factors = walker.factors(link, offered, walker.aim(cases)[stretch], cases.period[stretch])
        real = taken.any(axis=1) & (offered.sum(axis=1) > 1)
        return cls(factors[real], offered[real], taken[real], period[stretch][real])

    def take(self, rows: BoolArray) -> "Choices":
        return Choices(self.factors[rows], self.offered[rows], self.taken[rows], self.period[rows])

    def right(self, weights: FloatArray) -> int:
        """How often one set of weights picks the road that was taken."""
        score = (self.factors.reshape(-1, 4) @ weights).reshape(self.offered.shape)
        picked = np.where(self.offered, score, -1).argmax(axis=1)
        return int(self.taken[np.arange(len(picked)), picked].sum())

    def share_right(self, weights: FloatArray) -> float | None:
        """The same as a share, with each period's own weights."""
        peak = self.period == PEAK
        right = self.take(~peak).right(weights[OFF_PEAK]) + self.take(peak).right(weights[PEAK])
        return round(right / len(peak), 4) if len(peak) else None


def fit_weights(choices: Choices) -> FloatArray:
    """Off-peak, then peak."""
    own = [choices.take(choices.period != other) for other in (PEAK, OFF_PEAK)]
    return np.array([_climb(c if len(c.period) >= LEAST_CHOICES else choices) for c in own])


def _climb(choices: Choices) -> FloatArray:
    weights = np.full(4, 250.0)
    best = choices.right(weights)
    # A factor that never tells two roads apart keeps its first weight.
    values = np.where(choices.offered[..., None], choices.factors, np.nan)
    telling = (np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)).any(axis=0)
    for step in STEPS:
        improved = True
        while improved:
            improved = False
            for gains, loses in permutations(np.eye(4)[telling], 2):
                tried = weights + min(step, weights @ loses - 1) * (gains - loses)
                if (right := choices.right(tried)) > best:
                    weights, best, improved = tried, right, True
    return weights / 1000
