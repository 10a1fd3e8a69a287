"""The half of plugin.py that runs inside QGIS."""

import random
import statistics
import time
from pathlib import Path

import driver
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QEventLoop, Qt
from qgis.PyQt.QtTest import QTest
from qgis.utils import iface

CLICKS = 40


def timed(dock, widget, spot):
    """Seconds from a click until the panel and its layer hold the answer, and the map shows it."""
    canvas, start = iface.mapCanvas(), time.perf_counter()
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=spot)
    assert dock.desk.worker.current, "the click asked nothing"
    while dock.desk.worker.current:
        QgsApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    answered = time.perf_counter() - start
    driver.pause(0.002)
    canvas.waitWhileRendering()
    drawn = time.perf_counter() - start
    driver.settle(dock)
    return answered, drawn, not dock.desk.message.text()


def report(name, runs):
    answered, drawn = ([1000 * run[i] for run in runs[1:] if run[2]] for i in (0, 1))
    cells = [statistics.median(answered), max(answered), statistics.median(drawn)]
    print(f"| {name} | {len(answered)} | " + " | ".join(f"{ms:.0f}" for ms in cells) + " |")


def main(arguments):
    folder, dock, pick = Path(arguments[0]), driver.install_from_zip(), random.Random(0)
    viewport = iface.mapCanvas().viewport()
    print("| Question | Clicks | Median ms | Slowest ms | Median ms, map redrawn |")
    layers = driver.open_result(dock, folder / "porto.gpkg").layers
    start = time.perf_counter()
    panel = driver.turn_to(dock, "Trace")
    cold = time.perf_counter() - start

    def spots(layer):
        shapes = [feature.geometry() for feature in layer.getFeatures()]
        points = [
            each.pointOnSurface().asPoint() for each in pick.choices(shapes, k=2 * CLICKS + 2)
        ]
        return [driver.pixel_of(point, layer.crs()) for point in points]

    for name, layer in (("cameras", layers["cameras"]), ("places", layers["flows"])):
        runs = [timed(dock, viewport, spot) for spot in spots(layer)]
        report(f"Porto: trace between two random {name}", runs[1::2])
    driver.press(panel, "Over a road")
    runs = [timed(dock, viewport, spot) for spot in spots(layers["cameras"])[: CLICKS + 1]]
    report("Porto: traffic over a watched road", runs)
    for name in ("chicago", "weave"):
        QgsProject.instance().clear()
        driver.open_result(dock, folder / f"{name}.gpkg")
        panel, runs = driver.turn_to(dock, "What if"), []
        while len(runs) <= CLICKS:
            for bar in pick.sample(list(panel.view.bars().values()), 3):
                runs.append(timed(dock, panel.view, bar.center().toPoint()))
            panel.reset.click()
            driver.settle(dock)
        report(f"{name.title()}: what if, with one to three findings", runs)
    print(f"Starting the worker and opening Porto, once: {cold:.1f} s")
