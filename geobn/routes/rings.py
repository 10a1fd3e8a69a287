"""Rings, such as roundabouts, that the costs would let a route circle for almost nothing.

Any loop turns through 2 pi, which makes it unlikely. But turns are counted at junctions, and a
ring does most of its turning between them.
"""

import numpy as np

from geobn.arrays import FloatArray, boundaries, owners, ranges
from geobn.network.graph import RoadGraph

# Dearer loops take less than half a percent of the traffic.
CHEAP = float(np.log(200))
MAX_LINKS = 24
LEAST_BEND = 0.1


def full_circles(graph: RoadGraph, move_cost: FloatArray) -> set[tuple[int, ...]]:
    """Runs of links that go right round a cheap one-way ring, and onto their first link again."""
    turns, links = graph.turns, np.arange(len(graph.length_m))
    tail, head = turns.tail, turns.link[turns.head]
    one_way = graph.is_open & ~graph.is_open[links ^ 1]
    usable = (tail < len(links)) & (one_way[head] | (tail == head))
    head, cost = head[usable], move_cost[usable]
    fan = np.bincount(tail[usable], minlength=len(links))
    first = boundaries(fan)

    bends = graph.turn_angle(links, links) > LEAST_BEND
    closed = graph.tail_node == graph.head_node
    walks = np.flatnonzero((one_way & bends) | closed)[:, None]
    spent, circles = np.zeros(len(walks)), set()
    for _ in range(MAX_LINKS):
        forks = fan[walks[:, -1]]
        walk, move = owners(forks), ranges(first[walks[:, -1]], forks)
        cheap = spent[walk] + cost[move] < CHEAP
        walk, move = walk[cheap], move[cheap]
        for ring in walks[walk[walks[walk, 0] == head[move]]].tolist():
            circles |= {(*ring[i:], *ring[: i + 1]) for i in range(len(ring))}
        fresh = (walks[walk] != head[move, None]).all(axis=1)
        walks = np.column_stack([walks[walk], head[move]])[fresh]
        spent = (spent[walk] + cost[move])[fresh]
    return circles
