"""What the traffic did around the riskiest pieces, as distance against time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from geobn.arrays import FloatArray
from geobn.lanes.extraction import Extraction
from geobn.lanes.guides import STATION_M
from geobn.results.style import INK, RED

SPOTS, REACH_M, SPAN_S = 3, 125.0, 120.0


@dataclass(frozen=True)
class HotSpot:
    title: str
    #: Rows of seconds, metres from the piece and speed, for both ends of each step.
    steps: FloatArray
    #: Seconds, metres and conflict.
    attempts: pd.DataFrame
    piece_m: float


def find_hot_spots(found: Extraction, risk: pd.DataFrame) -> list[HotSpot]:
    """The top pieces that lie apart, each in the two minutes with most of its conflicts."""
    traffic, attempts, shown = found.traffic, found.attempts, [np.inf]
    spots: list[HotSpot] = []
    along = traffic.s[attempts["sample"]]
    for piece in (
        risk[risk.attempts > 0].nsmallest(10 * SPOTS, "rank").dropna(subset="rank").itertuples()
    ):
        own = attempts[found.driving.attempt_piece == piece.Index]
        middle = float(np.quantile(along[own.index], 0.5, method="lower"))
        if len(spots) == SPOTS or min(abs(middle - each) for each in shown) < REACH_M:
            continue
        shown.append(middle)
        times = (own[own.conflict] if own.conflict.any() else own).time_s
        crowd = np.searchsorted(times, times + 0.8 * SPAN_S) - np.arange(len(times))
        start, scene = (
            times.iloc[crowd.argmax()] - 0.1 * SPAN_S,
            own.scene[times.index[crowd.argmax()]],
        )
        seen = np.flatnonzero(
            (abs(traffic.s - middle) < REACH_M)
            & (abs(traffic.time_s - start - SPAN_S / 2) < SPAN_S / 2)
        )
        guide = traffic.guides.guide[(np.append(traffic.s[seen], middle) // STATION_M).astype(int)]
        seen = seen[guide[:-1] == guide[-1]]
        seen = seen[(traffic.vehicles.scene == scene).to_numpy()[traffic.run[seen]]]
        marked = attempts["sample"].isin(seen)
        # About one point a second draws the same picture.
        seen = seen[np.diff(np.floor(traffic.time_s[seen]), prepend=np.nan) != 0]
        start = traffic.time_s[seen].min()
        rows = np.column_stack(
            [traffic.time_s[seen] - start, traffic.s[seen] - middle, traffic.speed_mps[seen]]
        )
        steps = np.stack([rows[:-1], rows[1:]], axis=1)[np.diff(traffic.run[seen]) == 0]
        marks = {"t": attempts.time_s - start, "s": along - middle, "conflict": attempts.conflict}
        title = f"Rank {piece.rank}: piece {piece.piece_id}, from {found.clock.describe(start)}"
        spots.append(HotSpot(title, steps, pd.DataFrame(marks)[marked], piece.to_m - piece.from_m))
    return spots


def draw_hot_spots(spots: list[HotSpot]) -> Figure:
    height_in = 2.5 * len(spots) + 0.5
    figure = Figure((9.5, height_in))
    axes = figure.subplots(len(spots), squeeze=False)[:, 0]
    figure.subplots_adjust(0.08, 0.5 / height_in, 0.88, 1 - 0.35 / height_in, hspace=0.33)
    fastest = max(3.6 * spot.steps[..., 2].max(initial=1) for spot in spots)
    for ax, spot in zip(axes, spots, strict=True):
        lines = LineCollection(list(spot.steps[..., :2]), cmap="viridis", lw=0.6, clim=(0, fastest))
        lines.set_array(3.6 * spot.steps[:, 0, 2])
        ax.add_collection(lines)
        ax.axhspan(-spot.piece_m / 2, spot.piece_m / 2, color=RED, alpha=0.08, lw=0)
        for conflict, label, colour in ((False, "Attempt", "white"), (True, "Conflict", RED)):
            marks = spot.attempts[spot.attempts.conflict == conflict]
            ax.scatter(marks.t, marks.s, 22, colour, edgecolors=INK, lw=0.6, zorder=3, label=label)
        ax.set(ylabel="Metres along", ylim=(-REACH_M, REACH_M))
        ax.set_title(spot.title, fontsize=10, loc="left")
    axes[-1].set_xlabel("Seconds")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="upper right", ncols=2, frameon=False)
    figure.colorbar(lines, figure.add_axes((0.9, 0.25, 0.015, 0.5)), label="Speed (km/h)")
    return figure
