"""Calibration error, counts and speeds on rendered video, and speed beside OpenCV's own tools."""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from common import best_time, data_folder, run_command

import geobn
from geobn.demo.street import simulate_street
from geobn.demo.video import DRONE, POLE, Shot, film

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from filming import CRS, ORIGIN, beside_truth, roads

SEEDS = (201, 202, 203)
SCENES = {
    "Shaking drone, 4 lanes": (DRONE, {}),
    "Shaking drone, 4 lanes, queue": (DRONE, {"red_s": (15, 35)}),
    "Gantry, 4 lanes at 90 km/h": (Shot((-30, 0, 9), (0, 0)), {"speed_mps": 25, "reach_m": 130}),
    "Pole, 2 lanes": (POLE, {"lanes": 1, "reach_m": 90}),
    "Pole, 4 lanes": (POLE, {"reach_m": 90}),
    "Pole, 2 lanes, queue": (POLE, {"lanes": 1, "reach_m": 90, "red_s": (15, 35)}),
    "Across 4 lanes from the side": (Shot((-8, -30, 14), (0, 0)), {}),
}


def calibration(data: Path) -> None:
    frame = np.zeros((1080, 1920), np.uint8)
    for path in sorted((data / "cameras/ingolstadt").iterdir()):

        def project(path: Path = path) -> dict:
            return geobn.project_camera(frame, path, crs="EPSG:32632").summary

        summary = project()
        print(
            f"Ingolstadt, {summary['points']} points: leave-one-out RMS "
            f"{summary['leave_one_out_rms_m']:.3f} m, in {1000 * best_time(project):.0f} ms"
        )


def dresden(data: Path) -> None:
    folder = data / "cameras/dresden"
    inputs = folder / "cars_cyclist.mp4", folder / "control_points.otrfpts"
    theirs = geobn.track_vehicles(*inputs, tracks=folder / "cars_cyclist.ottrk")
    moving = theirs.trajectories.vehicle_id.isin(theirs.tracks.track[theirs.tracks.moving])
    for detector in ("motion", "neural"):
        ours = geobn.track_vehicles(*inputs, detector=detector).trajectories
        pairs = theirs.trajectories[moving].merge(ours, on=["time", "class"])
        pairs["apart_m"] = pairs.geometry_x.distance(pairs.geometry_y)
        both = pairs.groupby(["vehicle_id_x", "class", "vehicle_id_y"])
        means = both[["apart_m", "speed_x", "speed_y"]].mean().sort_values("apart_m")
        for (_, kind, _), row in means.groupby(level=0).head(1).iterrows():
            print(
                f"Dresden, {detector}: {kind} {row.apart_m:.2f} m from OpenTrafficCam's, "
                f"at {3.6 * row.speed_y:.1f} against {3.6 * row.speed_x:.1f} km/h"
            )


def accuracy(folder: Path) -> None:
    for name, (shot, traffic) in SCENES.items():
        true = counted = tracks = 0
        errors, misses, hidden = [], [], []
        for seed in SEEDS:
            street = simulate_street(70, fps=10, seed=seed, **traffic)
            film(folder / "a.mp4", street, shot, seed=seed)
            points = shot.control_points(ORIGIN)
            result = geobn.track_vehicles(folder / "a.mp4", points, crs=CRS, roads=roads())
            true += street.vehicle[np.cos(street.heading) * street.x > 0].nunique()
            counted += result.traffic.vehicles.sum()
            hidden.append(result.summary["hidden_share"])
            tracks += len(result.tracks)
            pairs = beside_truth(result, street)
            speeds = pairs.groupby("vehicle_id")[["speed", "speed_true"]].mean()
            errors += (speeds.speed / speeds.speed_true - 1).abs().tolist()
            misses += pairs.miss_m.tolist()
        print(
            f"{name}: {true} vehicles, {counted} counted ({counted / true - 1:+.1%}), {tracks} "
            f"tracks; speed error {np.mean(errors):.1%}, position {np.median(misses):.2f} m, "
            f"hidden {np.mean(hidden):.0%}",
            flush=True,
        )


def opencv_blobs(path: Path, every: int, size: tuple[int, int]) -> None:
    """The usual recipe, up to its boxes: no stabilising, tracking or mapping."""
    video, background = cv2.VideoCapture(path), cv2.createBackgroundSubtractorMOG2()
    while video.grab():
        if video.get(cv2.CAP_PROP_POS_FRAMES) % every == 0:
            image = cv2.resize(video.retrieve()[1], size, interpolation=cv2.INTER_AREA)
            mask = cv2.medianBlur(background.apply(image), 3)
            outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            list(map(cv2.boundingRect, outlines))


def speed(folder: Path, seconds: int = 30) -> None:
    video, points = folder / "a.mp4", folder / "points.csv"
    for name, shot in (("drone", DRONE), ("pole", POLE)):
        film(video, simulate_street(seconds, fps=30, headway_s=3), shot)
        shot.control_points(ORIGIN).to_csv(points)
        command = ["track", video, points, "--crs", CRS, "-o", folder / "a.gpkg", "--overwrite"]
        took = {
            "geobn in Python": best_time(lambda: geobn.track_vehicles(video, points, crs=CRS), 2),
            "geobn command": run_command(*command)[0],
            "MOG2, every frame": best_time(lambda: opencv_blobs(video, 1, (1280, 720)), 1),
            "MOG2, 10 a second at 640": best_time(lambda: opencv_blobs(video, 3, (640, 360)), 2),
        }
        print(f"720p {name}:", ", ".join(f"{k} {seconds / s:.1f}x" for k, s in took.items()))
    start = time.perf_counter()
    geobn.track_vehicles(video, points, crs=CRS, detector="neural")
    print(f"720p neural, with loading: {seconds / (time.perf_counter() - start):.2f}x real time")


def growth(folder: Path) -> None:
    shot = Shot(DRONE.position, DRONE.target, (640, 360), shake=DRONE.shake)
    shot.control_points(ORIGIN).to_csv(folder / "points.csv")
    for seconds in (60, 600):
        film(folder / "a.mp4", simulate_street(seconds, fps=10), shot)
        inputs = folder / "a.mp4", folder / "points.csv", "--crs", CRS
        took, peak_gb, _ = run_command("track", *inputs, "-o", folder / "a.gpkg", "--overwrite")
        print(f"{seconds} s of video: {took:.1f} s, {peak_gb:.2f} GB")


if __name__ == "__main__":
    data = data_folder(__doc__)
    calibration(data)
    dresden(data)
    with tempfile.TemporaryDirectory() as scratch:
        for part in (accuracy, speed, growth):
            part(Path(scratch))
