"""Run the plugin's tests in real QGIS: one that is found, or else one installed into .qgis.

Start this with the Python that has geobn. GEOBN_QGIS may name a conda environment with QGIS.
Other arguments go to pytest.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PYTEST = ROOT / ".qgis-pytest"
NONE_SELECTED = 5


def has_qgis(python):
    return subprocess.run([*python, "-c", "import qgis.core"], capture_output=True).returncode == 0


def qgis_python():
    """The command that starts a Python with QGIS, or None."""
    prefix = Path(os.environ.get("GEOBN_QGIS", ROOT / ".qgis"))
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    in_conda = [conda, "run", "-p", str(prefix), "python"]
    if conda and prefix.exists() and has_qgis(in_conda):
        return in_conda
    for system in filter(None, map(shutil.which, ("/usr/bin/python3", "python-qgis", "python3"))):
        if has_qgis([system]):
            return [system]
    if conda and not prefix.exists():
        print(f"Installing QGIS into {prefix} (about 3 GB).", flush=True)
        channel = ["--override-channels", "-c", "conda-forge"]
        create = [conda, "create", "-q", "-y", "-p", prefix, *channel, "qgis", "python=3.11"]
        if subprocess.run(create).returncode == 0 and has_qgis(in_conda):
            return in_conda
    return None


def wheels(python):
    """The plugin's pinned wheels, downloaded once for each set of pins."""
    pins = ROOT / "qgis_plugin/requirements.txt"
    folder = PYTEST / f"wheels-{hashlib.sha256(pins.read_bytes()).hexdigest()[:10]}"
    if not (folder / "whole").exists():
        for old in PYTEST.glob("wheels-*"):
            shutil.rmtree(old)
        asking = [*python, "-c", "import platform; print(platform.python_version())"]
        version = subprocess.run(asking, capture_output=True, text=True).stdout.strip()
        only = ["--no-deps", "--only-binary", ":all:", "--python-version", version]
        pip("download", "-r", pins, "-d", folder, *only)
        (folder / "whole").touch()
    return folder


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", *arguments], check=True)


def in_desktop(python, environment, script, arguments):
    """Run a script's ``main(arguments)`` in the desktop, with an empty profile, under Xvfb."""
    if not all(map(shutil.which, ("xvfb-run", "xdotool"))):
        print("DESKTOP TESTS NOT RUN: they need xvfb-run and xdotool.")
        return 1 if os.environ.get("CI") == "true" else 0
    # Debian's own wrapper script would open a dialog.
    qgis = [*python[:-1], "qgis"] if python[1:] else [shutil.which("qgis.bin") or "qgis"]
    with tempfile.TemporaryDirectory(prefix="a profile ") as profiles:
        settings = Path(profiles, "profiles/default/QGIS/QGIS3.ini")
        settings.parent.mkdir(parents=True)
        shutil.copy(HERE / "offline.ini", settings)
        command = [
            *("xvfb-run", "-a", "-s", "-screen 0 1440x900x24 -dpi 96", *qgis, "--nologo"),
            *("--noversioncheck", "--profiles-path", profiles, "--code", HERE / "desktop/enter.py"),
        ]
        task = {"GEOBN_SCRIPT": json.dumps([str(script), *map(str, arguments)])}
        paths = os.pathsep.join([str(PYTEST), str(HERE / "desktop")])
        shown = environment | task | {"QT_QPA_PLATFORM": "xcb", "PYTHONPATH": paths}
        return subprocess.run(command, env=shown).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", choices=["headless", "desktop"])
    parser.add_argument("--script", type=Path, help="run this in the desktop instead of the tests")
    given, rest = parser.parse_known_args()
    python = qgis_python()
    if python is None:
        print(
            "PLUGIN TESTS NOT RUN: there is no QGIS here, and none could be installed with "
            "micromamba, mamba or conda."
        )
        return 1 if os.environ.get("CI") == "true" else 0
    if not (PYTEST / "pytest").exists():
        # Kept apart, so that nothing is installed into the user's QGIS.
        pip("install", "--target", PYTEST, "pytest<9")
    with tempfile.TemporaryDirectory() as home:
        archive = Path(home, "geobn_qgis.zip")
        packaging = [sys.executable, ROOT / "tools/package_plugin.py", "-o", archive]
        subprocess.run(packaging, check=True, stdout=subprocess.DEVNULL)
        environment = os.environ | {
            "GEOBN_PYTHON": sys.executable,
            "GEOBN_ZIP": str(archive),
            # QGIS takes the first Python on the path for its own.
            "PATH": os.pathsep.join([str(Path(python[0]).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(PYTEST),
            "XDG_RUNTIME_DIR": home,
            "PROJ_NETWORK": "OFF",
        }
        if given.script:
            return in_desktop(python, environment, given.script.resolve(), rest)
        environment["GEOBN_WHEELS"] = str(wheels(python))
        codes = []
        if given.only != "desktop":
            pytest = ["-m", "pytest", "-o", "addopts=-ra", "--confcutdir", HERE, HERE, *rest]
            hidden = environment | {"QGIS_CUSTOM_CONFIG_PATH": home, "QT_QPA_PLATFORM": "offscreen"}
            codes.append(subprocess.run([*python, *pytest], env=hidden, cwd=ROOT).returncode)
        if given.only != "headless":
            codes.append(in_desktop(python, environment, HERE / "desktop/conftest.py", rest))
    return max((abs(code) for code in codes if code != NONE_SELECTED), default=NONE_SELECTED)


if __name__ == "__main__":
    sys.exit(main())
