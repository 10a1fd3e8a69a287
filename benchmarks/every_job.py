"""Every job through Python, the command line and QGIS, on simulated inputs of two sizes.

GEOBN_QGIS names a conda environment with QGIS; without it that column is left out.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
from common import best_time, run_command

import geobn
from geobn.cli.running import JOBS
from geobn.demo.crashes import simulate_crashes, simulate_lots
from geobn.demo.expressway import Expressway
from geobn.demo.street import simulate_street
from geobn.demo.town import CRS, ORIGIN, simulate_town
from geobn.demo.video import DRONE, Shot, film

ROOT = Path(__file__).resolve().parents[1]
SEED = 77


def write_inputs(folder: Path, scale: int) -> dict[str, dict[str, object]]:
    """Roads, reads, crashes, lots, rows, frames and pixels all grow with the scale."""
    side = scale**0.5
    town = simulate_town(
        seed=SEED, blocks=round(16 * side), cameras=20 * scale, trips=2000 * scale, known=1
    )
    town.roads.to_file(roads := folder / "roads.gpkg")
    town.cameras.to_csv(cameras := folder / "cameras.csv", index=False)
    town.sightings.to_csv(sightings := folder / "reads.csv", index=False)
    lots = simulate_lots(town.roads, 40 * scale, SEED)
    lots.to_file(sites := folder / "lots.gpkg")
    records = simulate_crashes(lots, lots.index.to_numpy() < 4, 2000 * scale, SEED)
    records.to_csv(crashes := folder / "crashes.csv", index=False)
    driven = Expressway(seconds=240 * scale, seed=SEED).simulate()[0]
    driven.to_csv(trajectories := folder / "trajectories.csv", index=False)

    shot = Shot(DRONE.position, DRONE.target, (640, 360), focal=0.7)
    film(video := folder / "clip.mp4", simulate_street(30 * scale, seed=SEED, fps=10), shot)
    table = shot.control_points(ORIGIN)
    table.to_csv(points := folder / "points.csv", index=False)
    table[["pixel_x", "pixel_y"]] *= 2 * side
    table.to_csv(marks := folder / "marks.csv", index=False)
    frame = cv2.VideoCapture(str(video)).read()[1]
    cv2.imwrite(
        str(image := folder / "frame.png"), cv2.resize(frame, None, fx=2 * side, fy=2 * side)
    )
    watched = {"roads": roads, "cameras": cameras, "sightings": sightings}
    return {
        "network": {"roads": roads},
        "routes": watched,
        "coverage": watched | {"add": 5},
        "camera": {JOBS["camera"].inputs[0].name: image, "points": marks, "crs": CRS},
        "track": {"video": video, "points": points, "crs": CRS},
        "lanes": {"trajectories": trajectories},
        "parking": {"crashes": crashes, "sites": sites},
    }


def in_qgis(name: str, values: dict[str, object], folder: Path) -> None:
    profile = folder / "profiles/default"
    shutil.copytree(ROOT / "qgis_plugin", profile / "python/plugins/geobn_qgis", dirs_exist_ok=True)
    (profile / "QGIS").mkdir(exist_ok=True)
    offline = (ROOT / "tests/in_qgis/offline.ini").read_text()
    (profile / "QGIS/QGIS3.ini").write_text(f"{offline}geobn_qgis=true\n")
    command = ["micromamba", "run", "-p", os.environ["GEOBN_QGIS"], "qgis_process", "run"]
    given = [f"{key.upper()}={value}" for key, value in values.items()]
    settings = {"QGIS_CUSTOM_CONFIG_PATH": str(folder), "QT_QPA_PLATFORM": "offscreen"}
    subprocess.run(
        [*command, f"geobn:{name}", "--", *given, f"OUTPUT={folder / name}.gpkg"],
        env=os.environ | settings | {"GEOBN_PYTHON": sys.executable},
        check=True,
        capture_output=True,
    )


def time_job(name: str, values: dict[str, object], folder: Path) -> str:
    job, out = JOBS[name], folder / "out.gpkg"
    function = getattr(geobn, job.function)
    python_s = best_time(lambda: function(**values), 1)
    inputs = [each.name for each in job.inputs]
    options = [f"--{key}={value}" for key, value in values.items() if key not in inputs]
    arguments = [values[each] for each in inputs]
    command_s, peak_gb, _ = run_command(name, *arguments, *options, "-o", out, "--overwrite")
    line = f"Python {python_s:.1f} s, command {command_s:.1f} s and {peak_gb:.2f} GB"
    if "GEOBN_QGIS" in os.environ:
        line += f", QGIS {best_time(lambda: in_qgis(name, values, folder), 1):.1f} s"
    return line


def main() -> None:
    help_s, numpy_s = (
        best_time(lambda own=own: subprocess.run([sys.executable, *own], capture_output=True), 5)
        for own in (["-m", "geobn", "--help"], ["-c", "import numpy"])
    )
    print(f"geobn --help {help_s:.3f} s, import numpy {numpy_s:.3f} s", flush=True)
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            for name, values in write_inputs(Path(folder), scale).items():
                print(f"{name} x{scale}: {time_job(name, values, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
