"""Routes, camera views, lane-change risk and parking crashes for transport planners."""

from importlib import import_module
from typing import Any

from geobn.errors import GeobnError, InputError, OutputError

__version__ = "0.1.0"
__all__ = [
    "GeobnError",
    "InputError",
    "OutputError",
    "assess_coverage",
    "assess_lanes",
    "diagnose_parking",
    "infer_routes",
    "load_network",
    "project_camera",
    "track_vehicles",
]

# Imported on first use, so that `geobn --help` does not wait for the geospatial stack.
_JOB_MODULES = {
    "assess_coverage": "geobn.routes.coverage.job",
    "assess_lanes": "geobn.lanes.job",
    "diagnose_parking": "geobn.parking.job",
    "load_network": "geobn.network.job",
    "track_vehicles": "geobn.camera.tracking.job",
    "project_camera": "geobn.camera.job",
    "infer_routes": "geobn.routes.job",
}


def __getattr__(name: str) -> Any:
    if name == "bayes":
        return import_module("geobn.bayes")
    if name not in _JOB_MODULES:
        raise AttributeError(f"module 'geobn' has no attribute {name!r}")
    return getattr(import_module(_JOB_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
