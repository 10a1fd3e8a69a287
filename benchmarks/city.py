"""A simulated city of a million directed segments, 3,000 cameras and 20 million sightings."""

import argparse
import json
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from common import run_command
from scipy import spatial

CRS, ORIGIN = "EPSG:32631", np.array([480_000.0, 5_400_000.0])
BLOCK_M, AVENUE_EVERY = 100.0, 8
NEIGHBOURS, READS_PER_TRIP, FILES = 20, 4, 20
NOT_READ = 0.05


def streets(side: int, random: np.random.Generator) -> gpd.GeoDataFrame:
    """A two-way grid with slightly uneven blocks and faster avenues."""
    node = np.arange(side * side).reshape(side, side)
    xy = np.column_stack(np.divmod(node.ravel(), side)) * BLOCK_M + ORIGIN
    xy += random.normal(0, 5, xy.shape)
    ends = np.concatenate([np.stack([each[:, :-1], each[:, 1:]], -1) for each in (node, node.T)])
    avenue = np.tile(np.repeat(np.arange(side) % AVENUE_EVERY == 0, side - 1), 2)
    columns = {"segment_id": np.arange(len(avenue)) + 1, "maxspeed": np.where(avenue, 50, 30)}
    return gpd.GeoDataFrame(columns, geometry=shapely.linestrings(xy[ends.reshape(-1, 2)]), crs=CRS)


def cameras_on(
    roads: gpd.GeoDataFrame, count: int, random: np.random.Generator
) -> gpd.GeoDataFrame:
    lines = roads.geometry[roads.maxspeed == 50].sample(count, random_state=0)
    start, end = shapely.get_coordinates(lines.to_numpy()).reshape(-1, 2, 2).swapaxes(0, 1)
    bearing = np.degrees(np.arctan2(*(end - start).T)) + 180 * random.integers(2, size=count)
    columns = {"camera_id": [f"C{i}" for i in range(count)], "bearing": bearing % 360}
    return gpd.GeoDataFrame(columns, geometry=lines.centroid.to_numpy(), crs=CRS)


def write_sightings(
    folder: Path,
    cameras: gpd.GeoDataFrame,
    count: int,
    kind: str,
    wrong: float,
    random: np.random.Generator,
) -> None:
    """Each vehicle goes on to any of the nearest cameras. Half way, it stops for some hours."""
    xy = shapely.get_coordinates(cameras.geometry.to_numpy())
    near = spatial.KDTree(xy).query(xy, NEIGHBOURS + 1)[1][:, 1:]
    reads = 2 * READS_PER_TRIP
    vehicles = count // reads
    camera, seconds = np.empty((reads, vehicles), np.int32), np.empty((reads, vehicles))
    camera[0], seconds[0] = (
        random.integers(len(xy), size=vehicles),
        random.uniform(0, 6e5, vehicles),
    )
    for i in range(1, reads):
        camera[i] = near[camera[i - 1], random.integers(NEIGHBOURS, size=vehicles)]
        metres = np.abs(xy[camera[i]] - xy[camera[i - 1]]).sum(axis=1) + 600
        seconds[i] = seconds[i - 1] + metres / random.uniform(7, 11, vehicles)
        seconds[i] += (i == READS_PER_TRIP) * random.uniform(3600, 30_000, vehicles)
    vehicle, camera, seconds = np.tile(np.arange(vehicles), reads), camera.ravel(), seconds.ravel()
    # A misread plate turns up far away, in the middle of its real owner's drive.
    misread = np.flatnonzero(random.random(len(vehicle)) < wrong)
    camera[misread] = random.integers(len(xy), size=len(misread))
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.argsort(seconds), FILES)):
        plates = "P" + pd.Series(vehicle[rows]).astype("str")
        table = pd.DataFrame(
            {
                "vehicle_id": plates.mask(random.random(len(rows)) < NOT_READ, "NOREAD"),
                "camera_id": cameras.camera_id.array[camera[rows]],
                "time": pd.Timestamp("2024-05-06") + pd.to_timedelta(seconds[rows].round(), "s"),
            }
        )
        getattr(table, f"to_{kind}")(folder / f"part-{number:02}.{kind}", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of the full size")
    parser.add_argument("--format", choices=("parquet", "csv"), default="parquet")
    parser.add_argument("--misread", type=float, default=0, help="the share of mistaken plates")
    parser.add_argument("--keep", type=Path, help="write the inputs here, and run nothing")
    given, more = parser.parse_known_args()
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        roads = streets(round(500 * given.scale**0.5) + 1, random)
        cameras = cameras_on(roads, round(3000 * given.scale), random)
        inputs = folder / "roads.gpkg", folder / "cameras.gpkg", folder / "sightings"
        roads.to_file(inputs[0])
        cameras.to_file(inputs[1])
        write_sightings(
            inputs[2], cameras, round(20e6 * given.scale), given.format, given.misread, random
        )
        if given.keep:
            return
        out = folder / "out.gpkg"
        seconds, peak_gb, output = run_command("routes", *inputs, "-o", out, "--json", *more)
        summary = json.loads(output)
        print(
            f"{2 * len(roads):,} directed segments, {len(cameras):,} cameras, "
            f"{summary['sightings']:,} sightings, {summary['camera_pairs']:,} pairs: "
            f"{seconds:.0f} s, {peak_gb:.2f} GB; {out.stat().st_size / 2**30:.1f} GB written;",
            summary["status"],
        )


if __name__ == "__main__":
    main()
