"""The plugin in qgis_process."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def program(*names):
    found = next(
        filter(None, (shutil.which(name, path=Path(sys.prefix, "bin")) for name in names)), None
    )
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {names[-1]}")
    return found


def test_qgis_process_runs_routes(town, profiles, tmp_path):
    values = town | {"OUTPUT": tmp_path / "out.gpkg", "METHOD": "paper"}
    # Debian's wrapper script is broken.
    command = [program("qgis_process.bin", "qgis_process"), "run", "geobn:routes", "--json", "--"]
    done = subprocess.run(
        [*command, *(f"{name}={value}" for name, value in values.items())],
        env=os.environ | {"QGIS_CUSTOM_CONFIG_PATH": str(profiles)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)["results"]
    assert json.loads(results["SUMMARY"])["method"] == "paper"
    assert Path(results["REPORT"]).exists()
