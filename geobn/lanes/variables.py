"""The variables of an attempt: their names, units, bins and order of cause."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from geobn.bayes.discretisation import binned, quantile_cuts
from geobn.bayes.variables import Variable

TARGETS = ("failure", "conflict")
NO_YES = ("no", "yes")
NO_NEIGHBOUR = "no neighbour"
# A missing neighbour is an infinite value, which lies beyond this last cut.
_BEYOND = 1e9
_SPEED, _CHANGE = range(1, 9), range(-5, 6)


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    #: Arcs never point to an earlier tier.
    tier: int
    of_neighbour: bool = False
    #: The paper's symbol and inner bin edges, where it has the variable.
    symbol: str = ""
    paper_cuts: range = range(0)


MEASURES = {
    each.name: each
    for each in (
        Measure("density", "Density (vehicles/km/lane)", 0),
        Measure("ahead_speed", "Speed of the vehicle ahead (m/s)", 1, True, "v_d", _SPEED),
        Measure("leader_speed", "New leader's speed (m/s)", 1, True, "v_a", _SPEED),
        Measure("follower_speed", "New follower's speed (m/s)", 1, True, "v_b", _SPEED),
        Measure("speed", "Speed (m/s)", 1, False, "v_c", _SPEED),
        Measure("ahead_gap", "Gap to the vehicle ahead (m)", 2, True),
        Measure("leader_gap", "Gap to the new leader (m)", 2, True),
        Measure("follower_gap", "Gap to the new follower (m)", 2, True),
        Measure("leader_closing", "Closing on the new leader (m/s)", 2, True),
        Measure("follower_closing", "New follower closing (m/s)", 2, True),
        Measure("headway", "Headway in the target lane (m)", 3, True, "l_ab", range(6, 28, 3)),
        Measure("room", "Smaller gap, a second on (m)", 3, True),
        Measure("sideways_speed", "Sideways speed (m/s)", 4),
        Measure("angle", "Insertion angle (degrees)", 5, False, "alpha", range(3, 28, 3)),
        Measure("angle_rate", "Rate of the angle (degrees/s)", 6),
        Measure("acceleration", "Acceleration (m/s²)", 6, False, "rate_v_c", _CHANGE),
    )
}
#: The paper's Figure 3.
PAPER_ARCS = (
    ("leader_speed", "follower_speed"),
    ("leader_speed", "headway"),
    ("ahead_speed", "speed"),
    ("follower_speed", "angle"),
    ("speed", "angle"),
    ("angle", "acceleration"),
    *((parent, target) for parent in ("angle", "headway") for target in TARGETS),
)


def bins_from_data(name: str, values: pd.Series, bins: int | None = None) -> Variable:
    """Equal counts, in more bins the more attempts there are."""
    finite = values[np.isfinite(values)].to_numpy(float)
    bins = bins or int(np.clip(round(len(finite) ** (1 / 3)), 3, 8))
    cuts = quantile_cuts(finite, bins) if len(finite) else finite
    # Edges that a reader can say aloud.
    return _with_absence(binned(name, sorted({float(f"{cut:.2g}") for cut in cuts})))


def paper_bins(name: str) -> Variable:
    edges = MEASURES[name].paper_cuts
    inner = [f"{low} to {high}" for low, high in pairwise(edges)]
    # The paper's bins hold their lower edge.
    cuts = tuple(edge - 1e-9 for edge in edges)
    return _with_absence(Variable(name, (f"under {edges[0]}", *inner, f"{edges[-1]} up"), cuts))


def _with_absence(variable: Variable) -> Variable:
    if not MEASURES[variable.name].of_neighbour:
        return variable
    cuts = (*(variable.cuts or ()), _BEYOND)
    return replace(variable, states=(*variable.states, NO_NEIGHBOUR), cuts=cuts)


def model_table(attempts: pd.DataFrame) -> pd.DataFrame:
    """The variables, and the targets where they are known: not for an attempt that was cut off."""
    table = attempts[[name for name in MEASURES if name in attempts]]
    ended = attempts.outcome != "cut_off"
    truths = {"failure": attempts.outcome == "aborted"}
    if "conflict" in attempts:
        truths["conflict"] = attempts.conflict
    for name, truth in truths.items():
        codes = truth.astype("Int64").where(ended).fillna(-1)
        table[name] = pd.Categorical.from_codes(codes, NO_YES)
    return table
