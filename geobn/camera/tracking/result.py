"""The result of ``geobn track``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from geobn.camera.calibration import Calibration
from geobn.camera.drape import drape
from geobn.camera.result import accuracy_sentence
from geobn.camera.tracking import styles
from geobn.camera.tracking.options import JOB, TrackOptions
from geobn.camera.tracking.preview import write_preview
from geobn.camera.tracking.timeline import Timeline
from geobn.camera.video import first_frame
from geobn.network.result import Network
from geobn.results.report import Section
from geobn.results.result import Result
from geobn.results.style import Style

MOST_DRAWN, MOST_CAMERAS, MOST_ROWS = 300, 12, 200
_DETECTORS = {
    "motion": "Vehicles were found by their motion. Those that stay side by side, or queue, as "
    "seen from the side can merge and be missed. Classes are guessed from size and speed.",
    "neural": "Vehicles were recognised by a neural detector. It can miss small and hidden ones.",
    "imported": "The boxes were made by another tool.",
}


@dataclass(eq=False, repr=False, kw_only=True)
class Tracks(Result):
    """Layers ``trajectories``, ``tracks``, ``rejected`` and those of the calibration.

    With ``roads``, also ``traffic`` and ``cameras``; with ``identities``, also ``sightings``.
    """

    job = JOB
    map_layers = ("footprint", "tracks")
    aliases: ClassVar[dict[str, str]] = styles.ALIASES

    options: TrackOptions
    timeline: Timeline
    network: Network | None

    def beside(self) -> dict[str, Callable[[Path], None]]:
        clips, rows = self.timeline.clips, self.timeline.rows
        files: dict[str, Callable[[Path], None]] = {}
        if len(self.summary["cameras"]) == 1:
            files[".tif"] = lambda path: drape(first_frame(clips[0].video), clips[0].view).to_file(
                path
            )
        for n, ending in enumerate(self.summary["previews"]):
            files[ending] = partial(write_preview, clips[n], rows[rows["clip"] == n], self.options)
        return files

    def styles(self) -> dict[str, Style]:
        return styles.STYLES

    def headline(self) -> list[str]:
        summary = self.summary
        classes = ", ".join(f"{name}: {n:,}" for name, n in list(summary["classes"].items())[:8])
        lines = [
            f"{summary['tracks']:,} tracks in {summary['duration_s']:,.0f} s of video"
            + (f" ({classes})." if classes else ".")
        ]
        if summary["median_speed_kmh"] is not None:
            lines[0] += (
                f" The {summary['moving_tracks']:,} that moved had a median speed of "
                f"{summary['median_speed_kmh']:.1f} km/h."
            )
        if "traffic" in self.layers:
            lines.append(
                f"{summary['tracks_on_roads']:,} were on a road, and are counted at "
                f"{len(self.cameras):,} places, one for each segment and direction."
            )
        if "sightings" in self.layers:
            lines.append(f"{summary['sightings']:,} sightings are ready for geobn routes.")
        return [*lines, *map(accuracy_sentence, summary["cameras"][:MOST_CAMERAS])]

    def sections(self) -> list[Section]:
        views = [self._view(*each[:2]) for each in self.timeline.cameras()[:MOST_CAMERAS]]
        tracks = self.tracks.iloc[:: 1 + len(self.tracks) // MOST_DRAWN]
        on_map = self.map_section(
            "Tracks on the map",
            "Each line follows the middle of a vehicle."
            if len(tracks) == len(self.tracks)
            else f"{len(tracks)} of the tracks, spread over the period.",
            [*self.styled("footprint"), (tracks, styles.STYLES["tracks"])],
            focus=tracks,
        )
        return [*self._traffic(), *views, on_map, self._trust()]

    def _view(self, view: Calibration, rows: pd.DataFrame) -> Section:
        from geobn.camera.figures import draw_frame

        video = next(
            clip.video for clip in self.timeline.clips if clip.camera_id == view.points.camera_id
        )
        ax = draw_frame(first_frame(video), view, self.network and self.network.segments.geometry)
        drawn = rows[rows.track % (1 + rows.track.nunique() // MOST_DRAWN) == 0]
        pixels = view.from_metres(drawn[["x", "y"]].to_numpy())
        breaks = np.flatnonzero(np.diff(drawn.track)) + 1
        ax.plot(
            *np.insert(pixels, breaks, np.nan, axis=0).T,
            color="#ff4fd8",
            lw=0.8,
            alpha=0.8,
            zorder=1.5,
        )
        return Section(
            f"Tracks seen by {view.points.camera_id}",
            ["Tracks, in pink, should run along the lanes."],
            figure=ax.get_figure(root=True),
        )

    def _traffic(self) -> list[Section]:
        if "traffic" not in self.layers:
            return []
        labels = {
            "camera_id": "Camera",
            "segment_id": "Segment",
            "direction": "Direction",
            "time": "From",
            "vehicles": "Counted",
            "flow": "Per hour",
            "interval": "95% interval",
            "speed_kmh": "km/h",
            "density": "Per km",
            "congestion_index": "Congestion",
        }
        rows = self.traffic.head(MOST_ROWS).astype({"segment_id": "str"})
        rows["interval"] = [
            f"{a:,.0f} to {b:,.0f}" for a, b in zip(rows.flow_low, rows.flow_high, strict=True)
        ]
        caption = (
            "Motor vehicles are counted once, where the camera sees each road best. The interval "
            "allows for chance arrivals, not for missed vehicles. Congestion runs from 0, at the "
            "speed limit, to 10."
        )
        more = [f"These are the first {MOST_ROWS} rows."] * (len(self.traffic) > MOST_ROWS)
        return [Section("Traffic", [caption, *more], rows[list(labels)].rename(columns=labels))]

    def _trust(self) -> Section:
        summary = self.summary
        paragraphs = [
            _DETECTORS[summary["detector"]]
            + " Before quoting a count, check a few minutes of a preview video by eye."
        ]
        if summary["trusted_share"] is not None:
            paragraphs.append(
                f"{summary['trusted_share']:.0%} of positions lie where the calibration holds to "
                f"{self.options.tolerance_m:g} m."
            )
        if summary["camera_shift_px"]:
            paragraphs.append(
                f"Camera movement of up to {summary['camera_shift_px']:.0f} pixels was removed."
            )
        dropped = pd.DataFrame(
            summary["tracks_left_out"].items(), columns=["Left out as", "Tracks"]
        )
        return Section("How far to trust it", paragraphs, dropped)
