"""Traffic to judge cameras by, where there are no sightings."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import dijkstra

from geobn.arrays import FloatArray, IntArray
from geobn.routes.cases import Cases
from geobn.routes.chain import Chain
from geobn.routes.paths import Paths

READ_RATE = 0.9
TRIPS_PER_DESTINATION = 40
# A trip gets e times rarer with each this much cost: about three minutes' drive and its turns.
USUAL_COST, MOST_COST = 20.0, 100.0


def simulate_trips(chain: Chain) -> Paths:
    """Best routes between random roads, near ones more often than far."""
    random, backward = np.random.default_rng(0), chain.moves.priced(0).backward
    graph, found = chain.graph, []
    reachable = graph.is_open & np.repeat((graph.segments.reach == "main").to_numpy(), 2)
    links = np.flatnonzero(reachable if reachable.sum() > len(reachable) / 10 else graph.is_open)
    for end in random.choice(links, int(np.clip(len(links) / 1000, 400, 1500))):
        cost, successor = dijkstra(backward, indices=end, return_predecessors=True, limit=MOST_COST)
        near = np.flatnonzero(np.isfinite(cost[: len(reachable)]))
        weight = np.exp(-cost[near] / USUAL_COST)
        starts = random.choice(near, TRIPS_PER_DESTINATION, p=weight / weight.sum())
        found.append(Paths.following(np.append(successor.clip(-1), -1), starts).through(chain.link))
    return Paths.stack(found)


def gaps_of(chain: Chain, trips: Paths) -> tuple[Cases, FloatArray]:
    """The cases that trips are expected to give, and the vehicles of each."""
    views = pd.DataFrame({"link": chain.views.link, "offset_m": chain.views.offset_m})
    passes = pd.DataFrame({"trip": trips.owner, "link": trips.steps}).reset_index(names="step")
    passes = passes.merge(views.reset_index(names="view")).sort_values(["step", "offset_m"])
    trip, view = passes.trip.to_numpy(), passes.view.to_numpy()
    gaps = []
    for missed in range(2):
        same = np.flatnonzero(trip[1 + missed :] == trip[: -1 - missed])
        chance = READ_RATE**2 * (1 - READ_RATE) ** missed
        gaps.append(
            pd.DataFrame({"start": view[same], "end": view[same + 1 + missed], "n": chance})
        )
    vehicles = pd.concat(gaps).groupby(["start", "end"]).n.sum().reset_index()
    return Cases.plain(vehicles.start.to_numpy(), vehicles.end.to_numpy()), vehicles.n.to_numpy()


def ends_of(trips: Paths) -> tuple[IntArray, Cases]:
    """Trips as cases between made-up cameras at their ends, and those cameras' links."""
    trips = trips.take(np.flatnonzero(trips.counts > 1))
    ends = trips.steps[[trips.starts, trips.starts + trips.counts - 1]]
    links, view = np.unique(ends, return_inverse=True)
    return links, Cases.plain(*view.reshape(2, -1))
