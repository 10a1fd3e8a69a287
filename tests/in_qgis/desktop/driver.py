"""Using the QGIS desktop as a person would, with the X server's own pointer and keyboard."""

import os
import subprocess
import sys
import time
import traceback

import qgis.utils
from qgis.core import QgsApplication, QgsCoordinateTransform, QgsFeatureRequest, QgsProject
from qgis.PyQt.QtCore import QEvent, QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAbstractButton, QDockWidget, QFileDialog, QLineEdit
from qgis.utils import iface

PLUGIN = "geobn_qgis"
#: Exceptions in slots, which QGIS would show in a dialog.
UNCAUGHT = []


def pause(seconds):
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert not UNCAUGHT, UNCAUGHT[0]
        assert time.monotonic() < deadline, "timed out"
        pause(0.02)


def install_from_zip():
    """As Plugins > Install from ZIP does. Returns the dock."""
    import pyplugin_installer

    sys.excepthook = lambda *error: UNCAUGHT.append("".join(traceback.format_exception(*error)))
    iface.mainWindow().setGeometry(0, 0, 1440, 900)
    for other in iface.mainWindow().findChildren(QDockWidget):
        other.setVisible(other.objectName() == "Layers")
    pyplugin_installer.instance().installFromZipFile(os.environ["GEOBN_ZIP"])
    iface.messageBar().clearWidgets()
    pause(0.3)
    return qgis.utils.plugins[PLUGIN].dock


def xdotool(*arguments):
    subprocess.run(["xdotool", *map(str, arguments)], check=True)
    pause(0.1)


def click(widget, spot=None):
    assert widget.isVisible()
    assert widget.isEnabled()
    on_screen = widget.mapToGlobal(widget.rect().center() if spot is None else spot)
    # Or Qt takes two in one place for a double click.
    QgsApplication.setDoubleClickInterval(1)
    xdotool("mousemove", on_screen.x(), on_screen.y(), "click", 1)


def press(parent, text):
    buttons = parent.findChildren(QAbstractButton)
    (button,) = [each for each in buttons if each.text().rstrip("…") == text and each.isVisible()]
    click(button)
    assert not UNCAUGHT, UNCAUGHT[0]


def type_in(field, text):
    field.window().activateWindow()
    click(field)
    xdotool("key", "ctrl+a", "type", "--delay", 1, text)
    xdotool("key", "Return")


def answering_file_dialog(path):
    """Call before the click that opens one."""

    def answer():
        dialog = QgsApplication.activeModalWidget()
        if isinstance(dialog, QFileDialog):
            timer.stop()
            field = dialog.findChild(QLineEdit, "fileNameEdit")
            field.setText(str(path))
            QTest.keyClick(field, Qt.Key.Key_Return)

    timer = QTimer(iface.mainWindow(), interval=50, timeout=answer)
    timer.start()


def settle(dock, seconds=60):
    """Wait for every answer, task and redraw."""
    desk, canvas = dock.desk, iface.mapCanvas()
    for _ in range(2):
        pause(0.05)
        wait_until(lambda: not (desk.task or desk.worker.current or canvas.isDrawing()), seconds)


def turn_to(dock, title):
    index = [panel.title for panel in dock.panels].index(title)
    click(dock.tabs.tabBar(), dock.tabs.tabBar().tabRect(index).center())
    settle(dock)
    assert dock.tabs.currentIndex() == index
    return dock.panels[index]


def pixel_of(point, crs):
    canvas = iface.mapCanvas()
    onto = QgsCoordinateTransform(crs, canvas.mapSettings().destinationCrs(), QgsProject.instance())
    pixel = canvas.getCoordinateTransform().transform(onto.transform(point))
    spot = QPoint(round(pixel.x()), round(pixel.y()))
    assert canvas.viewport().rect().contains(spot)
    return spot


def click_map(dock, point, crs):
    iface.messageBar().clearWidgets()
    click(iface.mapCanvas().viewport(), pixel_of(point, crs))
    settle(dock)


def open_result(dock, path):
    answering_file_dialog(path)
    press(turn_to(dock, "Start"), "Open a result")
    wait_until(lambda: dock.start.chooser.result() and dock.start.chooser.result().path == path)
    settle(dock)
    return dock.start.chooser.result()


def click_state(dock, name, state):
    panel = dock.tabs.currentWidget()
    spot = panel.view.bars()[name, state].center().toPoint()
    panel.scroll.ensureVisible(spot.x(), spot.y())
    click(panel.view, spot)
    settle(dock)


def click_row(table, index):
    click(table.viewport(), table.visualItemRect(table.topLevelItem(index)).center())


def rows_of(table):
    items = map(table.topLevelItem, range(table.topLevelItemCount()))
    return [[item.text(column) for column in range(table.columnCount())] for item in items]


def result_of(job):
    from geobn_qgis.results import open_results

    return next(each for each in open_results(QgsProject.instance()) if each.job["name"] == job)


def look_at(dock, box, crs, margin=1.3):
    from geobn_qgis.dock.on_map import zoom_to

    zoom_to(iface.mapCanvas(), box.scaled(margin), crs)
    settle(dock)


def photograph(path, widget=None):
    iface.messageBar().clearWidgets()
    pause(0.3)
    (widget or iface.mainWindow()).grab().save(str(path))


def first(layer, where="true", order="fid", ascending=True):
    request = QgsFeatureRequest().setFilterExpression(where).addOrderBy(order, ascending)
    return next(layer.getFeatures(request))


def midpoint(feature):
    return feature.geometry().interpolate(feature.geometry().length() / 2).asPoint()


def click_cameras(dock, path):
    cameras = result_of("routes").layers["cameras"]
    for end in ("from_camera", "to_camera"):
        camera = first(cameras, f"camera_id = '{path[end]}'")
        click_map(dock, camera.geometry().asPoint(), cameras.crs())


def choose(chooser, result):
    click(chooser)
    view = chooser.view()
    wait_until(view.isVisible)
    pause(0.2)
    click(
        view.viewport(),
        view.visualRect(view.model().index(chooser.findText(result.title), 0)).center(),
    )
    assert chooser.result().path == result.path
