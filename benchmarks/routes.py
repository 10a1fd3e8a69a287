"""A million simulated sightings on Porto, beside fastmm, NetworkX and SciPy."""

import json
import tempfile
import time
from pathlib import Path

import fastmm
import networkx as nx
import numpy as np
import pandas as pd
from common import best_time, data_folder, every_pair, replayed, run_command
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import geobn
from geobn.network.graph import RoadGraph
from geobn.routes.posterior import answer_cases
from geobn.routes.result import Routes
from geobn.routes.search import likeliest


def fastmm_gaps_per_second(routes: Routes, sightings: pd.DataFrame, cache: str) -> float:
    """Its matching alone: no reading, no table of paths, no output."""
    graph: RoadGraph = routes.network.graph
    network = fastmm.Network()
    for link in np.flatnonzero(graph.is_open).tolist():
        ends = int(graph.tail_node[link]), int(graph.head_node[link])
        line = list(graph.links.shapes[link].coords)
        network.add_edge(link, *ends, geom=line, speed=graph.speed_kmh[link] / 3.6)
    network.finalize()
    matcher = fastmm.FastMapMatch(
        network, fastmm.TransitionMode.FASTEST, max_time_between_candidates=200, cache_dir=cache
    )
    points = routes.cameras.to_crs(graph.ground.crs).set_index("camera_id").geometry
    places = dict(zip(points.index, zip(points.x, points.y, strict=True), strict=True))
    trips = sightings.groupby("vehicle_id").camera_id.agg(list)
    trips = [[places[camera] for camera in trip] for trip in trips if len(trip) > 1]
    tracks = [fastmm.Trajectory.from_xy_tuples(trip) for trip in trips]

    def match() -> None:
        for track in tracks:
            matcher.match(
                track, max_candidates=2, candidate_search_radius=1, gps_error=5, reference_speed=11
            )

    return sum(len(trip) - 1 for trip in trips) / best_time(match)


def compare_pairs(routes: Routes) -> None:
    """Distinct pairs of cameras per second. The peers find one fastest path, without turn costs."""
    inference, graph = routes.inference, routes.network.graph
    chain, silence = inference.chain, inference.rates.silence_cost
    cases, cost = inference.demand.cases, inference.demand.likeliest.cost
    origins = graph.head_node[chain.views.link[cases.from_view]]
    targets = graph.tail_node[chain.views.link[cases.to_view]]
    links = pd.DataFrame({"u": graph.tail_node, "v": graph.head_node, "s": chain.seconds[0]})
    links = links[graph.is_open].groupby(["u", "v"], as_index=False).min()
    size = graph.tail_node.max() + 1
    matrix = sparse.csr_array((links.s, (links.u, links.v)), (size, size))
    digraph = nx.from_pandas_edgelist(links, "u", "v", "s", nx.DiGraph)

    def with_scipy() -> None:
        sources, row = np.unique(origins, return_inverse=True)
        previous = dijkstra(matrix, indices=sources, return_predecessors=True)[1]
        at = targets
        while (at >= 0).any():
            at = np.where(at >= 0, previous[row, at], -1)

    def with_networkx() -> None:
        if len(cases) > 20 * len(set(origins)):
            for origin in set(origins):
                nx.single_source_dijkstra_path(digraph, origin, weight="s")
        else:
            for origin, target in zip(origins, targets, strict=True):
                nx.bidirectional_dijkstra(digraph, origin, target, "s")

    ones = np.ones(len(cases))
    for name, work in {
        "geobn, full posterior": lambda: answer_cases(
            chain, cases, ones, silence, cost + 10, lambda *_: None
        ),
        "geobn, best path only": lambda: likeliest(chain, cases),
        "SciPy": with_scipy,
        "NetworkX": with_networkx,
    }.items():
        print(f"  {name}: {len(cases) / best_time(work, 2):,.0f} pairs/s of {len(cases):,}")


def main() -> None:
    porto = data_folder(__doc__) / "porto"
    roads, cameras = porto / "roads.gpkg", porto / "dense/cameras.csv"
    real = porto / "dense/sightings.csv"
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "sightings.csv"), Path(folder, "out.gpkg")
        for name, sightings, repeats in (
            ("100,000 replayed", replayed(real, 100_000), 1),
            ("1,000,000 replayed", replayed(real, 1_000_000), 3),
            ("1,000,000 over every pair", every_pair(cameras, 1_000_000), 1),
        ):
            sightings.to_csv(table, index=False)
            command = "routes", roads, cameras, table, "-o", out, "--overwrite", "--json"
            seconds, peak_gb, output = min(run_command(*command) for _ in range(repeats))
            rate = json.loads(output)["gaps"] / seconds
            print(f"{name}: {seconds:.1f} s, {peak_gb:.2f} GB, {rate:,.0f} gaps/s, whole command")
            start = time.perf_counter()
            routes = geobn.infer_routes(roads, cameras, table)
            print(f"  from Python, without writing: {time.perf_counter() - start:.1f} s")
            if name == "1,000,000 replayed":
                peer = fastmm_gaps_per_second(routes, sightings.head(200_000), folder)
                print(f"  fastmm: {peer:,.0f} gaps/s; geobn is {rate / peer:.1f}x")
            if name.startswith("1,000,000"):
                compare_pairs(routes)


if __name__ == "__main__":
    main()
