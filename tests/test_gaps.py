"""Cameras and sightings as they really come."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from builders import cameras, flows, grid, layer, sightings, two_ways

from geobn import InputError, infer_routes

ENDS = cameras(A=(-100, 0, 90), B=(700, 0, 90))
ONE_DRIVE = sightings(("car", "A", 0), ("car", "B", 100))
DUAL = layer(
    [(0, 0), (500, 0)], [(500, 15), (0, 15)], [(250, -100), (250, -8)], oneway=["yes", "yes", "no"]
)


@pytest.mark.parametrize(
    ("bearing", "segment"),
    [
        (90, 1),
        ("E", 1),
        ("eastbound", 1),
        ("ENE", 1),
        ("270°", 2),
        ("wb", 2),
        (-90, 2),
        ("North-West", 2),
    ],
)
def test_bearing_picks_the_carriageway_over_nearer_roads(bearing, segment):
    watched = cameras(A=(247, -3, bearing), B=(400, 0, 90))
    assert infer_routes(DUAL, watched, ONE_DRIVE).cameras.segment_id[0] == segment


def test_without_a_bearing_the_far_carriageway_can_be_inferred():
    watched = cameras(A=(450, 15, 270), B=(100, 6, None))
    assert infer_routes(DUAL, watched, ONE_DRIVE).cameras.segment_id.tolist() == [2, 2]


def test_cameras_off_the_roads_are_shown_and_their_reads_counted():
    watched = cameras(A=(100, 0, 90), B=(400, 0, 90), far=(100, 300, 90), across=(30, 0, 0))
    reads = pd.concat([ONE_DRIVE, sightings(("car", "far", 50))])
    result = infer_routes(DUAL, watched, reads)
    assert result.cameras.status.tolist() == ["working", "working", "off_road", "off_road"]
    assert result.rejected[["input", "row"]].to_numpy().tolist() == [
        ["cameras", 3],
        ["cameras", 4],
        ["sightings", 3],
    ]


def test_cameras_that_cannot_be_placed():
    degrees = ENDS.to_crs(4326).geometry
    table = pd.DataFrame({"camera_id": ["A", "B"], "lon": degrees.y, "lat": degrees.x})
    with pytest.raises(InputError, match='"lon" and "lat" swapped'):
        infer_routes(two_ways(), table, ONE_DRIVE)
    table = pd.DataFrame({"camera_id": ["A", "B"], "x": ENDS.geometry.x, "y": ENDS.geometry.y})
    with pytest.raises(InputError, match="--crs"):
        infer_routes(two_ways(), table, ONE_DRIVE)
    assert infer_routes(two_ways(), table, ONE_DRIVE, crs="EPSG:32631").summary["gaps"] == 1
    with pytest.raises(InputError, match=r"row 2.*also the id"):
        infer_routes(two_ways(), ENDS.assign(camera_id="A"), ONE_DRIVE)
    with pytest.raises(InputError, match=r"row 1.*not a bearing"):
        infer_routes(two_ways(), ENDS.assign(bearing="inbound"), ONE_DRIVE)


def test_a_real_council_list_with_compass_letters(shared):
    listed = pd.read_csv(path := shared / "data/bath/cameras.csv")
    crosses = [
        shapely.LineString([(lon - dx, lat - dy), (lon + dx, lat + dy)])
        for lon, lat in listed[["longitude", "latitude"]].drop_duplicates().to_numpy()
        for dx, dy in [(3e-4, 0), (0, 2e-4)]
    ]
    roads = gpd.GeoSeries(crosses, crs=4326)
    result = infer_routes(roads, path, sightings(("car", 1, 0), ("car", 3, 99)))
    assert result.cameras.direction.tolist() == [1 if d in "NE" else -1 for d in listed.direction]


def test_every_gap_gets_a_status_and_only_drives_add_flow():
    drives = sightings(
        *[("drive", "A", 0), ("drive", "B", 100), ("clone", "A", 0), ("clone", "B", 2)],
        *[("shop", "A", 0), ("shop", "B", 3000), ("back", "B", 0), ("back", "A", 100)],
    )
    result = infer_routes(two_ways(oneway="yes"), ENDS, drives, keep_ids=True)
    gaps = result.gaps.set_index("vehicle_id")
    expected = {"drive": "routed", "clone": "too_fast", "shop": "stop", "back": "unreachable"}
    assert gaps.status.to_dict() == expected
    assert gaps.path_id.dropna().to_dict() == {"drive": 1, "shop": 1}
    assert gaps.probability.dropna().index.tolist() == ["drive"]
    assert flows(result)[1, 1] == pytest.approx(1)
    assert result.cameras.matched_share.tolist() == [0.25, 0.25]


@pytest.mark.parametrize("method", ["posterior", "paper"])
@pytest.mark.parametrize("seconds", [1, 9000])
def test_a_result_with_nothing_routed_can_still_be_written(seconds, method, tmp_path):
    reads = sightings(("car", "A", 0), ("car", "B", seconds))
    result = infer_routes(two_ways(), ENDS, reads, method=method, vehicle="car")
    assert result.summary["status"]["routed"] == 0
    assert not result.flows.observed.any()
    assert result.to_file(tmp_path / "out.gpkg").exists()


def test_a_vehicle_counts_once_on_each_road_of_its_trip():
    watched = cameras(A=(-100, 0, 90), M=(200, 0, 90), N=(400, 0, 90), B=(700, 0, 90))
    reads = sightings(*[("car", name, 30 * i) for i, name in enumerate("AMNB")])
    result = infer_routes(two_ways(), watched, reads)
    assert flows(result)[[(1, 1), (2, 1), (4, 1)]].tolist() == pytest.approx([1, 1, 1], abs=0.01)
    assert result.paths.query("from_camera == 'M'").length_m.item() == pytest.approx(200, abs=1)


def test_a_return_to_the_same_camera_is_a_loop():
    reads = sightings(("car", "A", 0), ("car", "A", 200))
    result = infer_routes(grid(2, 2), cameras(A=(50, 0, 90)), reads)
    assert result.paths.length_m[0] == pytest.approx(400, abs=1)


def test_roads_that_no_pair_speaks_for_have_no_number():
    result = infer_routes(two_ways(), ENDS, ONE_DRIVE)
    assert result.flows.groupby("direction")["observed"].agg(set).to_dict() == {
        1: {True},
        -1: {False},
    }
    assert result.flows.expected_vehicles.isna().equals(~result.flows.observed)


@pytest.mark.parametrize(
    ("hours", "days"), [([0, 2], 1), ([0, 23.9], 1), ([0, 24, 48], 3), ([0, 24 * 30], 2)]
)
def test_vehicles_per_day_divides_by_the_days_with_data(hours, days):
    rows = [(f"v{h}", *read) for h in hours for read in (("A", 3600 * h), ("B", 3600 * h + 99))]
    result = infer_routes(two_ways(), ENDS, sightings(*rows))
    assert result.summary["period"]["days"] == days
    assert result.flows.vehicles_per_day[0] == pytest.approx(len(hours) / days)


def test_messy_sightings_give_the_clean_result_and_every_row_is_accounted_for(town):
    clean = town.sightings.query("vehicle_id != 'NOREAD'")
    respelled = clean.assign(
        vehicle_id=np.where(
            clean.index % 2, clean.vehicle_id.str.replace("SIM", "sim "), clean.vehicle_id
        ),
        camera_id=clean.camera_id.str.lower(),
    )
    some = clean.head(40)
    junk = [
        some,
        some.assign(time=some.time + pd.Timedelta("1s")),
        some.assign(vehicle_id=["", None, "No Read", "???"] * 10),
        some.assign(camera_id="retired"),
        some.assign(time=pd.NaT),
    ]
    messy = pd.concat([respelled, *junk]).sample(frac=1, random_state=0)
    expected, result = (infer_routes(town.roads, town.cameras, each) for each in (clean, messy))
    pd.testing.assert_frame_equal(result.gaps, expected.gaps)
    pd.testing.assert_frame_equal(result.flows, expected.flows)
    assert result.rejected.reason.value_counts().to_dict() == {
        "repeat of the read before": 80, "plate not read": 40,
        "unknown camera": 40, "no readable time": 40,
    }  # fmt: skip
    assert result.summary["reads"] + len(result.rejected) == len(messy)


def test_camera_ids_that_lost_their_zeros_still_match():
    reads = sightings(("car", 27, 0), ("car", 80, 100))
    result = infer_routes(two_ways(), ENDS.assign(camera_id=["027", "080"]), reads)
    assert result.gaps.from_camera.tolist() == ["027"]


def test_journey_alternates_what_was_seen_and_what_was_not():
    reads = sightings(
        ("AB 12", "A", 0), ("AB12", "B", 100), ("AB12", "A", 5000), ("AB12", "B", 5001)
    )
    other = sightings(("ZZ99", "A", 7), ("ZZ99", "B", 99))
    result = infer_routes(two_ways(), ENDS, pd.concat([reads, other]), vehicle="ab12")
    parts = ["seen", "inferred", "seen", "stop", "seen", "unexplained", "seen"]
    assert result.journey.part.tolist() == parts
    assert set(result.gaps.vehicle_id) == {"AB 12", "trip 2"}
    with pytest.raises(InputError, match="no usable read"):
        infer_routes(two_ways(), ENDS, reads, vehicle="nobody")


def test_leaving_the_map_for_an_hour_is_a_stop_but_an_island_stays_unreachable():
    roads = pd.concat([two_ways(oneway="yes"), layer([(0, 900), (99, 900)], segment_id=9)])
    watched = pd.concat([ENDS, cameras(C=(50, 900, 90))])
    reads = sightings(("car", "B", 0), ("car", "A", 3600), ("car", "C", 7200))
    gaps = infer_routes(roads, watched, reads).gaps
    assert gaps.status.tolist() == ["stop", "unreachable"]
    assert gaps.path_id.isna().all()
