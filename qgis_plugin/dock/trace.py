"""Trace: routes between two places, the traffic over a road, and one vehicle's journey."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtWidgets import QComboBox, QPushButton

from ..results import Result
from .desk import Desk
from .on_map import Highlight, Pointer, Sketch, Veil, clicked, geometry, moved, zoom_to
from .panel import Panel, ResultChooser
from .widgets import Table, row, text_label

HINT = "Click two cameras, or any two places on the roads."


class TracePanel(Panel):
    title = "Trace"

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.chooser = ResultChooser(self._open, "Open a result of Routes between cameras")
        self.places = self.own(Pointer("Between two places", self.canvas, self._place))
        self.road = self.own(Pointer("Over a road", self.canvas, self._road))
        self.places.clicked.connect(lambda: self._clear(HINT))
        self.road.clicked.connect(lambda: self._clear("Click a road."))
        self.vehicle = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.vehicle.lineEdit().setPlaceholderText("Or pick or type a vehicle")
        self.vehicle.activated.connect(self._journey)
        self.vehicle.lineEdit().returnPressed.connect(self._journey)
        self.heading, self.text, self.table = text_label(bold=True), text_label(), Table()
        self.table.currentItemChanged.connect(self._highlight)
        self.back = QPushButton("Previous", clicked=lambda: self._step(-1))
        self.forward = QPushButton("Next", clicked=lambda: self._step(1))
        self.column.addWidget(self.chooser)
        self.column.addLayout(row(self.places, self.road))
        for widget in (self.vehicle, self.heading, self.text, self.table):
            self.column.addWidget(widget)
        clear = QPushButton("Clear", clicked=lambda: self._clear(HINT))
        self.column.addLayout(row(self.back, self.forward, clear))
        self.sketch, self.veil = self.own(Sketch()), self.own(Veil())
        self.chosen = self.own(Highlight(self.canvas, "#8000c8a0", 11))
        self.marks = self.own(Highlight(self.canvas, "#1f2933", 2, "white"))
        self.start: list[float] | None = None
        self.shapes: list[str] = []
        self.path, self.crs, self.listed = "", None, False
        self._open()

    def offer(self, results: list[Result]) -> None:
        self.chooser.offer([each for each in results if "trace" in each.job["panels"]])

    def _open(self) -> None:
        result = self.chooser.result()
        self.path, self.crs = (str(result.path), result.crs()) if result else ("", None)
        self.listed = False
        self.vehicle.clear()
        self._clear(HINT if result else "")
        for widget in (self.places, self.road, self.vehicle):
            widget.setEnabled(result is not None)
        if self.isVisible():
            self.enter()

    def enter(self) -> None:
        self.places.point(bool(self.path))
        if self.path and not self.listed:
            # This also has the roads read while the user is still choosing.
            values = {"path": self.path}
            self.desk.worker.ask("vehicles", "vehicles", values, self._list, self.failed)

    def leave(self) -> None:
        self.places.point(False)
        self.road.point(False)
        self.veil.remove()

    def _list(self, vehicles: list[str]) -> None:
        typed, self.listed = self.vehicle.currentText(), True
        self.vehicle.clear()
        self.vehicle.addItems(vehicles)
        self.vehicle.setCurrentIndex(-1)
        self.vehicle.setEditText(typed)

    def _clear(self, hint: str) -> None:
        self.desk.worker.forget(self.title)
        self.start = None
        self.sketch.remove()
        self.veil.remove()
        self.marks.show()
        self._tell("", hint)

    def _tell(self, heading: str, text: str, table: dict[str, Any] | None = None) -> None:
        table = table or {"columns": [""], "rows": [], "shapes": []}
        self.heading.setText(heading)
        self.heading.setVisible(bool(heading))
        self.text.setText(text)
        self.table.fill(table["columns"], table["rows"])
        self.shapes = table["shapes"]
        self.chosen.show()
        for button in (self.back, self.forward):
            button.setEnabled(bool(self.shapes))

    def failed(self, message: str) -> None:
        self._clear(HINT if self.places.isChecked() else "")
        super().failed(message)

    def _place(self, point: Any) -> None:
        at, reach = clicked(self.canvas, point, self.crs)
        if self.start is None:
            self.start = at
            self.ask("locate", self._located, path=self.path, at=at, reach=reach)
        else:
            start, self.start = self.start, None
            self.ask("routes", self._show, path=self.path, start=start, end=at, reach=reach)

    def _located(self, answer: dict[str, Any]) -> None:
        self.marks.show(geometry(answer["shape"]), self.crs)
        self._tell(f"From {answer['name']}", "Now click where the trip ends.")

    def _road(self, point: Any) -> None:
        self.ask("through", self._show, path=self.path, at=clicked(self.canvas, point, self.crs)[0])

    def _journey(self) -> None:
        def show(answer: dict[str, Any]) -> None:
            self._show(answer)
            zoom_to(self.canvas, self.sketch.layer().extent(), self.crs)
            self._step(1)

        self.start = None
        self.ask("journey", show, path=self.path, vehicle=self.vehicle.currentText())

    def _show(self, answer: dict[str, Any]) -> None:
        self._tell(answer["title"], answer["text"], answer["table"])
        if self.veil.layer() is None:
            # The sketch must come above it.
            self.sketch.remove()
            self.veil.show()
        self.sketch.show(answer["title"], answer["drawing"], self.crs)
        self.marks.show(geometry(answer["marks"]), self.crs)

    def _step(self, by: int) -> None:
        index = min(max(self.table.current_row() + by, 0), len(self.shapes) - 1)
        self.table.setCurrentItem(self.table.topLevelItem(index))

    def _highlight(self, item: Any) -> None:
        if item is not None:
            shape = geometry(self.shapes[self.table.indexOfTopLevelItem(item)])
            self.chosen.show(shape, self.crs)
            on_map = moved(shape, self.crs, self.canvas.mapSettings().destinationCrs())
            if not on_map.intersects(self.canvas.extent()):
                zoom_to(self.canvas, shape.boundingBox(), self.crs)
