import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from geobn.traffic.smoothing import smooth_tracks


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_fit_matches_weighted_polyfit_at_uneven_times(seed):
    random = np.random.default_rng(seed)
    track = np.sort(random.integers(3, size=70_000 if seed % 5 == 0 else 90))
    time = np.cumsum(random.uniform(0.05, 0.4, len(track)))
    xy = 4e6 + random.normal(size=(len(track), 2)).cumsum(axis=0)
    position, velocity = smooth_tracks(track, time, xy, 1.0)
    for row in np.r_[0:90:7, 32_765:32_771] % len(track):
        near = (track == track[row]) & (abs(time - time[row]) < 1)
        lag = time[near] - time[row]
        slope, level = np.polyfit(lag, xy[near] - 4e6, 1, w=np.sqrt(1 - lag**2))
        np.testing.assert_allclose(velocity[row], slope, atol=1e-6)
        np.testing.assert_allclose(position[row] - 4e6, level, atol=1e-6)


def test_sparse_samples_keep_their_place_and_a_lone_one_has_no_speed():
    xy = np.array([[0.0, 0], [20, 0], [40, 0], [7, 7]])
    position, velocity = smooth_tracks(np.array([0, 0, 0, 1]), np.array([0.0, 2, 4, 1]), xy, 0.5)
    np.testing.assert_allclose(position, xy, atol=1e-9)
    np.testing.assert_allclose(velocity[:, 0], [10, 10, 10, np.nan])
