"""The cost of every turn, saved with a result so that any two places can be traced later."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from geobn.arrays import FloatArray, IntArray, boundaries, ranges
from geobn.routes import logit
from geobn.routes.chain import Chain
from geobn.routes.moves import Moves, Priced
from geobn.routes.paths import Paths

_ENDS = ("from", "to")


def turn_table(chain: Chain, silence_cost: FloatArray) -> pd.DataFrame:
    """Off-peak. A ``copy`` above 0 stands for a link as entered part way through a banned turn."""
    moves = np.flatnonzero(chain.tail < chain.size - len(chain.departure))
    links = len(chain.graph.length_m)
    columns: dict[str, Any] = {}
    for end, state in zip(_ENDS, (chain.tail[moves], chain.head[moves]), strict=True):
        segment, direction = chain.graph.identify(chain.link[state]).values()
        columns |= {f"{end}_segment": segment, f"{end}_direction": direction.astype(np.int16)}
        columns[f"{end}_copy"] = (state - links + 1).clip(0).astype(np.int32)
    cost, silence = chain.move_cost[0, moves], (chain.watched @ silence_cost)[chain.head[moves]]
    return pd.DataFrame(columns | {"cost": cost, "silence_cost": silence}, copy=False)


@dataclass(frozen=True)
class Place:
    """A position on a road, in each direction that is open."""

    link: IntArray
    offset_m: FloatArray


@dataclass(frozen=True)
class Fan:
    """The likeliest routes as links, and every link's chance of being driven."""

    paths: Paths
    probability: FloatArray
    of_link: FloatArray


@dataclass(frozen=True)
class _Moves:
    """As much of `Moves` as the solver reads."""

    size: int
    tail: IntArray
    head: IntArray
    fan: IntArray
    first_move: IntArray
    ends: IntArray

    def arrivals(self, view: int) -> IntArray:
        return self.ends


class SavedTurns:
    """``links`` has the segment_id and direction of every open link."""

    def __init__(self, table: pd.DataFrame, links: pd.DataFrame, length_m: FloatArray) -> None:
        self.length_m = length_m
        count, keys = len(links), pd.Index(2 * links.segment_id + (links.direction < 0))
        self.link = np.arange(count + table[["from_copy", "to_copy"]].to_numpy().max(initial=0))
        states, present = [], np.ones(len(table), bool)
        for end in _ENDS:
            link = keys.get_indexer(2 * table[f"{end}_segment"] + (table[f"{end}_direction"] < 0))
            copy = table[f"{end}_copy"].to_numpy(np.int64)
            states.append(np.where(copy > 0, count + copy - 1, link))
            self.link[states[-1][copy > 0]] = link[copy > 0]
            present &= link >= 0
        order = np.flatnonzero(present)[np.argsort(states[0][present], kind="stable")]
        self.tail, self.head = states[0][order], states[1][order]
        self.cost, self.silence = (table[c].to_numpy()[order] for c in ("cost", "silence_cost"))
        self.fan = np.bincount(self.tail, minlength=len(self.link))
        self.cost_per_m = self.cost.sum() / max(length_m[self.link[self.head]].sum(), 1)

    def between(self, start: Place, end: Place, *, unseen: bool) -> Fan | None:
        """With ``unseen``, no camera on the way read the vehicle. None if there is no way."""
        of_link = np.zeros(len(self.length_m))
        ahead = (start.link[:, None] == end.link) & (start.offset_m[:, None] <= end.offset_m)
        if ahead.any():
            link = start.link[ahead.any(axis=1)][:1]
            of_link[link] = 1
            return Fan(Paths(link, np.ones(1, np.int64)), np.ones(1), of_link)

        priced = self._priced(start, end, unseen)
        origin = np.array([priced.chain.size - 1])
        tree = priced.tree(0, origin, 60, logit.SLACK)
        if np.isinf(tree.cost_to_go[origin[0]]):
            return None
        corridor = logit.Corridor.between(priced, tree, origin)
        solution = logit.solve(corridor)
        link = np.concatenate([self.link, start.link, [-1]])[corridor.states]
        np.add.at(of_link, link[link >= 0], solution.visits(np.ones(1))[link >= 0])
        # Coming back round to the first link is no loop, so departures get numbers of their own.
        departing = corridor.states >= len(self.link)
        paths, origins, excess = logit.best_routes(
            corridor, np.where(departing, corridor.states, link)
        )
        chances = solution.probability(origins, excess).clip(0, 1)
        return Fan(paths.through(link).without(1), chances, of_link.clip(max=1))

    def _priced(self, start: Place, end: Place, unseen: bool) -> Priced:
        """The turns, a state to depart from in each direction, and last one that leads to those."""
        states, ways = len(self.link), len(start.link)
        copied = ranges(boundaries(self.fan)[start.link], self.fan[start.link])
        fan = np.concatenate([self.fan, self.fan[start.link], [ways]])
        head = np.concatenate([self.head, self.head[copied], states + np.arange(ways)])
        # Only the parts of the first and last links that are driven count.
        first = self.cost_per_m * (self.length_m[start.link] - start.offset_m)
        last = np.zeros(len(self.length_m))
        last[end.link] = self.cost_per_m * (end.offset_m - self.length_m[end.link])
        last[end.link] -= last[end.link].min()
        cost = self.cost + unseen * self.silence + last[self.link[self.head]]
        cost = np.concatenate([cost, cost[copied], first + 1e-9])
        tail, ends = np.repeat(np.arange(len(fan)), fan), np.isin(self.link, end.link)
        moves = _Moves(len(fan), tail, head, fan, boundaries(fan)[:-1], np.flatnonzero(ends))
        backward = sparse.csr_array(
            (cost, (head.astype(np.int32), tail.astype(np.int32))), (len(fan),) * 2
        )
        return Priced(cast(Moves, moves), cost, backward)
