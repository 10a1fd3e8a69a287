"""A camera's frame, to zoom into and click on."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QPainter, QPainterPath, QPen, QPixmap, QPolygonF
from qgis.PyQt.QtWidgets import QGraphicsScene, QGraphicsView

# Any further, and the press was the start of a drag.
CLICK_PX = 4


class FrameView(QGraphicsView):
    """The wheel zooms and dragging pans. Pixels count from the frame's top left corner."""

    picked = pyqtSignal(float, float)

    def __init__(self) -> None:
        super().__init__()
        self.setScene(QGraphicsScene(self))
        self.picture = self.scene().addPixmap(QPixmap())
        self.picture.setTransformationMode(Qt.TransformationMode.SmoothTransformation)
        self.setBackgroundBrush(QColor("#30363c"))
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)
        self.zoom, self.pressed = 1.0, None
        self.set_marks([], [])

    def set_frame(self, png: bytes) -> None:
        pixmap = QPixmap()
        pixmap.loadFromData(png)
        self.picture.setPixmap(pixmap)
        self.setSceneRect(QRectF(pixmap.rect()))
        self.zoom = 1.0
        self._fit()

    def set_marks(self, marks: list[tuple[float, float, str, str]], outline: list[Any]) -> None:
        """Each mark is a pixel, a label and a colour."""
        self.marks, self.outline = marks, outline
        self.viewport().update()

    def _fit(self) -> None:
        if self.zoom == 1 and not self.picture.pixmap().isNull():
            self.fitInView(self.sceneRect(), Qt.AspectRatioMode.KeepAspectRatio)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        # Or the frame would move under the pointer whenever the text below it changed.
        self.setFixedHeight(min(self.width() * 3 // 4, self.window().height() // 2))
        self._fit()

    def wheelEvent(self, event: Any) -> None:
        zoom = min(max(self.zoom * 1.002 ** event.angleDelta().y(), 1), 64)
        self.scale(zoom / self.zoom, zoom / self.zoom)
        self.zoom = zoom

    def mousePressEvent(self, event: Any) -> None:
        self.pressed = event.pos() if event.button() == Qt.MouseButton.LeftButton else None
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: Any) -> None:
        super().mouseReleaseEvent(event)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)
        spot = self.viewportTransform().inverted()[0].map(QPointF(event.pos()) + QPointF(0.5, 0.5))
        still = (
            self.pressed is not None and (event.pos() - self.pressed).manhattanLength() <= CLICK_PX
        )
        if still and QRectF(self.picture.pixmap().rect()).contains(spot):
            self.picked.emit(spot.x(), spot.y())

    def drawForeground(self, painter: Any, area: Any) -> None:
        # In screen pixels, so that marks keep their size at any zoom.
        onto = painter.worldTransform()
        painter.save()
        painter.resetTransform()
        painter.setPen(QPen(QColor("#3ddc97"), 1.5, Qt.PenStyle.DashLine))
        painter.drawPolygon(onto.map(QPolygonF([QPointF(*pixel) for pixel in self.outline])))
        for x, y, label, colour in self.marks:
            spot = onto.map(QPointF(x, y))
            ring, text = QPainterPath(), QPainterPath()
            ring.addEllipse(spot, 5, 5)
            text.addText(spot + QPointF(8, -4), self.font(), label)
            for path in (ring, text):
                painter.strokePath(path, QPen(QColor("black"), 3))
            painter.strokePath(ring, QPen(QColor(colour), 1.5))
            painter.fillPath(text, QColor("white"))
        painter.restore()
