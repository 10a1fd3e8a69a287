"""Run the plugin's tests in real QGIS: one that is found, or else one installed into .qgis.

Start this with the Python that has geobn. GEOBN_QGIS may name a conda environment with QGIS.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTEST = ROOT / ".qgis-pytest"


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


def main():
    python = qgis_python()
    if python is None:
        print(
            "PLUGIN TESTS NOT RUN: there is no QGIS here, and none could be installed with "
            "micromamba, mamba or conda."
        )
        return 1 if os.environ.get("CI") == "true" else 0
    if not PYTEST.exists():
        # Kept apart, so that nothing is installed into the user's QGIS.
        install = [sys.executable, "-m", "pip", "install", "-q", "--target", PYTEST, "pytest<9"]
        subprocess.run(install, check=True)
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {
            "GEOBN_PYTHON": sys.executable,
            # QGIS takes the first Python on the path for its own.
            "PATH": os.pathsep.join([str(Path(python[0]).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(PYTEST),
            "QGIS_CUSTOM_CONFIG_PATH": home,
            "XDG_RUNTIME_DIR": home,
            "QT_QPA_PLATFORM": "offscreen",
        }
        here = Path(__file__).parent
        pytest = ["-m", "pytest", "-o", "addopts=-ra", "--confcutdir", here, here, *sys.argv[1:]]
        return subprocess.run([*python, *pytest], env=environment, cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
