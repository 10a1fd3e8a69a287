"""From an OSM file to a routable graph, beside pyrosm and OSMnx."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import osmium
import osmnx
import pyrosm
from common import best_time, data_folder

import geobn


def with_geobn(path: Path) -> None:
    assert geobn.load_network(path).graph.turns.tail.size


def with_pyrosm(path: Path, graph_type: str | None) -> None:
    osm = pyrosm.OSM(str(path))
    nodes, edges = osm.get_network(network_type="driving", nodes=True)
    if graph_type:
        osm.to_graph(nodes, edges, graph_type=graph_type)


def main() -> None:
    data = data_folder(__doc__)
    warnings.simplefilter("ignore")
    for path in [data / "porto/roads.osm.pbf", *sorted(data.glob("osm/*.pbf"))]:
        ours = best_time(partial(with_geobn, path), 5)
        print(f"{path.name}: geobn {ours:.2f} s")
        peers = {
            "pyrosm, tables only (no graph)": partial(with_pyrosm, path, None),
            "pyrosm to igraph": partial(with_pyrosm, path, "igraph"),
            "pyrosm to NetworkX": partial(with_pyrosm, path, "networkx"),
        }
        with tempfile.TemporaryDirectory() as folder:
            if path.parent.name == "porto":
                with osmium.SimpleWriter(xml := Path(folder, "roads.osm")) as writer:
                    osmium.apply(path, writer)
                peers["OSMnx, from XML"] = partial(osmnx.graph_from_xml, xml, retain_all=True)
            for name, work in peers.items():
                seconds = best_time(work, 1 if "OSMnx" in name else 3)
                print(f"  {name}: {seconds:.2f} s ({seconds / ours:.1f}x)")


if __name__ == "__main__":
    main()
