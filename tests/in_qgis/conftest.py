import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["PROJ_NETWORK"] = "OFF"

from qgis.core import QgsApplication, QgsProject

# Those run inside the desktop.
collect_ignore = ["desktop"]


@pytest.fixture(scope="session")
def profiles(tmp_path_factory):
    """A folder of QGIS profiles, whose default one has the plugin installed and enabled."""
    folder = tmp_path_factory.mktemp("qgis")
    profile = folder / "profiles/default"
    shutil.unpack_archive(os.environ["GEOBN_ZIP"], profile / "python/plugins")
    (profile / "QGIS").mkdir()
    offline = Path(__file__).with_name("offline.ini").read_text()
    (profile / "QGIS/QGIS3.ini").write_text(f"{offline}geobn_qgis=true\n")
    return folder


@pytest.fixture(scope="session")
def application(profiles):
    application = QgsApplication([], True)
    application.initQgis()
    sys.path.append(str(Path(QgsApplication.pkgDataPath(), "python/plugins")))
    sys.path.append(str(profiles / "profiles/default/python/plugins"))
    import geobn_qgis
    from processing.core.Processing import Processing

    Processing.initialize()
    plugin = geobn_qgis.classFactory(None)
    plugin.initProcessing()
    yield application
    plugin.unload()


@pytest.fixture(autouse=True)
def project(application):
    yield QgsProject.instance()
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def clean_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PROJ_", "GDAL_"))}


@pytest.fixture(scope="session")
def geobn(clean_environment):
    def run(*arguments):
        command = [os.environ["GEOBN_PYTHON"], "-I", "-m", "geobn", *map(str, arguments)]
        return subprocess.run(
            command, env=clean_environment, check=True, capture_output=True
        ).stdout

    return run


@pytest.fixture(scope="session")
def town(tmp_path_factory, clean_environment):
    """The demo's inputs as parameters."""
    folder = tmp_path_factory.mktemp("a town with spaces")
    script = (
        "import pathlib, sys; from geobn.demo.job import Inputs, write_inputs; "
        "write_inputs(Inputs.within(pathlib.Path(sys.argv[1])), False)"
    )
    command = [os.environ["GEOBN_PYTHON"], "-I", "-c", script, folder]
    subprocess.run(command, env=clean_environment, check=True)
    return {
        "ROADS": str(folder / "simulated_roads.gpkg"),
        "CAMERAS": str(folder / "simulated_cameras.csv"),
        "SIGHTINGS": str(folder / "simulated_sightings.csv"),
    }
