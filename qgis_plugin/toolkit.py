"""Running one of the toolkit's jobs in a process of its own, which cancelling ends."""

from __future__ import annotations

import glob
import json
import shutil
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException

from . import child, environment, installer


def run(request: dict[str, Any], scratch: Path, feedback: Any) -> dict[str, Any] | None:
    """Return the job's result, or None if it was cancelled."""
    if environment.needs_renewal():
        installer.install(feedback)
    if feedback.isCanceled():
        return None
    process = child.prepared(environment.worker_command(), {"TMPDIR": str(scratch)})
    reply: dict[str, Any] = {}

    def follow(line: str) -> None:
        step = reply.get("step")
        reply.update(json.loads(line))
        feedback.setProgress(100 * reply.get("progress", 0))
        if reply.get("step") != step:
            feedback.setProgressText(reply["step"])

    child.run(process, feedback, follow, json.dumps(request).encode() + b"\n")
    if "result" in reply and not feedback.isCanceled():
        return dict(reply["result"])
    output = Path(request["output"])
    for draft in output.parent.glob(f".{glob.escape(output.name)}.*.partial"):
        shutil.rmtree(draft, ignore_errors=True)
    if feedback.isCanceled():
        return None
    feedback.pushDebugInfo(reply.get("details", ""))
    errors = child.text(process.readAllStandardError())
    raise QgsProcessingException(
        reply.get("error") or environment.why_it_stopped(process.program(), errors)
    )
