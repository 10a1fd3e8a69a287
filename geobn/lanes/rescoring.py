"""The risk as it would be if every attempt started under given conditions."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import networkx as nx
import numpy as np
import pandas as pd

from geobn.bayes.variables import MISSING
from geobn.lanes import risk
from geobn.lanes.saved import Fitted
from geobn.lanes.variables import TARGETS


def rescore(
    pieces: gpd.GeoDataFrame,
    attempts: pd.DataFrame | None,
    fitted: Fitted,
    given: Mapping[str, Any],
) -> gpd.GeoDataFrame:
    """The risk layer under evidence such as ``{"follower_gap": 3}``.

    Attempts stay as many and where they were. What follows from the evidence, such as the room
    from a gap, is inferred anew; the rest stays as observed. Modelled roads have no attempts.
    """
    if not given:
        return pieces
    if attempts is None:
        known = pieces.risk.notna()
        scored = pieces[known].assign(**_chances(fitted, pieces[known], given))
        rate = 1000 * (fitted.attempts_per_km or 0) * scored.p_conflict.reindex(pieces.index)
        rows = risk.classified(risk.with_interval(rate.to_numpy(), fitted.rate_shape or 1.0))
        return pieces.assign(**rows.set_axis(pieces.index), p_fail=scored.p_fail)
    chances = _chances(fitted, attempts, given)
    if "conflict" not in fitted.modelled:
        chances["p_conflict"] = attempts.conflict.to_numpy(float)
    unit = pd.Index(pieces.piece_id).get_indexer(attempts.piece_id)
    return risk.rated(pieces.reset_index(drop=True), unit, attempts.assign(**chances))


def _chances(fitted: Fitted, rows: pd.DataFrame, given: Mapping[str, Any]) -> dict[str, Any]:
    network = fitted.network
    asked = network.encode_one(given)
    graph = nx.DiGraph(network.edges)
    named = [name for name, code in zip(network.names, asked, strict=True) if code >= 0]
    following = {each for name in named if name in graph for each in nx.descendants(graph, name)}
    kept = [name for name in network.names if name in rows and name not in {*TARGETS, *following}]
    codes = np.where(asked >= 0, asked, network.encode(rows[kept]).clip(MISSING))
    # Attempts about which little is known are the costly ones, and are mostly alike.
    codes, which = np.unique(codes, axis=1, return_inverse=True)
    chances = {}
    for name, column in zip(TARGETS, ("p_fail", "p_conflict"), strict=True):
        index = network.index(name)
        sure = np.full(len(rows), float(asked[index, 0]))
        chances[column] = sure if name in named else network.infer(codes, index)[0][which, 1]
    return chances
