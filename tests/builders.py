"""Small maps in metres, for tests."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

# On the zone's central meridian, so that grid north is true north.
CRS, ORIGIN = "EPSG:32631", np.array([500_000.0, 5_400_000.0])
NOON = pd.Timestamp("2024-05-14 12:00")


def placed(geometry):
    return shapely.affinity.translate(geometry, *ORIGIN)


def layer(*geometries, **columns):
    shapes = [each if hasattr(each, "wkt") else shapely.LineString(each) for each in geometries]
    return gpd.GeoDataFrame(geometry=[placed(each) for each in shapes], crs=CRS).assign(**columns)


def grid(columns, rows, block_m=100, **attributes):
    lines = [
        [(x * block_m, y * block_m), ((x + dx) * block_m, (y + dy) * block_m)]
        for x in range(columns)
        for y in range(rows)
        for dx, dy in ((1, 0), (0, 1))
        if x + dx < columns and y + dy < rows
    ]
    return layer(*lines).assign(segment_id=range(1, len(lines) + 1), **attributes)


def two_ways(**columns):
    """Road 1 leads to a fork: 2 goes straight on, 3 bends round. Both rejoin at road 4."""
    bend = [(0, 0), (100, 60), (500, 60), (600, 0)]
    lines = [(-200, 0), (0, 0)], [(0, 0), (600, 0)], bend, [(600, 0), (800, 0)]
    return layer(*lines, segment_id=[1, 2, 3, 4], **columns)


def cameras(**places):
    """From name=(x, y, bearing)."""
    points = [shapely.Point(x, y) for x, y, _ in places.values()]
    return layer(*points, camera_id=list(places), bearing=[each[2] for each in places.values()])


def sightings(*rows, start=NOON):
    """From (vehicle, camera, seconds)."""
    table = pd.DataFrame(rows, columns=["vehicle_id", "camera_id", "time"])
    return table.assign(time=start + pd.to_timedelta(table.time, "s"))


def flows(result):
    return result.flows.set_index(["segment_id", "direction"]).expected_vehicles


def moves(network):
    """The pairs of source ids that can be driven one after the other, U-turns apart."""
    turns, ids = network.graph.turns, network.segments.source_id.to_numpy()
    pairs = zip(ids[turns.link[turns.tail] // 2], ids[turns.link[turns.head] // 2], strict=True)
    return {(first, second) for first, second in pairs if first != second}


def osm_xml(nodes, ways, restrictions=(), node_tags=None):
    """From {id: (x, y)} in metres, {id: (nodes, tags)}, and (tags, from, via, to)."""

    def tagged(tags):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())

    parts = ['<?xml version="1.0"?><osm version="0.6">']
    for node, (x, y) in nodes.items():
        place = f'lon="{x / 111_320:.7f}" lat="{y / 110_574:.7f}"'
        parts.append(f'<node id="{node}" {place}>{tagged((node_tags or {}).get(node, {}))}</node>')
    for way, (members, tags) in ways.items():
        references = "".join(f'<nd ref="{node}"/>' for node in members)
        parts.append(
            f'<way id="{way}">{references}{tagged({"highway": "residential"} | tags)}</way>'
        )
    for number, (tags, start, via, end) in enumerate(restrictions, 1):
        vias = [("way", each) for each in via] if isinstance(via, list) else [("node", via)]
        roles = [("from", "way", start), *(("via", *each) for each in vias), ("to", "way", end)]
        members = "".join(f'<member role="{r}" type="{t}" ref="{i}"/>' for r, t, i in roles)
        parts.append(
            f'<relation id="{number}">{members}{tagged({"type": "restriction"} | tags)}</relation>'
        )
    return "".join(parts) + "</osm>"
