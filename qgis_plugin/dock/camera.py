"""Camera: click each point in the frame and on the map, and watch the view settle into place."""

from __future__ import annotations

import base64
import csv
import itertools
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtWidgets import QCheckBox, QFileDialog, QPushButton

from .. import loading, results
from ..form import crs_text
from .desk import Desk
from .frame_view import FrameView
from .on_map import Highlight, Passing, Pointer, clicked, zoom_to
from .panel import Panel
from .widgets import Table, choose_output, row, text_label

LEAST_POINTS = 4
HINT = "Click a mark on the road in the frame, then the same mark on the map. Use six or more."
COLUMNS = ["Point", "In the fit (m)", "Left out (m)", "Status"]
COLOURS = {"confirmed": "#3ddc97", "blunder": "#ff5a45"}


class CameraPanel(Panel):
    title = "Camera"

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.file = QgsFileWidget()
        self.file.setDialogTitle("Choose an image or video")
        self.file.lineEdit().setPlaceholderText("An image or video from the camera")
        self.file.lineEdit().editingFinished.connect(self._choose_frame)
        self.file.fileChanged.connect(self._file_changed)
        self.view, self.table, self.text = FrameView(), Table(), text_label()
        self.view.picked.connect(self._pick_pixel)
        self.pointer = self.own(Pointer("Pick on the map", self.canvas, self._pick_place))
        self.draped = QCheckBox("Drape the frame", checked=True, toggled=self._calibrate)
        self.load = QPushButton("Open points\N{HORIZONTAL ELLIPSIS}", clicked=self._choose_points)
        self.drop = QPushButton("Remove point", clicked=self._drop)
        self.save = QPushButton("Save\N{HORIZONTAL ELLIPSIS}", clicked=self._save)
        self.column.addWidget(self.file)
        self.column.addWidget(self.view)
        self.column.addLayout(row(self.pointer, self.draped))
        self.column.addWidget(self.text)
        self.column.addWidget(self.table, 1)
        self.column.addLayout(row(self.load, self.drop, self.save))
        self.drape = self.own(Passing())
        self.marks = self.own(Highlight(self.canvas, "#1f2933", 2, "#ffd23f"))
        self.scratch: Any = None
        self.drapes = itertools.count()
        self.image = self.resumed = ""
        self.views: list[results.Result] = []
        self.points: list[dict[str, Any]] = []
        #: The half of a pair that has been clicked so far.
        self.half: dict[str, float] = {}
        self.options: dict[str, Any] = {}
        self._show()

    def offer(self, found: list[results.Result]) -> None:
        self.views = [each for each in found if each.job["name"] == "camera"]

    def enter(self) -> None:
        self.pointer.point(bool(self.image))
        self._calibrate()
        # With nothing in hand, carry on from a calibration that is open.
        for view in self.views:
            if not self.file.filePath() and (image := view.input_beside("image")):
                self.resumed = str(view.path)
                self.file.setFilePath(str(image))

    def leave(self) -> None:
        self.desk.worker.forget(self.title)
        self.pointer.point(False)
        self.drape.remove()
        self.marks.show()

    def shut_down(self) -> None:
        super().shut_down()
        if self.scratch:
            self.scratch.cleanup()

    def _crs(self) -> Any:
        return QgsCoordinateReferenceSystem(self.options["crs"])

    def _file_changed(self, path: str) -> None:
        # While a name is being typed, it is not yet one to complain of.
        if self.resumed or not self.file.lineEdit().hasFocus():
            self._choose_frame()

    def _choose_frame(self) -> None:
        image, points, self.resumed = self.file.filePath(), self.resumed, ""

        def opened(png: str) -> None:
            size = self.view.sceneRect()
            self.image = image
            self.view.set_frame(base64.b64decode(png))
            # Another frame of the same size is likely the same view.
            if size != self.view.sceneRect():
                self.points, self.half = [], {}
            self.options["camera_id"] = Path(image).stem
            if self.isVisible():
                self.enter()
            if points:
                self._read_points(points)

        if image and image != self.image:
            self.desk.worker.ask("frame", "frame", {"image": image}, opened, self.desk.warn)

    def _read_points(self, source: str) -> None:
        def opened(answer: dict[str, Any]) -> None:
            self.points, self.options, self.half = answer["points"], answer["options"], {}
            zoom_to(self.canvas, self._places().boundingBox().scaled(1.6), self._crs())
            self._calibrate()

        crs = crs_text(QgsProject.instance().crs())
        self.ask("read_points", opened, image=self.image, source=source, crs=crs)

    def _choose_points(self) -> None:
        kinds = "Control points (*.gpkg *.points *.otrfpts *.csv *.xlsx);;All files (*)"
        folder = str(Path(self.image).parent)
        if source := QFileDialog.getOpenFileName(self, "Open control points", folder, kinds)[0]:
            self._read_points(source)

    def _pick_pixel(self, x: float, y: float) -> None:
        self.pointer.point()
        self._pair(pixel_x=round(x, 2), pixel_y=round(y, 2))

    def _pick_place(self, point: Any) -> None:
        if not self.points:
            self.options["crs"] = crs_text(self.canvas.mapSettings().destinationCrs())
        if self.options["crs"] is None:
            self.desk.warn("The project has no CRS. Add a map or an aerial photograph first.")
        else:
            x, y = clicked(self.canvas, point, self._crs())[0]
            self._pair(x=x, y=y)

    def _pair(self, **half: float) -> None:
        self.half.update(half)
        if {"x", "pixel_x"} <= set(self.half):
            taken = {point["id"] for point in self.points}
            name = next(str(n) for n in itertools.count(len(taken) + 1) if str(n) not in taken)
            self.points.append({"id": name, **self.half})
            self.half = {}
            self._calibrate()
        else:
            self._show(self.fit)

    def _drop(self) -> None:
        """The pair in the making, or else the chosen point, or else the last."""
        if self.half:
            self.half = {}
        elif self.points:
            del self.points[self.table.current_row()]
        self._calibrate()

    def _calibrate(self) -> None:
        self.desk.worker.forget(self.title)
        self._show()
        if len(self.points) < LEAST_POINTS:
            self.drape.remove()
            return
        self.scratch = self.scratch or tempfile.TemporaryDirectory(prefix="geobn-")
        # A new name each time, since GDAL keeps what it has read of a file.
        file = Path(self.scratch.name, f"{next(self.drapes)}.tif")
        values = {"image": self.image, "points": self.points, "options": self.options}
        self.ask("calibrate", lambda fit: self._fitted(fit, file), drape=str(file), **values)

    def _fitted(self, fit: dict[str, Any], file: Path) -> None:
        self._show(fit)
        self.drape.remove()
        if self.draped.isChecked():
            layer = QgsRasterLayer(str(file), "Draped frame")
            layer.renderer().setOpacity(0.75)
            self.drape.put(layer)

    def failed(self, message: str) -> None:
        self.drape.remove()
        super().failed(message)

    def _places(self) -> Any:
        placed = [each for each in (*self.points, self.half) if "x" in each]
        return QgsGeometry.fromMultiPointXY([QgsPointXY(each["x"], each["y"]) for each in placed])

    def _show(self, fit: dict[str, Any] | None = None) -> None:
        self.fit, rows, marks = fit, [], []
        for point in self.points:
            errors = fit["errors"].get(point["id"], {}) if fit else {}
            metres = [errors.get(name) for name in ("residual_m", "leave_one_out_m")]
            status = errors.get("status", "")
            rows.append([point["id"], *("" if m is None else f"{m:,.2f}" for m in metres), status])
            colour = COLOURS.get(status, "#ffd23f")
            marks.append((point["pixel_x"], point["pixel_y"], point["id"], colour))
        text = fit["text"] if fit else HINT
        if "pixel_x" in self.half:
            marks.append((self.half["pixel_x"], self.half["pixel_y"], "?", "white"))
        if self.half:
            text = (
                f"Now click the same mark {'in the frame' if 'x' in self.half else 'on the map'}."
            )
        self.text.setText(text if self.image else "Choose an image or video from the camera.")
        self.table.fill(COLUMNS, rows)
        self.view.set_marks(marks, fit["trusted"] if fit else [])
        self.marks.show(*((self._places(), self._crs()) if self.options.get("crs") else ()))
        for widget in (self.pointer, self.load):
            widget.setEnabled(bool(self.image))
        self.drop.setEnabled(bool(self.points or self.half))
        self.save.setEnabled(fit is not None)

    def _save(self) -> None:
        output = choose_output(self, "Save the calibration", Path(self.image).with_suffix(".gpkg"))
        if output is None:
            return
        points, values = list(self.points), {"image": self.image, **self.options}
        # The dialog asked only about the GeoPackage, so only an earlier result may be replaced.
        asked = {"job": "camera", "output": str(output), "overwrite": output.exists()}

        def request(scratch: Path) -> dict[str, Any]:
            file = scratch / "clicked points.csv"
            with file.open("w", newline="", encoding="utf-8") as table:
                writer = csv.DictWriter(table, list(points[0]))
                writer.writeheader()
                writer.writerows(points)
            return {**asked, "values": {**values, "points": str(file)}}

        def saved(_: Any) -> None:
            project = QgsProject.instance()
            self.drape.remove()
            result = results.Result(output, results.JOBS["camera"])
            loading.add_result(result, project, project.layerTreeRoot())
            self.desk.say(f"Saved as {output}. Give that file as the control points of a video.")

        self.desk.run_job("Saving the calibration", request, saved)
