"""Each panel, by real clicks."""

import os
import signal
import time

import driver
import pytest
from driver import click_cameras, first, midpoint
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsPointXY,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QPointF
from qgis.PyQt.QtGui import QColor, QImage, QPolygonF, QTransform
from qgis.utils import iface


def test_demo_opens_every_result_once_grouped_and_related(dock, demo, project):
    from geobn_qgis.results import JOBS

    (group,) = project.layerTreeRoot().children()
    assert sorted(each.name() for each in group.children()) == sorted(
        f"{job['title']} ({name})" for name, job in JOBS.items()
    )
    layers = driver.result_of("parking").layers
    (relation,) = project.relationManager().referencingRelations(layers["crashes"])
    worst = first(layers["sites"], order="rank")
    assert len(list(relation.getRelatedFeatures(worst))) == worst["crashes"] > 0
    count = project.count()
    driver.press(dock, "Open the demo")
    driver.settle(dock)
    assert project.count() == count


def test_two_cameras_fan_out_into_the_results_own_routes(dock, demo):
    panel, paths = driver.turn_to(dock, "Trace"), driver.result_of("routes").layers["paths"]
    best = first(paths, "rank = 1 AND probability < 0.7", "expected_vehicles", False)
    click_cameras(dock, best)
    assert (
        panel.heading.text() == f"From camera {best['from_camera']} to camera {best['to_camera']}"
    )
    chance, km = driver.rows_of(panel.table)[0][:2]
    assert float(chance[:-1]) == pytest.approx(100 * best["probability"], abs=5)
    assert float(km) == pytest.approx(best["length_m"] / 1000, abs=0.01)
    assert len({feature["probability"] for feature in panel.sketch.layer().getFeatures()}) > 2
    driver.click_row(panel.table, 0)
    assert panel.chosen.band.asGeometry().length() == pytest.approx(best["length_m"], rel=0.01)
    driver.press(panel, "Clear")
    assert panel.sketch.layer() is None


def test_any_two_places_are_traced_in_a_project_of_another_crs(dock, demo, project):
    flows = driver.result_of("routes").layers["flows"]
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    driver.look_at(dock, flows.extent(), flows.crs(), 1)
    panel = driver.turn_to(dock, "Trace")
    ends = [midpoint(first(flows, "observed", "segment_id", up)) for up in (True, False)]
    for end in ends:
        driver.click_map(dock, end, flows.crs())
    assert float(driver.rows_of(panel.table)[0][1]) >= ends[0].distance(ends[1]) / 1000 - 0.05
    driver.look_at(dock, flows.extent(), flows.crs(), 2)
    far = QgsPointXY(flows.extent().xMinimum() - 600, flows.extent().center().y())
    driver.click_map(dock, far, flows.crs())
    assert "no road within" in dock.desk.message.text()


def test_a_road_names_the_pairs_that_use_it(dock, demo):
    panel, layers = driver.turn_to(dock, "Trace"), driver.result_of("routes").layers
    road = first(layers["flows"], "observed", "expected_vehicles", False).geometry()
    # Away from its middle, where a camera ends some paths and starts others.
    spot = road.interpolate(road.length() / 5).asPoint()
    driver.press(panel, "Over a road")
    driver.click_map(dock, spot, layers["flows"].crs())
    start, end, vehicles, _ = driver.rows_of(panel.table)[0]
    request = QgsFeatureRequest().setFilterExpression(
        f"from_camera='{start}' AND to_camera='{end}'"
    )
    passing = [
        path["expected_vehicles"]
        for path in layers["paths"].getFeatures(request)
        if path.geometry().closestSegmentWithContext(spot)[0] < 1e-6
    ]
    assert float(vehicles.replace(",", "")) == pytest.approx(sum(passing), rel=0.02)


def test_a_typed_vehicle_is_stepped_through(dock, demo):
    panel, gaps = driver.turn_to(dock, "Trace"), driver.result_of("routes").layers["gaps"]
    vehicle = panel.vehicle.itemText(0)
    driver.type_in(panel.vehicle.lineEdit(), vehicle)
    driver.settle(dock)
    own = list(gaps.getFeatures(f"vehicle_id = '{vehicle}'"))
    assert [row[1].split()[0] for row in driver.rows_of(panel.table)] == [
        gap["from_camera"] for gap in own
    ]
    before = panel.chosen.band.asGeometry().asWkt()
    driver.press(panel, "Next")
    assert panel.table.current_row() == 1
    assert panel.chosen.band.asGeometry().asWkt() != before
    driver.type_in(panel.vehicle.lineEdit(), "x' OR '1")
    driver.settle(dock)
    assert "not in this result" in dock.desk.message.text()


def test_the_worker_restarts_and_a_stalled_one_blocks_nothing(dock, demo):
    panel, paths = driver.turn_to(dock, "Trace"), driver.result_of("routes").layers["paths"]
    worker = dock.desk.worker.process.processId()
    os.kill(worker, signal.SIGSTOP)
    driver.press(panel, "Over a road")
    started = time.monotonic()
    driver.click(iface.mapCanvas().viewport())
    driver.wait_until(dock.desk.cancel.isVisible)
    assert time.monotonic() - started < 10
    os.kill(worker, signal.SIGKILL)
    driver.settle(dock)
    assert panel.heading.text().startswith("Traffic over")
    assert dock.desk.worker.process.processId() not in (0, worker)
    driver.press(panel, "Between two places")
    click_cameras(dock, first(paths, "probability > 0"))
    assert driver.rows_of(panel.table)


def test_a_lot_shows_its_evidence_and_countermeasures(dock, demo):
    layers = driver.result_of("parking").layers
    measure = first(layers["countermeasures"])
    site = first(layers["sites"], f"site_id = '{measure['site_id']}'")
    panel = driver.turn_to(dock, "Inspect")
    driver.click_map(dock, site.geometry().pointOnSurface().asPoint(), layers["sites"].crs())
    text = panel.page.toPlainText()
    assert text.startswith(site["site_id"])
    assert measure["measure"] in text
    assert measure["evidence"] in text


def test_darkness_moves_the_unlit_lots_up_and_the_scenario_is_saved(dock, demo, project, tmp_path):
    layers = driver.result_of("parking").layers
    panel = driver.turn_to(dock, "What if")
    driver.choose(panel.chooser, driver.result_of("parking"))
    driver.settle(dock)

    def ranks(layer):
        return {site["site_id"]: site["rank"] for site in layer.getFeatures()}

    usual, bars = ranks(layers["sites"]), {n["name"]: n["chances"] for n in panel.view.nodes}
    assert ranks(panel.sketch.layer()) == usual
    driver.click_state(dock, "light", "Dark")
    assert all(n["chances"] != bars[n["name"]] for n in panel.view.nodes if n["outcome"])
    dark = ranks(panel.sketch.layer())
    unlit = [each["site_id"] for each in layers["findings"].getFeatures("variable = 'light'")]
    assert unlit
    assert sum(dark[each] for each in unlit) < sum(usual[each] for each in unlit)

    driver.answering_file_dialog(tmp_path / "dark")
    driver.press(panel, "Save as a layer")
    driver.wait_until(lambda: project.mapLayersByName("What if: light = Dark (saved)"))
    assert ranks(QgsVectorLayer(str(tmp_path / "dark.gpkg"))) == dark
    driver.click_state(dock, "light", "Dark")
    assert ranks(panel.sketch.layer()) == usual
    driver.turn_to(dock, "Start")
    assert panel.sketch.layer() is None
    assert project.layerTreeRoot().findLayer(layers["sites"]).isVisible()


def test_a_road_piece_is_inspected_and_a_short_gap_darkens_the_map(dock, demo):
    lanes = driver.result_of("lanes")
    risk = lanes.layers["risk"]
    worst = first(risk, "rank = 1")
    driver.look_at(dock, worst.geometry().boundingBox(), risk.crs(), 4)
    panel = driver.turn_to(dock, "Inspect")
    driver.click_map(dock, midpoint(worst), risk.crs())
    assert "Ranked 1 of" in panel.page.toPlainText()
    assert f"{worst['attempts']} attempts" in panel.page.toPlainText()

    panel = driver.turn_to(dock, "What if")
    driver.choose(panel.chooser, lanes)
    driver.settle(dock)

    def total():
        return sum(piece["risk"] or 0 for piece in panel.sketch.layer().getFeatures())

    usual, room = total(), next(node for node in panel.view.nodes if node["name"] == "room")
    driver.click_state(dock, "room", room["states"][0])
    assert total() > 1.2 * usual
    assert panel.sketch.layer().crs() == risk.crs()
    driver.press(panel, "Clear evidence")
    driver.settle(dock)
    assert total() == usual


def test_clicked_pairs_calibrate_a_view_and_name_the_blunder(dock, project, tmp_path):
    # A planted view: a trapezium of ground, in perspective.
    crs, east, north = QgsCoordinateReferenceSystem("EPSG:32633"), 500_000, 5_000_000
    view = QTransform()
    QTransform.quadToQuad(
        QPolygonF([QPointF(*each) for each in ((0, 480), (640, 480), (640, 0), (0, 0))]),
        QPolygonF([QPointF(*each) for each in ((15, 0), (45, 0), (60, 60), (0, 60))]),
        view,
    )
    frame = QImage(640, 480, QImage.Format.Format_RGB32)
    frame.fill(QColor("#c81e1e"))
    frame.save(str(tmp_path / "frame.png"))
    iface.newProject()
    project.setCrs(crs)
    panel = driver.turn_to(dock, "Camera")
    driver.look_at(dock, QgsRectangle(east, north, east + 60, north + 60), crs, 1)
    driver.type_in(panel.file.lineEdit(), tmp_path / "frame.png")
    driver.wait_until(lambda: panel.image or dock.desk.message.text())
    assert not dock.desk.message.text()

    def pair(u, v, error_m=0):
        driver.click(panel.view.viewport(), panel.view.mapFromScene(u, v))
        assert (panel.half["pixel_x"], panel.half["pixel_y"]) == pytest.approx((u, v), abs=2)
        place = view.map(QPointF(u, v))
        driver.click_map(dock, QgsPointXY(east + place.x() + error_m, north + place.y()), crs)

    for pixel in ((40, 440), (600, 430), (590, 50), (60, 40)):
        assert panel.drape.layer() is None
        pair(*pixel)
    assert "cannot be checked" in panel.text.text()
    assert panel.drape.layer().extent().contains(QgsPointXY(east + 30, north + 30))
    for pixel in ((320, 400), (310, 90), (120, 250), (500, 230)):
        pair(*pixel)
    assert all(float(row[2]) < 0.6 for row in driver.rows_of(panel.table))
    pair(300, 250, error_m=8)
    _, _, left_out, status = driver.rows_of(panel.table)[8]
    assert (float(left_out), status) == (pytest.approx(8, abs=0.5), "blunder")
    driver.press(panel, "Remove point")
    driver.settle(dock)

    driver.answering_file_dialog(tmp_path / "view.gpkg")
    driver.press(panel, "Save")
    driver.wait_until(lambda: project.mapLayersByName("Camera view"))
    saved = driver.result_of("camera").layers["control_points"]
    errors = [f"{point['leave_one_out_m']:.2f}" for point in saved.getFeatures()]
    assert errors == [row[2] for row in driver.rows_of(panel.table)]
    assert len(errors) == 8

    driver.press(panel, "Remove point")
    driver.answering_file_dialog(tmp_path / "view.gpkg")
    driver.press(panel, "Open points")
    driver.wait_until(lambda: len(panel.points) == 8)
    driver.settle(dock)
    assert errors == [row[2] for row in driver.rows_of(panel.table)]
