"""Real taxi routes between simulated cameras."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from geobn import infer_routes, load_network


@pytest.fixture(scope="module")
def network(porto):
    return load_network(porto / "roads.gpkg")


@pytest.mark.parametrize("roads", ["roads.gpkg", "roads.osm.pbf"])
@pytest.mark.parametrize(("layout", "f1"), [("dense", 0.953), ("sparse", 0.945), ("ends", 0.860)])
def test_routes_are_accurate_and_their_probabilities_honest(
    roads, layout, f1, shared, porto, tmp_path
):
    inputs = porto / roads, porto / layout / "cameras.csv", porto / layout / "sightings.csv"
    out = infer_routes(*inputs, keep_ids=True).to_file(tmp_path / "out.gpkg")
    scorer = [sys.executable, shared / "tools/score_routes.py", porto / layout, out]
    score = json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)
    assert score["f1"] >= f1
    assert score["calibration_error"] <= 0.05
    assert score["brier_skill"] >= 0.2


def stops_found(network, folder, seed):
    """Join trips in pairs under one plate, with a stop of 15 to 120 minutes between them."""
    random = np.random.default_rng(seed)
    reads = pd.read_csv(folder / "sightings.csv", parse_dates=["time"])
    trips = [trip for _, trip in reads.groupby("vehicle_id")]
    trips, joined, stops = [trips[i] for i in random.permutation(len(trips))], [], []
    for first, second in zip(trips[::2], trips[1::2], strict=False):
        plate, ends = first.vehicle_id.iloc[0], first.time.max()
        shift = ends - second.time.min() + pd.Timedelta(seconds=random.integers(900, 7200))
        joined += [first, second.assign(vehicle_id=plate, time=second.time + shift)]
        stops.append((plate, ends))
    gaps = infer_routes(network, folder / "cameras.csv", pd.concat(joined), keep_ids=True).gaps
    planted = pd.MultiIndex.from_frame(gaps[["vehicle_id", "from_time"]]).isin(stops)
    return (gaps.status[planted] == "stop").sum() / len(stops), (
        gaps.status[~planted] == "stop"
    ).mean()


@pytest.mark.parametrize("layout", ["dense", "sparse", "ends"])
@pytest.mark.parametrize("seed", [0, 3])
def test_stops_between_joined_trips_are_found(layout, seed, network, porto):
    found, false_alarms = stops_found(network, porto / layout, seed)
    assert found >= 0.9
    assert false_alarms <= 0.02


@pytest.mark.parametrize("busiest", range(5))
def test_an_outage_of_a_busy_camera_leaves_routes_on_its_road(busiest, network, porto):
    reads = pd.read_csv(porto / "dense/sightings.csv")
    camera = reads.camera_id.value_counts().index[busiest]
    lost = (reads.camera_id == camera) & reads.time.str.startswith("2013-07-01")
    trips = reads.groupby("vehicle_id").time
    inner = (reads.time > trips.transform("min")) & (reads.time < trips.transform("max"))
    result = infer_routes(network, porto / "dense/cameras.csv", reads[~lost], keep_ids=True)
    place = result.cameras.set_index("camera_id").geometry[camera]
    passing = result.paths.path_id[result.paths.intersects(place.buffer(1e-5))]
    stayed = result.gaps.vehicle_id[result.gaps.path_id.isin(passing)]
    assert reads.vehicle_id[lost & inner].isin(stayed).mean() >= 0.9
    assert camera in set(result.outages.camera_id)
