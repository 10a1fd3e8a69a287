"""What if: a network's posteriors under evidence, and the map that goes with them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import geopandas as gpd
import networkx as nx

from geobn.bayes import BayesianNetwork
from geobn.bayes.variables import spelled
from geobn.errors import InputError
from geobn.io.geopackage import check_destination, staged, write_geopackage
from geobn.results.stored import Stored, as_drawing
from geobn.results.style import Style, qml_of

LAYER = "scenario"


class Model(Protocol):
    """A result whose map can be scored again."""

    stored: Stored
    outcomes: Sequence[str]
    style: Style
    aliases: Mapping[str, str]

    @property
    def network(self) -> BayesianNetwork: ...

    def under(self, given: dict[str, Any]) -> tuple[gpd.GeoDataFrame | None, list[str]]: ...


def what_if(model: Model, given: dict[str, str], shapes: bool) -> dict[str, Any]:
    network = model.network
    graph = nx.Graph(network.edges)
    graph.add_nodes_from(network.names)
    # The outcomes first, then what bears most directly on them.
    steps = nx.multi_source_dijkstra_path_length(graph, set(model.outcomes) & set(graph))
    names = sorted(graph, key=lambda name: (steps.get(name, len(graph)), not graph[name], name))
    nodes = [
        {
            "name": name,
            "label": model.aliases.get(name, name.replace("_", " ").capitalize()),
            "states": [spelled(state) for state in network.states(name)],
            "chances": network.ask(name, given).tolist(),
            "outcome": name in model.outcomes,
        }
        for name in names
    ]
    layer, lines = model.under(given)
    drawing = (
        None if layer is None else as_drawing(layer, model.style, model.aliases, shapes=shapes)
    )
    return {"nodes": nodes, "arcs": network.edges, "text": " ".join(lines), "drawing": drawing}


def save_scenario(model: Model, given: dict[str, str], output: str) -> str:
    """Write the scenario's map as a styled GeoPackage, and return its layer's name."""
    if (layer := model.under(given)[0]) is None:
        raise InputError(f"{model.stored.path.name}: it has no map to save.")
    layer = layer.assign(given=", ".join(f"{n}={s}" for n, s in given.items()))
    targets = [Path(output)]
    check_destination(targets, [model.stored.path], overwrite=True)
    styles = {LAYER: {LAYER: qml_of(layer, model.style, model.aliases)}}
    with staged(targets, overwrite=True) as (draft,):
        write_geopackage(draft, {LAYER: layer}, styles)
    return LAYER
