"""Inspect: a lot's or a road piece's diagnosis, evidence and countermeasures."""

from __future__ import annotations

import html
from typing import Any

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsProject, QgsRectangle
from qgis.PyQt.QtWidgets import QTextBrowser

from ..results import Result
from .desk import Desk
from .on_map import Highlight, Pointer, clicked
from .panel import Panel

HINT = "Click a parking lot or a piece of road."
NOTHING_OPEN = "Open a parking diagnosis or a map of lane-change risk, or the demo."


class InspectPanel(Panel):
    title = "Inspect"

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.pointer = self.own(Pointer("Pick on the map", self.canvas, self._pick))
        self.page = QTextBrowser()
        self.page.document().setDocumentMargin(8)
        self.column.addWidget(self.pointer)
        self.column.addWidget(self.page)
        self.outline = self.own(Highlight(self.canvas, "#9000c8a0", 9))
        self.results: list[Result] = []
        self.shown: Result | None = None

    def offer(self, results: list[Result]) -> None:
        self.results = [r for r in results if r.job["panels"].get("inspect") in r.layers]
        self.pointer.setEnabled(bool(self.results))
        self.page.setPlaceholderText(HINT if self.results else NOTHING_OPEN)
        if self.shown and self.shown.path not in [each.path for each in self.results]:
            self._clear()

    def enter(self) -> None:
        self.pointer.point(bool(self.results))

    def leave(self) -> None:
        self.pointer.point(False)
        self.outline.show()

    def _clear(self) -> None:
        self.desk.worker.forget(self.title)
        self.shown = None
        self.page.clear()
        self.outline.show()

    def _pick(self, point: Any) -> None:
        """The nearest feature in reach, of a layer that is showing if there is one."""
        hits = []
        for order, result in enumerate(self.results):
            layer = result.layers[result.job["panels"]["inspect"]]
            hidden = not QgsProject.instance().layerTreeRoot().findLayer(layer).isVisible()
            (x, y), reach = clicked(self.canvas, point, layer.crs())
            spot = QgsGeometry.fromPointXY(QgsPointXY(x, y))
            box = QgsRectangle(x - reach, y - reach, x + reach, y + reach)
            for feature in layer.getFeatures(box) if reach else ():
                away = self._as_drawn(feature, reach).distance(spot) / reach
                hits.append(((hidden, order, away), result, layer, feature))
        self._clear()
        if hits:
            _, self.shown, layer, feature = min(hits, key=lambda hit: hit[0])
            self.outline.show(feature.geometry(), layer.crs())
            self.ask("inspect", self._show, path=str(self.shown.path), fids=[feature.id()])

    @staticmethod
    def _as_drawn(feature: Any, reach: float) -> Any:
        """Both directions of a road may share a line, and each is drawn on its own right."""
        if "direction" not in feature.fields().names():
            return feature.geometry()
        return feature.geometry().offsetCurve(
            -0.01 * reach * (feature["direction"] or 0), 1, Qgis.JoinStyle.Bevel, 1
        )

    def _show(self, answers: list[list[dict[str, Any]]]) -> None:
        parts = []
        for number, section in enumerate(answers[0]):
            tag = "h4" if number else "h3"
            parts.append(f"<{tag}>{html.escape(section['heading'])}</{tag}>")
            parts += [
                f"<p style='margin: 5px 0'>{html.escape(t)}</p>" for t in section["paragraphs"]
            ]
        self.page.setHtml("".join(parts))
