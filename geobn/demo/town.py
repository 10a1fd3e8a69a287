"""Streets, cameras and drivers, all simulated.

Drivers take the quickest way by their own noisy idea of each street, which is not the model that
``geobn routes`` assumes.
"""

from dataclasses import dataclass
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from geobn.arrays import FloatArray, IntArray

# In the open Atlantic, where nobody can mistake it for a real place.
CRS, ORIGIN = "EPSG:32626", np.array([500_000.0, 3_300_000.0])
BLOCK_M = 170.0
AVENUE_EVERY = 5
READ_RATE = 0.9
FIRST_DAY = pd.Timestamp("2030-05-14")
DAYS = 2
FIX_EVERY_M, GPS_ERROR_M = 30.0, 4.0
TRIPS_PER_DRIVER_TYPE = 10


@dataclass(frozen=True)
class Town:
    roads: gpd.GeoDataFrame
    cameras: pd.DataFrame
    sightings: pd.DataFrame
    #: The segment ids that each vehicle drove, in order.
    driven: dict[str, list[int]]
    #: Other trips by the same kind of driver, as noisy GPS tracks with their start times.
    known_routes: gpd.GeoDataFrame


def simulate_town(
    *,
    seed: int = 1,
    blocks: int = 20,
    cameras: int = 24,
    trips: int = 6000,
    known: int = 300,
    habit: float = 0,
    variety: float = 0.25,
    clustering: float = 1.3,
) -> Town:
    """With a ``habit`` such as 0.3, all drivers like some streets and shun others.

    ``variety`` is how much drivers differ, and ``clustering`` how much cameras favour busy roads.
    """
    random, further = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    roads, ends = _streets(random, blocks)
    two_way = np.flatnonzero(roads.oneway == "no")
    links = pd.DataFrame(
        {
            "road": np.append(roads.index, two_way),
            "tail": np.append(ends[:, 0], ends[two_way, 1]),
            "head": np.append(ends[:, 1], ends[two_way, 0]),
            "against": np.arange(len(roads) + len(two_way)) >= len(roads),
        }
    )
    seconds = (3.6 * roads.length / roads.maxspeed).to_numpy()[links.road]
    street, names_of_streets = pd.factorize(roads.name)
    felt = seconds * further.lognormal(0, habit, len(names_of_streets))[street[links.road]]
    routes = _drive(random, links, felt, trips, variety)
    use = np.bincount(np.concatenate(routes), minlength=len(links)) ** clustering
    watched = random.choice(len(links), cameras, replace=False, p=use / use.sum())
    names = {int(link): f"C{number:02}" for number, link in enumerate(watched, 1)}
    plates = [f"SIM{number:05}" for number in range(len(routes))]
    ids = roads.segment_id.to_numpy()[links.road]
    return Town(
        roads,
        _cameras(roads, links.iloc[watched], list(names.values())),
        _sightings(random, dict(zip(plates, routes, strict=True)), seconds, names),
        {plate: ids[route].tolist() for plate, route in zip(plates, routes, strict=True)},
        _tracks(further, roads, links, _drive(further, links, felt, 5 * known, variety)[::5]),
    )


def _streets(random: np.random.Generator, blocks: int) -> tuple[gpd.GeoDataFrame, IntArray]:
    """A warped grid with avenues, one-way streets, gaps, and a river that only avenues cross."""
    columns, rows = blocks + 1, blocks * 3 // 4 + 1
    column, row = np.divmod(np.arange(columns * rows), rows)
    river = rows // 2
    xy = BLOCK_M * np.column_stack(
        [column + 0.6 * np.sin(row / 3), row + 0.9 * np.sin(column / 4) + 0.7 * (row > river)]
    )
    xy += ORIGIN + random.normal(0, BLOCK_M / 14, xy.shape)
    streets, ends = [], []
    for node in range(len(xy)):
        for other, line, name, exists in (
            (node + rows, row[node], "Street", column[node] < blocks),
            (node + 1, column[node], "Avenue", row[node] < rows - 1),
        ):
            major = line % AVENUE_EVERY == 0
            over_river = name == "Avenue" and row[node] == river
            if not exists or (not major and (over_river or random.random() < 0.12)):
                continue
            oneway = line % AVENUE_EVERY in (2, 3)
            ends.append((other, node) if line % AVENUE_EVERY == 3 else (node, other))
            streets.append(
                {
                    "segment_id": len(ends),
                    "name": f"Simulated {name} {line + 1}",
                    "highway": "secondary" if major else "residential",
                    "oneway": "yes" if oneway else "no",
                    "maxspeed": 50 if major else 30,
                }
            )
    pairs = np.array(ends)
    return gpd.GeoDataFrame(streets, geometry=shapely.linestrings(xy[pairs]), crs=CRS), pairs


def _drive(
    random: np.random.Generator,
    links: pd.DataFrame,
    seconds: FloatArray,
    trips: int,
    variety: float,
) -> list[list[int]]:
    link_between = {
        pair: i for i, pair in enumerate(zip(links["tail"], links["head"], strict=True))
    }
    nodes = max(links["tail"].max(), links["head"].max()) + 1
    routes: list[list[int]] = []
    while len(routes) < trips:
        felt = seconds * random.lognormal(0, variety, len(seconds))
        graph = sparse.csr_array((felt, (links["tail"], links["head"])), (nodes, nodes))
        previous = dijkstra(graph, indices=random.integers(nodes), return_predecessors=True)[1]
        for end in random.integers(nodes, size=TRIPS_PER_DRIVER_TYPE):
            visited = [end]
            while previous[visited[-1]] >= 0:
                visited.append(previous[visited[-1]])
            if len(visited) > 1:
                routes.append([link_between[pair] for pair in pairwise(visited[::-1])])
    return routes[:trips]


def _tracks(
    random: np.random.Generator,
    roads: gpd.GeoDataFrame,
    links: pd.DataFrame,
    routes: list[list[int]],
) -> gpd.GeoDataFrame:
    ends = shapely.get_coordinates(roads.geometry.to_numpy()[links.road]).reshape(-1, 2, 2)
    ends = np.where(links.against.to_numpy()[:, None, None], ends[:, ::-1], ends)
    lines = [shapely.LineString([ends[route[0], 0], *ends[route, 1]]) for route in routes]
    tracks = shapely.transform(
        shapely.segmentize(lines, FIX_EVERY_M),
        lambda xy: (xy + random.normal(0, GPS_ERROR_M, xy.shape)).round(1),
    )
    start = FIRST_DAY + pd.to_timedelta(random.integers(6 * 60, 20 * 60, len(routes)), "min")
    return gpd.GeoDataFrame({"start_time": start}, geometry=tracks, crs=CRS)


def _cameras(roads: gpd.GeoDataFrame, links: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    lines = roads.geometry.iloc[links.road]
    start, end = shapely.get_coordinates(lines.to_numpy()).reshape(-1, 2, 2).swapaxes(0, 1)
    bearing = np.degrees(np.arctan2(*(end - start).T)) + 180 * links.against.to_numpy()
    places = lines.centroid.to_crs(4326)
    return pd.DataFrame(
        {
            "camera_id": names,
            "lon": places.x.round(6).to_numpy(),
            "lat": places.y.round(6).to_numpy(),
            "bearing": bearing.round() % 360,
        }
    )


def _sightings(
    random: np.random.Generator,
    routes: dict[str, list[int]],
    seconds: FloatArray,
    names: dict[int, str],
) -> pd.DataFrame:
    rows = []
    for plate, route in routes.items():
        hour = random.normal(*[(8, 0.8), (17.5, 1), (13, 3)][random.integers(3)])
        start = 86_400 * random.integers(DAYS) + 3600 * np.clip(hour, 0, 23)
        taken = seconds[route] * random.uniform(1.1, 1.9, len(route))
        for link, at in zip(route, start + taken.cumsum() - taken / 2, strict=True):
            if link in names:
                rows.append((plate if random.random() < READ_RATE else "NOREAD", names[link], at))
    table = pd.DataFrame(rows, columns=["vehicle_id", "camera_id", "time"]).sort_values("time")
    table["time"] = FIRST_DAY + pd.to_timedelta(table.time.round(), "s")
    return table.reset_index(drop=True)
