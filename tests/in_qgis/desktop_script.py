"""Run inside the QGIS desktop: fill in the real dialogs, and record what the map then shows.

GEOBN_TEST holds JSON: the algorithm, its parameters, and a folder for findings and screenshots.
"""

import json
import os
import time
import traceback
from pathlib import Path

from qgis import processing
from qgis.core import QgsApplication, QgsProject, QgsSettings
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QDialogButtonBox, QMessageBox
from qgis.utils import iface

TEST = json.loads(os.environ["GEOBN_TEST"])
FOLDER = Path(TEST["folder"])


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        QgsApplication.processEvents()
        time.sleep(0.02)


def name_the_interpreter():
    python = os.environ.pop("GEOBN_PYTHON")

    def fill_in():
        options = QgsApplication.activeModalWidget()
        (field,) = [
            each
            for each in options.findChildren(QgsFileWidget)
            if type(each.parent()).__module__.startswith("geobn_qgis")
        ]
        field.setFilePath(python)
        options.grab().save(str(FOLDER / "settings.png"))
        buttons = options.findChild(QDialogButtonBox, "buttonBox")
        buttons.button(QDialogButtonBox.StandardButton.Ok).click()

    def dismiss_notice():
        if isinstance(box := QgsApplication.activeModalWidget(), QMessageBox):
            print("Dismissed:", box.text(), flush=True)
            box.accept()

    # QGIS's other pages have things to say on a new profile.
    notices = QTimer(interval=200, timeout=dismiss_notice)
    notices.start()
    QTimer.singleShot(1500, fill_in)
    iface.showOptionsDialog(currentPage="geobn")
    notices.stop()
    return QgsSettings().value("geobn/python") == python


def drive():
    iface.mainWindow().resize(1400, 860)
    findings = {"setting_saved": name_the_interpreter()}
    dialog = processing.createAlgorithmDialog(TEST["algorithm"], TEST["parameters"])
    dialog.resize(900, 800)
    dialog.show()
    wait_until(lambda: False, 0.5)
    dialog.grab().save(str(FOLDER / "dialog.png"))
    dialog.runButton().click()
    wait_until(dialog.wasExecuted)
    dialog.close()
    canvas, nodes = iface.mapCanvas(), QgsProject.instance().layerTreeRoot().findLayers()
    wait_until(lambda: False, 0.5)
    canvas.zoomToFullExtent()
    canvas.waitWhileRendering()
    wait_until(lambda: False, 1)
    iface.mainWindow().grab().save(str(FOLDER / "window.png"))
    canvas.saveAsImage(str(FOLDER / "map.png"))
    return findings | {"layers": [[node.name(), node.isVisible()] for node in nodes]}


def main():
    try:
        findings = drive()
    except Exception:
        findings = {"error": traceback.format_exc()}
    (FOLDER / "findings.json").write_text(json.dumps(findings))
    QgsProject.instance().clear()
    os._exit(0)


QTimer.singleShot(1000, main)
