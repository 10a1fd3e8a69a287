"""Running the toolkit in a child process, in JSON lines."""

from __future__ import annotations

import glob
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsSettings
from qgis.PyQt.QtCore import Qt

PYTHON_SETTING = "geobn/python"
#: For qgis_process, which has no settings dialog.
PYTHON_VARIABLE = "GEOBN_PYTHON"
# QGIS's own libraries and data would break the toolkit's.
_NOT_INHERITED = ("PYTHON", "PROJ_", "GDAL_", "LD_LIBRARY_PATH", "DYLD_", "QT_")
_REMEDY = "Under Settings > Options > geobn, name a Python that has the geobn toolkit installed."


def _interpreter() -> str:
    python = os.environ.get(PYTHON_VARIABLE) or QgsSettings().value(PYTHON_SETTING, "")
    if not python:
        raise QgsProcessingException(f"geobn is not set up yet. {_REMEDY}")
    return str(python)


def run(request: dict[str, Any], scratch: Path, feedback: Any) -> dict[str, Any] | None:
    """Return the job's result, or None if it was cancelled."""
    python = _interpreter()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
        (scratch / "request").write_text(json.dumps(request) + "\n", encoding="ascii")
        try:
            with (scratch / "request").open() as requests:
                child = subprocess.Popen(
                    [python, "-I", "-m", "geobn.cli.worker"],
                    stdin=requests,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=environment | {"TMPDIR": str(scratch)},
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            raise QgsProcessingException(f"{python}: {error.strerror}. {_REMEDY}") from error
        reply = _follow(child, feedback)
        if feedback.isCanceled():
            _remove_drafts(Path(request["output"]))
            return None
        if "result" in reply:
            return dict(reply["result"])
        errors.seek(0)
        details = errors.read()[-2000:]
    if "No module named" in details:
        raise QgsProcessingException(f"{python} cannot run geobn. {_REMEDY}\n{details}")
    stopped = f"geobn stopped unexpectedly (code {child.returncode}).\n{details}"
    raise QgsProcessingException(reply.get("error", stopped))


def _follow(child: subprocess.Popen[bytes], feedback: Any) -> dict[str, Any]:
    """Pass progress on, and return the last reply."""

    def kill() -> None:
        child.kill()

    # Direct, because this thread is blocked reading and would never see a queued signal.
    feedback.canceled.connect(kill, Qt.ConnectionType.DirectConnection)
    if feedback.isCanceled():
        kill()
    reply: dict[str, Any] = {}
    step = None
    with child:
        for line in child.stdout or ():
            if not line.startswith(b"{") or not line.endswith(b"\n"):
                continue
            reply = json.loads(line)
            if "progress" in reply:
                feedback.setProgress(100 * reply["progress"])
                if reply["step"] != step:
                    step = reply["step"]
                    feedback.setProgressText(step)
    feedback.canceled.disconnect(kill)
    return reply


def _remove_drafts(output: Path) -> None:
    for draft in output.parent.glob(f".{glob.escape(output.name)}.*.partial"):
        shutil.rmtree(draft, ignore_errors=True)
