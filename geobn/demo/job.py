"""Write the synthetic town's files, run each job on them, and link the results from one page."""

from dataclasses import astuple
from pathlib import Path

from geobn.camera.job import project_camera
from geobn.camera.tracking.job import track_vehicles
from geobn.demo.inputs import Inputs, write_inputs
from geobn.errors import OutputError
from geobn.io.geopackage import check_destination, staged
from geobn.jobs import Progress, portion
from geobn.lanes.job import assess_lanes
from geobn.parking.job import diagnose_parking
from geobn.results.report import Section
from geobn.results.result import Result, destinations
from geobn.results.templating import render
from geobn.routes.coverage.job import assess_coverage
from geobn.routes.job import infer_routes

SIMULATED = "This town, its traffic and its crashes are simulated. Nothing here is real."
JOBS = ("network", "routes", "coverage", "camera", "track", "lanes", "parking")
INDEX = "index.html"


def run_demo(folder: Path, overwrite: bool, progress: Progress) -> dict[str, Result]:
    """Each result is written as its job's name plus .gpkg."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: the folder cannot be made ({error.strerror}).") from error
    files = Inputs.within(folder)
    check_destination([*astuple(files), folder / INDEX], [], overwrite)
    for name in JOBS:
        destinations(folder / f"{name}.gpkg", astuple(files), overwrite)

    progress(0.0, "Simulating a town")
    most_seen = write_inputs(files, overwrite)
    results = _run_jobs(files, most_seen, portion(progress, 0.2, 0.7))
    for number, (name, result) in enumerate(results.items()):
        progress(0.7 + 0.3 * number / len(results), "Writing the results")
        result.notices.insert(0, SIMULATED)
        result.to_file(folder / f"{name}.gpkg", overwrite=overwrite)
    sections = [
        Section(result.job.title, result.headline(), links=(f"{name}.html", f"{name}.gpkg"))
        for name, result in results.items()
    ]
    opening = [
        "Each report says how far to trust its result. Each GeoPackage opens styled in QGIS."
    ]
    page = render(
        "report.html",
        title="geobn demo",
        headline=opening,
        notices=[SIMULATED],
        sections=sections,
        page=True,
    )
    with staged([folder / INDEX], overwrite) as (draft,):
        draft.write_text(page, encoding="utf-8")
    return results


def _run_jobs(files: Inputs, vehicle: str, progress: Progress) -> dict[str, Result]:
    steps = (portion(progress, number / 5, (number + 1) / 5) for number in range(5))
    reads = files.roads, files.cameras, files.sightings
    routes = infer_routes(
        *reads,
        history=files.known_routes,
        windows="7-10,10-16,16-19",
        through_segment="Simulated Avenue 11",
        keep_ids=True,
        vehicle=vehicle,
        progress=next(steps),
    )
    filmed = files.video, files.control_points
    results = [
        routes.network,
        routes,
        assess_coverage(*reads, add=5, progress=next(steps)),
        project_camera(*filmed, roads=files.roads),
        track_vehicles(*filmed, roads=files.roads, progress=next(steps)),
        assess_lanes(files.trajectories, files.expressway, progress=next(steps)),
        diagnose_parking(files.crashes, files.lots, progress=next(steps)),
    ]
    return dict(zip(JOBS, results, strict=True))
