"""Start: set up, open the demo, run a job, and take a result further."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QGroupBox, QPushButton, QVBoxLayout

from .. import environment, installer, loading, printing, results, timeline
from .desk import Desk
from .on_map import zoom_to
from .panel import Panel, ResultChooser
from .widgets import row, text_label

DEMO = "geobn demo (simulated)"
NOT_SET_UP = f"geobn is not set up yet.\n\n{installer.WHAT_IT_DOES}"


class StartPanel(Panel):
    title = "Start"

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.forms: list[Any] = []
        self.state = text_label()
        self.set_up_button = QPushButton(clicked=self.set_up)
        self.demo = QPushButton("Open the demo", clicked=self.open_demo)
        self.jobs = QGroupBox("Run on your own data")
        jobs = QVBoxLayout(self.jobs)
        jobs.setSpacing(2)
        for name, job in results.JOBS.items():
            button = QPushButton(f"{job['title']}\N{HORIZONTAL ELLIPSIS}", toolTip=job["help"])
            button.setObjectName(name)
            button.clicked.connect(self._open_form)
            jobs.addWidget(button)
        self.chooser = ResultChooser(self._enable, "No result is open")
        self.report = QPushButton("Report", clicked=self._open_report)
        self.printing = QPushButton("Print layout", clicked=self._lay_out)
        self.play = QPushButton("Play", clicked=self._play, toolTip="Step through it in time")
        box = QGroupBox("Results")
        column = QVBoxLayout(box)
        column.addWidget(self.chooser)
        column.addLayout(row(self.report, self.printing, self.play))
        column.addWidget(QPushButton("Open a result\N{HORIZONTAL ELLIPSIS}", clicked=self._open))
        self.column.addWidget(self.state)
        self.column.addLayout(row(self.demo, self.set_up_button))
        self.column.addWidget(self.jobs)
        self.column.addWidget(box)
        self.column.addStretch()

    def offer(self, found: list[results.Result]) -> None:
        ready, idle = environment.interpreter() is not None, self.desk.task is None
        self.state.setText(
            "The demo is a simulated town, with every result." if ready else NOT_SET_UP
        )
        self.set_up_button.setText("Set up again" if ready else "Set up")
        self.set_up_button.setEnabled(idle)
        self.demo.setEnabled(ready and idle)
        self.jobs.setEnabled(ready)
        self.chooser.offer(found)
        self._enable()

    def _enable(self) -> None:
        result = self.chooser.result()
        self.report.setEnabled(result is not None)
        self.printing.setEnabled(result is not None)
        self.play.setEnabled(bool(result and timeline.timed_layers(result)))

    def set_up(self) -> None:
        # Windows cannot delete an environment that is in use.
        self.desk.worker.stop()
        self.desk.run(
            "Setting up geobn", installer.install, lambda _: self.desk.say("geobn is ready.")
        )

    def open_demo(self) -> None:
        if group := QgsProject.instance().layerTreeRoot().findGroup(DEMO):
            self._look_at(group)
            return
        # Another version of the plugin has other results to show.
        version = hashlib.sha256(json.dumps(results.JOBS).encode()).hexdigest()[:10]
        folder = environment.home() / f"demo-{version}"
        if (folder / environment.READY).exists():
            self._load_demo(folder)
        else:
            request = {"job": "demo", "output": str(folder), "overwrite": True}
            self.desk.run_job(
                "Making the demo", lambda _: request, lambda _: self._load_demo(folder)
            )

    def _load_demo(self, folder: Path) -> None:
        (folder / environment.READY).touch()
        project = QgsProject.instance()
        group = project.layerTreeRoot().insertGroup(0, DEMO)
        found = list(filter(None, map(results.result_at, sorted(folder.glob("*.gpkg")))))
        for result in sorted(found, key=lambda each: list(results.JOBS).index(each.job["name"])):
            added = loading.add_result(result, project, group)
            added.setExpanded(False)
            # Together they would hide each other, so only those that the panels point at show.
            added.setItemVisibilityChecked(bool(result.job["panels"]))
        self._look_at(group)
        self.desk.iface.actionMapTips().setChecked(True)
        self.desk.say("Try Trace, Inspect and What if. Tick the other groups to see their maps.")

    def _look_at(self, group: Any) -> None:
        layers = [node.layer() for node in group.findLayers() if node.isVisible()]
        placed = [layer for layer in layers if layer.isSpatial() and layer.crs().isValid()]
        placed = placed or [layer for layer in layers if layer.isSpatial()]
        if not placed:
            return
        crs, box = QgsCoordinateReferenceSystem(placed[-1].crs()), QgsRectangle(placed[-1].extent())
        for layer in placed:
            if layer.crs() == crs and not layer.extent().isEmpty():
                box.combineExtentWith(layer.extent())
        # QGIS would give an empty project the CRS of whichever layer came first.
        project = QgsProject.instance()
        if project.count() == len(group.findLayers()):
            project.setCrs(crs)
        zoom_to(self.canvas, box, crs)

    def _open(self) -> None:
        name = QFileDialog.getOpenFileName(self, "Open a result", "", "GeoPackage (*.gpkg)")[0]
        if name and (result := results.result_at(Path(name))):
            project = QgsProject.instance()
            self._look_at(loading.add_result(result, project, project.layerTreeRoot()))
        elif name:
            self.desk.warn(f"{Path(name).name} is not a result of geobn.")

    def _open_form(self) -> None:
        from qgis import processing

        form = processing.createAlgorithmDialog(f"geobn:{self.sender().objectName()}")
        # QGIS crashes if Python lets go of a form that is still open.
        self.forms.append(form)
        form.destroyed.connect(lambda: self.forms.remove(form))
        form.show()

    def shut_down(self) -> None:
        super().shut_down()
        for form in list(self.forms):
            form.close()

    def _open_report(self) -> None:
        if result := self.chooser.result():
            page = result.path.with_suffix(".html")
            if not (page.exists() and QDesktopServices.openUrl(QUrl.fromLocalFile(str(page)))):
                self.desk.warn(f"The report could not be opened. It should be at {page}.")

    def _play(self) -> None:
        if result := self.chooser.result():
            layer = timeline.timed_layers(result)[0]
            node = QgsProject.instance().layerTreeRoot().findLayer(layer)
            node.setItemVisibilityCheckedParentRecursive(True)
            zoom_to(self.canvas, layer.extent(), layer.crs())
            timeline.play(layer, self.desk.iface)

    def _lay_out(self) -> None:
        result = self.chooser.result()
        if result is None:
            return
        sites = printing.top_sites(result)

        def lay_out(notes: list[Any]) -> None:
            layout = printing.lay_out(result, self.canvas, sites, notes)
            self.desk.iface.openLayoutDesigner(layout).setAtlasPreviewEnabled(bool(sites))

        if sites and result.job["panels"].get("inspect") == result.job["ranked"]:
            self.ask("inspect", lay_out, path=str(result.path), fids=[each.id() for each in sites])
        else:
            lay_out([printing.attributes(result.layers[result.job["ranked"]], s) for s in sites])
