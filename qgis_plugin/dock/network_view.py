"""A Bayesian network with each variable's bars, in two columns with the arcs between them."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QPainter,
    QPainterPath,
    QPen,
    QPolygonF,
    QTextOption,
)
from qgis.PyQt.QtWidgets import QWidget

BLUE, ORANGE, RED, INK, GREY = map(QColor, ("#0072b2", "#e69f00", "#b8321a", "#1f2933", "#8a949d"))
MARGIN, GUTTER, GAP = 6, 46, 10
_LEFT, _RIGHT = (
    side | Qt.AlignmentFlag.AlignVCenter
    for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)


def _pale(colour: Any, alpha: int) -> Any:
    return QColor(colour.red(), colour.green(), colour.blue(), alpha)


def _percent(chance: float) -> str:
    """Rounding must not make the likely look certain."""
    chance = round(chance, 9)
    return ">99%" if 0.995 <= chance < 1 else "<1%" if 0 < chance <= 0.005 else f"{chance:.0%}"


class NetworkView(QWidget):
    #: A variable, and the state that was clicked.
    picked = pyqtSignal(str, str)

    def __init__(self) -> None:
        super().__init__(mouseTracking=True)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        self.setFont(font)
        self.usual: dict[str, list[float]] = {}
        self.hovered: str | None = None
        self.set_network([], [], {})

    def set_network(self, nodes: list[Any], arcs: list[Any], given: dict[str, str]) -> None:
        self.nodes, self.arcs, self.given = nodes, arcs, given
        if not given:
            self.usual = {node["name"]: node["chances"] for node in nodes}
        self.resizeEvent(None)
        self.update()

    def _line(self) -> int:
        return int(self.fontMetrics().height()) + 2

    def _head(self, node: dict[str, Any]) -> int:
        """The height of a title, which may take two lines."""
        room = (self.width() - GUTTER) / 2 - MARGIN - 10
        wide = QFontMetrics(self._bold()).horizontalAdvance(node["label"]) > room
        return self._line() * (2 if wide else 1) + 2

    def _bold(self) -> Any:
        font = QFont(self.font())
        font.setBold(True)
        return font

    def boxes(self) -> dict[str, Any]:
        """Each node in turn goes under the shorter column."""
        width, tops, boxes = (self.width() - GUTTER) / 2 - MARGIN, [MARGIN, MARGIN], {}
        for node in self.nodes:
            side = tops.index(min(tops))
            height = self._head(node) + self._line() * len(node["states"]) + 4
            boxes[node["name"]] = QRectF(
                MARGIN + side * (width + GUTTER), tops[side], width, height
            )
            tops[side] += height + GAP
        return boxes

    def bars(self) -> dict[tuple[str, str], Any]:
        bars, line = {}, self._line()
        for node, box in zip(self.nodes, self.boxes().values()):
            top = box.top() + self._head(node) + 2
            for number, state in enumerate(node["states"]):
                bar = QRectF(box.left() + 3, top + line * number, box.width() - 6, line - 1)
                bars[node["name"], state] = bar
        return bars

    def resizeEvent(self, event: Any) -> None:
        self.setMinimumHeight(
            int(max((b.bottom() for b in self.boxes().values()), default=0)) + MARGIN
        )

    def _bar_at(self, event: Any) -> tuple[str, str] | None:
        spot = QPointF(event.pos())
        return next((key for key, bar in self.bars().items() if bar.contains(spot)), None)

    def mousePressEvent(self, event: Any) -> None:
        if key := self._bar_at(event):
            self.picked.emit(*key)

    def mouseMoveEvent(self, event: Any) -> None:
        key = self._bar_at(event)
        self.setCursor(Qt.CursorShape.PointingHandCursor if key else Qt.CursorShape.ArrowCursor)
        self.setToolTip(
            f"<p>{key[1].replace('&', '&amp;').replace('<', '&lt;')}</p>" if key else ""
        )
        self.hovered = key[0] if key else None
        self.update()

    def paintEvent(self, event: Any) -> None:
        painter, boxes, bars = QPainter(self), self.boxes(), self.bars()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(self.rect(), QColor("white"))
        for parent, child in self.arcs:
            self._draw_arc(painter, boxes, parent, child)
        for node in self.nodes:
            self._draw_node(painter, node, boxes[node["name"]], bars)
        painter.end()

    def _port(self, boxes: dict[str, Any], name: str, other: str) -> Any:
        """Where an arc meets a box: apart from its other arcs, in the order of their far ends."""
        ends = [arc[arc[0] == name] for arc in self.arcs if name in arc]
        ends.sort(key=lambda end: boxes[end].center().y())
        box = boxes[name]
        x = box.right() if box.left() <= MARGIN else box.left()
        return QPointF(x, box.top() + box.height() * (ends.index(other) + 1) / (len(ends) + 1))

    def _draw_arc(self, painter: Any, boxes: dict[str, Any], parent: str, child: str) -> None:
        start, end = self._port(boxes, parent, child), self._port(boxes, child, parent)
        out, back = (1 if point.x() < self.width() / 2 else -1 for point in (start, end))
        bulge = GUTTER * min(0.85, 0.45 + abs(start.y() - end.y()) / 900)
        base = end + QPointF(7 * back, 0)
        path = QPainterPath(start)
        path.cubicTo(start + QPointF(out * bulge, 0), end + QPointF(back * bulge, 0), base)
        lit = self.hovered in (parent, child)
        colour = INK if lit else GREY
        painter.strokePath(path, QPen(colour, 2 if lit else 1.2))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawPolygon(QPolygonF([end, base + QPointF(0, 3.5), base - QPointF(0, 3.5)]))

    def _draw_node(
        self, painter: Any, node: dict[str, Any], box: Any, bars: dict[Any, Any]
    ) -> None:
        name = node["name"]
        colour = ORANGE if name in self.given else RED if node["outcome"] else BLUE
        painter.setPen(QPen(colour, 1))
        painter.setBrush(QColor("white"))
        painter.drawRoundedRect(box, 3, 3)
        head = QRectF(box.left(), box.top(), box.width(), self._head(node))
        painter.fillRect(head, colour)
        painter.setFont(self._bold())
        painter.setPen(INK if name in self.given else QColor("white"))
        painter.drawText(head.adjusted(6, 0, -4, 0), node["label"], QTextOption(_LEFT))
        painter.setFont(self.font())
        painter.setPen(INK)
        usual = self.usual.get(name) if self.given and name not in self.given else None
        for number, (state, chance) in enumerate(zip(node["states"], node["chances"])):
            bar = bars[name, state]
            painter.fillRect(bar, QColor("#f3f5f7"))
            painter.fillRect(bar.adjusted(0, 0, (chance - 1) * bar.width(), 0), _pale(colour, 85))
            if usual and abs(usual[number] - chance) >= 0.02:
                x = bar.left() + usual[number] * bar.width()
                painter.fillRect(QRectF(x - 1, bar.bottom() - 2, 2, 3), INK)
            room = self.fontMetrics().horizontalAdvance(_percent(chance)) + 6
            self._write(painter, bar.adjusted(3, 0, -room, 0), state)
            painter.drawText(bar.adjusted(0, 0, -2, 0), _percent(chance), QTextOption(_RIGHT))

    @staticmethod
    def _write(painter: Any, room: Any, text: str) -> None:
        cut = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(room.width()))
        painter.drawText(room, cut, QTextOption(_LEFT))
