"""One vehicle's whole journey, with what was seen apart from what was inferred."""

import geopandas as gpd
import numpy as np
import shapely

from geobn.io.deferred import Deferred
from geobn.routes.gaps import Status
from geobn.routes.inference import Inference
from geobn.routes.layers import STATUS_NAMES, Choices

# The road taken to be in view, before and after a camera.
IN_VIEW_M = 20.0


def journey_layer(inference: Inference, paths: Deferred, choices: Choices) -> gpd.GeoDataFrame:
    """Reads and gaps by turns. A gap that no route explains is a straight line."""
    gaps = next(each for each in inference.demand.parts if each.reads.traced >= 0)
    reads, cases, cameras = gaps.reads, inference.demand.cases, inference.cameras
    vehicle, clock, (best, chance) = reads.traced, inference.sightings.clock, choices.of(gaps)
    graph, views = inference.chain.graph, cameras.views
    own = np.flatnonzero(reads.vehicle == vehicle)
    gap = np.flatnonzero(reads.vehicle[reads.before] == vehicle)
    view = views.of_camera[reads.camera[own], 0]
    legs = gaps.legs.take(np.isin(gaps.legs.gap, gap)).main()
    view[reads.before[legs.gap] - own[0]] = cases.from_view[legs.case]
    view[reads.before[legs.gap] - own[0] + 1] = cases.to_view[legs.case]

    count = 2 * len(own) - 1
    geometry, part, probability = (
        np.empty(count, object),
        np.full(count, "seen", object),
        np.ones(count),
    )
    at_m = views.offset_m[view]
    geometry[::2] = graph.links.join(
        views.link[view], np.ones_like(view), at_m - IN_VIEW_M, at_m + IN_VIEW_M
    )
    places = graph.links.at(graph.links.station(views.link[view], at_m), graph.links.coordinates)
    geometry[1::2] = [
        paths.draw(np.array([path]))[0] if path >= 0 else shapely.LineString(places[i : i + 2])
        for i, path in enumerate(best[gap])
    ]
    status = gaps.status[gap]
    part[1::2] = np.select(
        [status == Status.ROUTED, status == Status.STOP], ["inferred", "stop"], "unexplained"
    )
    probability[1::2] = chance[gap]
    detail = np.full(count, "read", object)
    detail[1::2] = STATUS_NAMES[status]
    start, end = own[np.arange(count) // 2], own[(np.arange(count) + 1) // 2]
    columns = {
        "vehicle_id": [reads.ids[vehicle]] * count,
        "step": np.arange(1, count + 1),
        "part": part.astype(str),
        "status": detail.astype(str),
        "from_camera": cameras.ids[reads.camera[start]],
        "to_camera": cameras.ids[reads.camera[end]],
        "from_time": clock.restore(reads.seconds[start]),
        "to_time": clock.restore(reads.seconds[end]),
        "probability": probability,
    }
    return graph.layer(columns, geometry, "LineString")
