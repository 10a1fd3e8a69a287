"""Turn video into trajectories, traffic and sightings."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geobn import cluster
from geobn.camera.job import load_roads, sees_roads
from geobn.camera.layers import view_notices, view_summary
from geobn.camera.tracking import layers
from geobn.camera.tracking.clips import PREVIEW, Clip, find_clips
from geobn.camera.tracking.following import Followed, follow
from geobn.camera.tracking.identities import COLUMNS, read_identities
from geobn.camera.tracking.options import TrackOptions
from geobn.camera.tracking.passages import find_passages
from geobn.camera.tracking.result import Tracks
from geobn.camera.tracking.timeline import Timeline, lay_out
from geobn.errors import InputError
from geobn.io.reader import read_table
from geobn.io.sources import Origin, existing_file, name_of, origin_of
from geobn.io.table import rejected_rows
from geobn.jobs import Progress, Source, no_progress, portion
from geobn.network.graph import RoadGraph
from geobn.network.result import Network

MOST_HIDDEN = 0.2


def track_vehicles(
    video: Source, points: Source, *, progress: Progress = no_progress, **options: Any
) -> Tracks:
    """Turn video into trajectories on the map, traffic on each road, and sightings.

    Parameters
    ----------
    video
        The path of a video, or of a folder of them.
    points
        Anything that `project_camera` takes or returns. For videos from several cameras, a folder
        of files that are named as each camera's videos begin.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn track``, such as ``roads=network`` or ``detector="neural"``.
    """
    settings = TrackOptions(**options)
    progress(0.0, "Fitting the view")
    clips = find_clips(video, points, settings)
    network = load_roads(settings)
    _check_before_the_work(clips, network, settings)
    followed = _follow_all(clips, settings, portion(progress, 0.05, 0.9))

    progress(0.9, "Counting")
    timeline = lay_out(clips, followed)
    trajectories = layers.trajectory_layer(timeline)
    views = [view for view, _, _ in timeline.cameras()]
    results = {
        "trajectories": trajectories,
        "tracks": layers.track_layer(timeline, trajectories),
        **layers.calibration_layers(timeline),
        "rejected": pd.concat(
            [rejected_rows(view.points.table for view in views), *(f.rejected for f in followed)],
            ignore_index=True,
        ),
    }
    if network:
        results |= _on_roads(timeline, results, network.graph, settings)
    summary = _summary(timeline, followed, results, settings)
    return Tracks(
        layers=results,
        summary=summary,
        options=settings,
        inputs=_origins(clips, settings) | (network.inputs if network else {}),
        model={"cameras": [view.record() for view in views]},
        notices=[
            *(each for view in views for each in view_notices(view)),
            *_notices(summary, timeline),
        ],
        timeline=timeline,
        network=network,
    )


def _check_before_the_work(
    clips: list[Clip], network: Network | None, options: TrackOptions
) -> None:
    if options.identities is not None:
        read_table(options.identities, "identities", COLUMNS, encoding=options.encoding)
    if network and not any(sees_roads(clip.view, network, options.snap_m) for clip in clips):
        raise InputError(
            f"{name_of(options.roads, 'roads')}: no road is in view. Check that the roads cover "
            "the place, and the control points' CRS."
        )


def _follow_all(clips: list[Clip], options: TrackOptions, progress: Progress) -> list[Followed]:
    model = options.model and existing_file(options.model)[0].absolute()
    lean = replace(options, roads=None, identities=None, tracks=None, model=model)
    followed: list[Followed] = []

    def within_clip(fraction: float, step: str) -> None:
        progress((len(followed) + fraction) / len(clips), step)

    with cluster.connect(options.scheduler) as workers:
        for each in workers.map(
            follow, clips, lean, no_progress if options.scheduler else within_clip
        ):
            followed.append(each)
            within_clip(0, "Tracking")
    return followed


def _on_roads(
    timeline: Timeline, results: dict[str, pd.DataFrame], graph: RoadGraph, options: TrackOptions
) -> dict[str, pd.DataFrame]:
    passages = {
        view.points.camera_id: find_passages(rows[rows.moving], view, graph, options.snap_m)
        for view, rows, _ in timeline.cameras()
    }
    visits = pd.concat([each.visits for each in passages.values()], ignore_index=True)
    tracks = layers.with_entries(results["tracks"], visits, graph)
    added = {
        "tracks": tracks,
        "traffic": layers.traffic_layer(timeline, passages, graph, options.interval_s),
        "cameras": layers.camera_layer(passages, graph),
    }
    if options.identities is not None:
        vehicle_of, table = read_identities(options.identities, tracks, options.encoding)
        added["sightings"] = layers.sighting_table(timeline, tracks, visits, vehicle_of, graph)
        added["rejected"] = pd.concat(
            [results["rejected"], rejected_rows([table])], ignore_index=True
        )
    return added


def _origins(clips: list[Clip], options: TrackOptions) -> dict[str, Origin]:
    origins = {}
    for role in ("video", "points", "tracks"):
        sources = [getattr(clip, role) for clip in clips if getattr(clip, role) is not None]
        distinct = list({name_of(each, role): each for each in sources}.values())
        for n, source in enumerate(distinct, 1):
            origins[f"{role} {n}" if len(distinct) > 1 else role] = origin_of(source, role)
    given = {role: getattr(options, role) for role in ("identities", "model")}
    return origins | {
        role: origin_of(each, role) for role, each in given.items() if each is not None
    }


def _summary(
    timeline: Timeline,
    followed: list[Followed],
    results: dict[str, pd.DataFrame],
    options: TrackOptions,
) -> dict[str, Any]:
    tracks, trusted = results["tracks"], results["trajectories"].trusted
    speeds = tracks.speed_kmh[tracks.moving]
    stems = [f"_{clip.video.stem}" if len(timeline.clips) > 1 else "" for clip in timeline.clips]
    summary = {
        "detector": "imported"
        if options.tracks is not None
        else "neural"
        if options.neural
        else "motion",
        "videos": len(followed),
        "frames": sum(each.frames for each in followed),
        "duration_s": round(float(sum(each.duration_s for each in followed)), 3),
        "paused_s": round(float(sum(each.paused_s for each in followed)), 1),
        "tracks": len(tracks),
        "moving_tracks": len(speeds),
        "classes": tracks["class"].value_counts().to_dict(),
        "median_speed_kmh": round(float(speeds.median()), 1) if len(speeds) else None,
        "trusted_share": round(float(trusted.mean()), 4) if len(trusted) else None,
        "hidden_share": _hidden_share(timeline.rows),
        "tracks_left_out": dict(sum((Counter(each.dropped) for each in followed), Counter())),
        "camera_shift_px": round(float(max(each.largest_shift_px for each in followed)), 1),
        "cameras": [view_summary(view) for view, _, _ in timeline.cameras()],
        "previews": [stem + PREVIEW for stem in stems if options.preview],
        "rejected": len(results["rejected"]),
    }
    if "traffic" in results:
        summary["tracks_on_roads"] = int(tracks.entry_segment.notna().sum())
    if "sightings" in results:
        summary["sightings"] = len(results["sightings"])
    return summary


def _hidden_share(rows: pd.DataFrame) -> float:
    """How much of the tracks' time was spent in a shared blob, seen doubtfully, or unseen."""
    steps = rows[rows.step_s > 0]
    seen = steps.clear & (steps.step_s < 1.5 * steps.step_s.quantile(0.9))
    return round(float(np.average(~seen, weights=steps.step_s)), 3) if len(steps) else 0.0


def _notices(summary: dict[str, Any], timeline: Timeline) -> list[str]:
    notices, moving = [], summary["moving_tracks"]
    if not moving:
        notices.append("No moving vehicle was found. Look at a preview, or try the other detector.")
    if (off := moving - summary.get("tracks_on_roads", moving)) > 0.1 * moving:
        notices.append(
            f"{off:,} of {moving:,} moving tracks follow no road in a permitted direction, and are "
            "not counted. Check the roads' one-way codes, and their lines on the frame."
        )
    if len(summary["cameras"]) > 1 and len({clip.start for clip in timeline.clips}) == 1:
        notices.append(
            "All cameras are taken to start at the same moment. If they did not, put each video's "
            "start in its name: north_2024-05-17_08-15-30.mp4."
        )
    if summary["hidden_share"] > MOST_HIDDEN:
        notices.append(
            f"Vehicles were hidden, or merged with others, for {summary['hidden_share']:.0%} of "
            "their time in view, so counts may be some percent off. Check a preview; from the side "
            "the neural detector may do better."
        )
    if summary["paused_s"]:
        notices.append(
            f"The recording pauses for {summary['paused_s']:,.0f} s in all. Flows take the road to "
            "have been empty then, as it is for a camera that records only movement."
        )
    if "sightings" in summary:
        notices.append(
            "The sightings table holds your vehicle ids with exact times. Share it with care."
        )
    if summary["rejected"]:
        notices.append(
            f"Input rows left out: {summary['rejected']:,}. The rejected table says why."
        )
    return notices
