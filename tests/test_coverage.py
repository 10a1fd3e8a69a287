"""Blind zones and proposed cameras."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from builders import cameras, flows, grid, layer, sightings, two_ways

from geobn import InputError, assess_coverage, infer_routes

ENDS = cameras(A=(-100, 0, 90), B=(700, 0, 90))


def drives(count, pair="AB"):
    return sightings(
        *[(f"{pair}{n}", at, 99 * i) for n in range(count) for i, at in enumerate(pair)]
    )


def test_a_fork_has_the_doubt_and_gain_that_can_be_worked_out_by_hand():
    roads = two_ways(oneway="yes")
    usual = flows(infer_routes(roads, ENDS, drives(1)))[3, 1]
    bend = 0.5 * usual + 0.5 / (1 + ((1 - usual) / usual) ** 0.25)
    result = assess_coverage(roads, ENDS, drives(100), add=1)
    both_km = roads.length[1:3].sum() / 1000
    zone, camera = result.blind_zones.iloc[0], result.proposed_cameras.iloc[0]
    assert zone.vehicles == pytest.approx(100)
    assert zone.uncertain_vehicles == pytest.approx(100 * bend, abs=0.5)
    assert zone.wrong_km == pytest.approx(zone.uncertain_vehicles * both_km, rel=0.01)
    # On the bend it misses a tenth of the few; on the straight, a tenth of the many.
    assert (camera.segment_id, camera.bearing) == (3, pytest.approx(90, abs=0.5))
    assert camera.gain == pytest.approx(0.9 * zone.wrong_km, rel=0.01)


def test_zones_are_ranked_by_uncertain_traffic_not_by_traffic():
    other = two_ways().assign(segment_id=[5, 6, 7, 8], geometry=lambda r: r.translate(0, 2000))
    plain = layer([(-200, 4000), (0, 4000)], [(0, 4000), (800, 4000)], segment_id=[9, 10])
    roads = pd.concat([two_ways(), other, plain]).assign(oneway="yes")
    more = cameras(C=(-100, 2000, 90), D=(700, 2000, 90), E=(-100, 4000, 90), F=(700, 4000, 90))
    reads = pd.concat([drives(10), drives(50, "CD"), drives(500, "EF")])
    result = assess_coverage(roads, pd.concat([ENDS, more]), reads, add=5)
    assert result.blind_zones.vehicles[:3].tolist() == pytest.approx([50, 10, 500])
    assert result.proposed_cameras.segment_id.tolist() == [7, 3]
    assert "Only 2 of 5" in result.notices[0]


@pytest.mark.parametrize("given_as", ["option", "cameras", "layer", "calibration"])
def test_footprints_are_not_blind(given_as, tmp_path):
    boxes = layer(shapely.box(-150, -9, -50, 9), shapely.box(650, -9, 750, 9))
    seen = boxes.assign(camera_id=["A", "B"], bearing=90)
    ENDS.to_file(
        path := tmp_path / "cameras.gpkg",
        layer="cameras" if given_as == "layer" else "control_points",
    )
    seen.to_file(path, layer="footprint")
    inputs = {"option": {"cameras": ENDS, "footprints": seen}, "cameras": {"cameras": seen}}
    result = assess_coverage(
        two_ways(), sightings=drives(5), **inputs.get(given_as, {"cameras": path})
    )
    assert result.blind_roads.length.sum() == pytest.approx(two_ways().length.sum() - 200, abs=0.1)
    assert result.blind_zones.intersection(seen.union_all()).area.sum() < 0.01
    assert result.blind_zones.road_km.sum() == pytest.approx(result.summary["blind_km"], abs=0.01)


def test_a_fork_in_full_view_leaves_no_doubt():
    seen = layer(shapely.box(-10, -20, 610, 80))
    result = assess_coverage(two_ways(oneway="yes"), ENDS, drives(9), footprints=seen, add=1)
    assert result.summary["wrong_km"] == 0
    assert result.proposed_cameras.empty


@pytest.mark.parametrize("with_sightings", [True, False])
def test_proposals_can_be_used_as_cameras_and_are_repeatable(town, with_sightings, tmp_path):
    reads = town.sightings if with_sightings else None
    result = assess_coverage(town.roads, town.cameras, reads, add=8)
    path = result.to_file(tmp_path / "out.gpkg")
    proposed = gpd.read_file(path, layer="proposed_cameras")
    assert proposed["rank"].tolist() == list(range(1, 9))
    assert 0 < proposed.gain.sum() < result.summary["wrong_km"]
    both = pd.concat([town.cameras, proposed[town.cameras.columns]])
    snapped = infer_routes(town.roads, both, town.sightings, skip_check=True).cameras.tail(8)
    columns = ["segment_id", "direction"]
    assert (snapped[columns].to_numpy() == proposed[columns].to_numpy()).all()
    assert b"SIM0" not in path.read_bytes()
    again = assess_coverage(town.roads, town.cameras, reads, add=8).to_file(tmp_path / "again.gpkg")
    assert again.read_bytes() == path.read_bytes()
    roads = result.blind_roads
    assert roads.intersects(result.blind_zones.geometry[roads.zone - 1], align=False).all()
    assert np.isnan(result.blind_zones.query("not observed").vehicles).all()


def test_one_camera_is_enough_to_start_from(tmp_path):
    result = assess_coverage(grid(6, 6), cameras(A=(50, 0, 90)), add=3)
    assert result.summary["basis"] == "simulated_ends"
    assert len(result.proposed_cameras) == 3
    assert result.to_file(tmp_path / "out.gpkg").exists()


def test_results_with_nothing_blind_or_nothing_routed_can_be_written(tmp_path):
    all_seen = assess_coverage(two_ways(), ENDS, footprints=layer(shapely.box(-300, -9, 900, 99)))
    parked = assess_coverage(two_ways(), ENDS, sightings(("car", "A", 0), ("car", "B", 9e3)), add=2)
    assert all_seen.blind_zones.empty
    assert not parked.blind_zones.observed.any()
    for number, result in enumerate([all_seen, parked]):
        assert result.to_file(tmp_path / f"{number}.gpkg").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"add": 1.5}, "whole number"),
        ({"add": -1}, "between"),
        ({"footprints": ENDS}, "polygon layer"),
        ({"footprints": layer(shapely.box(0, 900, 9, 909))}, "covers no road"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        assess_coverage(two_ways(), ENDS, **options)
