"""Roads for a place or a box, through OSMnx."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geobn.errors import InputError
from geobn.io.osm import OsmRoads
from geobn.jobs import Source
from geobn.network import tags
from geobn.network.from_osm import highway_classes
from geobn.network.options import RoadOptions

Box = tuple[float, float, float, float]
MAX_AREA_KM2 = 25_000
NO_RESTRICTIONS = (
    "A download holds no turn restrictions. Use an OSM file to have them, or add your own bans."
)


def area_asked_for(source: Source) -> str | Box | None:
    """The place or box that ROADS names. A mistyped file name must never reach a server."""
    if isinstance(source, tuple | list):
        source = "bbox:" + ",".join(map(str, source))
    if not isinstance(source, str):
        return None
    if source.lower().startswith("place:"):
        return source[len("place:") :].strip()
    if source.lower().startswith("bbox:") or re.fullmatch(r"[-\d. ]+(,[-\d. ]+){3}", source):
        box = tuple(map(float, re.findall(r"-?\d+(?:\.\d+)?", source)))
        if len(box) != 4 or not (-180 <= box[0] < box[2] <= 180 and -90 < box[1] < box[3] < 90):
            raise InputError(f"{source}: write a box as bbox:WEST,SOUTH,EAST,NORTH in degrees.")
        return box[0], box[1], box[2], box[3]
    if re.fullmatch(r"[^./\\|]+, [^./\\|]+", source) and not Path(source).exists():
        return source
    return None


def download(area: str | Box, options: RoadOptions) -> OsmRoads:
    import geopandas as gpd
    import osmnx
    import shapely

    servers = {"overpass_url": options.overpass_url, "nominatim_url": options.nominatim_url}
    # One edge for each step of a way, tags untouched, so that our own rules apply as to a file.
    settings = {"use_cache": False, "all_oneway": True, "useful_tags_way": list(tags.KEYS)}
    settings["useful_tags_node"] = ["barrier", *tags.MODES]
    classes = "|".join(highway_classes(options.service_roads))
    try:
        with _settings(osmnx.settings, settings | {k: url for k, url in servers.items() if url}):
            if isinstance(area, str):
                outline = osmnx.geocode_to_gdf(area).union_all()
            else:
                outline = shapely.box(*area)
            if gpd.GeoSeries([outline], crs=4326).to_crs(6933).area[0] > MAX_AREA_KM2 * 1e6:
                raise InputError(f"{area}: it is over {MAX_AREA_KM2:,} km². Use an OSM file.")
            graph = osmnx.graph_from_polygon(
                outline,
                custom_filter=f'["highway"~"^({classes})$"]',
                simplify=False,
                retain_all=True,
                truncate_by_edge=True,
            )
    # OSMnx reports no match as ValueError or TypeError, and requests' errors are OSErrors.
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{area}: its roads could not be downloaded ({str(error)[:200]}). Check the spelling "
            "and the connection, or use an OSM file."
        ) from error
    return _ways_of(graph)


@contextmanager
def _settings(module: Any, values: dict[str, Any]) -> Iterator[None]:
    before = {name: getattr(module, name) for name in values}
    vars(module).update(values)
    try:
        yield
    finally:
        vars(module).update(before)


def _ways_of(graph: Any) -> OsmRoads:
    """Put the edges of each way back together."""
    steps: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    way_tags = {}
    for tail, head, data in graph.edges(data=True):
        # OSMnx turns these ways round, but leaves their tags.
        if data.get("oneway") in {"-1", "reverse", "T"}:
            tail, head = head, tail
        steps[data["osmid"]][tail].append(head)
        way_tags[data["osmid"]] = data
    ids, chains = [], []
    for way, following in sorted(steps.items()):
        heads = {head for each in following.values() for head in each}
        for start in sorted(following, key=lambda node: (node in heads, node)):
            while following[start]:
                chains.append([start])
                ids.append(way)
                while following[chains[-1][-1]]:
                    chains[-1].append(following[chains[-1][-1]].pop())
    nodes = [node for chain in chains for node in chain]
    return OsmRoads(
        pd.DataFrame([way_tags[way] for way in ids], index=ids, columns=list(tags.KEYS)),
        np.array([len(chain) for chain in chains], np.int64),
        np.array(nodes, np.int64),
        np.array([(graph.nodes[n]["x"], graph.nodes[n]["y"]) for n in nodes]).reshape(-1, 2),
        {node: data for node, data in graph.nodes(data=True) if "barrier" in data},
    )
