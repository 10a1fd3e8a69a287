"""One search for each destination, shared out in batches of neighbouring cameras.

A batch first cuts out the part of the network that its searches can reach, so a search costs the
same however large the city.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.sparse.csgraph import dijkstra

from geobn.arrays import BoolArray, FloatArray, IntArray, members
from geobn.cluster import IN_PROCESS, Threads, Workers
from geobn.jobs import Progress, no_progress
from geobn.routes.cases import Cases, Likeliest
from geobn.routes.chain import LARGE, Chain
from geobn.routes.moves import Moves, Priced, Tree
from geobn.routes.paths import Paths

T = TypeVar("T")
VIEWS_AT_ONCE = 24
# Most routes cost less than this part of a rough guess.
FIRST_TRY = 0.45


@dataclass(frozen=True)
class Search:
    """The way to one view, and the state that each of its cases leaves from."""

    priced: Priced
    tree: Tree
    origins: IntArray


@dataclass(frozen=True)
class _Batch:
    cases: Cases
    #: The cases whose routes are sought only along the best ways to the batch as a whole.
    far: BoolArray
    given: Any
    guess: FloatArray
    #: The network is cut out up to this cost from the nearest of the batch's cameras.
    reach: float
    margin: float
    first_try: float
    silence_cost: FloatArray | None
    answer: Callable[[Search, Any], Any]


def search_each(
    chain: Chain,
    cases: Cases,
    answer: Callable[[Search, Any], T],
    given: Any = None,
    *,
    guess: FloatArray | None = None,
    margin: float = 0,
    silence_cost: FloatArray | None = None,
    workers: Workers = IN_PROCESS,
    progress: Progress = no_progress,
    step: str = "Finding routes",
) -> Iterator[tuple[IntArray, T]]:
    """Yield the cases that share a search, and ``answer`` for it and their rows of ``given``.

    Cases that need no search are left out: those along one link, and those plainly without a route.
    """
    ends = cases.from_view, cases.to_view
    rows = np.flatnonzero(~chain.is_direct(*ends) & ~chain.is_stranded(*ends))
    first_try = FIRST_TRY if guess is None else 1
    guess = _rough_cost(chain.straight_m(*ends)) if guess is None else guess
    given = np.zeros(len(cases)) if given is None else given
    views, of_row = np.unique(cases.to_view[rows], return_inverse=True)
    tiles, tile_of = list(_tiles(chain.view_xy[views], np.arange(len(views)))), np.zeros_like(views)
    for number, tile in enumerate(tiles):
        tile_of[tile] = number
    batches = [rows[each] for each in members(tile_of[of_row])]

    def batch(rows: IntArray) -> _Batch:
        own = cases.take(rows)
        across_m = np.hypot(*np.ptp(chain.view_xy[own.to_view], axis=0))
        ends = own.from_view, own.to_view
        far = chain.is_far(*ends) & (chain.straight_m(*ends) > across_m)
        reach = guess[rows][~far].max(
            initial=_rough_cost(across_m) * far.any() * FIRST_TRY / first_try
        )
        limits = guess[rows], reach + margin, margin, first_try
        return _Batch(own, far, given[rows], *limits, silence_cost, answer)

    tasks = map(batch, batches)
    if workers is IN_PROCESS and chain.size > LARGE:
        workers = Threads()
    for number, answers in enumerate(workers.map(_search_batch, tasks, chain.moves)):
        progress(number / len(batches), step)
        for group, found in answers:
            yield batches[number][group], found


def _tiles(xy: FloatArray, rows: IntArray) -> Iterator[IntArray]:
    """Halve a set of places across its longer side until each part is small enough."""
    if len(rows) <= VIEWS_AT_ONCE:
        yield rows
        return
    order = np.argsort(xy[rows, np.ptp(xy[rows], axis=0).argmax()], kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from _tiles(xy, half)


def _cut_out(whole: Moves, batch: _Batch) -> tuple[BoolArray, float]:
    """The states within a reach of the batch or on the best ways from far off, and that reach."""
    cases, backward = batch.cases, whole.cheapest_backward
    arrivals = np.concatenate([whole.arrivals(view) for view in np.unique(cases.to_view)])
    reach, far = batch.reach, whole.departure[cases.from_view[batch.far]]
    for limit in (max(reach, batch.first_try * batch.guess.max() + batch.margin), np.inf):
        to_go, successor, _ = dijkstra(
            backward, indices=arrivals, min_only=True, limit=limit, return_predecessors=True
        )
        if np.isfinite(to_go[far]).all():
            break
    if far.size and batch.first_try < 1:
        # The far cameras show by how much a rough guess is too high in this city.
        reach *= min(1, 1.5 * float(np.median(to_go[far] / batch.guess[batch.far])))
    kept = to_go <= reach
    kept[whole.departure[cases.from_view]] = True
    kept[Paths.following(np.append(successor.clip(-1), -1), far).steps] = True
    if far.size and batch.margin:
        to_go = to_go.clip(max=1e12)
        excess = whole.move_cost.min(axis=0) + to_go[whole.head] - np.repeat(to_go, whole.fan)
        onward = whole.forward(excess.clip(0))
        detour = dijkstra(onward, indices=far, min_only=True, limit=batch.margin)
        kept |= np.isfinite(detour) & (to_go < 1e12)
    return kept, reach


def _search_batch(whole: Moves, batch: _Batch) -> list[tuple[IntArray, Any]]:
    cases, (near, reach) = batch.cases, _cut_out(whole, batch)
    networks = [whole] if near.mean() > 0.7 else [whole.within(np.flatnonzero(near)), whole]
    trusted = np.where(batch.far, np.finfo(float).max, reach - batch.margin + 1e-9)
    answers = []
    for alike in members(2 * cases.outage + cases.period):
        down = np.isin(whole.camera, cases.outages[cases.outage[alike[0]]])
        silence = None if batch.silence_cost is None else batch.silence_cost * ~down
        priced: dict[Moves, Priced] = {}
        for group in members(cases.to_view[alike]):
            rows, view = alike[group], cases.to_view[alike[group[0]]]
            for moves in networks:
                if moves not in priced:
                    priced[moves] = moves.priced(cases.period[rows[0]], silence)
                origins = moves.departure[cases.from_view[rows]]
                guess = batch.guess[rows].max()
                tree = priced[moves].tree(view, origins, guess, batch.margin, batch.first_try)
                if (tree.cost_to_go[origins] <= trusted[rows]).all():
                    break
            found = batch.answer(Search(priced[moves], tree, origins), batch.given[rows])
            answers.append((rows, found))
    return answers


def _rough_cost(straight_m: Any) -> Any:
    """More than most routes cost: the straight line at 15 km/h, and a dozen turns."""
    return 0.06 * straight_m / (15 / 3.6) + 20


def likeliest(
    chain: Chain,
    cases: Cases,
    silence_cost: FloatArray | None = None,
    guess: FloatArray | None = None,
    workers: Workers = IN_PROCESS,
    progress: Progress = no_progress,
) -> Likeliest:
    cost = np.full(len(cases), np.inf)
    # On the camera's own link, there is nothing left to choose.
    direct = np.flatnonzero(chain.is_direct(cases.from_view, cases.to_view))
    cost[direct] = 0
    order, parts = [direct], [Paths.single(chain.views.link[cases.from_view[direct]])]
    how: dict[str, Any] = {"silence_cost": silence_cost, "workers": workers, "progress": progress}
    for rows, (paths, least) in search_each(chain, cases, _walk, guess=guess, **how):
        cost[rows] = least
        order.append(rows)
        parts.append(paths)
    source = np.full(len(cases), -1)
    source[np.concatenate(order)] = np.arange(sum(map(len, order)))
    return Likeliest(Paths.stack([*parts, Paths.empty(1)]).take(source), cost)


def _walk(search: Search, _: Any) -> tuple[Paths, FloatArray]:
    cost = search.tree.cost_to_go[search.origins]
    states = Paths.following(search.tree.successor, np.where(np.isfinite(cost), search.origins, -1))
    return states.through(search.priced.chain.link), cost
