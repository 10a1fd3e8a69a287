"""How long the QGIS panels take to answer a click, on real data. Needs QGIS, Xvfb and xdotool."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import data_folder, run_command

ROOT = Path(__file__).resolve().parents[1]


def write_results(data: Path, folder: Path) -> None:
    porto = data / "porto"
    sightings = [porto / "dense" / name for name in ("cameras.csv", "sightings.csv")]
    run_command("routes", porto / "roads.osm.pbf", *sightings, "-o", folder / "porto.gpkg")
    run_command("parking", data / "chicago/parking_crashes_2022.csv", "-o", folder / "chicago.gpkg")
    run_command("lanes", next(data.glob("weave/traj*")), "-o", folder / "weave.gpkg")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as results:
        write_results(data_folder(__doc__), Path(results))
        script = Path(__file__).with_name("plugin_desktop.py")
        command = [sys.executable, ROOT / "tests/in_qgis/run.py", "--script", script, results]
        sys.exit(subprocess.run(command).returncode)
