"""A result's times in QGIS's temporal controller."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsDateTimeRange,
    QgsInterval,
    QgsTemporalNavigationObject,
    QgsVectorLayerTemporalProperties,
)
from qgis.PyQt.QtCore import QDateTime
from qgis.PyQt.QtWidgets import QDockWidget

from .results import Result

MOST_FRAMES = 20_000


def take_seconds_for_times(layer: Any) -> None:
    """The temporal controller knows only dates, so a video's seconds count from midnight."""
    time = layer.temporalProperties()
    index = layer.fields().indexOf(time.startField())
    if time.isActive() and index >= 0 and layer.fields()[index].isNumeric():
        time.setMode(QgsVectorLayerTemporalProperties.ModeFeatureDateTimeStartAndEndFromExpressions)
        instant = 'make_datetime(2000, 1, 1, 0, 0, 0) + make_interval(seconds:="{}" + {})'
        time.setStartExpression(instant.format(time.startField(), 0))
        time.setEndExpression(instant.format(time.endField(), 0.001))


def _moment(value: Any) -> Any:
    if isinstance(value, QDateTime):
        return value
    return QDateTime(2000, 1, 1, 0, 0).addMSecs(int(1000 * value))


def timed_layers(result: Result) -> list[Any]:
    layers = [layer for layer in result.layers.values() if layer.isSpatial()]
    return [each for each in layers if each.temporalProperties().isActive() and each.featureCount()]


def play(layer: Any, iface: Any) -> None:
    time = layer.temporalProperties()
    first, last = (layer.fields().indexOf(name) for name in (time.startField(), time.endField()))
    begin, end = _moment(layer.minimumValue(first)), _moment(layer.maximumValue(last))
    # A layer of windows steps a window at a time, and one of instants a second.
    step_s = begin.secsTo(_moment(layer.minimumValue(last)))
    controller = iface.mapCanvas().temporalController()
    controller.setNavigationMode(QgsTemporalNavigationObject.NavigationMode.Animated)
    controller.setTemporalExtents(QgsDateTimeRange(begin, end.addSecs(1)))
    controller.setFrameDuration(QgsInterval(max(1, step_s, begin.secsTo(end) // MOST_FRAMES)))
    controller.setFramesPerSecond(4)
    controller.rewindToStart()
    if dock := iface.mainWindow().findChild(QDockWidget, "Temporal Controller"):
        dock.show()
    controller.playForward()
