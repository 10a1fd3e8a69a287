"""Forms, print layouts, running again, and unloading."""

import gc
import os
from pathlib import Path

import driver
import pytest
import qgis.utils
from qgis.core import (
    QgsApplication,
    QgsLayoutExporter,
    QgsVectorLayer,
    QgsVectorLayerTemporalContext,
)
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar
from qgis.utils import iface


def run_form(form):
    finished = []
    form.algorithmFinished.connect(lambda succeeded, _: finished.append(succeeded))
    form.showParameters()
    driver.pause(0.1)
    driver.click(form.runButton())
    driver.wait_until(lambda: finished, 120)
    driver.pause(0.3)
    assert finished == [True]


def open_form(dock, title):
    driver.press(driver.turn_to(dock, "Start"), title)
    driver.pause(0.5)
    form = dock.start.forms[-1]
    form.setGeometry(100, 40, 1000, 820)
    driver.pause(0.2)
    return form, form.mainWidget()


def test_form_guesses_columns_and_running_again_keeps_the_open_result(
    dock, demo, project, tmp_path
):
    project.clear()
    crashes = (demo / "simulated_crashes.csv").read_text()
    (tmp_path / "odd.csv").write_text(crashes)
    table = project.addMapLayer(QgsVectorLayer(str(tmp_path / "odd.csv"), "export"))
    form, panel = open_form(dock, "Parking crash diagnosis")
    values = {"CRASHES": table.id(), "SITES": str(demo / "simulated_lots.gpkg")}
    panel.setParameters(values | {"OUTPUT": str(tmp_path / "out.gpkg"), "OVERWRITE": True})
    picker = panel.wrappers["DAMAGE"].box
    assert [picker.itemText(i) for i in range(1, picker.count())] == table.fields().names()
    assert "damage" in picker.currentText().lower()
    driver.photograph(tmp_path / "form.png", form)
    run_form(form)

    sites = driver.result_of("parking").layers["sites"]
    assert (
        not project.layerTreeRoot()
        .findLayer(driver.result_of("parking").layers["crashes"])
        .isVisible()
    )
    sites.startEditing()
    sites.changeAttributeValue(1, sites.fields().indexOf("name"), "my note")
    run_form(form)
    form.close()
    assert sites.commitChanges()
    names = [
        QgsVectorLayer(f"{tmp_path / file}|layername=sites").getFeature(1)["name"]
        for file in ("out.gpkg", "out_2.gpkg")
    ]
    assert names == ["my note", "Simulated lot"]
    assert len(project.mapLayersByName("Sites")) == 2


def test_form_loads_a_styled_map(dock, demo, project, tmp_path):
    project.clear()
    form, panel = open_form(dock, "Routes between cameras")
    files = {"ROADS": "roads.gpkg", "CAMERAS": "cameras.csv", "SIGHTINGS": "sightings.csv"}
    panel.setParameters({role: str(demo / f"simulated_{name}") for role, name in files.items()})
    run_form(form)
    form.close()
    visible = {node.name(): node.isVisible() for node in project.layerTreeRoot().findLayers()}
    assert visible["Flows"]
    assert not visible["Paths between cameras"]
    assert list(visible).index("Cameras") < list(visible).index("Flows")
    iface.mapCanvas().zoomToFullExtent()
    driver.settle(dock)
    iface.mapCanvas().saveAsImage(str(tmp_path / "map.png"))
    picture = QImage(str(tmp_path / "map.png"))
    colours = {
        picture.pixelColor(x, y).name()
        for x in range(picture.width())
        for y in range(0, picture.height(), 3)
    }
    assert {"#4a1173", "#28479b", "#2178b5"} <= colours


def test_layout_has_a_page_for_each_top_site(dock, demo, project, tmp_path):
    result, chooser = driver.result_of("parking"), dock.start.chooser
    driver.choose(chooser, result)
    driver.press(dock, "Print layout")
    driver.wait_until(iface.openLayoutDesigners)
    (layout,) = project.layoutManager().printLayouts()
    iface.openLayoutDesigners()[0].close()
    assert all(layout.itemById(name) for name in ("legend", "scale"))
    sites = sorted(result.layers["sites"].getFeatures(), key=lambda site: site["rank"])[:10]
    atlas = layout.atlas()
    atlas.beginRender()
    assert atlas.count() == 10
    for page, site in enumerate(sites):
        atlas.seekTo(page)
        assert layout.itemById("title").currentText().startswith(site["site_id"])
        assert f"with {site['crashes']} crashes" in layout.itemById("notes").currentText()
        assert layout.itemById("map").extent().contains(site.geometry().boundingBox())
        assert layout.itemById("map").scale() == pytest.approx(3000, rel=0.01)
    settings = QgsLayoutExporter.ImageExportSettings()
    settings.dpi = 100
    assert QgsLayoutExporter(layout).exportToImage(str(tmp_path / "page.png"), settings) == 0
    atlas.endRender()


def test_risk_offers_its_second_style(dock, demo):
    risk = driver.result_of("lanes").layers["risk"]
    assert '"risk"' in risk.renderer().rootRule().children()[-1].filterExpression()
    assert risk.styleManager().setCurrentStyle("Probability of failure")
    assert '"p_fail"' in risk.renderer().rootRule().children()[-1].filterExpression()


def test_play_steps_through_the_trajectories(dock, demo):
    track, controller = driver.result_of("track"), iface.mapCanvas().temporalController()
    driver.choose(dock.start.chooser, track)
    driver.press(dock, "Play")
    driver.wait_until(lambda: controller.currentFrameNumber() >= 2)
    controller.pause()
    points, frame = track.layers["trajectories"], controller.dateTimeRangeForFrameNumber(2)
    context = QgsVectorLayerTemporalContext()
    context.setLayer(points)
    shown = list(points.getFeatures(points.temporalProperties().createFilterString(context, frame)))
    assert 0 < len(shown) < points.featureCount() / 5
    assert iface.layerTreeView().layerTreeModel().rootGroup().findLayer(points).isVisible()
    controller.setNavigationMode(type(controller).NavigationMode.NavigationOff)
    iface.mainWindow().findChild(QDockWidget, "Temporal Controller").hide()


def test_unloading_leaves_nothing_behind(dock, demo, project):
    def furniture():
        window = iface.mainWindow()
        actions = [each for bar in window.findChildren(QToolBar) for each in bar.actions()]
        names = [each.text() for each in actions + iface.pluginMenu().actions()]
        return [*names, *(each.objectName() for each in window.findChildren(QDockWidget))]

    layers, forms = project.count(), dock.start.forms
    for _ in range(2):
        open_form(dock, "Road network")[0].setGeometry(0, 100, 700, 500)
    gc.collect()
    driver.turn_to(dock, "What if")
    assert project.count() == layers + 1
    assert furniture().count("geobn") == 3
    request = {"job": "demo", "output": str(demo / "again"), "overwrite": True}
    dock.desk.run_job("A long job", lambda _: request, print)
    driver.wait_until(lambda: dock.desk.message.text() != "A long job")
    assert len(children()) == 2

    assert qgis.utils.unloadPlugin(driver.PLUGIN)
    assert not children()
    driver.pause(0.3)
    assert "geobn" not in furniture()
    assert not forms
    assert QgsApplication.processingRegistry().providerById("geobn") is None
    assert project.count() == layers
    project.clear()


def children():
    tasks = Path(f"/proc/{os.getpid()}/task").iterdir()
    return [each for task in tasks for each in (task / "children").read_text().split()]
