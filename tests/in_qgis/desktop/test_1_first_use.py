"""From the ZIP to every result, without a terminal. Later tests use the environment made here."""

import json
import os
import sys
from pathlib import Path

import driver
import pytest
from qgis import processing
from qgis.core import QgsApplication, QgsExpression, QgsProcessingException, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QDialogButtonBox, QMessageBox, QWidget
from qgis.utils import iface


def name_the_wheels(folder):
    def fill_in():
        window = QgsApplication.activeModalWidget()
        if isinstance(window, QMessageBox):
            # QGIS's other pages have things to say on a new profile.
            window.accept()
        elif window is not None:
            (page,) = [w for w in window.findChildren(QWidget) if hasattr(w, "on_change")]
            page.fields["geobn/wheels"].setFilePath(str(folder))
            buttons = window.findChild(QDialogButtonBox, "buttonBox")
            QTimer.singleShot(0, buttons.button(QDialogButtonBox.StandardButton.Ok).click)

    timer = QTimer(interval=500, timeout=fill_in)
    timer.start()
    iface.showOptionsDialog(currentPage="geobn")
    timer.stop()


def test_one_button_sets_up_after_a_failure_and_a_cancel(dock, tmp_path):
    from geobn_qgis import environment

    del os.environ["GEOBN_PYTHON"]
    dock.refresh()
    own_packages = {
        folder: Path(folder).stat().st_mtime
        for folder in sys.path
        if "-pack" in folder and Path(folder).exists()
    }
    assert "not set up yet" in dock.start.state.text()
    assert [dock.tabs.isTabEnabled(index) for index in range(5)] == [True] + [False] * 4
    with pytest.raises(QgsProcessingException, match="Press Set up"):
        processing.run("geobn:network", {"ROADS": __file__, "OUTPUT": "TEMPORARY_OUTPUT"})

    name_the_wheels(tmp_path)
    driver.press(dock, "Set up")
    driver.settle(dock)
    assert "has no wheel of uv" in dock.desk.message.text()

    name_the_wheels(os.environ["GEOBN_WHEELS"])
    driver.press(dock, "Set up")
    driver.wait_until(lambda: dock.desk.bar.value() >= 15 or not dock.desk.task)
    driver.press(dock, "Cancel")
    driver.settle(dock)
    assert dock.desk.message.text() == "Cancelled."
    assert environment.interpreter() is None

    driver.press(dock, "Set up")
    driver.settle(dock, 600)
    assert dock.desk.message.text() == "geobn is ready."
    assert environment.interpreter().startswith(QgsApplication.qgisSettingsDirPath())
    assert dock.tabs.isTabEnabled(1)
    assert own_packages
    assert own_packages == {folder: Path(folder).stat().st_mtime for folder in own_packages}


def test_every_algorithm_runs_on_the_demos_inputs(demo, project):
    from geobn_qgis.results import JOBS

    algorithms = QgsApplication.processingRegistry().providerById("geobn").algorithms()
    assert {each.name() for each in algorithms} == {*JOBS, "setup"}
    assert all("<b>Example</b>" in each.shortHelpString() for each in algorithms)
    project.clear()
    for name, job in JOBS.items():
        run = next(QgsVectorLayer(f"{demo / name}.gpkg|layername=geobn_run").getFeatures())
        inputs = {
            role: str(demo / each["name"]) for role, each in json.loads(run["inputs"]).items()
        }
        values = {
            key.upper(): value for key, value in (json.loads(run["options"]) | inputs).items()
        }
        made = processing.runAndLoadResults(
            f"geobn:{name}", values | {"OUTPUT": "TEMPORARY_OUTPUT"}
        )
        result = driver.result_of(name)
        assert result.path == Path(made["OUTPUT"])
        assert Path(made["REPORT"]).stat().st_size > 1000
        mapped = [layer for layer in result.layers.values() if layer.isSpatial()]
        assert sum(layer.featureCount() for layer in mapped) > 0
        assert all(layer.renderer().type() == "RuleRenderer" for layer in mapped)
        for layer in filter(QgsVectorLayer.featureCount, mapped):
            context = layer.createExpressionContext()
            context.setFeature(next(layer.getFeatures()))
            tip = QgsExpression.replaceExpressionText(layer.mapTipTemplate(), context)
            assert "<b>" in tip
            assert "[%" not in tip
        titles = {layer.name() for layer in project.mapLayers().values()}
        assert set(job["rasters"].values()) <= titles
