"""Inferred routes against Porto's true ones, by the scorer that lies beside the data."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import data_folder

import geobn

RUNS = {
    "roads.gpkg": ("roads.gpkg", {}),
    "roads.osm.pbf": ("roads.osm.pbf", {}),
    "no bearings": ("roads.gpkg", {"bearing_column": "none"}),
    "paper": ("roads.gpkg", {"method": "paper"}),
    "traditional": ("roads.gpkg", {"method": "traditional"}),
}
SHOWN = ("fastest_f1", "f1", "error_ratio", "calibration_error", "brier_skill", "unanswered")


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for name, (roads, options) in RUNS.items():
            for layout in ("dense", "sparse", "ends"):
                folder = data / "porto" / layout
                inputs = folder.parent / roads, folder / "cameras.csv", folder / "sightings.csv"
                routes = geobn.infer_routes(*inputs, keep_ids=True, **options)
                out = routes.to_file(Path(scratch, "out.gpkg"), overwrite=True)
                scorer = [sys.executable, data.parent / "tools/score_routes.py", folder, out]
                score = json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)
                shown = {key: score[key] for key in SHOWN}
                print(name, layout, shown, "read rate", routes.summary["read_rate"])


if __name__ == "__main__":
    main()
