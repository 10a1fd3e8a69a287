"""NetworkX graphs in OSMnx's conventions, in and out."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.errors import InputError
from geobn.io.layers import with_crs
from geobn.io.table import Table
from geobn.network import tags
from geobn.network.draft import SEGMENT_TYPES, Ban, Draft, finish_segments, merge_twins
from geobn.network.graph import RoadGraph
from geobn.network.options import RoadOptions

NAME = "the graph"
_OWN_COLUMNS = ["segment_id", "speed_assumed", "width_surveyed"]


def to_networkx(graph: RoadGraph) -> Any:
    """One edge for each direction that may be driven."""
    import networkx as nx

    bans = [{"steps": list(map(list, ban.steps)), "source": ban.source} for ban in graph.bans]
    out = nx.MultiDiGraph(crs=graph.segments.crs.to_string(), simplified=True, banned_turns=bans)
    links = np.flatnonzero(graph.is_open)
    edges = pd.DataFrame(graph.segments).iloc[links // 2]
    against = links % 2 == 1
    geometry = np.where(against, shapely.reverse(edges.geometry.to_numpy()), edges.geometry)
    tails = np.where(against, edges.to_node, edges.from_node).tolist()
    heads = np.where(against, edges.from_node, edges.to_node).tolist()
    data = edges[[*_OWN_COLUMNS, "source_id", "name", "highway", "lanes"]].assign(
        direction=graph.identify(links)["direction"],
        osmid=edges.source_id,
        oneway=edges.travel != "both",
        reversed=against,
        width=edges.width_m,
        layer=edges.z_level,
        length=graph.length_m[links],
        speed_kph=graph.speed_kmh[links],
        travel_time=graph.length_m[links] / graph.speed_kmh[links] * 3.6,
        geometry=geometry,
    )
    for nodes, end in ((tails, 0), (heads, -1)):
        xy = shapely.get_coordinates(shapely.get_point(geometry, end)).tolist()
        out.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in zip(nodes, xy, strict=True))
    out.add_edges_from(zip(tails, heads, data.to_dict("records"), strict=True))
    return out


def draft_from_graph(graph: Any, options: RoadOptions) -> Draft:
    """The graph's own nodes say what meets what, and its edges which way traffic runs."""
    edges = _edge_table(graph)
    # The edges already follow the one-way tags.
    given = edges.drop(columns=[key for key in edges if key.startswith("oneway")])
    if "speed_kph" in edges:
        given["maxspeed"] = edges.speed_kph
    roads = tags.describe_roads(given.assign(oneway="yes" if graph.is_directed() else "no"))
    table = Table(NAME, pd.DataFrame(index=edges.index + 1), {})
    table.reject(roads.highway.isin(tags.NOT_FOR_CARS).to_numpy(), "not a road for cars")
    if not options.service_roads:
        table.reject((roads.highway == "service").to_numpy(), "a service road")
    table.reject(~roads.forward.to_numpy(), "not open to cars")
    ends = edges[["tail", "head"]].to_numpy()
    if not pd.api.types.is_integer_dtype(ends):
        ends = pd.factorize(ends.ravel())[0].reshape(-1, 2)
    source = edges.get("source_id", edges.get("osmid", edges.index.to_series() + 1))
    roads = roads.assign(source_id=source.astype("str"), from_node=ends[:, 0], to_node=ends[:, 1])
    geometry = with_crs(
        gpd.GeoSeries(edges.geometry, crs=graph.graph.get("crs")), options.crs, NAME
    )
    roads = gpd.GeoDataFrame(roads, geometry=geometry)
    ours = "banned_turns" in graph.graph and edges.segment_id.notna().all()
    if ours:
        roads = _as_drawn(roads, edges)
    segments = merge_twins(roads[table.kept])[0]
    if not ours:
        return Draft(finish_segments(segments, NAME), tables=[table])
    segments = segments.sort_values("segment_id")
    bans = [Ban(tuple(map(tuple, b["steps"])), b["source"]) for b in graph.graph["banned_turns"]]
    ids = segments.segment_id.to_numpy(SEGMENT_TYPES["segment_id"])
    return Draft(finish_segments(segments, NAME, ids), bans, tables=[table])


def _edge_table(graph: Any) -> pd.DataFrame:
    rows = []
    for tail, head, data in graph.edges(data=True):
        try:
            ends = [(graph.nodes[node]["x"], graph.nodes[node]["y"]) for node in (tail, head)]
        except KeyError as error:
            raise InputError(f"{NAME}: its nodes need x and y, as OSMnx gives them.") from error
        line = data.get("geometry") or shapely.LineString(ends)
        if line.coords[0][:2] == ends[1] != ends[0]:
            line = line.reverse()
        # A simplified edge lists the values of the ways that it joins, in no fixed order.
        row = {k: min(v, key=str) if isinstance(v, list) and v else v for k, v in data.items()}
        rows.append(row | {"tail": tail, "head": head, "geometry": line})
    if not rows:
        raise InputError(f"{NAME}: it has no edges.")
    return pd.DataFrame(rows)


def _as_drawn(roads: gpd.GeoDataFrame, edges: pd.DataFrame) -> gpd.GeoDataFrame:
    """Turn back the edges that `to_networkx` reversed, so that ids and directions hold."""
    against = (edges.direction == -1).to_numpy()
    for pair in (
        ["from_node", "to_node"],
        ["forward", "backward"],
        ["speed_kmh", "back_speed_kmh"],
    ):
        roads.loc[against, pair] = roads.loc[against, pair[::-1]].to_numpy()
    roads.loc[against, "geometry"] = roads.geometry[against].reverse()
    return roads.assign(**edges[_OWN_COLUMNS])
