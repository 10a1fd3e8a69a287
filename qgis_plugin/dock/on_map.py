"""Clicks from the map, and passing answers drawn on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import (
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsInvertedPolygonRenderer,
    QgsPointXY,
    QgsProject,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.gui import QgsMapToolEmitPoint, QgsRubberBand
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QPushButton
from qgis.PyQt.QtXml import QDomDocument

from ..results import PASSING

#: How far a click may miss.
REACH_PX = 8


class Pointer(QPushButton):
    """While it is down, clicks on the map go to ``on_click``."""

    def __init__(self, text: str, canvas: Any, on_click: Callable[[Any], None]) -> None:
        super().__init__(text, checkable=True)
        self.canvas, self.on_click = canvas, on_click
        self.tool = QgsMapToolEmitPoint(canvas)
        self.tool.setButton(self)
        self.tool.canvasClicked.connect(self._clicked)
        self.clicked.connect(self.point)

    def point(self, on: bool = True) -> None:
        (self.canvas.setMapTool if on else self.canvas.unsetMapTool)(self.tool)

    def _clicked(self, point: Any, button: Any) -> None:
        if button == Qt.MouseButton.LeftButton:
            self.on_click(point)

    def remove(self) -> None:
        self.point(False)
        self.tool.deleteLater()


def moved(shape: Any, source: Any, target: Any) -> Any:
    """A geometry in another CRS, or an empty one if it has no place there."""
    shape = QgsGeometry(shape)
    try:
        shape.transform(QgsCoordinateTransform(source, target, QgsProject.instance()))
    except QgsCsException:
        return QgsGeometry()
    return shape


def clicked(canvas: Any, point: Any, crs: Any) -> tuple[list[float], float]:
    """A click's position in a CRS, and how far it reaches there. It may be off that map."""
    beside = QgsPointXY(point.x(), point.y() + REACH_PX * canvas.mapUnitsPerPixel())
    line = QgsGeometry.fromPolylineXY([point, beside])
    line = moved(line, canvas.mapSettings().destinationCrs(), crs)
    if line.isNull():
        return [float("inf")] * 2, 0.0
    return [line.vertexAt(0).x(), line.vertexAt(0).y()], line.length()


def geometry(wkb: str) -> Any:
    shape = QgsGeometry()
    if wkb:
        shape.fromWkb(bytes.fromhex(wkb))
    return shape


def zoom_to(canvas: Any, box: Any, crs: Any) -> None:
    box = moved(QgsGeometry.fromRect(box), crs, canvas.mapSettings().destinationCrs()).boundingBox()
    box.scale(1.15)
    canvas.setExtent(box)
    canvas.refresh()


class Highlight:
    """A shape over the map that belongs to no layer."""

    def __init__(self, canvas: Any, colour: str, width: int, fill: str = "transparent") -> None:
        self.canvas, self.band = canvas, QgsRubberBand(canvas)
        self.band.setStrokeColor(QColor(colour))
        self.band.setFillColor(QColor(fill))
        self.band.setWidth(width)
        self.band.setIconSize(11)

    def show(self, shape: Any = None, crs: Any = None) -> None:
        self.band.reset()
        if shape is not None:
            self.band.setToGeometry(shape, crs)

    def remove(self) -> None:
        self.canvas.scene().removeItem(self.band)


class Passing:
    """A layer at the top of the map that lasts only until the next answer."""

    def __init__(self) -> None:
        self.layer_id = ""

    def layer(self) -> Any:
        """None once the user has removed it."""
        return QgsProject.instance().mapLayer(self.layer_id)

    def put(self, layer: Any) -> None:
        self.remove()
        layer.setCustomProperty("skipMemoryLayersCheck", 1)
        layer.setCustomProperty(PASSING, True)
        self.layer_id = layer.id()
        QgsProject.instance().addMapLayer(layer, False)
        node = QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
        node.setExpanded(isinstance(layer, QgsVectorLayer))

    def remove(self) -> None:
        if layer := self.layer():
            layer.triggerRepaint()
            QgsProject.instance().removeMapLayer(self.layer_id)


class Veil(Passing):
    """Fades the layers below it without changing them."""

    def show(self) -> None:
        if self.layer() is None:
            layer = QgsVectorLayer("Polygon?crs=EPSG:4326", "Fade the rest", "memory")
            white = QgsFillSymbol.createSimple({"color": "255,255,255,165", "outline_style": "no"})
            layer.setRenderer(QgsInvertedPolygonRenderer(QgsSingleSymbolRenderer(white)))
            self.put(layer)


class Sketch(Passing):
    """A drawing from the toolkit: its kind, fields, rows, shapes and style."""

    def __init__(self) -> None:
        super().__init__()
        self.look: Any = None
        self.shapes: list[Any] = []

    def show(self, title: str, drawing: dict[str, Any], crs: Any) -> None:
        if drawing["shapes"] is not None:
            self.shapes = [geometry(each) for each in drawing["shapes"]]
        layer, look = self.layer(), (drawing["kind"], drawing["fields"], drawing["qml"], crs)
        if layer is None or look != self.look:
            fields = "&".join(f"field={name}:{kind}" for name, kind in drawing["fields"].items())
            options = QgsVectorLayer.LayerOptions()
            options.skipCrsValidation = True
            layer = QgsVectorLayer(f"{drawing['kind']}?{fields}", title, "memory", options)
            layer.setCrs(crs)
            style = QDomDocument()
            style.setContent(drawing["qml"])
            layer.importNamedStyle(style)
            self.put(layer)
            self.look = look
        features, fields = [], layer.fields()
        for shape, values in zip(self.shapes, drawing["rows"]):
            features.append(QgsFeature(fields))
            features[-1].setAttributes(values)
            features[-1].setGeometry(shape)
        layer.dataProvider().truncate()
        layer.dataProvider().addFeatures(features)
        layer.setName(title)
        layer.updateExtents()
        layer.triggerRepaint()
