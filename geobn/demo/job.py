"""Write the synthetic town's files, and run each job on them."""

from pathlib import Path

from geobn.camera.job import project_camera
from geobn.camera.tracking.job import track_vehicles
from geobn.demo.crashes import simulate_crashes, simulate_lots
from geobn.demo.town import simulate_town
from geobn.demo.video import film_town
from geobn.errors import OutputError
from geobn.io.geopackage import check_destination, staged, write_geopackage
from geobn.jobs import Progress, portion
from geobn.parking.job import diagnose_parking
from geobn.results.result import destinations
from geobn.routes.job import infer_routes
from geobn.routes.result import Routes

SIMULATED = "This town, its traffic and its crashes are simulated. Nothing here is real."
UNLIT_LOTS = 4
INPUTS = (
    "simulated_roads.gpkg",
    "simulated_cameras.csv",
    "simulated_sightings.csv",
    "simulated_lots.gpkg",
    "simulated_crashes.csv",
    "simulated_video.mp4",
    "simulated_control_points.csv",
)


def run_demo(folder: Path, overwrite: bool, progress: Progress) -> tuple[Routes, Path]:
    """Return the routes and the GeoPackage that holds them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: the folder cannot be made ({error.strerror}).") from error
    inputs = [folder / name for name in INPUTS]
    check_destination(inputs, [], overwrite)
    for name in ("network.gpkg", "routes.gpkg", "parking.gpkg", "camera.gpkg", "track.gpkg"):
        destinations(folder / name, inputs, overwrite)

    progress(0.0, "Simulating a town")
    town = simulate_town()
    lots = simulate_lots(town.roads)
    with staged(inputs, overwrite) as (roads, cameras, sightings, sites, crashes, video, points):
        film_town(video, points, town.roads)
        write_geopackage(roads, {"roads": town.roads}, {})
        town.cameras.to_csv(cameras, index=False)
        town.sightings.to_csv(sightings, index=False)
        write_geopackage(sites, {"lots": lots}, {})
        simulate_crashes(lots, lots.index.to_numpy() < UNLIT_LOTS).to_csv(crashes, index=False)

    most_seen = town.sightings.query("vehicle_id != 'NOREAD'").vehicle_id.value_counts().idxmax()
    routes = infer_routes(
        *inputs[:3], keep_ids=True, vehicle=most_seen, progress=portion(progress, 0.2, 0.4)
    )
    parking = diagnose_parking(inputs[4], inputs[3], progress=portion(progress, 0.4, 0.6))
    camera = project_camera(*inputs[5:7], roads=routes.network)
    tracks = track_vehicles(
        *inputs[5:7], roads=routes.network, progress=portion(progress, 0.6, 0.8)
    )
    progress(0.8, "Writing the results")
    for result in (routes, routes.network, parking, camera, tracks):
        result.notices.insert(0, SIMULATED)
    routes.network.to_file(folder / "network.gpkg", overwrite=overwrite)
    parking.to_file(folder / "parking.gpkg", overwrite=overwrite)
    camera.to_file(folder / "camera.gpkg", overwrite=overwrite)
    tracks.to_file(folder / "track.gpkg", overwrite=overwrite)
    return routes, routes.to_file(folder / "routes.gpkg", overwrite=overwrite)
