"""What if: set evidence in a result's network, and watch the posteriors and the map."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QPushButton, QScrollArea

from .. import loading
from ..inputs import LAYER_MARK
from ..results import Result
from .desk import Desk
from .network_view import NetworkView
from .on_map import Sketch, moved, zoom_to
from .panel import Panel, ResultChooser
from .widgets import choose_output, row, text_label

HINT = "Click a state to set it as evidence, and again to clear it. Ticks mark the usual values."


class WhatIfPanel(Panel):
    title = "What if"

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.chooser = ResultChooser(self._open, "Open a result that has a Bayesian network")
        self.text, self.view = text_label(), NetworkView()
        self.view.picked.connect(self._toggle)
        self.scroll = QScrollArea(widgetResizable=True)
        self.scroll.setWidget(self.view)
        self.reset = QPushButton("Clear evidence", clicked=lambda: self._set({}))
        self.save = QPushButton("Save as a layer\N{HORIZONTAL ELLIPSIS}", clicked=self._save)
        for widget in (self.chooser, text_label(HINT), self.scroll, self.text):
            self.column.addWidget(widget)
        self.column.addLayout(row(self.reset, self.save))
        self.sketch = self.own(Sketch())
        #: The evidence that was last asked about, and that which was last answered.
        self.given: dict[str, str] = {}
        self.answered: dict[str, str] = {}
        #: The layer that the scenario stands in for, if this panel switched it off.
        self.covered = ""
        self._open()

    def offer(self, results: list[Result]) -> None:
        self.chooser.offer([each for each in results if "what_if" in each.job["panels"]])

    def _open(self) -> None:
        self.desk.worker.forget(self.title)
        self.leave()
        self.given, self.answered, self.sketch.shapes = {}, {}, []
        self.view.set_network([], [], {})
        self.text.clear()
        self.reset.setEnabled(False)
        self.save.setEnabled(False)
        if self.isVisible():
            self.enter()

    def enter(self) -> None:
        self._set(self.given)

    def leave(self) -> None:
        self.desk.worker.forget(self.title)
        self.sketch.remove()
        if node := QgsProject.instance().layerTreeRoot().findLayer(self.covered):
            node.setItemVisibilityChecked(True)
        self.covered = ""

    def _toggle(self, name: str, state: str) -> None:
        others = {key: value for key, value in self.given.items() if key != name}
        self._set(others if self.given.get(name) == state else {**others, name: state})

    def _set(self, given: dict[str, str]) -> None:
        if result := self.chooser.result():
            self.given = given
            shapes = not self.sketch.shapes
            self.ask("what_if", self._show, path=str(result.path), given=given, shapes=shapes)

    def failed(self, message: str) -> None:
        self.given = self.answered
        super().failed(message)

    def _title(self) -> str:
        evidence = ", ".join(f"{name} = {state}" for name, state in self.answered.items())
        return f"What if: {evidence or 'no evidence'}"

    def _show(self, answer: dict[str, Any]) -> None:
        result = self.chooser.result()
        if result is None:
            return
        first, self.answered = not self.sketch.shapes, self.given
        self.view.set_network(answer["nodes"], answer["arcs"], self.given)
        self.text.setText(answer["text"])
        self.reset.setEnabled(bool(self.given))
        if answer["drawing"] is None:
            return
        self.save.setEnabled(True)
        crs = result.crs()
        self.sketch.show(self._title(), answer["drawing"], crs)
        usual = result.layers.get(result.job["panels"]["what_if"])
        node = usual is not None and QgsProject.instance().layerTreeRoot().findLayer(usual)
        if node and node.itemVisibilityChecked():
            node.setItemVisibilityChecked(False)
            self.covered = node.layerId()
        if first and self.sketch.shapes:
            self._bring_into_view(crs)

    def _bring_into_view(self, crs: Any) -> None:
        on_map, view = self.canvas.mapSettings().destinationCrs(), self.canvas.extent()
        whole = self.sketch.layer().extent()
        box = moved(QgsGeometry.fromRect(whole), crs, on_map).boundingBox()
        small = box.width() < view.width() / 3 and box.height() < view.height() / 3
        if small or not any(moved(s, crs, on_map).intersects(view) for s in self.sketch.shapes):
            zoom_to(self.canvas, whole, crs)

    def _save(self) -> None:
        result, title = self.chooser.result(), self._title()
        if result is None:
            return
        suggestion = result.path.with_name(f"{result.path.stem}_scenario.gpkg")
        output = choose_output(self, "Save the scenario", suggestion)

        def saved(name: str) -> None:
            layer = QgsVectorLayer(f"{output}{LAYER_MARK}{name}", f"{title} (saved)", "ogr")
            loading.dress(layer)
            QgsProject.instance().addMapLayer(layer, False)
            node = QgsProject.instance().layerTreeRoot().insertLayer(1, layer)
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)
            self.desk.say(f"Saved as {output}, and added to the layers.")

        if output:
            values = {"path": str(result.path), "given": self.answered, "output": str(output)}
            # Under a topic of its own, so that no later question replaces it.
            self.desk.worker.ask(str(output), "save_scenario", values, saved, self.desk.warn)
