"""The hidden-camera check, matrices, time windows and through traffic."""

import numpy as np
import pandas as pd
import pytest
import shapely
from builders import cameras, flows, grid, layer, sightings, two_ways
from test_posterior import every_route

from geobn import InputError, infer_routes

ENDS = cameras(A=(-100, 0, 90), B=(700, 0, 90))


@pytest.fixture(scope="module")
def routes(town):
    return infer_routes(town.roads, town.cameras, town.sightings, keep_ids=True, windows="6h")


def test_the_check_equals_really_taking_a_camera_away(town, routes):
    placed = routes.cameras.set_index("camera_id")
    for hidden in placed.check_reads.nlargest(3).index:
        reads = town.sightings[town.sightings.camera_id != hidden]
        rest = town.cameras[town.cameras.camera_id != hidden]
        without = infer_routes(town.roads, rest, reads, skip_check=True)
        passing = flows(without)[placed.segment_id[hidden], placed.direction[hidden]]
        expected = passing * routes.summary["read_rate"]
        assert placed.check_expected[hidden] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(("place", "low", "high"), [((300, 0), 0.95, 1), ((300, 60), 0, 0.05)])
def test_the_check_fails_where_drivers_go_against_the_model(place, low, high):
    watched = pd.concat([ENDS, cameras(M=(*place, 90))])
    reads = sightings(
        *[(car, at, 99 * car + 50 * i) for car in range(50) for i, at in enumerate("AMB")]
    )
    check = infer_routes(two_ways(), watched, reads).summary["check"]
    assert check["reads"] == 50
    assert low <= check["agreement"] <= high


def test_without_three_reads_there_is_no_check():
    result = infer_routes(two_ways(), ENDS, sightings(("car", "A", 0), ("car", "B", 99)))
    assert result.summary["check"] is None
    assert "none to hide" in result.report()


def test_the_matrix_summarises_the_routed_gaps(routes):
    gaps = routes.gaps.query("status == 'routed'")
    taken = (gaps.to_time - gaps.from_time).dt.total_seconds()
    by_pair = taken.groupby([gaps.from_camera, gaps.to_camera])
    matrix = routes.matrix.set_index(["from_camera", "to_camera"])
    assert matrix.vehicles.to_dict() == by_pair.size().to_dict()
    assert matrix.median_s.to_dict() == by_pair.median().to_dict()
    assert routes.camera_matrix().to_numpy().sum() == len(gaps)
    ends = gaps.groupby("vehicle_id").agg({"from_camera": "first", "to_camera": "last"})
    trips = routes.trip_matrix.set_index(["from_camera", "to_camera"]).vehicles
    assert trips.to_dict() == ends.value_counts().to_dict()


def test_windows_add_up_to_the_flows(routes):
    summed = routes.window_flows.groupby(["segment_id", "direction"]).expected_vehicles.sum()
    whole = flows(routes).dropna()
    assert summed.reindex(whole.index, fill_value=0).to_numpy() == pytest.approx(whole, abs=0.003)


@pytest.mark.parametrize(
    ("windows", "vehicles", "per_hour"),
    [
        ("12-13:30,23-1", {"12:00-13:30": 2, "23:00-01:00": 1}, [2 / 3, 1 / 4]),
        ("day", {"2024-05-14": 1, "2024-05-15": 2}, [1 / 24, 2 / 24]),
    ],
)
def test_windows_are_in_local_time(windows, vehicles, per_hour):
    rows = [(h, at, 3600 * h + 99 * i) for h in (0, 12.2, 24.5) for i, at in enumerate("AB")]
    reads = sightings(*rows, start=pd.Timestamp("2024-05-14 10:00Z"))
    result = infer_routes(two_ways(), ENDS, reads, windows=windows, timezone="Europe/Paris")
    first = result.window_flows.query("segment_id == 1 and direction == 1").set_index("window")
    assert first.expected_vehicles.round(2).to_dict() == vehicles
    assert first.vehicles_per_hour.tolist() == pytest.approx(per_hour, abs=0.01)


@pytest.mark.parametrize("windows", ["5min", "7:10-9", "morning", ""])
def test_windows_finer_than_a_quarter_hour_or_unreadable_are_refused(windows):
    with pytest.raises(InputError, match="--windows"):
        infer_routes(two_ways(), ENDS, sightings(), windows=windows)


@pytest.mark.parametrize("chosen", [[6], [8, 9, 13]])
def test_through_traffic_matches_enumerating_every_route(chosen):
    ends = layer([(-100, 0), (0, 0)], [(300, 200), (400, 200)], segment_id=[98, 99], oneway="yes")
    roads = pd.concat([grid(4, 3, oneway="no"), ends], ignore_index=True).assign(speed=30.0)
    watched = cameras(A=(-50, 0, 90), B=(350, 200, 90))
    drive = sightings(("car", "A", 0), ("car", "B", 100))
    result = infer_routes(roads, watched, drive, through_segment=",".join(map(str, chosen)))

    every = every_route(roads, (98, 1), (99, 1), limit=24)
    chances = np.exp([-cost for cost, _ in every])
    passing = [
        (link, chance)
        for chance, (_, route) in zip(chances / chances.sum(), every, strict=True)
        if any(segment in chosen for segment, _ in route)
        for link in route
    ]
    expected = pd.DataFrame(passing).groupby(0)[1].sum()
    found = result.through_flows.set_index(["segment_id", "direction"]).expected_vehicles.dropna()
    assert 0.05 < expected[98, 1] < 0.95
    assert result.summary["through"]["vehicles"] == pytest.approx(expected[98, 1], abs=0.01)
    for link, vehicles in expected.items():
        assert found.get(link, 0) == pytest.approx(vehicles, abs=3e-3)


@pytest.mark.parametrize("method", ["posterior", "paper"])
def test_through_traffic_is_followed_back_to_each_trips_first_camera(method):
    lines = [(-500, 0), (-200, 0)], [(-200, 300), (-200, 0)]
    roads = pd.concat([two_ways(), layer(*lines, segment_id=[5, 6])]).assign(oneway="yes")
    watched = pd.concat([ENDS, cameras(W=(-400, 0, 90), N=(-200, 200, 180))])
    trips = ["WAB", "WAB", "WAB", "NAB", "WA"]
    reads = sightings(
        *[(n, at, 70 * i) for n, trip in enumerate(trips) for i, at in enumerate(trip)]
    )
    area = layer(shapely.box(200, -20, 400, 80))
    result = infer_routes(roads, watched, reads, through=area, method=method)
    assert result.through_cameras.set_index("camera_id").first_seen.round(3).to_dict() == {
        "W": 3, "N": 1, "B": 0,
    }  # fmt: skip
    on = result.through_flows.set_index("segment_id").expected_vehicles
    assert on[[5, 6, 1, 4]].tolist() == pytest.approx([3, 1, 4, 4])


def test_roads_that_no_pair_speaks_for_have_no_through_count(tmp_path):
    roads = pd.concat([two_ways(), layer([(0, 900), (99, 900)], segment_id=9)])
    drive = sightings(("car", "A", 0), ("car", "B", 100))
    result = infer_routes(roads, ENDS, drive, through_segment=9)
    assert result.summary["through"]["vehicles"] is None
    assert result.to_file(tmp_path / "out.gpkg").exists()
    with pytest.raises(InputError, match='no road has the id or name "77"'):
        infer_routes(roads, ENDS, drive, through_segment="9, 77")
