"""The default method against brute force and planted truth."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import shapely
from builders import ORIGIN, cameras, flows, grid, layer, sightings, two_ways
from hypothesis import given, settings
from hypothesis import strategies as st

from geobn import infer_routes

ENDS = {"A": (-100, 0, 90), "B": (700, 0, 90)}
ONE_DRIVE = sightings(("car", "A", 0), ("car", "B", 100))


def every_route(roads, start, end, limit):
    """(cost, links) of each walk between two links, by the manual's formula."""
    links = {}
    for road in roads.itertuples():
        a, b = road.geometry.coords
        links[road.segment_id, 1] = a, b, road.speed
        if road.oneway == "no":
            links[road.segment_id, -1] = b, a, road.speed
    found, waiting = [], [(0.0, (start,))]
    while waiting:
        cost, route = waiting.pop()
        if route[-1] == end:
            found.append((cost, route))
            continue
        a, b, _ = links[route[-1]]
        for link, (c, d, speed) in links.items():
            if c == b:
                turn = np.angle(complex(*np.subtract(d, c)) / complex(*np.subtract(b, a)))
                metres = math.dist(c, d) / 0.9996
                step = 0.06 * metres / (speed / 3.6) + abs(turn) + 5 * (d == a) + 0.05
                if cost + step < limit:
                    waiting.append((cost + step, (*route, link)))
    return sorted(found)


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_probabilities_match_enumerating_every_route(seed):
    random = np.random.default_rng(seed)
    inner = grid(4, 3)
    inner["oneway"] = np.where(random.random(len(inner)) < 0.3, "yes", "no")
    ends = layer([(-100, 0), (0, 0)], [(300, 200), (400, 200)], segment_id=[98, 99], oneway="yes")
    roads = pd.concat([inner, ends], ignore_index=True)
    roads["speed"] = random.uniform(20, 60, len(roads))
    result = infer_routes(roads, cameras(A=(-50, 0, 90), B=(350, 200, 90)), ONE_DRIVE)

    routes = every_route(roads, (98, 1), (99, 1), limit=24)
    chances = np.exp([-cost for cost, _ in routes])
    chances /= chances.sum()
    passes = Counter()
    for chance, (_, route) in zip(chances, routes, strict=True):
        for link in route:
            passes[link] += chance
    plausible = chances[:4][chances[:4] >= chances[0] / 100]
    assert result.paths.probability.tolist() == pytest.approx(plausible, abs=1e-3)
    assert result.gaps.probability.item() == pytest.approx(chances[0], abs=1e-3)
    for link, expected in flows(result).dropna().items():
        assert expected == pytest.approx(passes[link], abs=3e-3)
    for row in result.segment_probabilities("A", "B").itertuples():
        assert row.probability == pytest.approx(
            min(1, passes[row.segment_id, row.direction]), abs=3e-3
        )
    assert flows(result)[[link for link, share in passes.items() if share > 0.05]].notna().all()


def test_path_runs_from_camera_to_camera_on_the_roads_vertices():
    closed = pd.DataFrame({"segment_id": [2]})
    reverse = cameras(A=(700, 3, 270), B=(-100, 3, "W"))
    path = infer_routes(two_ways(), reverse, ONE_DRIVE, closures=closed).paths.geometry.item()
    expected = [(700, 0), (600, 0), (500, 60), (100, 60), (0, 0), (-100, 0)]
    assert shapely.get_coordinates(path) - ORIGIN == pytest.approx(np.array(expected), abs=0.01)


@pytest.mark.parametrize("ban", [{"from": [1], "to": [2]}, {"from": [1], "via": [2], "to": [4]}])
def test_route_never_takes_a_banned_turn(ban):
    roads = two_ways(oneway="yes")
    result = infer_routes(roads, cameras(**ENDS), ONE_DRIVE, turn_bans=pd.DataFrame(ban))
    assert flows(result)[3, 1] == pytest.approx(1)
    assert len(result.paths) == 1


@pytest.mark.parametrize("block_m", [10, 30, 40, 45, 50])
def test_short_blocks_do_not_diverge(block_m):
    side = 29 * block_m
    watched = cameras(A=(block_m / 2, 0, 90), B=(side - block_m / 2, side, 90))
    result = infer_routes(
        grid(30, 30, block_m, speed=30), watched, sightings(("car", "A", 0), ("car", "B", 400))
    )
    assert 0 < result.paths.probability.sum() <= 1
    expected = result.flows.expected_vehicles.fillna(0)
    assert expected.between(0, 1.01).all()
    assert (expected * result.flows.length).sum() == pytest.approx(2 * side, rel=0.3)


def test_a_very_long_gap_does_not_underflow():
    roads = layer(*[[(x, 0), (x + 1000, 0)] for x in range(0, 300_000, 1000)], speed=30)
    drive = sightings(("car", "A", 0), ("car", "B", 40_000))
    result = infer_routes(roads, cameras(A=(500, 0, 90), B=(299_500, 0, 90)), drive)
    assert result.gaps.probability.item() == pytest.approx(1, abs=1e-3)


def test_no_route_circles_a_roundabout_for_nothing():
    ring = [(40 * math.cos(a), 40 * math.sin(a)) for a in np.linspace(0, 2 * math.pi, 33)]
    arms = [(-200, 0), ring[16]], [ring[0], (200, 0)]
    roads = layer(*arms, ring[:17], [*ring[16:-1], ring[0]], oneway="yes", speed=50)
    result = infer_routes(roads, cameras(A=(-100, 0, 90), B=(100, 0, 90)), ONE_DRIVE)
    assert result.gaps.probability.item() > 0.99
    assert flows(result).max() < 1.01


@pytest.mark.parametrize("observed", [{"speed": [10]}, {"travel_time_s": [200]}, {"width": [2.5]}])
def test_observed_speed_and_width_move_traffic(observed):
    plain = flows(infer_routes(two_ways(), cameras(**ENDS), ONE_DRIVE))
    traffic = pd.DataFrame({"segment_id": [2], **observed})
    slowed = flows(infer_routes(two_ways(), cameras(**ENDS), ONE_DRIVE, traffic=traffic))
    assert slowed[3, 1] > plain[3, 1] + 0.15


def test_a_layers_own_widths_count():
    narrow = flows(infer_routes(two_ways(width=[7, 3, 7, 7]), cameras(**ENDS), ONE_DRIVE))
    assert narrow[2, 1] < flows(infer_routes(two_ways(), cameras(**ENDS), ONE_DRIVE))[2, 1] - 0.1


def test_peak_traffic_applies_at_peak_only():
    traffic = pd.DataFrame({"segment_id": 2, "time": ["08:00", "12:00"], "speed_kmh": [5, 40]})
    drives = sightings(
        ("noon", "A", 0), ("noon", "B", 99), ("peak", "A", 20_000), ("peak", "B", 20_099)
    )
    result = infer_routes(two_ways(), cameras(**ENDS), drives, traffic=traffic, keep_ids=True)
    metres = result.gaps.merge(result.paths, on="path_id").set_index("vehicle_id").length_m
    assert metres.round(-1).to_dict() == {"noon": 800, "peak": 830}


def week_of_traffic(read_rate, down_on=(), bend_share=0.0, seed=0):
    """Vehicles from A to B. Those on the straight road pass camera M."""
    random, rows = np.random.default_rng(seed), []
    for vehicle, start in enumerate(random.uniform(0, 7 * 86_400 - 200, 1400)):
        rows += [(vehicle, "A", start), (vehicle, "B", start + 100)]
        seen = random.random() >= bend_share and random.random() < read_rate
        if seen and start // 86_400 not in down_on:
            rows.append((vehicle, "M", start + 50))
    return sightings(*rows, start=pd.Timestamp("2024-05-13"))


WITH_MIDDLE = cameras(**ENDS, M=(300, 0, 90))


def test_silence_of_a_good_camera_points_to_the_other_road():
    result = infer_routes(two_ways(), WITH_MIDDLE, week_of_traffic(0.97, bend_share=0.15))
    assert flows(result)[3, 1] == pytest.approx(0.15 * 1400, rel=0.25)


def test_a_dead_camera_changes_nothing():
    reads = week_of_traffic(0)
    without = infer_routes(two_ways(), cameras(**ENDS), reads)
    result = infer_routes(two_ways(), WITH_MIDDLE, reads)
    assert flows(result).equals(flows(without))
    assert result.summary["read_rate"] is None
    assert result.cameras.status.tolist() == ["working", "working", "no_reads"]


def test_a_days_outage_leaves_that_days_routes_on_the_cameras_road():
    result = infer_routes(
        two_ways(), WITH_MIDDLE, week_of_traffic(0.95, down_on=[2]), keep_ids=True
    )
    gaps = result.gaps.merge(result.paths[["path_id", "length_m"]])
    that_day = gaps[gaps.from_time.dt.day == 15].query("from_camera == 'A' and to_camera == 'B'")
    assert len(that_day) > 150
    assert (that_day.length_m < 810).mean() > 0.99
    assert result.outages.camera_id.tolist() == ["M"]
    assert result.cameras.outage_hours[2] == pytest.approx(24, abs=1)
    assert result.summary["read_rate"] > 0.9


def test_simulated_town_gives_its_planted_read_rate_and_flows(town):
    result = infer_routes(town.roads, town.cameras, town.sightings)
    assert result.summary["read_rate"] == pytest.approx(0.9, abs=0.04)
    assert result.outages.empty
    watched = result.cameras.set_index("camera_id").segment_id
    driven = Counter()
    for plate, seen in town.sightings.query("vehicle_id != 'NOREAD'").groupby("vehicle_id"):
        route = town.driven[plate]
        first, last = (route.index(watched[seen.camera_id.iloc[i]]) for i in (0, -1))
        driven.update(route[first : last + 1] if last > first else [])
    found = result.flows.groupby("segment_id").expected_vehicles.sum()
    truth = pd.Series(driven).reindex(found.index, fill_value=0)
    assert (found - truth).abs().sum() / truth.sum() < 0.06


def test_directions_are_inferred_without_bearings(town):
    known = infer_routes(town.roads, town.cameras, town.sightings)
    blind = infer_routes(town.roads, town.cameras.drop(columns="bearing"), town.sightings)
    assert blind.cameras.direction_inferred.sum() > 15
    assert (blind.cameras.direction == known.cameras.direction).mean() > 0.95
    difference = (flows(blind).fillna(0) - flows(known).fillna(0)).abs().sum()
    assert difference / flows(known).sum() < 0.03


def test_one_camera_without_a_bearing_serves_both_directions():
    drives = sightings(("east", "A", 0), ("east", "B", 99), ("west", "B", 0), ("west", "A", 99))
    result = infer_routes(two_ways(), cameras(A=(-100, 0, None), B=(700, 0, None)), drives)
    assert flows(result)[1].tolist() == pytest.approx([1, 1], abs=0.01)
