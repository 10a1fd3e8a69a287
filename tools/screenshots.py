"""Take the manual's pictures of the plugin, by using it.

    python tests/in_qgis/run.py --script tools/screenshots.py PORTO.gpkg CHICAGO.gpkg FOLDER

The first two are results of `geobn routes` and `geobn parking`; the rest comes from the demo.
"""

from pathlib import Path

import driver
from qgis.core import QgsLayoutExporter, QgsProject, QgsRectangle
from qgis.utils import iface


def trace(dock, porto, folder):
    layers = driver.open_result(dock, porto).layers
    panel, cameras = driver.turn_to(dock, "Trace"), layers["cameras"]
    doubtful = "rank = 1 AND probability BETWEEN 0.15 AND 0.4 AND length_m > 1800"
    path = driver.first(layers["paths"], doubtful, "expected_vehicles", False)
    driver.look_at(dock, path.geometry().boundingBox(), cameras.crs())
    driver.click_cameras(dock, path)
    driver.photograph(folder / "qgis-trace.png")
    driver.press(panel, "Over a road")
    driver.click_map(dock, driver.midpoint(path), cameras.crs())
    driver.photograph(folder / "qgis-road.png")
    driver.type_in(panel.vehicle.lineEdit(), panel.vehicle.itemText(3))
    driver.settle(dock)
    driver.press(panel, "Next")
    driver.photograph(folder / "qgis-journey.png")


def what_if(dock, chicago, folder):
    driver.open_result(dock, chicago)
    driver.turn_to(dock, "What if")
    driver.click_state(dock, "surface", "WET")
    driver.click_state(dock, "light", "DARKNESS, LIGHTED ROAD")
    driver.photograph(folder / "qgis-what-if-parking.png")


def demo(dock, folder):
    driver.press(driver.turn_to(dock, "Start"), "Open the demo")
    driver.settle(dock, 300)
    driver.photograph(folder / "qgis-start.png")
    risk = driver.result_of("lanes").layers["risk"]
    for result in map(driver.result_of, ("parking", "coverage", "lanes", "camera")):
        driver.choose(dock.start.chooser, result)
        driver.press(dock, "Print layout")
        driver.wait_until(iface.openLayoutDesigners)
        (designer,) = iface.openLayoutDesigners()
        layout = QgsProject.instance().layoutManager().layoutByName(result.title)
        layout.atlas().seekTo(4)
        settings = QgsLayoutExporter.ImageExportSettings()
        settings.dpi = 100
        page = folder / f"qgis-layout-{result.job['name']}.png"
        QgsLayoutExporter(layout).exportToImage(str(page), settings)
        designer.close()
        driver.pause(0.3)

    driver.look_at(dock, risk.extent(), risk.crs(), 1)
    driver.turn_to(dock, "Inspect")
    driver.click_map(dock, driver.midpoint(driver.first(risk, "rank = 1")), risk.crs())
    driver.photograph(folder / "qgis-inspect.png")
    panel = driver.turn_to(dock, "What if")
    driver.choose(panel.chooser, driver.result_of("lanes"))
    driver.settle(dock)
    room = next(node for node in panel.view.nodes if node["name"] == "room")
    driver.click_state(dock, "room", room["states"][0])
    driver.photograph(folder / "qgis-what-if.png")

    view = driver.result_of("camera")
    panel = driver.turn_to(dock, "Camera")
    driver.wait_until(panel.drape.layer)
    driver.look_at(dock, QgsRectangle(panel.drape.layer().extent()), view.crs(), 1)
    driver.photograph(folder / "qgis-camera.png")

    driver.turn_to(dock, "Start")
    driver.choose(dock.start.chooser, driver.result_of("track"))
    driver.press(dock, "Play")
    driver.pause(2)
    driver.photograph(folder / "qgis-play.png")
    driver.press(dock, "Parking crash diagnosis")
    dock.start.forms[-1].resize(950, 760)
    driver.photograph(folder / "qgis-form.png", dock.start.forms[-1])


def main(arguments):
    porto, chicago, folder = (Path(each).resolve() for each in arguments)
    dock = driver.install_from_zip()
    trace(dock, porto, folder)
    QgsProject.instance().clear()
    what_if(dock, chicago, folder)
    QgsProject.instance().clear()
    demo(dock, folder)
