"""The published methods against the paper's own tables."""

import numpy as np
import pandas as pd
import pytest
from builders import cameras, flows, layer, sightings, two_ways

from geobn import infer_routes, traffic
from geobn.routes import paper

# Table 3: seen, road grade, smoothness, motion vector, density.
TABLE_3 = {
    2: (0, 0.692, 0.355, 1, 0.572), 3: (0, 0.787, 0.258, 0.653, 0.626),
    15: (0, 0.086, 0.378, 0.97, 0.747), 16: (0, 0.086, 0.639, 0.875, 0.751),
    19: (0, 0.913, 0.425, 0.095, 0.371), 20: (0, 0.184, 0.331, 0.851, 0.712),
    21: (1, 0.987, 0.445, 1, 0.579), 22: (0, 0.021, 0.314, 0.944, 0.702),
    24: (0, 0.692, 0.403, 0.75, 0.742), 25: (0, 0.877, 0.367, 1, 0.319),
    26: (0, 0.678, 0.387, 0.849, 0.701), 27: (0, 0.963, 0.436, 1, 0.66),
    28: (0, 0.103, 0.53, 0.853, 0.92), 29: (0, 0.957, 0.481, 1, 0.986),
    30: (0, 0.11, 0.68, 0.843, 0.901), 31: (0, 0.11, 0.681, 0.552, 0.869),
    36: (0, 0.016, 0.341, 0.376, 0.929),
}  # fmt: skip
ENDS = cameras(A=(-100, 0, 90), B=(700, 0, 90))


def percentages(roads, weights):
    rows = np.array([TABLE_3[road] for road in roads])
    return 100 * paper.turn_probabilities(
        rows[:, 1:], rows[:, 0] == 1, np.ones(len(rows), bool), weights
    )


@pytest.mark.parametrize(
    "junction",
    [
        {2: 57.10, 3: 42.89},
        {15: 40.28, 24: 38.50, 36: 21.20},
        {16: 51.59, 22: 48.40},
        {25: 52.43, 26: 47.56},
        {27: 55.26, 28: 44.73},
        {29: 55.47, 30: 44.52},
        {19: 17.17, 20: 35.54, 21: 100},
    ],
)
def test_table_5_proposed_method(junction):
    assert percentages(junction, paper.WEIGHTS[1]) == pytest.approx(
        list(junction.values()), abs=0.02
    )


@pytest.mark.parametrize(
    "junction", [{2: 52.97, 3: 47.03}, {16: 54.27, 22: 45.73}, {29: 41.92, 30: 31.01, 31: 27.07}]
)
def test_table_5_traditional_method(junction):
    assert percentages(junction, None) == pytest.approx(list(junction.values()), abs=0.02)


def test_factors():
    assert paper.road_grade(np.array([6.0, 23, 40])).tolist() == [0, 0.5, 1]
    assert paper.motion_vector(np.radians([0, 120, 180])) == pytest.approx([1, 0.5, 0])
    assert paper.relative_density(np.array([10.0, 15, 30])).tolist() == [1, 0.75, 0]
    assert traffic.density_per_km(np.array(600), np.array(30)) == 20
    # Two vehicles over 1 km, in 1 and in 3 minutes.
    assert traffic.mean_speed_kmh(np.zeros(2, int), np.array([60.0, 20]), np.ones(2), 1) == 30


@pytest.mark.parametrize(
    ("limit", "speed", "expected"),
    [(80, 10, 1 / 8), (80, 45, 3 / 4), (60, 32.5, 5 / 8), (50, 20, 3 / 8), (40, 17.5, 3 / 8),
     (30, 10, 1 / 4), (70, 90, 1), (15, 15, 1)],
)  # fmt: skip
def test_congestion_follows_table_1(limit, speed, expected):
    assert traffic.smoothness(np.array([speed]), np.array([limit])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("method", "start", "options", "weights"),
    [
        ("paper", "2024-07-01 12:00", {}, (0.124, 0.155, 0.639, 0.082)),
        ("paper", "2024-07-01 08:00", {}, (0.143, 0.209, 0.556, 0.092)),
        ("paper", "2024-07-01 06:00Z", {}, (0.143, 0.209, 0.556, 0.092)),
        ("paper", "2024-07-01 06:00Z", {"timezone": "UTC"}, (0.124, 0.155, 0.639, 0.082)),
        ("paper", "2024-07-01 12:00", {"peak_hours": "11:30-13"}, (0.143, 0.209, 0.556, 0.092)),
        ("traditional", "2024-07-01 08:00", {}, (1, 1, 1, 1)),
    ],
)
def test_a_whole_walk_by_hand(method, start, options, weights):
    roads = two_ways(width=[10, 6, 14, 10], speed=50, oneway="yes")
    counts = pd.DataFrame({"segment_id": [2, 3], "speed": [20, 40], "flow": [600, 200]})
    drive = sightings(("car", "A", 0), ("car", "B", 100), start=pd.Timestamp(start))
    result = infer_routes(roads, ENDS, drive, method=method, traffic=counts, **options)
    straight, bend = np.dot(weights, (0, 3 / 8, 1, 0)), np.dot(weights, (1, 7 / 8, 1, 1))
    assert result.gaps.probability.item() == pytest.approx(bend / (straight + bend))
    assert flows(result).dropna().to_dict() == {(1, 1): 1, (3, 1): 1, (4, 1): 1}


def test_a_walk_into_a_dead_end_is_reported_as_failed():
    round_about = [(0, 0), (0, 200), (300, 200)], [(300, 200), (600, 0)]
    roads = layer([(-200, 0), (0, 0)], [(0, 0), (400, 0)], *round_about, [(600, 0), (800, 0)])
    result = infer_routes(
        roads, ENDS, sightings(("car", "A", 0), ("car", "B", 100)), method="paper"
    )
    assert result.gaps.status.tolist() == ["failed"]
    assert result.paths.empty
    assert flows(result).isna().all()
    assert "failed" in result.report()
