"""What is written, and what must never be."""

import json
import re
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
from builders import cameras, sightings, two_ways
from geopandas.testing import assert_geodataframe_equal

from geobn import InputError, OutputError, infer_routes, load_network
from geobn.io import deferred
from geobn.routes.result import Routes


@pytest.fixture(scope="module")
def routes(town):
    return infer_routes(town.roads, town.cameras, town.sightings)


@pytest.fixture(scope="module")
def written(routes, tmp_path_factory):
    return routes.to_file(tmp_path_factory.mktemp("result") / "out.gpkg")


def test_geopackage_has_the_promised_layers_styles_and_record(written, town):
    promised = {
        "paths": "path_id from_camera to_camera rank probability",
        "gaps": "vehicle_id from_camera to_camera from_time to_time status path_id probability",
        "flows": "segment_id direction expected_vehicles vehicles_per_day",
        "cameras": "camera_id segment_id snap_m reads matched_share read_rate",
        "rejected": "input row reason",
        "model": "json",
    }
    styles = gpd.read_file(written, layer="layer_styles").set_index("f_table_name").styleQML
    for name, columns in promised.items():
        assert set(columns.split()) <= set(pyogrio.read_info(written, layer=name)["fields"])
        aliased = {
            alias.get("field") for alias in ElementTree.fromstring(styles[name]).iter("alias")
        }
        assert set(columns.split()) <= aliased
    assert gpd.read_file(written, layer="flows").crs == town.roads.crs
    run = gpd.read_file(written, layer="geobn_run").iloc[0]
    assert (run.format_version, json.loads(run.options)["method"]) == (1, "posterior")
    assert all(len(each["sha256"]) == 64 for each in json.loads(run.inputs).values())


def test_each_pair_has_up_to_four_ranked_paths(routes):
    for _, paths in routes.paths.groupby(["from_camera", "to_camera"]):
        assert paths["rank"].tolist() == [1, 2, 3, 4][: len(paths)]
        assert paths.probability.is_monotonic_decreasing
        assert paths.probability.sum() <= 1 + 1e-9


def test_no_plate_or_exact_time_is_written_by_default(written, routes):
    for text in (written.read_bytes(), written.with_suffix(".html").read_bytes()):
        assert not re.search(rb"SIM\d{5}", text)
    gaps = gpd.read_file(written, layer="gaps")
    assert gaps.vehicle_id.str.fullmatch(r"trip \d+").all()
    assert gaps.from_time.equals(gaps.from_time.dt.round("15min"))
    assert "SIM" not in repr(routes) + json.dumps(routes.summary)


def test_one_vehicles_trips_get_different_numbers():
    reads = sightings(
        *[("car", name, at) for name, at in zip("ABAB", (0, 99, 9000, 9099), strict=True)]
    )
    gaps = infer_routes(two_ways(), cameras(A=(-100, 0, 90), B=(700, 0, 90)), reads).gaps
    assert gaps.vehicle_id.nunique() == 3


def test_a_file_without_a_header_does_not_leak_its_first_plate(town, tmp_path):
    town.sightings.to_csv(tmp_path / "reads.csv", header=False, index=False)
    with pytest.raises(InputError, match="no column") as raised:
        infer_routes(town.roads, town.cameras, tmp_path / "reads.csv")
    assert "SIM" not in str(raised.value)


def test_the_same_input_gives_the_same_bytes(town, written, tmp_path):
    again = infer_routes(town.roads, town.cameras, town.sightings).to_file(tmp_path / "out.gpkg")
    first = infer_routes(town.roads, town.cameras, town.sightings).to_file(tmp_path / "first.gpkg")
    assert again.read_bytes() == first.read_bytes()
    assert again.with_suffix(".html").read_bytes() == written.with_suffix(".html").read_bytes()


def test_paths_written_in_parts_are_whole(town, routes, tmp_path, monkeypatch):
    monkeypatch.setattr(deferred, "ROWS_AT_ONCE", 20)
    path = infer_routes(town.roads, town.cameras, town.sightings).to_file(tmp_path / "out.gpkg")
    assert len(routes.paths) > 3 * deferred.ROWS_AT_ONCE
    assert_geodataframe_equal(gpd.read_file(path, layer="paths"), routes.paths)


def test_users_text_stays_text(tmp_path):
    nasty = "<script>alert(`${1}`)</script> $x^$ '; DROP TABLE gaps; --"
    watched = cameras(A=(-100, 0, 90), B=(700, 0, 90)).assign(camera_id=[nasty, "B"])
    reads = sightings((nasty, nasty, 0), (nasty, "B", 99))
    result = infer_routes(two_ways(name=nasty), watched, reads, vehicle=nasty)
    assert "&lt;script&gt;alert" in result.report()
    for page in (result.report(), result._repr_html_(), result.explore().get_root().render()):
        assert "script>alert" not in page
        assert "script\\u003ealert" not in page
    assert gpd.read_file(result.to_file(tmp_path / "o.gpkg"), layer="gaps").from_camera[0] == nasty


def test_report_and_maps_fetch_nothing(routes):
    assert not re.search(r'(src|href)="(?!data:)', routes.report())
    assert "tile_layer" not in routes.explore().get_root().render()
    labels = [line.get_label() for line in routes.plot().lines]
    assert {"Not observed", "Working"} <= set(labels)


def test_destinations_are_protected(routes, tmp_path):
    two_ways().to_file(roads := tmp_path / "roads.gpkg")
    with pytest.raises(OutputError, match="one of the inputs"):
        load_network(roads).to_file(roads, overwrite=True)
    with pytest.raises(OutputError, match="--overwrite"):
        routes.to_file(roads)
    with pytest.raises(OutputError, match="folder does not exist"):
        routes.to_file(tmp_path / "missing/out.gpkg")
    with pytest.raises(OutputError, match=r"\.gpkg"):
        routes.to_file(tmp_path / "out.shp")
    with closing(sqlite3.connect(roads)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("SELECT * FROM roads")
        with pytest.raises(OutputError, match="open in another program"):
            routes.to_file(roads, overwrite=True)


@pytest.mark.parametrize(
    ("fault", "seen"),
    [(OSError(28, "No space"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_result_whole(fault, seen, routes, tmp_path, monkeypatch):
    def fail(_):
        raise fault

    (old := tmp_path / "out.gpkg").write_text("the old result")
    monkeypatch.setattr(Routes, "report", fail)
    with pytest.raises(seen):
        routes.to_file(old, overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "out.gpkg": "the old result"
    }


def test_frames_given_as_input_are_not_changed(town):
    before = [each.copy() for each in (town.roads, town.cameras, town.sightings)]
    infer_routes(town.roads, town.cameras, town.sightings)
    for frame, copy in zip((town.roads, town.cameras, town.sightings), before, strict=True):
        pd.testing.assert_frame_equal(frame, copy)
