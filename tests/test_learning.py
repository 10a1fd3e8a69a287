"""Known routes: putting them on the roads, learning from them, and reusing the model."""

import json
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from builders import NOON, ORIGIN, cameras, flows, grid, layer, sightings, two_ways
from hypothesis import given, settings
from hypothesis import strategies as st

from geobn import InputError, infer_routes, load_network
from geobn.demo.town import simulate_town
from geobn.network.matching import match_lines
from geobn.routes import paper_fit

ENDS = cameras(A=(-100, 0, 90), B=(700, 0, 90))
ONE_DRIVE = sightings(("car", "A", 0), ("car", "B", 100))
STRAIGHT = [(-200, 0), (800, 0)]
BEND = [(-200, 0), (0, 0), (100, 60), (500, 60), (600, 0), (800, 0)]


@pytest.fixture(scope="module")
def streets():
    return load_network(grid(8, 8, 120)).graph


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1), st.sampled_from([(1000, 0), (8, 6), (1000, 12)]))
def test_traced_logged_and_sketched_lines_give_the_roads_driven(streets, seed, manner):
    random, (every_m, error_m) = np.random.default_rng(seed), manner
    corners = 120.0 * np.cumsum([(0, 0), *random.permutation([(1, 0), (0, 1)] * 6)], axis=0)
    xy = shapely.get_coordinates(shapely.segmentize(shapely.LineString(corners), every_m))
    xy[1:-1] += random.normal(0, error_m, xy[1:-1].shape)
    line = shapely.LineString(streets.ground.metres(xy + ORIGIN))
    [(_, [links], share)] = match_lines(streets, np.array([line]))
    ends = streets.links.coordinates[streets.links.last[links]] - ORIGIN
    assert (ends.tolist(), share) == (corners[1:].tolist(), 1)


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_flows_follow_the_known_routes(share):
    history = layer(*[BEND] * round(100 * share), *[STRAIGHT] * round(100 - 100 * share))
    result = infer_routes(two_ways(), ENDS, ONE_DRIVE, history=history)
    assert flows(result)[3, 1] == pytest.approx(share, abs=0.02)
    assert result.gaps.probability.item() == pytest.approx(0.8, abs=0.02)
    assert result.paths.probability.sum() == pytest.approx(1, abs=1e-3)


def test_a_habit_carries_over_to_cameras_that_no_known_route_passed():
    history = layer(*[[(-40, 0), *BEND[1:-1], (640, 0)]] * 30)
    roads = pd.concat([two_ways(), layer([(-400, 0), (-200, 0)], segment_id=5)])
    further = cameras(A=(-300, 0, 90), B=(700, 0, 90))
    assert flows(infer_routes(roads, further, ONE_DRIVE))[3, 1] < 0.3
    assert flows(infer_routes(roads, further, ONE_DRIVE, history=history))[3, 1] > 0.7


def test_gps_points_in_any_order_serve_as_lines_do():
    xy = shapely.get_coordinates(shapely.segmentize(shapely.LineString(BEND), 20)) + ORIGIN
    fixes = pd.concat(
        pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "Plate": "SECRET1"}).assign(
            time=NOON + pd.to_timedelta(3600 * trip + 2 * np.arange(len(xy)), "s")
        )
        for trip in range(6)
    ).sample(frac=1, random_state=0)
    by_points = infer_routes(two_ways(), ENDS, ONE_DRIVE, history=fixes, crs="EPSG:32631")
    by_lines = infer_routes(two_ways(), ENDS, ONE_DRIVE, history=layer(*[BEND] * 6))
    assert flows(by_points).equals(flows(by_lines))
    assert "SECRET" not in json.dumps(by_points.model) + by_points.report()


def test_routes_that_fit_no_road_are_counted_or_refused():
    roads, far = two_ways(oneway="yes"), [(0, 900), (500, 900)]
    history = layer(BEND, far, BEND[::-1], shapely.Point(0, 0))
    result = infer_routes(roads, ENDS, ONE_DRIVE, history=history)
    assert result.rejected.row.tolist() == [2, 3, 4]
    assert result.summary["history"]["routes"] == 1
    with pytest.raises(InputError, match="follows no roads"):
        infer_routes(roads, ENDS, ONE_DRIVE, history=layer(far))
    with pytest.raises(InputError, match="must be a line layer"):
        infer_routes(roads, ENDS, ONE_DRIVE, history=ONE_DRIVE)


def test_a_remembered_route_is_dropped_once_it_is_closed_or_banned():
    model = infer_routes(two_ways(), ENDS, ONE_DRIVE, history=layer(*[BEND] * 9))
    for change in (
        {"closures": pd.DataFrame({"segment_id": [3]})},
        {"turn_bans": pd.DataFrame({"from": [1], "via": [3], "to": [4]})},
    ):
        result = infer_routes(two_ways(), ENDS, ONE_DRIVE, model=model, **change)
        assert flows(result)[2, 1] == pytest.approx(1, abs=0.01)


def test_the_papers_weights_are_found_for_each_period():
    random = np.random.default_rng(0)
    planted = np.array([[0.1, 0.2, 0.6, 0.1], [0.4, 0.3, 0.1, 0.2]])
    factors, period = random.random((6000, 3, 4)), np.arange(6000) % 2
    taken = np.eye(3, dtype=bool)[np.einsum("jrf,jf->jr", factors, planted[period]).argmax(axis=1)]
    choices = paper_fit.Choices(factors, np.ones_like(taken), taken, period)
    assert paper_fit.fit_weights(choices) == pytest.approx(planted, abs=0.02)


def test_the_paper_method_walks_by_weights_fitted_at_peak_and_off_peak():
    # The wide road starts off in the wrong direction.
    lines = [(-200, 0), (0, 0)], [(0, 0), (600, 0)], BEND[1:3], BEND[2:5], BEND[4:]
    roads = layer(*lines, width=[7, 4, 14, 14, 7])
    times = [NOON - pd.Timedelta(hours=4)] * 120 + [NOON] * 120
    history = layer(*[BEND] * 120, *[STRAIGHT] * 120, start_time=times)
    drives = sightings(
        ("noon", "A", 0), ("noon", "B", 99), ("peak", "A", 19e3), ("peak", "B", 19099)
    )
    result = infer_routes(roads, ENDS, drives, history=history, method="paper", keep_ids=True)
    metres = result.gaps.merge(result.paths, on="path_id").set_index("vehicle_id").length_m
    assert metres.round(-1).to_dict() == {"noon": 800, "peak": 830}


@pytest.fixture(scope="module")
def taught():
    town = simulate_town(seed=3, blocks=10, cameras=12, trips=1500, known=200, habit=0.4)
    return town, infer_routes(town.roads, town.cameras, town.sightings, history=town.known_routes)


def test_learning_brings_flows_nearer_the_planted_truth(taught):
    town, learned = taught
    watched, driven = learned.cameras.set_index("camera_id").segment_id, []
    for plate, seen in town.sightings.query("vehicle_id != 'NOREAD'").groupby("vehicle_id"):
        first, last = (town.driven[plate].index(watched[seen.camera_id.iloc[i]]) for i in (0, -1))
        driven += town.driven[plate][first : last + 1] if last > first else []

    def error(result):
        found = result.flows.groupby("segment_id").expected_vehicles.sum()
        return found.sub(pd.Series(driven).value_counts(), fill_value=0).abs().sum()

    assert error(learned) < 0.8 * error(infer_routes(town.roads, town.cameras, town.sightings))
    score = learned.summary["history"]["held_out"]
    assert score["routes"] == pytest.approx(learned.summary["history"]["routes"] / 5, abs=1)
    assert score["learned"]["f1"] > score["default"]["f1"]


def test_a_saved_model_gives_the_same_flows_even_on_renumbered_roads(taught, tmp_path):
    town, learned = taught
    path = learned.to_file(tmp_path / "learned.gpkg")
    again = infer_routes(town.roads, town.cameras, town.sightings, model=path)
    pd.testing.assert_frame_equal(again.flows, learned.flows)
    assert again.summary["history"] == learned.summary["history"]
    other = town.roads[::-1].assign(segment_id=lambda roads: roads.segment_id + 1000).to_crs(4326)
    moved = flows(infer_routes(other, town.cameras, town.sightings, model=path)).sort_index()
    assert moved.to_numpy() == pytest.approx(flows(learned).sort_index(), abs=1e-3, nan_ok=True)
    elsewhere = infer_routes(two_ways(), ENDS, ONE_DRIVE, model=path)
    assert any("not on this map" in notice for notice in elsewhere.notices)


def test_a_file_without_a_learned_model_is_refused(tmp_path):
    plain = infer_routes(two_ways(), ENDS, ONE_DRIVE).to_file(tmp_path / "plain.gpkg")
    two_ways().to_file(tmp_path / "roads.gpkg")
    for options, message in (
        ({"model": plain}, "no learned model"),
        ({"model": tmp_path / "roads.gpkg"}, "not a result"),
        ({"model": plain, "history": layer(BEND)}, "not both"),
    ):
        with pytest.raises(InputError, match=message):
            infer_routes(two_ways(), ENDS, ONE_DRIVE, **options)


def test_short_blocks_can_be_learned_on():
    stairs = [(0, 0), (200, 0), (200, 200), (380, 200), (380, 380), (400, 380)]
    watched = cameras(A=(10, 0, 90), B=(390, 380, 90))
    result = infer_routes(grid(21, 21, 20), watched, ONE_DRIVE, history=layer(*[stairs] * 12))
    assert result.gaps.probability.item() > 0.7
    assert flows(result).max() < 1.01


def test_porto_history_beats_the_default_on_another_fold(shared, porto, tmp_path):
    known = gpd.read_file(porto / "known_routes.gpkg")
    inputs = porto / "roads.gpkg", porto / "ends/cameras.csv", porto / "ends/sightings.csv"
    errors = []
    for name, history in (("default", None), ("learned", known[known.fold != 0])):
        out = infer_routes(*inputs, history=history, keep_ids=True).to_file(
            tmp_path / f"{name}.gpkg"
        )
        # The scorer takes the first of several results for the first fold; the rest are alike.
        scorer = [sys.executable, shared / "tools/score_routes.py", porto / "ends", out]
        scorer.append(tmp_path / "default.gpkg")
        errors.append(1 - json.loads(subprocess.run(scorer, capture_output=True).stdout)["f1"])
    assert errors[1] < 0.9 * errors[0]
