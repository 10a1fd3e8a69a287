"""Which way vehicles passed cameras that have no bearing.

Each trip is a hidden Markov chain over its cameras' two views. How often each camera sees each
direction is learned along the way, so one that only faces north is found out.
"""

import numpy as np

from geobn.arrays import BoolArray, FloatArray, IntArray, members
from geobn.routes.cameras import Views
from geobn.routes.sightings import Reads

ROUNDS = 5
# How closely a camera is thought to be mapped to its carriageway.
POSITION_ERROR_M = 8.0
# The reads that the position is worth, against those seen.
PRIOR_READS = 2.0
_TINY = 1e-30


def direction_shares(
    reads: Reads,
    views: Views,
    gap: IntArray,
    routed: BoolArray,
    cost: FloatArray,
    facing: FloatArray | None,
) -> tuple[FloatArray, FloatArray]:
    """For each gap, the probability of each view at its start with each view at its end.

    Also how often each camera sees each view, for the next part of the reads to start from.
    """
    before = reads.before[gap]
    fit = np.exp(-(cost - cost.min(axis=(1, 2), keepdims=True)).clip(max=50)) * np.isfinite(cost)
    snap_m = np.append(views.snap_m, np.inf)[views.of_camera]
    further_m = snap_m - np.where(views.of_camera[:, :1] >= 0, snap_m[:, :1], 0)
    nearness = _normalised(np.exp(-further_m / POSITION_ERROR_M))

    # A stop says little about direction, so trips are chained by their routed gaps alone.
    drives = np.flatnonzero(routed)
    opens = np.diff(before[drives], prepend=-2) != 1
    place = np.arange(len(drives)) - np.flatnonzero(opens)[np.cumsum(opens) - 1]
    stages = [drives[rows] for rows in members(place)]
    matched = np.union1d(before[drives], before[drives] + 1)

    rounds, facing = (ROUNDS, nearness) if facing is None else (1, facing)
    for _ in range(rounds):
        prior = facing[reads.camera]
        forward, backward = prior.copy(), prior.copy()
        for rows in stages:
            onward = np.einsum("gi,gij->gj", forward[before[rows]], fit[rows])
            forward[before[rows] + 1] = _normalised((onward + _TINY) * prior[before[rows] + 1])
        for rows in reversed(stages):
            earlier = np.einsum("gij,gj->gi", fit[rows], backward[before[rows] + 1])
            backward[before[rows]] = _normalised((earlier + _TINY) * prior[before[rows]])
        belief = _normalised((forward * backward / prior.clip(_TINY))[matched])
        counts = [np.bincount(reads.camera[matched], each, len(facing)) for each in belief.T]
        facing = _normalised(np.column_stack(counts) + PRIOR_READS * nearness)
    joint = (forward[before, :, None] * backward[before + 1, None, :] + _TINY) * fit
    return joint / joint.sum(axis=(1, 2), keepdims=True), facing


def _normalised(rows: FloatArray) -> FloatArray:
    return rows / rows.sum(axis=1, keepdims=True).clip(1e-300)
