"""One manoeuvre, written in each format, must read back the same."""

import gzip

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from traffic import background, car, mapped, swerve

import geobn
from geobn import InputError

FOOT = 0.3048


@pytest.fixture(scope="module")
def tracks():
    """A 12 m lorry moves left, 21.7 m ahead of a car."""
    own = car("1", 0, 20, swerve(5, 4, 3.5), length=12)
    rows = pd.concat([own, car("2", -30, 20, 3.5), background(4)], ignore_index=True)
    rows["vehicle_id"] = pd.factorize(rows.vehicle_id)[0] + 1
    return rows.assign(frame=(10 * rows.time).round().astype(int), lane=2 - (rows.y > 1.75))


def the_change(source, gap_m=21.7, **options):
    result = geobn.assess_lanes(source, **options)
    (found,) = result.attempts.itertuples()
    assert (found.side, found.outcome) == ("left", "completed")
    assert (found.speed, found.follower_gap) == pytest.approx((20, gap_m), abs=0.1)
    return result


def ngsim(tracks, east=6_042_800, north=2_133_100):
    front = (tracks.x + tracks.length / 2) / FOOT
    columns = {
        "Vehicle_ID": tracks.vehicle_id, "Frame_ID": tracks.frame, "Total_Frames": 200,
        "Global_Time": 1_113_433_135_000 + 100 * tracks.frame, "Local_X": 0, "Local_Y": front,
        "Global_X": east + front, "Global_Y": north + tracks.y / FOOT,
        "v_length": tracks.length / FOOT, "v_Width": 6, "v_Class": 2, "v_Vel": 65.6, "v_Acc": 0,
        "Lane_ID": tracks.lane, "Preceding": 0, "Following": 0, "Space_Headway": 0,
        "Time_Headway": 0,
    }  # fmt: skip
    return pd.DataFrame(columns).round(3)


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_ngsim_without_a_header_is_in_feet_at_the_front_bumper(tracks, tmp_path, separator):
    path, rows = tmp_path / "trajectories.txt", ngsim(tracks)
    if separator == " ":
        path.write_text(rows.to_string(header=False, index=False) + "\n")
    else:
        rows.to_csv(path, sep=separator, header=False, index=False)
    result = the_change(path)
    assert result.attempts.crs.to_epsg() == 2227
    assert result.summary["samples"] == len(tracks)
    assert result.attempts.time[0] == pytest.approx(1_113_433_142_000, abs=150)


def test_ngsim_portal_export_with_two_sites_repeats_and_thousands(tracks, tmp_path):
    i80 = ngsim(tracks).assign(Location="i-80")
    us101 = ngsim(tracks, 6_451_100, 1_873_300).assign(Location="us-101")
    rows = pd.concat([i80, us101, i80[::7]]).sample(frac=1, random_state=0)
    for name in ("Global_Time", "Global_X", "Global_Y"):
        rows[name] = rows[name].map("{:,}".format)
    rows.assign(O_Zone="", Direction="").to_csv(path := tmp_path / "portal.csv", index=False)
    result = geobn.assess_lanes(path)
    assert result.attempts.follower_gap.tolist() == pytest.approx([21.7, 21.7], abs=0.1)
    assert sorted(result.attempts.geometry.y.round()) == [34, 38]
    assert result.rejected.reason.value_counts().to_dict() == {
        "repeats a vehicle and time": len(i80[::7])
    }
    result.to_file(tmp_path / "out.gpkg")


def test_highd_boxes_have_their_corner_given_and_y_down(tracks, tmp_path):
    columns = {
        "frame": tracks.frame, "id": tracks.vehicle_id, "x": tracks.x - tracks.length / 2,
        "y": 20 - tracks.y - 1, "width": tracks.length, "height": 2, "xVelocity": 20,
        "laneId": tracks.lane,
    }  # fmt: skip
    pd.DataFrame(columns).to_csv(path := tmp_path / "01_tracks.csv", index=False)
    assert geobn.assess_lanes(path).attempts.speed[0] == pytest.approx(50, abs=0.1)
    (tmp_path / "01_recordingMeta.csv").write_text("id,frameRate\n1,10\n")
    assert the_change(path).summary["format"] == "highD"


def test_pneuma_has_a_line_for_each_vehicle(tracks, tmp_path):
    points = mapped(tracks).to_crs(4326)
    lines = ["track_id; type; traveled_d; avg_speed; lat; lon; speed; lon_acc; lat_acc; time"]
    for name, own in points.groupby("vehicle_id"):
        cells = [
            f"{r.geometry.y:.8f}; {r.geometry.x:.8f}; 72; 0; 0; {r.time}" for r in own.itertuples()
        ]
        lines.append(f"{name}; Car; 400; 72; {'; '.join(cells)}; ")
    (path := tmp_path / "d1.csv").write_text("\n".join(lines) + "\n")
    assert the_change(path, 25.4).attempts.crs.to_epsg() == 4326
    path.write_text("\n".join(lines)[:-12])
    with pytest.raises(InputError, match=r"row 11: .* cut off"):
        geobn.assess_lanes(path)


def test_sumo_fcd_gives_the_front_bumper(tracks, tmp_path):
    steps = [
        f'<timestep time="{time}">'
        + "".join(
            f'\n<vehicle id="v{r.vehicle_id}" x="{r.x}" y="{r.y}" lane="{r.x > 90}_{r.lane}"/>'
            for r in own.itertuples()
        )
        + "</timestep>"
        for time, own in tracks.round(2).groupby("time")
    ]
    text = f'<?xml version="1.0"?>\n<fcd-export>{"".join(steps)}</fcd-export>'
    (path := tmp_path / "fcd.xml.gz").write_bytes(gzip.compress(text.encode()))
    assert the_change(path, 25).attempts.geometry.x[0] == pytest.approx(140 - 2.5, abs=2.1)
    (path := tmp_path / "fcd.xml").write_text(text[:-500])
    with pytest.raises(InputError, match="cut off"):
        geobn.assess_lanes(path)


@pytest.mark.parametrize("crs", [4326, 3857, 32632])
def test_a_point_layer_in_any_crs_is_measured_in_metres(tracks, tmp_path, crs):
    layer = mapped(tracks).to_crs(crs)
    layer["time"] = pd.Timestamp("2024-05-17 08:00") + pd.to_timedelta(layer.frame * 100, "ms")
    layer.to_file(path := tmp_path / "points.gpkg")
    result = the_change(path, window_min=1)
    assert result.risk.crs == layer.crs
    assert result.attempts.time[0].round("s") == pd.Timestamp("2024-05-17 08:00:07")
    windows = result.risk_by_time
    assert windows.vehicle_km.sum() == pytest.approx(result.risk.vehicle_km.sum(), abs=0.01)
    assert windows.query("attempts > 0").from_time.tolist() == [pd.Timestamp("2024-05-17 08:00")]


def test_frames_feet_and_degrees_are_asked_about_or_named(tracks):
    with pytest.raises(InputError, match="--frame-rate"):
        geobn.assess_lanes(tracks.drop(columns="time"))
    the_change(tracks.drop(columns="time"), frame_rate=10)
    feet = tracks.assign(**{name: tracks[name] / FOOT for name in ("x", "y", "length")})
    the_change(feet, length_unit="ft")
    degrees = mapped(tracks).to_crs(4326).get_coordinates().join(tracks[["vehicle_id", "time"]])
    with pytest.raises(InputError, match="EPSG:4326"):
        geobn.assess_lanes(degrees)


def test_faults_of_a_tracker_are_survived_and_every_lost_row_is_counted(tracks):
    spike = (tracks.vehicle_id == 3) & (tracks.frame == 1100)
    rows = tracks.assign(y=tracks.y + 6 * spike).drop(columns="lane")
    rows = rows[~((rows.vehicle_id == 4) & rows.time.between(110, 120))]
    # Two ids come back, one much later in the other lane and one at once somewhere else.
    rows["vehicle_id"] = rows.vehicle_id.replace({10: 1})
    again = car(2, 100, 20, 0, start_s=20.1, seconds=8)
    odd = pd.DataFrame(
        {"vehicle_id": [77, 78, None], "time": [3, 4, 5], "x": [5, None, 9], "y": 0, "length": 4}
    )
    table = pd.concat([rows, again, odd, rows[:5]]).sample(frac=1, random_state=1)
    result = the_change(table)
    assert result.rejected.reason.value_counts().to_dict() == {
        "repeats a vehicle and time": 5,
        "a position far off its track": 1,
        "a track of one point": 1,
        "no readable position": 1,
        "no vehicle id": 1,
    }
    assert result.summary["samples"] + len(result.rejected) == len(table)


def test_plates_are_not_exported(tracks, tmp_path):
    plated = tracks.assign(plate="ZQ" + (tracks.vehicle_id + 7000).astype(str))
    plated = plated.drop(columns="vehicle_id")
    path = the_change(plated).to_file(tmp_path / "out.gpkg")
    assert b"ZQ7001" not in path.read_bytes() + path.with_suffix(".html").read_bytes()
    assert the_change(plated, keep_ids=True).attempts.vehicle_id[0] == "ZQ7001"


def test_local_tracks_lie_on_local_roads_but_not_on_mapped_ones(tracks):
    line = gpd.GeoSeries.from_wkt(["LINESTRING (-150 1, 550 1)"])
    result = the_change(tracks, roads=gpd.GeoDataFrame({"id": [5]}, geometry=line))
    (piece,) = result.risk.query("attempts > 0").itertuples()
    assert (piece.segment_id, piece.direction, piece.from_m, result.risk.crs) == (5, 1, 250, None)
    result.explore().get_root().render()
    with pytest.raises(InputError, match="no CRS"):
        geobn.assess_lanes(tracks, line.set_crs(32632))
    with pytest.raises(InputError, match="No trajectory runs within"):
        geobn.assess_lanes(mapped(tracks), line.set_crs(32632).translate(601_000, 5_400_000))


def test_parked_cars_alone_are_refused(tracks):
    with pytest.raises(InputError, match="no vehicle drives"):
        geobn.assess_lanes(tracks.assign(x=np.sin(tracks.time) / 9 + 500 * tracks.vehicle_id, y=0))
