"""Playing a result's trajectories in QGIS's temporal controller."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsDateTimeRange, QgsInterval, QgsTemporalNavigationObject
from qgis.PyQt.QtWidgets import QDockWidget

from .results import Result

MOST_FRAMES = 20_000


def timed_layers(result: Result) -> list[Any]:
    layers = [layer for layer in result.layers.values() if layer.isSpatial()]
    return [each for each in layers if each.temporalProperties().isActive() and each.featureCount()]


def play(layers: list[Any], iface: Any) -> None:
    spans = [layer.temporalProperties().calculateTemporalExtent(layer) for layer in layers]
    begin, end = min(span.begin() for span in spans), max(span.end() for span in spans)
    controller = iface.mapCanvas().temporalController()
    controller.setNavigationMode(QgsTemporalNavigationObject.NavigationMode.Animated)
    controller.setTemporalExtents(QgsDateTimeRange(begin, end.addSecs(1)))
    controller.setFrameDuration(QgsInterval(max(1, begin.secsTo(end) // MOST_FRAMES)))
    controller.setFramesPerSecond(4)
    controller.rewindToStart()
    if dock := iface.mainWindow().findChild(QDockWidget, "Temporal Controller"):
        dock.show()
    controller.playForward()
