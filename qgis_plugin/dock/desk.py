"""What the panels share: the worker, one long task at a time, and the bar that tells of both."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback, QgsTask
from qgis.PyQt.QtCore import Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QProgressBar, QPushButton, QWidget

from .. import toolkit
from ..worker import Worker
from .widgets import text_label

# Shorter waits would only make the bar flicker.
PATIENCE_MS = 400


class _Feedback(QgsProcessingFeedback):
    stepped = pyqtSignal(str)

    def setProgressText(self, text: str) -> None:
        self.stepped.emit(text)


class _Task(QgsTask):
    def __init__(self, title: str, work: Callable[[Any], Any]) -> None:
        super().__init__(title, QgsTask.Flag.CanCancel)
        self.work, self.feedback = work, _Feedback()
        self.outcome: Any = None
        self.error = ""
        self.feedback.progressChanged.connect(self.setProgress, Qt.ConnectionType.DirectConnection)

    def run(self) -> bool:
        try:
            self.outcome = self.work(self.feedback)
        except (QgsProcessingException, OSError) as error:
            self.error = str(error)
        return not (self.error or self.feedback.isCanceled())

    def cancel(self) -> None:
        self.feedback.cancel()
        super().cancel()


class Desk(QWidget):
    #: A long task began or ended.
    changed = pyqtSignal()

    def __init__(self, iface: Any) -> None:
        super().__init__()
        self.iface, self.worker = iface, Worker(self)
        self.task: _Task | None = None
        self.on_done: Any = None
        self.message, self.bar = text_label(), QProgressBar()
        self.cancel = QPushButton("Cancel", clicked=self.stop)
        layout = QGridLayout(self)
        layout.setContentsMargins(8, 0, 8, 4)
        layout.addWidget(self.message, 0, 0, 1, 2)
        layout.addWidget(self.bar, 1, 0)
        layout.addWidget(self.cancel, 1, 1)
        self.patience = QTimer(self, singleShot=True, interval=PATIENCE_MS, timeout=self._show_bar)
        self.worker.busy.connect(self._follow_worker)
        self.say("")
        self._show_bar()

    def say(self, text: str) -> None:
        self.message.setStyleSheet("")
        self.message.setText(text)
        self.message.setVisible(bool(text))

    def warn(self, text: str) -> None:
        self.say(text)
        self.message.setStyleSheet("background: #fdecc8; color: #5c3a00; padding: 6px")

    def run(self, title: str, work: Callable[[Any], Any], on_done: Callable[[Any], None]) -> None:
        """Do ``work(feedback)`` on another thread, then ``on_done`` on this one if it succeeded."""
        if self.task is not None:
            self.warn(f"Wait for this to finish first: {self.task.description()}.")
            return
        self.task, self.on_done = _Task(title, work), on_done
        self.task.feedback.stepped.connect(self.say)
        self.task.progressChanged.connect(self._advance)
        self.task.taskCompleted.connect(self._ended)
        self.task.taskTerminated.connect(self._ended)
        self.say(title)
        self._show_bar()
        QgsApplication.taskManager().addTask(self.task)
        self.changed.emit()

    def run_job(
        self, title: str, request: Callable[[Path], dict[str, Any]], on_done: Callable[[Any], None]
    ) -> None:
        """``request`` is given a scratch folder, for any input that it must write."""

        def work(feedback: Any) -> Any:
            with tempfile.TemporaryDirectory(prefix="geobn-") as scratch:
                return toolkit.run(request(Path(scratch)), Path(scratch), feedback)

        self.run(title, work, on_done)

    def stop(self) -> None:
        if self.task is not None:
            self.task.cancel()
        else:
            self.worker.stop()

    def shut_down(self) -> None:
        self.worker.stop()
        task, self.task = self.task, None
        if task is not None:
            task.cancel()

    def _advance(self, percent: float) -> None:
        self.bar.setValue(int(percent))

    def _ended(self) -> None:
        task, self.task = self.task, None
        if task is None:
            return
        self._show_bar()
        self.changed.emit()
        if task.feedback.isCanceled():
            self.say("Cancelled.")
        elif task.error or task.status() != QgsTask.TaskStatus.Complete:
            self.warn(task.error or "That failed unexpectedly. The Python log has the details.")
        else:
            self.say("")
            self.on_done(task.outcome)

    def _follow_worker(self, busy: bool) -> None:
        if busy:
            self.patience.start()
        elif self.task is None:
            self._show_bar()

    def _show_bar(self) -> None:
        self.bar.setRange(0, 100 if self.task else 0)
        for widget in (self.bar, self.cancel):
            widget.setVisible(bool(self.task or self.worker.current))
