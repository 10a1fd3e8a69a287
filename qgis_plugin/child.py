"""Child processes, kept apart from QGIS's libraries."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any

from qgis.core import QgsProcessingException
from qgis.PyQt.QtCore import QProcess, QProcessEnvironment

from .environment import REMEDY

# QGIS's own libraries and data would break the toolkit's.
_NOT_INHERITED = ("PYTHON", "PROJ_", "GDAL_", "LD_LIBRARY_PATH", "DYLD_", "QT_")
_RUNNING: dict[threading.Event, Any] = {}


def prepared(command: list[str], variables: Mapping[str, str] | None = None) -> QProcess:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
    environment = QProcessEnvironment()
    for name, value in {**inherited, **(variables or {})}.items():
        environment.insert(name, value)
    process = QProcess()
    process.setProcessEnvironment(environment)
    process.setProgram(command[0])
    process.setArguments(command[1:])
    return process


def text(data: Any) -> str:
    return bytes(data).decode("utf-8", "replace")


def cannot_start(process: QProcess) -> str:
    return f"{process.program()} could not be started ({process.errorString()}). {REMEDY}"


def run(
    process: QProcess, feedback: Any, on_line: Callable[[str], None], request: bytes = b""
) -> bool:
    """Block this thread until the process ends or is cancelled, and say if it succeeded."""
    ended = threading.Event()
    _RUNNING[ended] = feedback
    try:
        process.start()
        if not process.waitForStarted():
            raise QgsProcessingException(cannot_start(process))
        process.write(request)
        process.closeWriteChannel()
        while not feedback.isCanceled():
            finished = process.state() == QProcess.ProcessState.NotRunning
            while process.canReadLine():
                on_line(text(process.readLine()))
            if finished:
                normally = process.exitStatus() == QProcess.ExitStatus.NormalExit
                return bool(normally and process.exitCode() == 0)
            process.waitForFinished(20)
        return False
    finally:
        process.kill()
        process.waitForFinished()
        del _RUNNING[ended]
        ended.set()


def cancel_all() -> None:
    for ended, feedback in list(_RUNNING.items()):
        feedback.cancel()
        ended.wait(5)
