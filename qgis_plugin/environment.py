"""Which Python runs the toolkit, and how it is started."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException, QgsSettings

#: The pinned libraries, and the toolkit's source, which only the ZIP holds.
PINS = Path(__file__).with_name("requirements.txt")
SOURCE = Path(__file__).with_name("source")
PYTHON_SETTING, WHEELS_SETTING = "geobn/python", "geobn/wheels"
#: For qgis_process, which has no settings dialog.
PYTHON_VARIABLE = "GEOBN_PYTHON"
#: Written last, and holds the path of the Python that the environment was made from.
READY = "ready"
REMEDY = (
    "Press Set up in the geobn panel, or name a Python with geobn's libraries under "
    "Settings > Options > geobn."
)
_START = "import sys; sys.path.insert(0, sys.argv.pop(1)); import geobn.cli.worker as w; w.main()"


def home() -> Path:
    """Outside the plugin's folder, which QGIS deletes at each upgrade."""
    return Path(QgsApplication.qgisSettingsDirPath(), "geobn")


def named_python() -> str:
    return str(QgsSettings().value(PYTHON_SETTING, "") or "")


def folder() -> Path:
    """Named for what goes into it, so that other pins mean another environment."""
    contents = PINS.read_bytes() + named_python().encode()
    return home() / f"env-{hashlib.sha256(contents).hexdigest()[:10]}"


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def interpreter() -> str | None:
    if python := os.environ.get(PYTHON_VARIABLE):
        return python
    ready = folder() / READY
    # Upgrading QGIS can take away the Python that the environment stands on.
    if ready.exists() and Path(ready.read_text(encoding="utf-8")).exists():
        return str(python_in(folder()))
    return named_python() or None


def needs_renewal() -> bool:
    """Whether it was set up once, for an earlier version of the plugin or of QGIS."""
    return interpreter() is None and any(home().glob(f"env-*/{READY}"))


def worker_command(python: str | None = None) -> list[str]:
    python = python or interpreter()
    if python is None:
        raise QgsProcessingException(f"geobn is not set up yet. {REMEDY}")
    return [python, "-I", "-c", _START, str(SOURCE)]


def why_it_stopped(python: str, errors: str) -> str:
    if "No module named" in errors:
        return f"{python} cannot run geobn. {REMEDY}\n{errors.strip().splitlines()[-1]}"
    return f"geobn stopped unexpectedly.\n{errors[-2000:]}".strip()
