"""From rendered and real video."""

import json

import av
import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from clusters import local_cluster
from filming import CRS, ORIGIN, SMALL_DRONE, SMALL_POLE, beside_truth, roads

import geobn
from geobn.camera.video import Video, first_frame, picture, write_video
from geobn.cli.main import main
from geobn.demo.street import simulate_street
from geobn.demo.video import film

POINTS = SMALL_DRONE.control_points(ORIGIN)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    street = simulate_street(18, fps=10, seed=2, reach_m=60, lanes=1, headway_s=3)
    path = tmp_path_factory.mktemp("short") / "short.mp4"
    film(path, street, SMALL_DRONE)
    return path, street


def pictures(path):
    return [(seconds, picture(frame)) for seconds, frame in Video(path).read()]


def remux(source, target, **options):
    with av.open(source) as old, av.open(target, "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux():
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    return target


@pytest.mark.parametrize(
    ("shot", "traffic"),
    [(SMALL_POLE, {"seed": 11, "lanes": 1}), (SMALL_DRONE, {"seed": 12, "red_s": (8, 28)})],
    ids=["oblique", "shaking overhead with a queue"],
)
def test_counts_and_speeds_match_the_rendered_truth(tmp_path, shot, traffic):
    street = simulate_street(50, fps=10, **traffic)
    film(tmp_path / "a.mp4", street, shot)
    result = geobn.track_vehicles(
        tmp_path / "a.mp4", shot.control_points(ORIGIN), crs=CRS, roads=roads()
    )
    true = street.groupby(np.sign(np.cos(street.heading))).vehicle.nunique()
    assert result.traffic.set_index("direction").vehicles.to_dict() == pytest.approx(
        true.to_dict(), rel=0.02
    )
    assert len(result.tracks) == pytest.approx(true.sum(), rel=0.02)
    speeds = beside_truth(result, street).groupby("vehicle_id")[["speed", "speed_true"]].mean()
    assert (speeds.speed / speeds.speed_true - 1).abs().max() < 0.03
    assert (result.summary["camera_shift_px"] > 5) == bool(shot.shake)


@pytest.mark.parametrize("detector", ["motion", "neural"])
def test_dresdens_moving_cars_agree_with_the_other_tools_tracks(shared, detector):
    folder = shared / "data/cameras/dresden"
    inputs = folder / "cars_cyclist.mp4", folder / "control_points.otrfpts"
    theirs = geobn.track_vehicles(*inputs, tracks=folder / "cars_cyclist.ottrk")
    ours = geobn.track_vehicles(*inputs, detector=detector)
    for track in (1, 2):
        pairs = theirs.trajectories.query(f"vehicle_id == {track}").merge(
            ours.trajectories, on="time"
        )
        pairs["apart_m"] = pairs.geometry_x.distance(pairs.geometry_y)
        nearest = pairs[
            pairs.vehicle_id_y == pairs.groupby("vehicle_id_y").apart_m.median().idxmin()
        ]
        assert np.ptp(nearest.time) > 1.5
        assert nearest.apart_m.median() < 1.5
        assert nearest.speed_y.mean() == pytest.approx(nearest.speed_x.mean(), rel=0.15)
    assert sorted(ours.tracks[ours.tracks.moving]["class"]) == ["bicycle", "car", "car"]


def test_a_bare_stream_needs_its_frame_rate(shared):
    folder = shared / "data/cameras/dresden"
    points = folder / "control_points.otrfpts"
    with pytest.raises(geobn.InputError, match="no timestamps"):
        geobn.track_vehicles(folder / "cars_cyclist.h264", points)
    assert (
        geobn.track_vehicles(folder / "cars_cyclist.h264", points, fps=20).summary["duration_s"]
        == 3
    )


def test_speeds_follow_the_timestamps_when_frames_are_dropped(short, tmp_path):
    path, street = short
    write_video(
        tmp_path / "a.mp4", (each for n, each in enumerate(pictures(path)) if n % 7 not in (2, 4))
    )
    pairs = beside_truth(geobn.track_vehicles(tmp_path / "a.mp4", POINTS, crs=CRS), street)
    assert pairs.speed.mean() == pytest.approx(pairs.speed_true.mean(), rel=0.01)


@pytest.mark.parametrize("name", ["a.mp4", "start.mp4", "a.mkv", "a.ts", "a.mov"])
def test_a_cut_off_video_gets_a_message_and_leaves_nothing(short, tmp_path, name):
    path = remux(short[0], tmp_path / name, **{"movflags": "faststart"} if "start" in name else {})
    assert len(list(Video(path).read())) == 180
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    POINTS.to_csv(tmp_path / "p.csv")
    command = [
        "track",
        str(path),
        str(tmp_path / "p.csv"),
        "--crs",
        CRS,
        "-o",
        str(tmp_path / "o.gpkg"),
    ]
    done = CliRunner().invoke(main, command)
    assert (done.exit_code, "cut off" in done.output) == (2, True)
    assert len(list(tmp_path.iterdir())) == 2


def test_boxes_made_elsewhere_are_steadied_with_the_video(short, tmp_path):
    # The camera sways 12 pixels to and fro over a parked car.
    scene = first_frame(short[0])
    sway = np.round(12 * np.sin(np.arange(60) / 5)).astype(int)
    write_video(tmp_path / "a.mp4", ((n / 10, np.roll(scene, by, 1)) for n, by in enumerate(sway)))
    boxes = pd.DataFrame({"frame": range(1, 61), "track": 1, "left": 300 + sway, "top": 170})
    options = {"crs": CRS, "tracks": boxes.assign(width=28, height=12)}
    steady = geobn.track_vehicles(tmp_path / "a.mp4", POINTS, **options)
    shaky = geobn.track_vehicles(tmp_path / "a.mp4", POINTS, no_stabilise=True, **options)
    assert steady.trajectories.speed.max() < 0.1 < 2 < shaky.trajectories.speed.max()


def test_a_fade_from_black_finds_nothing_more(short, tmp_path):
    faded = ((t, cv2.convertScaleAbs(image, alpha=min(t, 1))) for t, image in pictures(short[0]))
    write_video(tmp_path / "a.mp4", faded)
    found = geobn.track_vehicles(tmp_path / "a.mp4", POINTS, crs=CRS)
    assert len(found.tracks) == short[1].vehicle.nunique()


def test_a_phones_video_is_turned_as_opencv_turns_it(short, tmp_path):
    data = bytearray(short[0].read_bytes())
    matrix = data.rindex(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(data)
    ours, theirs = first_frame(tmp_path / "a.mp4"), cv2.VideoCapture(tmp_path / "a.mp4").read()[1]
    assert ours.shape == (640, 360, 3)
    assert cv2.absdiff(ours, theirs).mean() < 3


@pytest.mark.parametrize("name", ["a.tif", "100%d.jpg", "a.png"])
def test_images_of_each_kind_are_read(short, tmp_path, name):
    cv2.imwrite(tmp_path / name, frame := first_frame(short[0]))
    assert cv2.absdiff(first_frame(tmp_path / name), frame).mean() < 3


def test_an_avi_with_reordered_frames_keeps_its_clock(short, tmp_path):
    with av.open(tmp_path / "a.avi", "w") as container:
        stream = container.add_stream("h264", rate=10, width=640, height=360, options={"bf": "2"})
        for _, image in pictures(short[0])[:20]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    assert [t for t, _ in Video(tmp_path / "a.avi").read()] == pytest.approx(np.arange(20) / 10)


def test_damage_is_reported_and_the_part_before_it_can_be_used(short, tmp_path):
    data = bytearray(short[0].read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = np.random.default_rng(0).bytes(3000)
    (tmp_path / "a.mp4").write_bytes(data)
    with pytest.raises(geobn.InputError, match=r"damaged.*--until-s") as error:
        geobn.track_vehicles(tmp_path / "a.mp4", POINTS, crs=CRS)
    until = int(str(error.value).split()[-1][:-1])
    assert len(geobn.track_vehicles(tmp_path / "a.mp4", POINTS, crs=CRS, until_s=until).tracks)


def test_a_camera_that_turns_away_is_not_tracked_on(short, tmp_path):
    turned = ((t, image if t < 6 else image[::-1, ::-1].copy()) for t, image in pictures(short[0]))
    write_video(tmp_path / "a.mp4", turned)
    with pytest.raises(geobn.InputError, match=r"view changes after 5\.9 s"):
        geobn.track_vehicles(tmp_path / "a.mp4", POINTS, crs=CRS)


def test_too_few_frames_a_second_are_refused(short):
    with pytest.raises(geobn.InputError, match="under 5"):
        geobn.track_vehicles(short[0], POINTS, crs=CRS, fps=0.5, until_s=20)


def test_the_command_writes_the_same_bytes_twice_with_a_preview(short, tmp_path):
    POINTS.to_csv(tmp_path / "p.csv")
    written = []
    for _ in range(2):
        options = ["--crs", CRS, "--preview", "--until-s", "6", "--json", "--overwrite"]
        command = ["track", str(short[0]), str(tmp_path / "p.csv"), "-o", str(tmp_path / "o.gpkg")]
        done = CliRunner().invoke(main, command + options)
        written.append({path.name: path.read_bytes() for path in tmp_path.glob("o*")})
    assert written[0] == written[1]
    assert set(written[0]) == {"o.gpkg", "o.html", "o.tif", "o_preview.mp4"}
    assert json.loads(done.output)["tracks"] > 0
    assert first_frame(tmp_path / "o_preview.mp4").shape == (360, 640, 3)


@pytest.fixture(scope="module")
def batch(short, tmp_path_factory):
    """The same traffic passes two cameras, 600 m and 46 s apart, with a choice of roads between."""
    folder = tmp_path_factory.mktemp("batch")
    for name, east, start in (("west", 0, "08-00-00"), ("east", 600, "08-00-46")):
        (folder / f"{name}_2030-05-14_{start}.mp4").write_bytes(short[0].read_bytes())
        SMALL_DRONE.control_points(ORIGIN + np.array([east, 0])).to_csv(folder / f"{name}.csv")
    streets = roads(
        [(-100, 0), (100, 0)],
        [(100, 0), (500, 0)],
        [(100, 0), (300, 500), (500, 0)],
        [(500, 0), (700, 0)],
    )
    return folder, streets, geobn.track_vehicles(folder, folder, crs=CRS, roads=streets)


def test_from_video_to_an_inferred_route(batch, tmp_path):
    folder, streets, first = batch
    eastbound = first.tracks[first.tracks.entry_direction == 1]
    names = eastbound[["track"]].assign(vehicle_id=eastbound.groupby("camera_id").cumcount() + 1)
    result = geobn.track_vehicles(folder, folder, crs=CRS, roads=streets, identities=names)
    saved = result.to_file(tmp_path / "video.gpkg")
    routes = geobn.infer_routes(streets, saved, saved, traffic=saved)
    assert routes.summary["status"]["routed"] == len(routes.gaps) == len(names) // 2 > 0
    driven = routes.flows[routes.flows.expected_vehicles > 0.9 * len(routes.gaps)]
    assert (2, 1) in zip(driven.segment_id, driven.direction, strict=True)
    assert 3 not in driven.segment_id.to_numpy()
    assert gpd.read_file(saved, layer="footprint").camera_id.tolist() == ["east", "west"]


def test_from_video_to_a_risk_map(tmp_path):
    street = simulate_street(45, fps=10, seed=4, changes_per_s=0.25)
    film(tmp_path / "a.mp4", street, SMALL_DRONE)
    saved = geobn.track_vehicles(tmp_path / "a.mp4", POINTS, crs=CRS).to_file(tmp_path / "a.gpkg")
    lanes = geobn.assess_lanes(saved, roads=roads())
    crossing = (street.y.abs() // 3.5).groupby(street.vehicle).diff().abs() > 0
    surely, at_most = ((crossing & (street.x.abs() < reach)).sum() for reach in (30, 50))
    assert 0 < surely <= (lanes.attempts.outcome == "completed").sum() <= at_most
    assert set(lanes.risk[lanes.risk.vehicle_km > 0].direction) == {1, -1}
    assert lanes.risk.attempts.sum() > 0


def test_a_cluster_gives_the_same_result(batch):
    folder, streets, _ = batch
    options = {"crs": CRS, "roads": streets, "until_s": 4}
    alone = geobn.track_vehicles(folder, folder, **options)
    with local_cluster() as cluster:
        address = cluster.scheduler_address
        shared_out = geobn.track_vehicles(folder, folder, scheduler=address, **options)
    assert len(alone.tracks)
    for name, layer in alone.layers.items():
        pd.testing.assert_frame_equal(layer, shared_out.layers[name])


def test_a_cameras_parts_without_times_follow_one_another(short, tmp_path):
    for part in (9, 10):
        (tmp_path / f"part{part}.mp4").write_bytes(short[0].read_bytes())
    result = geobn.track_vehicles(tmp_path, POINTS, crs=CRS, roads=roads())
    starts = result.tracks.set_index("track").from_time
    assert starts["part10-1"] - starts["part9-1"] == pytest.approx(18)
    assert result.traffic.vehicles.sum() == 2 * short[1].vehicle.nunique()
    assert (result.traffic.observed_s == 36).all()
