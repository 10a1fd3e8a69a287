"""Parts of a network that traffic cannot reach or leave."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from geobn.arrays import BoolArray, best_per_group
from geobn.network.draft import Problem
from geobn.network.graph import RoadGraph

CONNECTIVITY_KINDS = {
    "island": "cut off from the main network",
    "no_way_out": "that traffic can enter but not leave",
    "no_way_in": "that traffic can leave but not enter",
}


def reach(graph: RoadGraph) -> pd.Series:
    """For each segment: main, closed, or one of `CONNECTIVITY_KINDS`."""
    turns, count = graph.turns, len(graph.segments)
    size = len(turns.link)
    moves = sparse.csr_array((np.ones(len(turns.tail)), (turns.tail, turns.head)), (size, size))
    component = connected_components(moves, connection="strong")[1]
    metres = np.bincount(component, (graph.length_m * graph.is_open)[turns.link])
    if np.bincount(component)[metres.argmax()] == 1:
        # Nothing loops, as on a lone motorway, so nothing is a trap.
        component = connected_components(moves, connection="weak")[1]
        metres = np.bincount(component, (graph.length_m * graph.is_open)[turns.link])
        moves = moves + moves.T
    centre = int(np.argmax(component == metres.argmax()))

    def reached(matrix: sparse.csr_array) -> BoolArray:
        states = breadth_first_order(matrix, centre, return_predecessors=False)
        return np.bincount(turns.link[states] // 2, minlength=count) > 0

    entered, left = reached(moves), reached(moves.T.tocsr())
    closed = (graph.segments.travel == "closed").to_numpy()
    tests = [closed, entered & left, entered, left]
    return pd.Series(np.select(tests, ["closed", "main", "no_way_out", "no_way_in"], "island"))


def problem_layer(graph: RoadGraph, repairs: Sequence[Problem]) -> gpd.GeoDataFrame:
    """One point for each island, trap and repair, with the segment nearest to it."""
    problems = [*_connectivity_problems(graph), *repairs]
    xy = np.array([(problem.x, problem.y) for problem in problems], float).reshape(-1, 2)
    nearest = graph.lines.tree.nearest(shapely.points(graph.ground.metres(xy)))
    columns = {
        "kind": pd.array([problem.kind for problem in problems], "str"),
        "segment_id": graph.segments.segment_id.to_numpy()[nearest],
        "detail": pd.array([problem.detail for problem in problems], "str"),
    }
    return graph.layer(columns, shapely.points(xy), "Point")


def _connectivity_problems(graph: RoadGraph) -> list[Problem]:
    problems, lines = [], graph.lines
    size = graph.tail_node.max() + 1
    for kind, wording in CONNECTIVITY_KINDS.items():
        chosen = np.flatnonzero(graph.segments.reach == kind)
        tail, head = graph.tail_node[2 * chosen], graph.head_node[2 * chosen]
        touching = sparse.coo_array((np.ones(len(chosen)), (tail, head)), (size, size))
        group = connected_components(touching, directed=False)[1][tail]
        group = np.unique(group, return_inverse=True)[1]
        length = lines.length[chosen]
        longest = chosen[best_per_group(group, -length)]
        middles = lines.at(lines.station(longest, lines.length[longest] / 2), lines.coordinates)
        problems += [
            Problem(kind, f"{metres:,.0f} m of road {wording}.", x, y)
            for metres, (x, y) in zip(np.bincount(group, length), middles, strict=True)
        ]
    return problems
