"""Everything after detection, from boxes whose truth is exact."""

import bz2
import json

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from filming import CRS, ORIGIN, beside_truth, boxes_of, roads
from hypothesis import given, settings
from hypothesis import strategies as st

import geobn
from geobn.demo.street import simulate_street
from geobn.demo.video import DRONE, POLE, Shot

STREET = simulate_street(40, fps=10, seed=3, red_s=(10, 20))


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    path = tmp_path_factory.mktemp("still") / "gate.png"
    cv2.imwrite(str(path), np.zeros((720, 1280, 3), np.uint8))
    return path


def track(still, boxes, shot=POLE, **options):
    options = {"crs": CRS, "fps": 10, "tracks": boxes} | options
    return geobn.track_vehicles(still, shot.control_points(ORIGIN), **options)


def car(vehicle, x, y, start=0):
    x, y = np.broadcast_arrays(np.asarray(x, float), y)
    heading = np.arctan2(np.gradient(y), np.gradient(x))
    place = {"frame": start + np.arange(len(x)), "x": x, "y": y, "heading": heading}
    return pd.DataFrame(place | {"vehicle": vehicle, "length": 4.4, "width": 1.8, "height": 1.5})


@settings(max_examples=6)
@given(st.floats(-40, 0), st.floats(-30, -8), st.floats(12, 90))
def test_bodies_are_placed_and_measured_from_any_viewpoint(still, x, y, height):
    shot = Shot((x, y, height), (0, 0))
    pairs = beside_truth(track(still, boxes_of(STREET, shot), shot), STREET)
    assert (pairs.vehicle_id == pairs.vehicle).all()
    assert pairs.miss_m.median() < 0.15
    assert pairs.speed.mean() == pytest.approx(pairs.speed_true.mean(), rel=0.01)
    assert (pairs.length_m - pairs.length).abs().median() < 0.3


def test_the_bottom_of_a_box_is_metres_from_the_vehicle(still):
    pairs = beside_truth(track(still, boxes_of(STREET, POLE), anchor="bottom"), STREET)
    assert pairs.miss_m.median() > 1.5


def test_a_parked_car_with_a_trembling_box_has_no_speed_and_is_not_traffic(still):
    boxes = boxes_of(car(1, np.zeros(300), -2), POLE)
    boxes.iloc[:, :4] += np.random.default_rng(0).normal(0, 1.5, (300, 4))
    result = track(still, boxes, roads=roads())
    assert 3.6 * result.trajectories.speed.mean() < 0.5
    assert result.tracks[["moving", "speed_kmh"]].to_numpy().tolist() == [[False, 0]]
    assert result.traffic.empty


def test_a_car_that_rocks_on_the_line_counts_once(still):
    waiting = np.concatenate(
        [np.arange(-30, 0), 1.5 * np.sin(np.arange(400) / 20), np.arange(1, 30)]
    )
    result = track(
        still, boxes_of(car(1, waiting, -2).assign(heading=0), DRONE), DRONE, roads=roads()
    )
    assert abs(result.cameras.geometry.x[0] - ORIGIN[0]) < 1.5
    assert result.traffic.vehicles.tolist() == [1, 0]


def test_flow_speed_density_and_congestion_by_hand(still):
    # A car every 4 s at 5 m/s is 900 an hour, 18 km/h, and 50 on each kilometre.
    cars = pd.concat([car(n, np.arange(-40, 40, 0.5), -2, 40 * n) for n in range(45)])
    options = {"roads": roads(), "interval_s": 60, "start_time": "2030-05-14 08:00:00"}
    traffic = track(still, boxes_of(cars, DRONE), DRONE, **options).traffic
    row = traffic[(traffic.time == "2030-05-14 08:01") & (traffic.direction == 1)].iloc[0]
    assert (row.vehicles, row.flow, row.observed_s) == (15, 900, 60)
    assert (row.speed_kmh, row.density) == pytest.approx((18, 50), rel=0.01)
    # Under a limit of 50, 18 km/h is 0.3 of the way through the second of Table 1's four bands.
    assert row.congestion_index == pytest.approx(10 * (1 - 1.3 / 4), abs=0.05)
    # Garwood's limits for a count of 15 are 8.40 and 24.74.
    assert (row.flow_low / 60, row.flow_high / 60) == pytest.approx((8.40, 24.74), abs=0.01)
    assert traffic.groupby("direction").vehicles.sum().to_dict() == {1: 45, -1: 0}


@pytest.fixture(scope="module")
def junction():
    arms = roads([(-99, 0), (0, 0)], [(0, 0), (99, 0)], [(0, 99), (0, 0)], [(0, -99), (0, 0)])
    bend = np.linspace(0, np.pi / 2, 15)
    x = np.concatenate([np.arange(-40, -8), -8 + 10 * np.sin(bend), np.full(16, 2)])
    y = np.concatenate([np.full(32, -2), 8 - 10 * np.cos(bend), np.arange(9, 25)])
    cars = pd.concat([car(7, x, y), car(8, np.arange(40, -40, -1), 2, 80)])
    return {"boxes": boxes_of(cars, DRONE), "shot": DRONE, "roads": arms}


def test_entries_and_exits_become_sightings_of_the_vehicles_named(still, junction):
    named = pd.DataFrame({"track": ["07", 99], "vehicle_id": ["AB12CDE", "ZZ99"]})
    result = track(still, **junction, identities=named)
    ends = ["track", "entry_segment", "entry_direction", "exit_segment", "exit_direction"]
    assert result.tracks[ends].to_numpy().tolist() == [[7, 1, 1, 3, -1], [8, 2, -1, 1, -1]]
    assert result.sightings.camera_id.tolist() == ["gate:1+", "gate:3-"]
    assert set(result.sightings.vehicle_id) == {"AB12CDE"}
    assert result.cameras.set_index("camera_id").bearing["gate:3-"] == 0
    assert result.rejected.reason.tolist() == ["no such track in this run"]
    assert "AB12CDE" not in result.report()


def test_a_track_cannot_be_two_vehicles(still, junction):
    with pytest.raises(geobn.InputError, match="two vehicle ids"):
        track(still, **junction, identities=pd.DataFrame({"track": 7, "vehicle_id": ["A", "B"]}))


def test_every_format_gives_the_same_trajectories(still, tmp_path):
    boxes = boxes_of(STREET[STREET.frame < 100], POLE).round(2)
    expected = track(still, boxes).trajectories
    sized = boxes.assign(w=boxes.right - boxes.left, h=boxes.bottom - boxes.top)
    mot = sized[["frame", "track", "left", "top", "w", "h"]].assign(score=1, x=-1, y=-1, z=-1)
    mot.to_csv(tmp_path / "mot.txt", header=False, index=False)
    mot.to_csv(tmp_path / "spaces.txt", header=False, index=False, sep=" ")
    floats = mot.astype(float).to_csv(header=False, index=False)
    (tmp_path / "titled.txt").write_text(f"Gate camera\n\n{floats}")
    centres = sized.assign(cx=sized.left + sized.w / 2, cy=sized.top + sized.h / 2)
    centres[["frame", "track", "cx", "cy", "w", "h"]].to_csv(
        tmp_path / "a.csv", sep=";", decimal=","
    )
    for version, x, y in (("1.0", "cx", "cy"), ("1.3", "left", "top")):
        rows = centres.rename(columns={x: "x", y: "y", "track": "track-id"})
        metadata = {"otdet_version": version, "video": {"recorded_fps": 10}}
        data = {"detections": rows.assign(**{"class": "other_vehicle"}).to_dict("records")}
        text = json.dumps({"metadata": metadata, "data": data})
        (tmp_path / f"{version}.ottrk").write_bytes(bz2.compress(text.encode()))
    cars = track(still, boxes.assign(label="car")).trajectories
    for path in tmp_path.iterdir():
        found, same = track(still, path).trajectories, cars if path.suffix == ".ottrk" else expected
        assert found.vehicle_id.equals(same.vehicle_id)
        assert found.distance(same).max() < 1e-6


@pytest.mark.parametrize("shot", [POLE, DRONE])
def test_boxes_without_ids_are_linked_at_five_frames_a_second(still, shot):
    street = simulate_street(50, fps=5, seed=8, speed_mps=25, headway_s=3, reach_m=90)
    boxes = boxes_of(street, shot).drop(columns="track").sample(frac=0.9, random_state=0)
    pairs = beside_truth(track(still, boxes, shot, fps=5), street)
    assert pairs.vehicle_id.nunique() == street.vehicle.nunique()
    assert (pairs.groupby("vehicle_id").vehicle.nunique() == 1).all()


def test_every_imported_row_is_used_or_accounted_for(still, tmp_path):
    boxes = boxes_of(STREET, POLE)
    twin = boxes[boxes.track == 3].assign(track=900)
    boxes = pd.concat([boxes, boxes.iloc[[500]], twin, boxes.iloc[[9]].assign(left=np.nan)])
    result = track(still, boxes)
    assert len(result.trajectories) + len(result.rejected) == len(boxes)
    assert result.summary["tracks_left_out"]["doubles another track"] == 1


def test_songdo_speeds_agree_with_the_tool_that_made_the_boxes(shared, tmp_path):
    folder = shared / "data/cameras/songdo"
    theirs = pd.read_csv(folder / "tracks.csv")
    boxes = pd.read_csv(folder / "boxes.txt", header=None)
    both = theirs.merge(boxes, left_on=["Frame_Number", "Vehicle_ID"], right_on=[0, 1])
    points = both[both.Frame_Number == 0][[6, 7, "Longitude", "Latitude"]].iloc[::6]
    cv2.imwrite(str(tmp_path / "drone.png"), np.zeros((2160, 3840), np.uint8))
    points = points.rename(columns={6: "pixel_x", 7: "pixel_y"})
    result = geobn.track_vehicles(
        tmp_path / "drone.png", points, tracks=folder / "boxes.txt", fps=29.97
    )
    ours = result.trajectories.assign(frame=(29.97 * result.trajectories.time).round())
    pairs = ours.merge(
        theirs, left_on=["frame", "vehicle_id"], right_on=["Frame_Number", "Vehicle_ID"]
    )
    fast = pairs[pairs.Vehicle_Speed > 15]
    assert len(fast) > 2000
    assert (3.6 * fast.speed / fast.Vehicle_Speed - 1).abs().median() < 0.03


def test_an_empty_result_is_written(still, tmp_path):
    result = track(still, boxes_of(car(1, [0, 1], 0), POLE).head(1), roads=roads())
    path = result.to_file(tmp_path / "none.gpkg")
    assert gpd.read_file(path, layer="trajectories").empty
    assert "No moving vehicle" in result.notices[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fps": None}, "--fps"),
        ({"tracks": None}, "single picture"),
        ({"start_time": "tomorrow"}, "--start-time"),
        ({"identities": "names.csv"}, "needs --roads"),
        ({"roads": roads([(900, 900), (999, 900)])}, "no road is in view"),
        ({"tracks": pd.DataFrame({"frame": [1], "track": 1})}, "no boxes"),
        ({"tracks": 3 * boxes_of(STREET, DRONE)}, "another size"),
    ],
)
def test_bad_input_gets_a_message(still, options, message):
    with pytest.raises(geobn.InputError, match=message):
        track(still, boxes_of(STREET, POLE), **options)
