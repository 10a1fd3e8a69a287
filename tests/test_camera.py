import json

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import geobn
from geobn.cli.main import main

SIZE = (1280, 720)
UTM, ORIGIN = "EPSG:32632", np.array([678_150.0, 5_405_300.0])
BLANK = np.zeros((*SIZE[::-1], 3), np.uint8)
INTRINSICS = np.array([[900.0, 0, 640], [0, 900, 360], [0, 0, 1]])
SPREAD = np.array([(x, y) for y in (14, 20, 30, 48) for x in (-0.55 * y, -1, 0.3 * y, 0.6 * y)])


def photograph(ground, pitch=22.0, distortion=(0, 0, 0, 0), height=10.0):
    """OpenCV's own projection, from a camera above the origin that looks north."""
    turn = np.array([np.radians(90 + pitch), 0, 0])
    shift = -cv2.Rodrigues(turn)[0] @ [0, 0, height]
    flat = np.column_stack([ground, np.zeros(len(ground))])
    return cv2.projectPoints(flat, turn, shift, INTRINSICS, np.array(distortion, float))[0][:, 0]


def table(ground=SPREAD, noise_px=0.0, seed=0, **camera):
    pixels = photograph(ground, **camera)
    pixels += np.random.default_rng(seed).normal(0, noise_px, pixels.shape)
    return pd.DataFrame(np.hstack([pixels, ground + ORIGIN]), columns=["pixel_x", "pixel_y", *"xy"])


def project(points, frame=BLANK, **options):
    return geobn.project_camera(frame, points, **{"crs": UTM} | options)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
def test_exact_points_project_within_a_millimetre_both_ways(crs):
    points = table()
    layer = gpd.GeoDataFrame(
        points.iloc[:, :2], geometry=gpd.points_from_xy(points.x, points.y, crs=UTM)
    )
    view = geobn.project_camera(BLANK, layer.to_crs(crs))
    others = np.random.default_rng(1).uniform([-7, 14], [7, 60], (50, 2))
    found = view.to_map(photograph(others))
    in_utm = pyproj.Transformer.from_crs(crs, UTM, always_xy=True).transform(*found.T)
    assert np.abs(np.transpose(in_utm) - ORIGIN - others).max() < 1e-3
    assert np.abs(view.to_pixels(found) - photograph(others)).max() < 1e-3
    assert view.footprint.crs == crs
    assert (view.summary["quality"], view.summary["lens"], view.notices) == ("good", "none", [])


@pytest.mark.parametrize(("name", "limit"), [("frame0", 0.33), ("frame0_measurement", 0.30)])
def test_ingolstadt_leave_one_out_error(shared, name, limit):
    path = shared / f"data/cameras/ingolstadt/{name}.png.points"
    view = project(path, np.zeros((1080, 1920), np.uint8))
    assert len(view.control_points) == view.summary["points"] == len(pd.read_csv(path))
    assert view.summary["residual_rms_m"] < view.summary["leave_one_out_rms_m"] <= limit
    assert view.summary["quality"] == "good"


def test_dresden_is_weak_although_it_fits(shared):
    folder = shared / "data/cameras/dresden"
    view = geobn.project_camera(folder / "frame.png", folder / "control_points.otrfpts")
    assert view.summary["residual_rms_m"] < 0.3
    assert view.summary["leave_one_out_max_m"] == pytest.approx(16.7, abs=0.1)
    assert view.summary["quality"] == "weak"
    assert "weak" in view.notices[0]


def test_the_newer_georeferencer_format_states_its_crs(shared):
    path = shared / "data/cameras/points/with_crs_line.points"
    view = geobn.project_camera(np.zeros((1000, 1000), np.uint8), path)
    assert view.control_points.crs.to_epsg() == 4326
    assert len(view.control_points) + len(view.rejected) == 43


def test_leave_one_out_is_what_a_fit_without_the_point_gives():
    points = table(noise_px=1)
    missed = project(points).control_points.leave_one_out_m
    for row in (0, 7, 15):
        found = project(points.drop(row)).to_map(points.iloc[row, :2])[0]
        assert np.hypot(*(found - points.iloc[row, 2:])) == pytest.approx(missed[row], abs=2e-3)


def test_the_error_bound_holds_about_as_often_as_it_says():
    places, held = np.array([[0.0, 18], [8, 40], [-20, 60]]), []
    for seed in range(40):
        points = table(SPREAD[[0, 3, 5, 6, 8, 11, 12, 15]], 1.5, seed)
        points[["x", "y"]] += np.random.default_rng(seed + 99).normal(0, 0.1, (8, 2))
        view, pixels = project(points), photograph(places)
        error = np.hypot(*(view.to_map(pixels) - ORIGIN - places).T)
        held.append(error / view.calibration.error_m(pixels))
    assert np.mean(np.array(held) <= 1) >= 0.92
    assert np.median(held) > 0.15


def test_four_points_cannot_be_checked():
    view = project(table(SPREAD[[0, 3, 12, 15]]))
    assert view.summary["quality"] == "unchecked"
    assert view.control_points.leave_one_out_m.isna().all()
    assert view.trusted.empty
    assert "cannot be checked" in view.report()


@pytest.mark.parametrize("extra", [[], [(6, 20)]])
def test_collinear_points_are_refused(extra):
    with pytest.raises(geobn.InputError, match="collinear"):
        project(table(np.array([(0.1 * y, y) for y in range(15, 50, 6)] + extra), 0.7))


@given(st.integers(0, 15), st.floats(0, 6.28), st.floats(4, 3000))
def test_a_blunder_is_named_and_left_out(row, angle, metres):
    points = table(noise_px=0.7, seed=row)
    points.loc[row, ["x", "y"]] += metres * np.array([np.cos(angle), np.sin(angle)])
    view = project(points)
    assert view.summary["blunders"] == [str(row + 1)]
    assert f"point {row + 1} is a blunder" in view.notices[0]
    assert view.summary["leave_one_out_rms_m"] < 0.3


def test_two_swapped_points_are_both_named():
    points = table(noise_px=0.7)
    points.loc[[2, 9], ["x", "y"]] = points.loc[[9, 2], ["x", "y"]].to_numpy()
    assert project(points).summary["blunders"] == ["3", "10"]


def test_the_view_is_clipped_below_a_horizon_inside_the_frame():
    view = project(table(SPREAD * 1.6, pitch=8), max_m_per_px=0.8)
    assert np.isnan(view.to_map([640, 100])).all()
    assert np.isnan(view.to_pixels(ORIGIN - [0, 30])).all()
    footprint = view.footprint.geometry[0]
    far = footprint.bounds[3] - ORIGIN[1]
    assert footprint.is_valid
    assert footprint.bounds[1] > ORIGIN[1]
    step_px = np.diff(photograph(np.array([[0, far], [0, far + 0.8]]), pitch=8)[:, 1])
    assert abs(step_px[0]) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("lens", ["auto", "900,900,640,360,-0.25,0.06,0.001,0"])
def test_lens_distortion_is_removed(lens):
    distortion = (-0.25, 0.06, 0.001, 0)
    points = table(noise_px=0.3, distortion=distortion)
    steps = np.array([[-10.0, 16], [-8, 16], [-1, 16], [1, 16]])

    def worst_length_error(view):
        found = view.to_map(photograph(steps, distortion=distortion))
        assert np.allclose(view.to_pixels(found), photograph(steps, distortion=distortion))
        return np.abs(np.hypot(*(found[1::2] - found[::2]).T) / 2 - 1).max()

    assert worst_length_error(project(points, lens="none", keep_blunders=True)) > 0.05
    assert worst_length_error(project(points, lens=lens)) < 0.01


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_the_geotiff_shows_a_mark_where_it_lies(tmp_path, crs):
    frame = np.full_like(BLANK, 90)
    square = np.array([[3, 24], [4, 24], [4, 25], [3, 25.0]])
    cv2.fillPoly(
        frame, [np.round(16 * (photograph(square) - 0.5)).astype("int32")], (255, 0, 0), shift=4
    )
    points = table()
    places = gpd.points_from_xy(points.x, points.y, crs=UTM).to_crs(crs)
    view = project(gpd.GeoDataFrame(points.iloc[:, :2], geometry=places), frame)
    view.to_file(tmp_path / "view.gpkg")
    with rasterio.open(tmp_path / "view.tif") as raster:
        red, _, _, alpha = raster.read()
        middle = gpd.GeoSeries(
            [shapely.Point(raster.xy(*np.argwhere(red > 170).mean(axis=0)))], crs=raster.crs
        )
        assert raster.colorinterp[3].name == "alpha"
        opaque = (alpha == 255).sum() * np.prod(raster.res)
    assert middle.to_crs(UTM)[0].distance(shapely.Point(ORIGIN + square.mean(axis=0))) < 0.05
    assert opaque == pytest.approx(view.footprint.geometry[0].area, rel=0.01)


def test_a_saved_calibration_serves_as_points_at_any_resolution(tmp_path):
    lens = "900,900,640,360,-0.2"
    first = project(table(distortion=(-0.2, 0, 0, 0)), lens=lens, camera_id="Gate")
    saved = first.to_file(tmp_path / "gate.gpkg")
    for points in (saved, first):
        again = geobn.project_camera(BLANK[::2, ::2], points)
        assert again.summary["camera_id"] == "Gate"
        assert np.abs(again.to_map([50, 300]) - first.to_map([100, 600])).max() < 1e-4
    with pytest.raises(geobn.InputError, match="made for a frame of 1280 x 720"):
        geobn.project_camera(BLANK[:, :900], saved)


def test_roads_are_drawn_where_the_camera_sees_them():
    road = shapely.LineString(ORIGIN + np.array([[2, -50], [2, 500]]))
    view = project(table(), roads=gpd.GeoDataFrame(geometry=[road], crs=UTM))
    (line,) = [each for each in view.plot_frame().lines if each.get_label() == "Road centre line"]
    assert np.abs(view.to_map(line.get_xydata())[:, 0] - ORIGIN[0] - 2).max() < 0.01


def test_the_command_reads_georeferencer_points_and_counts_those_switched_off(tmp_path):
    rows = [f"{x},{y},{u},{-v},{int(n != 2)},0,0,0" for n, u, v, x, y in table().itertuples()]
    header = [
        f"#CRS: {pyproj.CRS(UTM).to_wkt()}",
        "mapX,mapY,sourceX,sourceY,enable,dX,dY,residual",
    ]
    (tmp_path / "a.points").write_text("\r\n".join(header + rows))
    cv2.imwrite(str(tmp_path / "a.jpg"), BLANK)
    paths = [str(tmp_path / name) for name in ("a.jpg", "a.points", "a.gpkg")]
    done = CliRunner().invoke(main, ["camera", *paths[:2], "-o", paths[2], "--json"])
    assert json.loads(done.output)["points"] == 15
    assert gpd.read_file(paths[2], layer="rejected").row.tolist() == [5]
    assert {path.suffix for path in tmp_path.iterdir()} >= {".gpkg", ".html", ".tif"}


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (table().head(3), {}, "at least four"),
        (table(), {"crs": None}, "no CRS"),
        (table().assign(pixel_x=lambda t: 2 * t.pixel_x), {}, "outside the frame"),
        (table().iloc[:, 2:], {}, "both its pixel and its place"),
        (table(), {"lens": "wide"}, "--lens"),
        (table(), {"max_m_per_px": 0.002}, "nothing of the view is left"),
    ],
)
def test_bad_points_get_a_message(points, options, message):
    with pytest.raises(geobn.InputError, match=message):
        project(points, **options)


def test_swapped_axes_are_noticed():
    points = table().rename(columns={"x": "y", "y": "x"})
    assert "mirror image" in project(points, crs="EPSG:3857").notices[0]
