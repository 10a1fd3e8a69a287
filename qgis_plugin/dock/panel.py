"""What every panel has: a place on the desk, and perhaps a choice among the open results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.PyQt.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ..results import Result
from .desk import Desk


class Panel(QWidget):
    title = ""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk, self.canvas = desk, desk.iface.mapCanvas()
        self.column = QVBoxLayout(self)
        #: Map tools, highlights and layers, to remove at the end.
        self.owned: list[Any] = []

    def own(self, thing: Any) -> Any:
        self.owned.append(thing)
        return thing

    def ask(self, name: str, on_answer: Callable[[Any], None], **values: Any) -> None:
        self.desk.say("")
        self.desk.worker.ask(self.title, name, values, on_answer, self.failed)

    def failed(self, message: str) -> None:
        self.desk.warn(message)

    def offer(self, results: list[Result]) -> None:
        """The project's results have changed."""

    def enter(self) -> None:
        """The panel has come to the front."""

    def leave(self) -> None:
        """Another has."""

    def shut_down(self) -> None:
        self.leave()
        for thing in self.owned:
            thing.remove()


class ResultChooser(QComboBox):
    def __init__(self, on_change: Callable[[], None], none: str) -> None:
        super().__init__()
        self.results: list[Result] = []
        self.on_change, self.none = on_change, none
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.currentIndexChanged.connect(self._chosen)

    def _chosen(self) -> None:
        self.on_change()

    def result(self) -> Result | None:
        return self.results[self.currentIndex()] if self.results else None

    def offer(self, results: list[Result]) -> None:
        """A result that has just been added is chosen; otherwise the choice stands."""
        before, known = self.result(), [each.path for each in self.results]
        paths = [each.path for each in results]
        wanted = [path for path in paths if path not in known] + ([before.path] if before else [])
        index = next((paths.index(path) for path in wanted if path in paths), 0)
        self.results = results
        self.blockSignals(True)
        self.clear()
        self.addItems([each.title for each in results] or [self.none])
        self.setCurrentIndex(index)
        self.blockSignals(False)
        self.setEnabled(bool(results))
        if (before and before.path) != (paths[index] if paths else None):
            self.on_change()
