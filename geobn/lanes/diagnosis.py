"""What sets the attempts on a piece of road apart, and the treatments that this points to."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom, false_discovery_control, hypergeom

FALSE_DISCOVERIES = 0.05
LEAST_ATTEMPTS = 4


@dataclass(frozen=True)
class Factor:
    """The quarter of the survey's attempts that lie at one end of a variable."""

    variable: str
    low: bool
    #: With a place for the limit.
    wording: str
    measure: str


FACTORS = (
    Factor(
        "room", True, "Less than {} m of room a second on",
        "Give drivers longer to find a gap: extend the merge or weave, or meter the ramp.",
    ),
    Factor(
        "follower_closing", False, "The new follower closing at over {} m/s",
        "Even out the lanes' speeds, with a variable limit or a longer acceleration lane.",
    ),
    Factor(
        "leader_closing", False, "Closing on the new leader at over {} m/s",
        "Warn of the queue in the target lane, and check the storage of the exit that it serves.",
    ),
    Factor(
        "angle", False, "An insertion angle over {} degrees",
        "Sign and mark the lanes' destinations earlier, and use a solid line against late changes.",
    ),
    Factor(
        "density", False, "Over {} vehicles/km in a lane",
        "Meter the traffic upstream, or move the lane changes to a less crowded stretch.",
    ),
)  # fmt: skip
SPREAD_OUT = "Spread the lane changes over a longer stretch, with earlier signs or a longer weave."
_COLUMNS = ["piece_id", "evidence", "measure", "p_value"]


def _busy(pieces: pd.DataFrame) -> list[tuple[Any, ...]]:
    """A binomial test of each piece's attempts against its share of the distance driven."""
    attempts, km = pieces.attempts.sum(), pieces.vehicle_km.sum()
    tested = pieces[
        (pieces.attempts >= LEAST_ATTEMPTS) & pieces.vehicle_km.between(0, km, "neither")
    ]
    chances = binom.sf(tested.attempts - 1, attempts, tested.vehicle_km / km)
    evidence = [
        f"Frequent lane changes: {row.attempts / row.vehicle_km:.1f} attempts per vehicle-km here, "
        f"against {(attempts - row.attempts) / (km - row.vehicle_km):.1f} elsewhere"
        for row in tested.itertuples()
    ]
    return list(zip(tested.piece_id, evidence, repeat(SPREAD_OUT), chances, strict=False))


def find(attempts: pd.DataFrame, risk: pd.DataFrame) -> pd.DataFrame:
    """Fisher's exact test of each piece against the rest, over every piece and factor."""
    tests = _busy(risk)
    for factor in FACTORS:
        values = attempts.get(factor.variable, pd.Series(dtype=float)).dropna()
        # An infinite value is a missing neighbour, which is never the risky end.
        finite = values[np.isfinite(values)]
        if finite.empty:
            continue
        limit = float(f"{finite.quantile(0.25 if factor.low else 0.75):.2g}")
        present = np.isfinite(values) & (values < limit if factor.low else values > limit)
        pieces = present.groupby(attempts.piece_id).agg(["sum", "size"])
        pieces = pieces[pieces["size"].between(LEAST_ATTEMPTS, len(values) - 1)]
        total, marked = len(values), present.sum()
        chances = hypergeom.sf(pieces["sum"] - 1, total, marked, pieces["size"])
        for (piece, having, here), chance in zip(pieces.itertuples(), chances, strict=True):
            evidence = (
                f"{factor.wording.format(f'{limit:g}')}: {having} of {here} attempts here, against "
                f"{(marked - having) / (total - here):.0%} elsewhere"
            )
            tests.append((piece, evidence, factor.measure, chance))
    table = pd.DataFrame(tests, columns=_COLUMNS).astype({"p_value": float}).sort_values("p_value")
    q_values = false_discovery_control(table.p_value.clip(0, 1).to_numpy())
    return table[np.atleast_1d(q_values) <= FALSE_DISCOVERIES]
