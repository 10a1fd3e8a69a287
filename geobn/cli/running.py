"""Running a job from its inputs to its files, for the commands and the worker alike."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import geobn
from geobn.camera.options import JOB as CAMERA
from geobn.camera.tracking.options import JOB as TRACK
from geobn.jobs import INPUT_KINDS, Job, Progress, portion
from geobn.lanes.options import JOB as LANES
from geobn.network.options import JOB as NETWORK
from geobn.parking.options import JOB as PARKING
from geobn.routes.coverage.options import JOB as COVERAGE
from geobn.routes.options import JOB as ROUTES

if TYPE_CHECKING:
    from geobn.results.result import Result

JOBS = {job.name: job for job in (NETWORK, ROUTES, COVERAGE, LANES, PARKING, CAMERA, TRACK)}


def run_job(
    job: Job, values: Mapping[str, Any], output: str, overwrite: bool, progress: Progress
) -> "Result":
    """Run a job with its inputs and options by name, and write the result."""
    progress(0.0, "Starting")
    from geobn.io.sources import split_layer
    from geobn.results.result import destinations

    parameters = [*job.inputs, *job.options.parameters()]
    sources = [values.get(each.name) for each in parameters if each.kind in INPUT_KINDS]
    # Better to hear of a bad destination now than after the work.
    paths = [split_layer(source)[0] for source in sources if source]
    destinations(output, paths, overwrite, job.rasters)
    result: Result = getattr(geobn, job.function)(**values, progress=portion(progress, 0, 0.8))
    progress(0.8, "Writing the result")
    result.to_file(output, overwrite=overwrite)
    return result
