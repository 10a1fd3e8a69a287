"""These tests run inside the QGIS desktop, in one profile that starts empty."""

from pathlib import Path

import driver
import pytest
from qgis.core import QgsProject
from qgis.utils import iface


def main(arguments):
    here = str(Path(__file__).parent)
    return int(pytest.main(["-o", "addopts=-ra", "--confcutdir", here, here, *arguments]))


@pytest.fixture(scope="session")
def dock():
    return driver.install_from_zip()


@pytest.fixture(autouse=True)
def project(tmp_path):
    yield QgsProject.instance()
    driver.photograph(tmp_path / "end.png")
    iface.mapCanvas().stopRendering()
    QgsProject.instance().clear()
    driver.pause(0.05)
    uncaught, driver.UNCAUGHT[:] = list(driver.UNCAUGHT), []
    assert not uncaught, uncaught[0]


@pytest.fixture
def demo(dock):
    """Open the demo, and give its folder."""
    driver.press(driver.turn_to(dock, "Start"), "Open the demo")
    driver.settle(dock, 300)
    assert QgsProject.instance().count(), dock.desk.message.text()
    return driver.result_of("routes").path.parent
