"""The plugin in qgis_process and in the desktop."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from qgis.PyQt.QtGui import QImage


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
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


def test_desktop_dialog_loads_a_styled_map(town, profiles, tmp_path):
    values = town | {"OUTPUT": str(tmp_path / "out.gpkg")}
    test = {"algorithm": "geobn:routes", "parameters": values, "folder": str(tmp_path)}
    script = Path(__file__).with_name("desktop_script.py")
    subprocess.run(
        [
            *(program("xvfb-run"), "-a", "-s", "-screen 0 1440x900x24"),
            *(program("qgis.bin", "qgis"), "--nologo", "--noversioncheck"),
            *("--profiles-path", profiles, "--code", script),
        ],
        env=os.environ | {"GEOBN_TEST": json.dumps(test), "QT_QPA_PLATFORM": "xcb"},
        timeout=120,
    )
    findings = json.loads((tmp_path / "findings.json").read_text())
    assert findings.get("setting_saved"), findings
    visible = dict(findings["layers"])
    assert visible == {"Cameras": True, "Paths between cameras": False, "Flows": True, "Gaps": True}
    assert list(visible).index("Cameras") < list(visible).index("Flows")
    picture = QImage(str(tmp_path / "map.png"))
    colours = {
        picture.pixelColor(x, y).name()
        for x in range(picture.width())
        for y in range(0, picture.height(), 3)
    }
    assert {"#4a1173", "#28479b", "#2178b5"} <= colours
