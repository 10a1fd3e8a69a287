"""Each stated limit, passed for real, with the command held to 4 GB and two minutes."""

import gzip
import resource
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PIL import Image

CAP_BYTES, CAP_S = 4 << 30, 120


def repeated(path: str, header: str, row: str, count: int) -> None:
    with gzip.open(path, "wt", 1) as file:
        file.write(header + "\n")
        for _ in range(count // 100_000):
            file.write((row + "\n") * 100_000)


def lines(*ends: list[tuple[float, float]]) -> gpd.GeoSeries:
    return gpd.GeoSeries(shapely.linestrings(ends), crs=4326)


def write_inputs() -> None:
    lines([(0, 0), (0.5, 0)]).to_file("roads.gpkg")
    lines([(0, 0), (0.01, 0)], [(40, 0), (40.01, 0)]).to_file("far.gpkg")
    # Only its header says that it has so many features.
    lines([(0, 0), (0.01, 0)]).to_file("features.gpkg")
    with closing(sqlite3.connect("features.gpkg")) as database, database:
        database.execute("UPDATE gpkg_ogr_contents SET feature_count = 30000001")
    ends = np.random.default_rng(0).random((5_000_001, 2, 2)) / 10
    gpd.GeoDataFrame(geometry=shapely.linestrings(ends), crs=4326).to_parquet("segments.parquet")
    with Path("large.osm.pbf").open("wb") as file:
        file.truncate((1 << 30) + 1)
    Path("wide.csv").write_text(",".join(f"c{i}" for i in range(2001)) + "\n" + "1," * 2000 + "1\n")
    repeated("long.csv.gz", "damage,note", "1," + "x" * 997, 1_100_000)
    repeated("crashes.csv.gz", "damage,lon,lat", "100,1.5,2.5", 5_100_000)
    repeated("samples.csv.gz", "vehicle_id,time,x,y", "1,2,3,4", 30_100_000)
    many = pd.DataFrame({"camera_id": range(50_001), "lon": 0.005, "lat": 0})
    many.to_csv("cameras.csv", index=False)
    many.head(1).to_csv("camera.csv", index=False)
    Path("reads.csv").write_text("vehicle_id,camera_id,time\na,0,1\na,0,99\n")
    lines([(0, 0), (0.5, 0)] * 4600).to_file("history.gpkg")
    pixels = np.random.default_rng(0).random((501, 2)) * 100
    points = pd.DataFrame(np.hstack([pixels, pixels / 1e5]))
    points = points.set_axis(["pixel_x", "pixel_y", "lon", "lat"], axis=1)
    points.to_csv("points.csv", index=False)
    points.head(8).to_csv("few.csv", index=False)
    Image.new("L", (100, 100)).save("small.png")
    Image.new("L", (10_001, 10_001)).save("large.png")


CASES = {
    "2,000 columns": "parking wide.csv",
    "1 GiB of text": "parking long.csv.gz",
    "1 GiB of OSM": "network large.osm.pbf",
    "30 million features": "network features.gpkg",
    "5 million segments": "network segments.parquet",
    "1,000 km of reach": "network far.gpkg",
    "25,000 km² to download": "network bbox:0,0,5,5 --overpass-url http://127.0.0.1:{port}",
    "50,000 cameras": "routes roads.gpkg cameras.csv reads.csv",
    "500,000 km of known routes": "routes roads.gpkg camera.csv reads.csv --history history.gpkg",
    "5 million crash rows": "parking crashes.csv.gz",
    "30 million samples": "lanes samples.csv.gz",
    "500 control points": "camera small.png points.csv",
    "100 million pixels": "camera large.png few.csv",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), socket.socket() as closed:
        # Were a download attempted, it would meet this port, on which nobody listens.
        closed.bind(("127.0.0.1", 0))
        write_inputs()
        for limit, command in CASES.items():
            arguments, start = command.format(port=closed.getsockname()[1]), time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-m", "geobn", *f"{arguments} -o out.gpkg --overwrite".split()],
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES,) * 2),
                timeout=CAP_S,
                capture_output=True,
                text=True,
            )
            said = done.stderr.strip().rpartition("\n")[2]
            print(f"{limit}: exit {done.returncode}, {time.perf_counter() - start:.1f} s. {said}")


if __name__ == "__main__":
    main()
