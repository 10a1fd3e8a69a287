"""The directed graph that routes run on.

Link ``2i`` runs along segment ``i`` and link ``2i + 1`` against it. A state is a link together with
as much of the way there as a turn ban needs: the first states are the links themselves, and each
ban that passes through other links adds copies of those.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries, owners, ranges
from geobn.network.draft import Ban, permitted
from geobn.network.geometry import Ground, Lines, angle_between

# Headings are taken over this much road, since the last two vertices can be centimetres apart.
HEADING_OVER_M = 10.0


@dataclass(frozen=True)
class Turns:
    """The permitted moves between states, in order of ``tail``."""

    tail: IntArray
    head: IntArray
    #: The link that each state is on.
    link: IntArray


class RoadGraph:
    def __init__(self, segments: gpd.GeoDataFrame, bans: Iterable[Ban], name: str) -> None:
        self.segments = segments
        self.ground = Ground(segments.geometry, name)
        self.lines = Lines.of(segments.geometry, self.ground)
        self.links = self.lines.and_reversed()
        self.bans = list(bans)
        self.length_m: FloatArray = np.repeat(self.lines.length, 2)
        self.speed_kmh: FloatArray = segments[["speed_kmh", "back_speed_kmh"]].to_numpy().ravel()
        self.is_open: BoolArray = permitted(segments).ravel()
        nodes = pd.factorize(segments[["from_node", "to_node"]].to_numpy().ravel())[0]
        self.tail_node: IntArray = nodes
        self.head_node: IntArray = nodes.reshape(-1, 2)[:, ::-1].ravel()
        self._ids = pd.Index(segments.segment_id)

    def link_of(self, segment_id: IntArray, direction: IntArray) -> IntArray:
        """Links by segment id and direction; negative for an unknown id."""
        return 2 * self._ids.get_indexer(segment_id) + (direction < 0)

    def identify(self, links: IntArray) -> dict[str, IntArray]:
        """The columns that name links in a layer."""
        return {"segment_id": self._ids.to_numpy()[links // 2], "direction": 1 - 2 * (links % 2)}

    def layer(self, columns: Mapping[str, Any], geometry: Any, kind: str) -> gpd.GeoDataFrame:
        layer = gpd.GeoDataFrame(
            dict(columns), geometry=gpd.GeoSeries(geometry, crs=self.segments.crs)
        )
        layer.attrs["geometry_type"] = kind
        return layer

    def position(self, links: IntArray, offset_m: FloatArray) -> FloatArray:
        """Points in metres, at offsets from the starts of links."""
        return self.links.at(self.links.station(links, offset_m), self.links.xy)

    @cached_property
    def leaving(self) -> FloatArray:
        """The heading at the start of each link."""
        count = len(self.length_m)
        return self.links.heading(np.arange(count), np.zeros(count), np.full(count, HEADING_OVER_M))

    def turn_angle(self, from_links: IntArray, to_links: IntArray) -> FloatArray:
        """Radians between the heading at the end of links and that at the start of others."""
        return angle_between(self.leaving[from_links ^ 1] + np.pi, self.leaving[to_links])

    @cached_property
    def turns(self) -> Turns:
        return self.turns_without(set())

    def turns_without(self, also_banned: set[tuple[int, ...]]) -> Turns:
        links = np.flatnonzero(self.is_open)
        exits = links[np.argsort(self.tail_node[links], kind="stable")]
        fan = np.bincount(self.tail_node[links], minlength=self.tail_node.max() + 1)
        counts = fan[self.head_node[links]]
        tail = links[owners(counts)]
        head = exits[ranges(boundaries(fan)[self.head_node[links]], counts)]
        every = Turns(tail, head, np.arange(len(self.is_open)))
        return _without_bans(every, self._banned_links() | also_banned)

    def _banned_links(self) -> set[tuple[int, ...]]:
        steps = np.array([step for ban in self.bans for step in ban.steps], np.int64).reshape(-1, 2)
        links = iter(self.link_of(steps[:, 0], steps[:, 1]).tolist())
        return {tuple(next(links) for _ in ban.steps) for ban in self.bans}


def _without_bans(turns: Turns, bans: set[tuple[int, ...]]) -> Turns:
    """Remove banned sequences, remembering the longest start of one that was just driven."""
    count = len(turns.link)
    starts = sorted({ban[:end] for ban in bans for end in range(2, len(ban))})
    state_of = {start: count + i for i, start in enumerate(starts)}
    first_links = sorted({ban[0] for ban in bans})
    bounds = np.searchsorted(turns.tail, np.arange(count + 1))
    rewritten = []
    for driven in [*((link,) for link in first_links), *starts]:
        for link in turns.head[bounds[driven[-1]] : bounds[driven[-1] + 1]].tolist():
            endings = [(*driven[i:], link) for i in range(len(driven))]
            if bans.isdisjoint(endings):
                state = next((state_of[each] for each in endings if each in state_of), link)
                rewritten.append((state_of.get(driven, driven[0]), state))
    untouched = ~np.isin(turns.tail, first_links)
    moves = np.column_stack([turns.tail, turns.head])[untouched]
    moves = np.concatenate([moves, np.array(rewritten, np.int64).reshape(-1, 2)])
    tail, head = moves[np.argsort(moves[:, 0], kind="stable")].T.copy()
    copied = np.array([start[-1] for start in starts], np.int64)
    return Turns(tail, head, np.concatenate([turns.link, copied]))
