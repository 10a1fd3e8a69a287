"""Timing, and simulated sightings on real roads."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds porto/, osm/ and networks/")
    return parser.parse_args().data


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_command(*arguments: object) -> tuple[float, float, str]:
    """Seconds, peak GB and output of one whole ``geobn`` command."""
    # A child's peak starts at its parent's size, so a small process does the measuring.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "geobn", *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    output, _, peak_kb = done.stdout.strip().rpartition("\n")
    return time.perf_counter() - start, int(peak_kb) / 2**20, output


def replayed(sightings: Path, count: int, seed: int = 0) -> pd.DataFrame:
    """Real trips driven again under new plates, at random times over a week."""
    random = np.random.default_rng(seed)
    real = pd.read_csv(sightings, parse_dates=["time"])
    real["after"] = real.time - real.groupby("vehicle_id").time.transform("min")
    trip, names = pd.factorize(real.vehicle_id)
    copies = -(-count // len(real))
    vehicle = (np.arange(copies)[:, None] * len(names) + trip).ravel()[:count]
    start = pd.to_timedelta(random.integers(7 * 86_400, size=vehicle.max() + 1), "s")
    times = pd.Timestamp("2024-05-06") + start[vehicle] + np.tile(real.after, copies)[:count]
    return _as_file(vehicle, np.tile(real.camera_id, copies)[:count], times)


def every_pair(cameras: Path, count: int, seed: int = 0) -> pd.DataFrame:
    """The worst case: each vehicle is read at two cameras picked at random, ten minutes apart."""
    random = np.random.default_rng(seed)
    vehicle = np.arange(count) // 2
    seconds = random.integers(7 * 86_400, size=count)[vehicle] + 600 * (np.arange(count) % 2)
    times = pd.Timestamp("2024-05-06") + pd.to_timedelta(seconds, "s")
    return _as_file(vehicle, random.choice(pd.read_csv(cameras).camera_id, count), times)


def _as_file(vehicle: np.ndarray, camera: np.ndarray, times: pd.DatetimeIndex) -> pd.DataFrame:
    stamps = np.datetime_as_string(times.to_numpy(), "s", "UTC")
    table = pd.DataFrame({"vehicle_id": vehicle, "camera_id": camera, "time": stamps})
    table["vehicle_id"] = "P" + table.vehicle_id.astype("str")
    return table.sort_values("time", kind="stable")
