"""Routes learned from Porto's known routes, each fold scored with the other four as history."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import pandas as pd
from common import data_folder

import geobn

LAYOUTS = ("dense", "sparse", "ends")
SHOWN = ("fastest_f1", "f1", "error_ratio", "calibration_error", "brier_skill")


def main() -> None:
    data = data_folder(__doc__)
    porto = data / "porto"
    network = geobn.load_network(porto / "roads.gpkg")
    known = gpd.read_file(porto / "known_routes.gpkg")
    dense, sparse = (pd.read_csv(porto / each / "cameras.csv") for each in LAYOUTS[:2])
    every = pd.concat([dense, sparse.assign(camera_id="sparse " + sparse.camera_id)])
    with tempfile.TemporaryDirectory() as scratch:
        for fold in range(5):
            # Learned once, with every layout's cameras in place, and then reused.
            start, history = time.process_time(), known[known.fold != fold]
            model = geobn.infer_routes(
                network, every, porto / "ends/sightings.csv", history=history
            )
            print(f"fold {fold}: {time.process_time() - start:.0f} s", model.summary["history"])
            for layout in LAYOUTS:
                inputs = porto / layout / "cameras.csv", porto / layout / "sightings.csv"
                routes = geobn.infer_routes(
                    network, *inputs, model=model, keep_ids=True, skip_check=True
                )
                routes.to_file(Path(scratch, f"{layout}{fold}.gpkg"))
        for layout in LAYOUTS:
            results = [Path(scratch, f"{layout}{fold}.gpkg") for fold in range(5)]
            scorer = [
                sys.executable,
                data.parent / "tools/score_routes.py",
                porto / layout,
                *results,
            ]
            score = json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)
            print(layout, {key: score[key] for key in SHOWN})


if __name__ == "__main__":
    main()
