"""Finding lanes and attempts, against planted truth and traffic small enough to work out."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from traffic import CRS, ORIGIN, agreement, background, car, mapped, swerve

import geobn
from geobn.demo.expressway import Expressway
from geobn.lanes.formats import read_samples
from geobn.lanes.manoeuvres import find_attempts
from geobn.lanes.options import LaneOptions
from geobn.lanes.placing import place_tracks
from geobn.lanes.surroundings import Surroundings, start_variables
from geobn.lanes.survey import read_survey, survey_columns
from geobn.lanes.variables import MEASURES


@pytest.mark.parametrize(
    "road",
    [
        Expressway(seed=1),
        Expressway(seed=5, drift_m=0.55),
        Expressway(seed=2, radius_m=130, keep_left=True, noise_m=0.15, drift_m=0.4),
        Expressway(seed=3, radius_m=1e6, lanes=2, noise_m=0.25, eagerness=0.02),
    ],
)
def test_planted_changes_and_aborts_are_found_among_drift_and_noise(road):
    tracks, truth = road.simulate()
    result = geobn.assess_lanes(tracks)
    assert (truth.outcome == "aborted").sum() >= 25
    assert min(agreement(result.attempts, truth, "completed")) >= 0.97
    assert min(agreement(result.attempts, truth, "aborted")) >= 0.9
    assert len(result.lanes) == 2 * road.lanes


def test_planted_risky_stretch_ranks_first_on_a_map_that_is_metres_off():
    road = Expressway(seed=4)
    s = np.arange(0, 801, 10.0)
    xy = road.position(s, 3 + 2.0 * (s == 300)) + ORIGIN
    lines = [shapely.LineString(part) for part in (xy[:31], xy[30:][::-1])]
    stub = shapely.LineString([xy[30], xy[30] + [0, 200]])
    roads = gpd.GeoDataFrame({"id": [7, 8, 9]}, geometry=[*lines, stub], crs=CRS)
    risk = geobn.assess_lanes(mapped(road.simulate()[0]), roads.to_crs(4326)).risk
    top = risk[risk["rank"] == 1].to_crs(CRS).iloc[0]
    planted = shapely.Point(road.position(np.array([525.0]), np.zeros(1))[0] + ORIGIN)
    assert (top.segment_id, top.direction) == (8, -1)
    assert top.geometry.distance(planted) < 10
    assert top.risk_low < top.risk < top.risk_high
    far_up_the_stub = risk[(risk.segment_id == 9) & (risk.from_m > 0)]
    assert far_up_the_stub.risk.isna().all()
    assert set(far_up_the_stub.risk_class) == {"not_observed"}


def test_traffic_that_keeps_its_lanes_makes_no_attempt(tmp_path):
    tracks, _ = Expressway(eagerness=0, seconds=120, noise_m=0.15, drift_m=0.4).simulate()
    result = geobn.assess_lanes(tracks)
    assert result.attempts.empty
    assert (result.risk.risk.dropna() == 0).all()
    assert (result.risk.risk_high.dropna() > 0).all()
    assert result.summary["skill"] == {}
    assert "too few events" in result.notices[0]
    result.to_file(tmp_path / "none.gpkg")


def test_vehicle_km_is_the_distance_driven_even_beside_a_parked_car():
    parked = car("p", 200, 0, -4, seconds=60)
    tracks = pd.concat([background(), parked])
    tracks[["x", "y"]] += np.random.default_rng(0).normal(0, 0.1, (len(tracks), 2))
    driven = background().groupby("vehicle_id").x.agg(np.ptp).sum() / 1000
    assert geobn.assess_lanes(tracks).risk.vehicle_km.sum() == pytest.approx(driven, rel=0.01)


def scene(*others, change=None, **ego):
    """A car at 20 m/s that moves one lane left, from 5 s to 9 s."""
    y = change or swerve(5, 4, 3.5)
    own = car("ego", 0, 20, y, **ego)
    attempts = geobn.assess_lanes(pd.concat([background(), own, *others])).attempts
    return attempts[attempts.vehicle_id == "ego"]


def test_variables_are_those_of_the_instant_that_the_attempt_starts():
    others = car("a", 30, 22, 3.5, length=10), car("b", -40, 21, 3.5), car("d", 50, 18, 0)
    (found,) = scene(*others).itertuples()
    t = found.start_time
    assert t == pytest.approx(5 + 4 / np.pi * np.arccos(0.6), abs=0.15)
    sideways = 3.5 * np.pi / 8 * np.sin(np.pi * (t - 5) / 4)
    expected = {
        "speed": 20, "leader_speed": 22, "follower_speed": 21, "ahead_speed": 18,
        "leader_gap": 30 + 2 * t - 7.3, "follower_gap": 40 - t - 4.6, "ahead_gap": 50 - 2 * t - 4.6,
        "headway": 70 + t + 2.7, "leader_closing": -2, "follower_closing": 1,
        "room": 40 - t - 4.6 - 1, "sideways_speed": sideways, "acceleration": 0,
        "angle": np.degrees(np.arctan(sideways / 20)),
    }  # fmt: skip
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected, abs=0.1)
    assert (found.side, found.outcome, found.conflict) == ("left", "completed", False)
    assert found.time == pytest.approx(7, abs=0.15)


def test_no_neighbour_is_a_state_of_its_own():
    (found,) = scene(car("a", 30, 20, 3.5)).itertuples()
    assert np.isinf([found.follower_gap, found.follower_speed, found.headway]).all()
    assert found.room == pytest.approx(25.4, abs=0.1)


def braking(start_s, rate):
    return lambda t: (
        -rate / 2 * (t - start_s).clip(0, 2) ** 2 - 2 * rate * (t - start_s - 2).clip(0)
    )


@pytest.mark.parametrize(
    ("other", "cause", "measure", "value"),
    [
        # At 10 s, three seconds after the crossing, 6 m are left and close at 5 m/s.
        (car("b", -60.6, 25, 3.5), "time to collision", "ttc_s", 1.2),
        (car("b", -12.6, 20, 3.5), "post-encroachment time", "pet_s", 0.4),
        (car("a", 10.6, 20, 3.5), "post-encroachment time", "pet_s", 0.3),
        (car("b", -30, 20, 3.5, surge=braking(7, 4)), "hard braking", "braking_mps2", 4),
        (car("b", -114.6, 30, 3.5), "required deceleration", "drac_mps2", 5),
    ],
)
def test_each_conflict_measure_matches_its_arithmetic(other, cause, measure, value):
    (found,) = scene(other).itertuples()
    assert found.conflict
    assert cause in found.conflict_by
    assert getattr(found, measure) == pytest.approx(value, rel=0.12)


def test_an_abort_is_a_conflict_only_when_it_was_forced():
    out_and_back = swerve(5, 4, 1.3, back=True)
    forced = scene(car("b", -2, 20, 3.5), change=out_and_back)
    free = scene(car("b", -40, 20, 3.5), change=out_and_back)
    assert forced[["outcome", "conflict_by"]].values.tolist() == [["aborted", "forced abort"]]
    assert free[["outcome", "conflict"]].values.tolist() == [["aborted", False]]


def test_a_track_that_ends_midway_is_cut_off_and_a_slow_drift_is_nothing():
    assert scene(seconds=6.8).outcome.tolist() == ["cut_off"]
    assert scene(change=swerve(0, 24, 0.85, back=True), seconds=24).empty


def test_a_move_towards_the_verge_is_no_attempt():
    assert scene(change=swerve(5, 4, -1.3, back=True)).empty


def test_a_simulator_that_jumps_between_lanes_once_a_second_is_followed():
    own = car("ego", 0, 20, lambda t: 3.5 * (t > 7))
    tracks = pd.concat([background(), own]).query("time % 1 == 0")
    found = geobn.assess_lanes(tracks).attempts
    assert found[["vehicle_id", "side", "outcome"]].values.tolist() == [
        ["ego", "left", "completed"]
    ]


@pytest.mark.parametrize("slope", [0.02, 0.05, 0.15])
@pytest.mark.parametrize("joins", [True, False])
def test_a_ramp_that_joins_or_leaves_by_a_taper_is_no_lane_change(slope, joins):
    ramp = pd.concat(car(f"r{i}", 0, 20, 0, start_s=202.0 + 6 * i, seconds=25) for i in range(30))
    ramp["y"] = -slope * ((300 - ramp.x) if joins else (ramp.x - 200)).clip(0)
    tracks = pd.concat([background(each=40), ramp])
    for table in (tracks, tracks.assign(lane=np.select([tracks.y < -1, tracks.y > 2], [7, 1], 2))):
        assert geobn.assess_lanes(table).attempts.empty


def test_the_road_follows_the_few_who_keep_their_lanes_where_most_change():
    tracks = pd.concat(
        car(f"v{i}", 0, 20, swerve(8, 4, 3.5) if i % 4 else 3.5 * (i % 8 == 0), start_s=5 * i)
        for i in range(40)
    )
    assert geobn.assess_lanes(tracks).attempts.outcome.tolist() == ["completed"] * 30


def test_turning_into_a_side_street_across_a_lane_is_no_lane_change():
    turning = pd.concat(car(f"t{i}", 0, 8, 0, start_s=9.0 * i, seconds=30) for i in range(10))
    angle = ((turning.x - 120) / 12).clip(0, np.pi / 2)
    turning["y"] = 12 * (1 - np.cos(angle)) + (turning.x - 120 - 6 * np.pi).clip(0)
    turning["x"] = turning.x.clip(upper=120) + 12 * np.sin(angle)
    assert geobn.assess_lanes(pd.concat([background(30), turning])).attempts.empty


def test_renumbered_lanes_are_no_lane_change_and_ids_date_a_real_one():
    tracks = pd.concat([background(), car("ego", 0, 20, swerve(5, 4, 3.5))])
    tracks["lane"] = (tracks.y > 2.2).astype(int) + (tracks.x > 253)
    (found,) = geobn.assess_lanes(tracks).attempts.itertuples()
    by_ids = tracks.time[(tracks.vehicle_id == "ego") & (tracks.y > 2.2)].min()
    assert (found.vehicle_id, found.time) == ("ego", pytest.approx(by_ids))


@settings(max_examples=6)
@given(st.floats(0, 360), st.booleans())
def test_turning_the_survey_changes_nothing_and_a_mirror_swaps_the_sides(degrees, mirror):
    tracks = pd.concat([background(), car("ego", 0, 20, swerve(5, 4, 3.5)), car("b", -30, 20, 3.5)])
    turned = (tracks.x + 1j * tracks.y * (-1 if mirror else 1)) * np.exp(1j * np.radians(degrees))
    result = geobn.assess_lanes(tracks.assign(x=np.real(turned), y=np.imag(turned)))
    (found,) = result.attempts.itertuples()
    assert found.side == ("right" if mirror else "left")
    assert found.follower_gap == pytest.approx(25.4, abs=0.05)


def test_a_ring_road_is_followed_all_the_way_round():
    ring = Expressway(seed=6, radius_m=100, length_m=700, seconds=150)
    tracks, truth = ring.simulate()
    assert min(agreement(geobn.assess_lanes(tracks).attempts, truth, "completed")) >= 0.85


def test_nothing_after_the_start_and_the_smoothing_window_changes_the_variables():
    tracks, _ = Expressway(seed=7, seconds=100).simulate()
    options = LaneOptions(smoothing_s=0.5)

    def placed(table):
        samples = read_samples(table, survey_columns(options), None)
        return place_tracks(read_survey(samples, options))

    def variables(traffic):
        attempts = find_attempts(traffic, options.trigger)
        table = start_variables(Surroundings(traffic), attempts)
        ids = traffic.vehicles.vehicle_id.to_numpy()[attempts.run]
        return table.set_index([ids, attempts.start_s.round(3)])

    whole = placed(tracks)
    before = variables(whole)
    assert len(before) >= 20
    for vehicle, start_s in before.index[8::6]:
        # The road is found from the whole survey, so the shorter one is laid on the same road.
        kept = whole.time_s <= start_s + 1e-6
        shorter = placed(tracks[tracks.time <= start_s + 0.5 + 1e-6])
        ids = whole.vehicles.vehicle_id.to_numpy()[whole.run[kept]]
        cut = replace(
            whole,
            run=np.unique(whole.run[kept], return_inverse=True)[1],
            vehicles=whole.vehicles[whole.vehicles.vehicle_id.isin(ids)].reset_index(drop=True),
            **{
                n: getattr(whole, n)[kept]
                for n in ("time_s", "s", "d", "speed_mps", "leftward_mps")
            },
        )
        exact = variables(cut).loc[vehicle, start_s]
        pd.testing.assert_series_equal(exact, before.loc[vehicle, start_s])
        # From raw positions alone, only the lanes' own estimate differs.
        own = variables(shorter).loc[vehicle].iloc[-1]
        for name in MEASURES.keys() - {"density"}:
            assert own[name] == pytest.approx(exact[name], abs=1.0), name
