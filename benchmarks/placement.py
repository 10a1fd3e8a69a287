"""Twenty more cameras for Porto's sparse layout: proposed, on the busiest roads, or at random.

They are chosen on four folds. Reads are then simulated from the fifth fold's known routes, and the
wrongly inferred metres are counted between each trip's first and last read by today's cameras.
"""

from collections import defaultdict

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from common import data_folder

import geobn
from geobn.network.matching import match_lines

ADDED, READ_RATE, REPLAYS, SPEED_MPS = 20, 0.9, 4, 7.0


def cameras_on(graph, links):
    middle_m = graph.length_m[links] / 2
    bearing = np.degrees(graph.links.heading(links, middle_m - 5, middle_m + 5)) % 360
    points = shapely.points(graph.position(links, middle_m))
    columns = {"camera_id": [f"L{link}" for link in links], "bearing": bearing}
    return gpd.GeoDataFrame(columns, geometry=points, crs=graph.ground.crs)


def wrong_km(network, routes, old, added):
    """Metres driven but not inferred, and inferred but not driven."""
    graph, watched, rows, driven = network.graph, np.union1d(old, added), [], {}
    for number, route in enumerate(routes * REPLAYS):
        # The same luck at every link, whichever cameras are there.
        read = np.random.default_rng(number).random(len(route)) < READ_RATE
        today = np.flatnonzero(read & np.isin(route, old))
        if len(today) > 1:
            span = slice(today[0], today[-1] + 1)
            route, seen = route[span], (read & np.isin(route, watched))[span]
            seconds = (np.cumsum(graph.length_m[route]) - graph.length_m[route] / 2) / SPEED_MPS
            driven[f"V{number}"] = set(route.tolist())
            rows += [
                (f"V{number}", f"L{at}", s)
                for at, s in zip(route[seen], seconds[seen], strict=True)
            ]
    reads = pd.DataFrame(rows, columns=["vehicle_id", "camera_id", "time"])
    reads["time"] = pd.Timestamp("2024-05-14") + pd.to_timedelta(reads.time, "s")
    options = {"keep_ids": True, "skip_check": True, "stop_minutes": 600}
    found = geobn.infer_routes(network, cameras_on(graph, watched), reads, **options).inference
    [gaps], inferred = found.demand.parts, defaultdict(set)
    legs = gaps.driven()
    paths = found.answers.routes.paths.take(found.best_answers[legs.case])
    plates = gaps.reads.ids[gaps.reads.vehicle[gaps.reads.before[legs.gap]]]
    for plate, links in zip(plates, np.split(paths.steps, paths.starts[1:]), strict=True):
        inferred[plate].update(links.tolist())
    metres = sum(graph.length_m[list(driven[each] ^ inferred[each])].sum() for each in driven)
    return metres / 1000 / REPLAYS


def busiest(graph, use, apart_m):
    chosen, xy = [], graph.position(np.arange(len(use)), graph.length_m / 2)
    for link in np.argsort(-use, kind="stable"):
        if len(chosen) < ADDED and all(np.hypot(*(xy[link] - xy[chosen]).T) >= apart_m):
            chosen.append(link)
    return np.array(chosen)


def main() -> None:
    porto = data_folder(__doc__) / "porto"
    network, cameras = geobn.load_network(porto / "roads.gpkg"), porto / "sparse/cameras.csv"
    graph, known = network.graph, gpd.read_file(porto / "known_routes.gpkg")
    lines = known.to_crs(graph.ground.crs).geometry.to_numpy()
    known["links"] = [max(runs, key=len) for _, runs, _ in match_lines(graph, lines)]
    sightings = pd.read_csv(porto / "sparse/sightings.csv")
    old = geobn.infer_routes(
        network, cameras, sightings, skip_check=True
    ).inference.chain.views.link

    def proposed(**options):
        result = geobn.assess_coverage(network, cameras, add=ADDED, **options)
        print({name: result.summary[name] for name in ("vehicle_km", "wrong_km", "gain")})
        new = result.proposed_cameras
        return graph.link_of(new.segment_id.to_numpy(), new.direction.to_numpy())

    blind, recovered = proposed(), defaultdict(list)
    for fold in range(5):
        others, routes = known[known.fold != fold], list(known.links[known.fold == fold])
        use = np.bincount(np.concatenate(list(others.links)), minlength=len(graph.length_m))
        use[old], random = 0, np.random.default_rng(fold)
        reads = sightings[sightings.vehicle_id.isin(others.vehicle_id)]
        plans = {
            "proposed": proposed(sightings=reads),
            "proposed without sightings": blind,
            "busiest": busiest(graph, use, 0),
            "busiest, 500 m apart": busiest(graph, use, 500),
            "random": random.choice(np.setdiff1d(np.flatnonzero(graph.is_open), old), ADDED, False),
            "random, by traffic": random.choice(len(use), ADDED, False, use / use.sum()),
        }
        before = wrong_km(network, routes, old, old)
        recovered["wrong at first"].append(before)
        for name, added in plans.items():
            recovered[name].append(before - wrong_km(network, routes, old, added))
    print(pd.DataFrame(recovered).T.assign(km=lambda table: table.sum(axis=1)).round(1))


if __name__ == "__main__":
    main()
