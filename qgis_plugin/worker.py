"""The long-lived process that answers the panels' questions, without ever blocking the window."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qgis.core import QgsMessageLog, QgsProcessingException
from qgis.PyQt.QtCore import QObject, QProcess, pyqtSignal

from . import child, environment


@dataclass
class _Question:
    line: bytes
    on_answer: Callable[[Any], None]
    on_error: Callable[[str], None]
    topic: str
    wanted: bool = True
    retried: bool = False


class Worker(QObject):
    """One question at a time. A newer one on the same topic replaces the older."""

    busy = pyqtSignal(bool)

    def __init__(self, parent: Any = None) -> None:
        super().__init__(parent)
        self.process: Any = None
        self.command: list[str] = []
        self.waiting: list[_Question] = []
        self.current: _Question | None = None

    def ask(
        self,
        topic: str,
        name: str,
        values: dict[str, Any],
        on_answer: Callable[[Any], None],
        on_error: Callable[[str], None],
    ) -> None:
        self.forget(topic)
        line = json.dumps({"ask": name, "values": values}).encode() + b"\n"
        self.waiting.append(_Question(line, on_answer, on_error, topic))
        self._next()

    def forget(self, topic: str) -> None:
        self.waiting = [each for each in self.waiting if each.topic != topic]
        if self.current and self.current.topic == topic:
            self.current.wanted = False

    def stop(self) -> None:
        """End the process and drop every question. The next one starts it again."""
        self.waiting, self.current = [], None
        self._end()
        self.busy.emit(False)

    def _end(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            process.blockSignals(True)
            process.kill()
            process.waitForFinished(3000)
            process.deleteLater()

    def _next(self) -> None:
        if self.current is None and self.waiting:
            self.current = question = self.waiting.pop(0)
            try:
                self._start()
            except QgsProcessingException as error:
                self._finish({"error": str(error)})
            if self.current is question:
                self.process.write(question.line)
        self.busy.emit(self.current is not None)

    def _start(self) -> None:
        command = environment.worker_command()
        if self.process is None or command != self.command:
            self._end()
            self.command, self.process = command, child.prepared(command)
            self.process.setParent(self)
            self.process.readyReadStandardOutput.connect(self._read)
            self.process.finished.connect(self._died)
            self.process.errorOccurred.connect(self._failed)
            self.process.start()

    def _read(self) -> None:
        while self.process is not None and self.process.canReadLine():
            self._finish(json.loads(bytes(self.process.readLine())))

    def _finish(self, reply: dict[str, Any]) -> None:
        question, self.current = self.current, None
        if "details" in reply:
            QgsMessageLog.logMessage(reply["details"], "geobn")
        try:
            if question and question.wanted and "error" in reply:
                question.on_error(reply["error"])
            elif question and question.wanted:
                question.on_answer(reply["result"])
        finally:
            self._next()

    def _failed(self, error: Any) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            message = child.cannot_start(self.process)
            self._end()
            self._finish({"error": message})

    def _died(self) -> None:
        errors = child.text(self.process.readAllStandardError())
        self._end()
        # Once only, in case it is the question that kills it.
        if self.current and self.current.wanted and not self.current.retried:
            self.current.retried = True
            self.waiting.insert(0, self.current)
            self.current = None
        self._finish({"error": environment.why_it_stopped(self.command[0], errors)})
