"""The dock, and keeping its panels in step with the project."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProject
from qgis.gui import QgsDockWidget
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from .. import environment, results
from .camera import CameraPanel
from .desk import Desk
from .inspection import InspectPanel
from .start import StartPanel
from .trace import TracePanel
from .what_if import WhatIfPanel


class Dock(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__("geobn", iface.mainWindow())
        self.setObjectName("geobn")
        self.desk, self.tabs = Desk(iface), QTabWidget()
        self.start = StartPanel(self.desk)
        others = (TracePanel, CameraPanel, InspectPanel, WhatIfPanel)
        self.panels = [self.start, *(kind(self.desk) for kind in others)]
        for panel in self.panels:
            self.tabs.addTab(panel, panel.title)
        self.setWidget(QWidget(minimumWidth=370))
        column = QVBoxLayout(self.widget())
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.tabs, 1)
        column.addWidget(self.desk)
        self.front: Any = None
        # Once for a whole batch of layers, and after they have their places in the tree.
        self.soon = QTimer(self, singleShot=True, timeout=self.refresh)
        project = QgsProject.instance()
        self.watched = [
            (project.layersAdded, self._refresh_soon),
            (project.layersRemoved, self._refresh_soon),
            (project.readProject, self._drop_saved_answers),
            (self.desk.changed, self.refresh),
            (self.tabs.currentChanged, self._turn),
            (self.visibilityChanged, self._shown),
        ]
        for signal, slot in self.watched:
            signal.connect(slot)
        self.refresh()
        if environment.needs_renewal():
            self.start.set_up()

    def _refresh_soon(self) -> None:
        self.soon.start()

    def refresh(self) -> None:
        ready, found = (
            environment.interpreter() is not None,
            results.open_results(QgsProject.instance()),
        )
        for index, panel in enumerate(self.panels):
            self.tabs.setTabEnabled(index, ready or panel is self.start)
            panel.offer(found)

    def _shown(self) -> None:
        self.refresh()
        self._turn()

    def _turn(self) -> None:
        front = self.tabs.currentWidget() if self.isVisible() else None
        if front is not self.front:
            if self.front is not None:
                self.front.leave()
                if self.desk.task is None:
                    self.desk.say("")
            self.front = front
            if front is not None:
                front.enter()

    def _drop_saved_answers(self) -> None:
        """A project saved while an answer was showing has only its empty layer."""
        project = QgsProject.instance()
        for layer_id, layer in project.mapLayers().items():
            if layer.customProperty(results.PASSING):
                project.removeMapLayer(layer_id)

    def shut_down(self) -> None:
        for signal, slot in self.watched:
            signal.disconnect(slot)
        self.soon.stop()
        self.desk.shut_down()
        for panel in self.panels:
            panel.shut_down()
