"""Coverage, learning and folders of sightings through Processing."""

import shutil
from pathlib import Path

from qgis.core import QgsVectorLayer
from test_algorithms import run


def test_coverage_proposes_cameras_from_a_folder_of_sightings(town, tmp_path):
    (folder := tmp_path / "reads").mkdir()
    shutil.copy(town["SIGHTINGS"], folder)
    results, summary = run("geobn:coverage", {**town, "SIGHTINGS": str(folder), "ADD": 3})
    assert summary == run("geobn:coverage", {**town, "ADD": 3})[1]
    assert QgsVectorLayer(f"{results['OUTPUT']}|layername=proposed_cameras").featureCount() == 3


def test_a_model_learned_in_one_run_serves_the_next(town):
    known = str(Path(town["ROADS"]).with_name("simulated_known_routes.gpkg"))
    first, learned = run("geobn:routes", {**town, "HISTORY": known, "WINDOWS": "1h"})
    reused = run("geobn:routes", {**town, "MODEL": first["OUTPUT"]})[1]
    assert reused["history"] == learned["history"]
    assert reused["mean_probability"] == learned["mean_probability"]
    assert QgsVectorLayer(f"{first['OUTPUT']}|layername=window_flows").featureCount() > 0
