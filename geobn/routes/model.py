"""Everything that steers routes, and its form as JSON."""

from dataclasses import asdict, astuple, dataclass, field
from typing import Any

import numpy as np
import pyproj
from scipy import spatial

from geobn.arrays import FloatArray, IntArray, totals
from geobn.errors import InputError
from geobn.io.models import read_model
from geobn.io.sources import name_of
from geobn.jobs import Source
from geobn.network.graph import RoadGraph
from geobn.results.result import Result
from geobn.routes import paper
from geobn.routes.costs import Costs, Habits
from geobn.routes.paths import Paths

VERSION = 1
# A saved link is the one whose start, first third and end lie this near, taken together.
SAME_LINK_M = 3.0


@dataclass(frozen=True)
class Model:
    """The published and default values, unless it was learned."""

    costs: Costs = field(default_factory=Costs)
    paper_weights: FloatArray = field(default_factory=paper.WEIGHTS.copy)
    habits: Habits | None = None
    #: Known routes, from their first camera to their last.
    routes: Paths = field(default_factory=lambda: Paths.empty(0))
    #: What it was learned from, and how it did on routes that it had not seen.
    record: dict[str, Any] | None = None
    #: For a saved model, the share of its turn counts that are on these roads.
    found_share: float = 1.0

    def to_json(self, graph: RoadGraph) -> dict[str, Any]:
        off_peak, peak = self.paper_weights.tolist()
        stored = {"job": "routes", "version": VERSION, "costs": asdict(self.costs)}
        stored |= {"off_peak": off_peak, "peak": peak}
        if self.habits is None:
            return stored
        habits = self.habits
        left, entered = np.divmod(habits.turns, len(habits.extra))
        links = np.unique(np.concatenate([left, entered, np.flatnonzero(habits.extra)]))
        places = graph.ground.to_crs(_places(graph, links).reshape(-1, 2), 4326)
        turns = [*np.searchsorted(links, [left, entered]), habits.counts.astype(np.int64)]
        steps = np.searchsorted(links, self.routes.steps)
        return stored | {
            "record": self.record,
            "links": places.reshape(-1, 6).round(7).tolist(),
            "link_extra": habits.extra[links].tolist(),
            "turns": np.column_stack(turns).tolist(),
            "routes": [each.tolist() for each in np.split(steps, self.routes.starts)[1:]],
        }


def _places(graph: RoadGraph, links: IntArray) -> FloatArray:
    length_m = graph.length_m[links]
    return np.hstack([graph.position(links, part * length_m) for part in (0, 1 / 3, 1)])


def load_model(source: Source, graph: RoadGraph) -> Model:
    """From a result, or the GeoPackage that it wrote. Places are found again by position."""

    def build(stored: dict[str, Any]) -> Model:
        if "turns" not in stored:
            raise InputError(
                f"{name_of(source, 'model')}: it holds no learned model. Give a result of "
                "`geobn routes` that was made with --history."
            )
        try:
            return _from_json(stored, graph)
        except IndexError as error:
            raise ValueError("A link is not listed.") from error

    if isinstance(source, Result) and (source.model or {}).get("job") == "routes":
        return build(source.model or {})
    return read_model(source, "routes", build)


def _from_json(stored: dict[str, Any], graph: RoadGraph) -> Model:
    costs, weights = Costs(**stored["costs"]), np.array([stored["off_peak"], stored["peak"]], float)
    left, entered, counts = np.array(stored["turns"], np.int64).T
    extras = np.array(stored["link_extra"], float)
    numbers = np.concatenate([astuple(costs), weights.reshape(8), counts, np.abs(extras)])
    if not ((numbers >= 0) & (numbers < 1e12)).all() or costs.per_segment == 0:
        raise ValueError("A cost or count is out of range.")

    links = len(graph.length_m)
    to_metres = pyproj.Transformer.from_crs(4326, graph.ground.crs, always_xy=True)
    places = np.column_stack(to_metres.transform(*np.reshape(stored["links"], (-1, 2)).T))
    tree = spatial.KDTree(_places(graph, np.arange(links)), balanced_tree=False)
    link = tree.query(places.reshape(-1, 6).clip(-1e9, 1e9), distance_upper_bound=SAME_LINK_M)[1]
    # A link that is not on these roads gets the number after the last.
    extra = np.zeros(links + 1)
    extra[link] = extras
    here = (link[left] < links) & (link[entered] < links)
    turns, which = np.unique((link[left] * links + link[entered])[here], return_inverse=True)
    habits = Habits(turns, totals(which, counts[here], len(turns)), extra[:-1])
    runs = [
        run[run < links]
        for route in stored["routes"]
        for run in np.split(link[route], np.flatnonzero(link[route] == links))
    ]
    found_share = float(counts[here].sum() / counts.sum())
    return Model(costs, weights, habits, Paths.of(runs), stored["record"], found_share)
